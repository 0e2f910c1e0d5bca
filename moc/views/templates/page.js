const points = JSON.parse(byId("points").textContent); // closest first
const withoutBox = JSON.parse(byId("without-box").textContent);
const boxes = [...byId("boxes").querySelectorAll("input")];
const objectives = JSON.parse(byId("objectives").textContent);
const ownObjectives = objectives.filter((objective) => objective.isOwn);
const axisChoices = [byId("across"), byId("up")];
let plot;
const STRATEGIES_AT_ONCE = 5;
const NAMES_AT_ONCE = 5;
const SEPARATORS = /[\s_.-]+/g;
const state = { strategies: [], least: [], selected: null, nListed: STRATEGIES_AT_ONCE };

const counted = (n, one, many) => `${n} ${n === 1 ? one : many}`;
// A search ignores letter case, accents and whatever stands between the words of a name.
const bare = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(SEPARATORS, "").toLowerCase();
const nameOf = (box) => box.parentElement.textContent.trim();

function applyControls() {
  const ticked = new Set(boxes.filter((box) => box.checked).map((box) => Number(box.value)));
  const cap = Number(byId("cap").value);
  byId("cap-value").value = cap;
  const withTheseFeatures = points.filter((p) => p.actions.every((j) => ticked.has(j)));
  const allowed = withTheseFeatures.filter((p) => p.nChanges <= cap);
  const proven = allowed.filter((p) => p.isStrategy);
  // A row that is not proven minimal is still an answer, if it is all that is left.
  state.strategies = proven.length ? proven : allowed.slice(0, 1);
  byId("count").textContent = allowed.length
    ? `${counted(state.strategies.length, "strategy", "strategies")}, from ${allowed.length} of ${points.length} counterfactuals.`
    : whyNoneFits(ticked, withTheseFeatures);
  const unticked = boxes.filter((box) => !box.checked).map(nameOf).join(", ");
  byId("chosen").textContent = `At most ${counted(cap, "change", "changes")}${unticked && `, and none to ${unticked}`}.`;
  listStrategies();
  listLeast(allowed);

  plot = new Plot(byId("plot"), points, objectives, ...axisChoices.map((choice) => Number(choice.value)));
  const selected = allowed.includes(state.selected) ? state.selected : state.strategies[0];
  plot.draw([...new Set([...state.strategies, ...state.least, ...allowed])]);
  const nCovered = allowed.length - plot.drawn.length;
  byId("thinned").textContent = nCovered ? `Not drawn: ${nCovered} that would overlap others.` : "";
  select(selected);
}

function whyNoneFits(ticked, withTheseFeatures) {
  if (!ticked.size) return "No feature is ticked. Tick those that may change.";
  if (!withTheseFeatures.length) {
    return "None of the counterfactuals found changes only the ticked features. One may still exist: " +
      "tick more, or search again with Constraints(only=...).";
  }
  const fewest = withTheseFeatures.reduce((least, p) => Math.min(least, p.nChanges), Infinity);
  return `None of the counterfactuals found has so few changes. With the ticked features it takes ${fewest}: ` +
    'raise "Most changes at once".';
}

// All are in the list, so that all are printed.
function listStrategies() {
  byId("strategies").replaceChildren();
  state.strategies.forEach((strategy, i) => {
    const item = add(byId("strategies"), "li", i < state.nListed ? {} : { class: "further" });
    const button = add(item, "button", { type: "button" });
    add(button, "span", {}, strategy.sentence);
    button.addEventListener("click", () => choose(strategy));
  });
  byId("more").hidden = state.strategies.length <= state.nListed;
}

// The strategies are the closest rows, which need not be best by the user's own objectives.
function listLeast(allowed) {
  const columns = allowed.length ? ownObjectives.map((objective) => objectives.indexOf(objective)) : [];
  state.least = columns.map((m) => allowed.reduce((best, p) => (p.values[m] < best.values[m] ? p : best)));
  byId("best").hidden = !state.least.length;
  byId("least").replaceChildren();
  state.least.forEach((point, i) => {
    const button = add(byId("least"), "button", { type: "button" }, `${ownObjectives[i].title}: ${point.own[i]}`);
    button.addEventListener("click", () => choose(point));
  });
}

