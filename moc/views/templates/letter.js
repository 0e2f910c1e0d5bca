const byId = (id) => document.getElementById(id);
const plans = [...byId("plans").children].map((item) => ({
  item,
  isOffered: !item.hidden,
  actions: JSON.parse(item.dataset.actions).map(String),
  moves: JSON.parse(item.dataset.moves),
}));
const nOffered = plans.filter((plan) => plan.isOffered).length;
const boxes = [...byId("controls").querySelectorAll("input")];

const contradicts = (a, b) => Object.keys(a.moves).some((j) => j in b.moves && a.moves[j] !== b.moves[j]);

function showPlans() {
  const ticked = boxes.filter((box) => box.checked);
  const shown = [];
  for (const plan of plans) {
    const isPossible = !ticked.some((box) => plan.actions.includes(box.value));
    const fits = plan.isOffered || !shown.some((other) => contradicts(plan, other));
    plan.item.hidden = !(isPossible && fits && shown.length < nOffered);
    if (!plan.item.hidden) shown.push(plan);
  }
  byId("lead-many").hidden = shown.length < 2;
  byId("terms").hidden = !shown.length;
  byId("lead-one").hidden = shown.length !== 1;

  const words = byId("status").dataset;
  const names = ticked.map((box) => box.dataset.name);
  const last = names.pop();
  const listed = names.length ? `${names.join(", ")} ${words.or} ${last}` : last;
  const sentence = shown.length ? words.ruledOut : words.noneLeft;
  byId("status").textContent = ticked.length ? sentence.split("{names}").join(listed) : "";
  return ticked.map((box) => box.value);
}

const remembered = (memory.load().without ?? "").split("-");
for (const box of boxes) box.checked = remembered.includes(box.value);
byId("controls").addEventListener("change", () => memory.save({ without: showPlans().join("-") }));
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").hidden = false;
showPlans();
