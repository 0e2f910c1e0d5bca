const data = JSON.parse(byId("answers").textContent);
const answers = data.answers.map(([steps, notes, cost, safety, isSturdy]) => ({
  // A step `needs` the feature's slider at that position or further.
  steps: steps.map(([feature, needs, cost, text]) => ({ feature, needs, cost, text: data.texts[text] })),
  notes: notes.map((note) => data.texts[note]),
  cost,
  safety,
  isSturdy,
}));
const panel = byId("answer");
const words = panel.dataset;
const boxes = [...document.querySelectorAll("#boxes input")];
const sliders = [...document.querySelectorAll("#sliders input")];
const ticked = () => boxes.filter((box) => box.checked);
const moved = () => sliders.filter((slider) => slider.value !== slider.max);

// Per feature that the reader has limited, the position up to which it may go.
function readLimits() {
  const limits = new Map(moved().map((slider) => [Number(slider.dataset.feature), slider.valueAsNumber]));
  for (const box of ticked()) limits.set(Number(box.value), 0);
  return limits;
}

// What the reader has said that they can do is free, so the answers are ranked by the rest.
function ranked(limits) {
  return answers
    .filter(({ steps }) => steps.every((step) => step.needs <= (limits.get(step.feature) ?? Infinity)))
    .map((answer) => {
      const offered = answer.steps.filter((step) => limits.has(step.feature));
      const isEnough = offered.length === answer.steps.length;
      const rest = isEnough ? 0 : offered.reduce((cost, step) => cost - step.cost, answer.cost);
      return { ...answer, isEnough, isHelped: offered.length > 0, rest: Number(rest.toPrecision(3)) };
    })
    .sort((a, b) => b.isEnough - a.isEnough || a.rest - b.rest || a.cost - b.cost);
}

// The easiest sturdy answer, or else the safest, if it is clearly safer than the first.
function saferThanFirst([first, ...others]) {
  const safer = first.isSturdy ? [] : others.filter((other) => other.safety - first.safety > data.saferBy - 1e-9);
  return safer.find((answer) => answer.isSturdy) ?? safer.sort((a, b) => b.safety - a.safety)[0];
}

function showAnswer(lead, answer, limits) {
  add(panel, "p", { class: "lead" }, lead);
  const plan = add(panel, "p", { class: "plan" });
  for (const { feature, text } of answer.steps) {
    // What makes up the rest stands out from what the reader has offered.
    add(plan, answer.isHelped && !limits.has(feature) ? "b" : "span", {}, `${text} `);
  }
  if (answer.notes.length) add(panel, "p", { class: "aside" }, answer.notes.join(" "));
}

function whyNone(limits) {
  if ([...limits.values()].some(Boolean)) return words.noneWithin;
  const names = boxes.filter((box) => limits.has(Number(box.value))).map((box) => box.dataset.name);
  const last = names.pop();
  return words.noneLeft.split("{names}").join(names.length ? `${names.join(", ")} ${words.or} ${last}` : last);
}

function show() {
  const limits = readLimits();
  for (const slider of sliders) {
    slider.disabled = ticked().some((box) => box.value === slider.dataset.feature);
    const label = JSON.parse(slider.dataset.labels)[slider.disabled ? 0 : slider.value];
    slider.setAttribute("aria-valuetext", label);
    slider.nextElementSibling.textContent = label;
  }
  data.offered.forEach((needs, i) => {
    const isOut = [...limits].some(([feature, limit]) => needs[feature] > limit);
    byId("plans").children[i].classList.toggle("out", isOut);
  });

  const fitting = ranked(limits);
  const [least] = fitting;
  panel.replaceChildren();
  panel.scrollTo(0, 0);
  byId("what-if").classList.toggle("screen", !limits.size || !least);
  if (!limits.size) {
    add(panel, "p", { class: "hint" }, words.hint);
  } else if (!least) {
    add(panel, "p", { class: "lead" }, whyNone(limits));
  } else {
    showAnswer(least.isEnough ? words.alreadyEnough : least.isHelped ? words.theRest : words.least, least, limits);
    const safer = saferThanFirst(fitting);
    if (safer) showAnswer(words.safer, safer, limits);
  }
}

function remember() {
  const limits = moved().map((slider) => `${slider.dataset.feature}.${slider.value}`);
  memory.save({ without: ticked().map((box) => box.value).join("-"), limits: limits.join("-") });
}

memory.follow(({ without = "", limits = "" }) => {
  const positions = new Map(limits.split("-").map((limit) => limit.split(".")));
  for (const box of boxes) box.checked = without.split("-").includes(box.value);
  for (const slider of sliders) slider.value = positions.get(slider.dataset.feature) ?? slider.max;
  show();
});
byId("controls").addEventListener("input", show);
byId("controls").addEventListener("change", remember);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("what-if").hidden = false;