function select(point) {
  state.selected = point;
  for (const id of ["strategies", "least"]) {
    byId(id).querySelectorAll("button").forEach((button, i) => button.setAttribute("aria-pressed", state[id][i] === point));
  }
  plot.mark(point);
  const detail = byId("detail");
  detail.replaceChildren();
  detail.hidden = !point;
  detail.scrollTo(0, 0);
  if (!point) return;
  if (!point.isStrategy) {
    const [does, may] = ownObjectives.length
      ? ["serves another objective", "serve another objective"]
      : ["moves the row towards the data", "move the row towards the data"];
    const remark = point.changes.some(([, , , , isSpare]) => isSpare)
      ? `* Only ${does}: a strategy reaches the target without it.`
      : `Not a strategy: some of these changes may only ${may}.`;
    add(detail, "div", { class: "note" }, remark);
  }
  const table = add(detail, "table");
  const header = add(table, "tr");
  for (const title of ["Feature", "Was", "Would be"]) add(header, "th", { scope: "col" }, title);
  for (const [name, before, after, isAction, isSpare] of point.changes) {
    const row = add(table, "tr");
    const cells = [isSpare ? `*${name}` : name, before, isAction ? after : `${after} (as a consequence)`];
    for (const cell of cells) add(row, "td", isSpare ? { class: "spare" } : {}, cell);
  }
  const values = ownObjectives.map(({ title }, i) => `${title}: ${point.own[i]}`);
  if (values.length) add(detail, "p", { id: "own" }, values.join("; "));
  add(detail, "p", {}, point.sentence);
}

function choose(point) {
  byId("detail").classList.add("pinned");
  select(point);
  remember();
}

function search() {
  const wanted = byId("search").value.split(SEPARATORS).map(bare).filter(Boolean);
  const matches = (name) => wanted.every((word) => bare(name).includes(word));
  for (const box of boxes) box.parentElement.hidden = !matches(nameOf(box));
  const nFound = boxes.filter((box) => !box.parentElement.hidden).length;
  const notes = [`${nFound} of ${counted(boxes.length, "box", "boxes")}; the buttons act on these.`];
  for (const [cause, names] of Object.entries(withoutBox)) {
    const found = names.filter(matches);
    const more = found.length > NAMES_AT_ONCE ? ` and ${found.length - NAMES_AT_ONCE} more` : "";
    if (found.length) notes.push(`${cause}: ${found.slice(0, NAMES_AT_ONCE).join(", ")}${more}.`);
  }
  byId("found").textContent = wanted.length ? notes.join(" ") : "";
}

function remember() {
  const without = boxes.filter((box) => !box.checked).map((box) => box.value).join("-");
  const axes = byId("axes").hidden ? {} : { axes: axisChoices.map((choice) => choice.value).join("-") };
  memory.save({ without, cap: byId("cap").value, listed: state.nListed, point: points.indexOf(state.selected), ...axes });
}

function recall({ without = "", cap, listed, point, axes = "" }) {
  byId("controls").reset();
  axisChoices.forEach((choice) => (choice.value = choice.querySelector("[selected]").value));
  axes.split("-", 2).forEach((m, i) => {
    if (objectives[m]?.name) axisChoices[i].value = m;
  });
  for (const box of boxes) box.checked = !without.split("-").includes(box.value);
  if (cap) byId("cap").value = cap;
  state.nListed = Number(listed) || STRATEGIES_AT_ONCE;
  state.selected = points[point];
  search();
  applyControls();
  // Whoever shared the address meant this point, and on a phone it lies below the first screen.
  byId("detail").classList.toggle("pinned", point in points);
  if (point in points) byId("picture").scrollIntoView({ block: "nearest" });
}

function update() {
  applyControls();
  remember();
}

byId("plot").addEventListener("click", (event) => choose(plot.nearest(event)));
byId("plot").addEventListener("keydown", (event) => {
  const across = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -Infinity, End: Infinity };
  const move = { ...across, ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!move || !state.selected) return;
  event.preventDefault();
  choose(plot.stepFrom(state.selected, move, ...(event.key in across ? ["cx", "cy"] : ["cy", "cx"])));
});
byId("more").addEventListener("click", () => {
  const firstNew = state.nListed;
  state.nListed += STRATEGIES_AT_ONCE;
  update();
  byId("strategies").querySelectorAll("button")[firstNew].focus();
});
for (const [id, checked] of [["tick", true], ["untick", false]]) {
  byId(id).addEventListener("click", () => {
    for (const box of boxes) if (!box.parentElement.hidden) box.checked = checked;
    update();
  });
}
byId("controls").addEventListener("input", (event) => (event.target.id === "search" ? search() : update()));
byId("axes").addEventListener("change", update);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("beforeprint", () => (byId("original").open = true));
memory.follow(recall);
