"use strict";
const byId = (id) => document.getElementById(id);
const points = JSON.parse(byId("points").textContent); // closest first
const plot = byId("plot");
const STRATEGIES_AT_ONCE = 5;
const state = { allowed: [], strategies: [], selected: null, nListed: STRATEGIES_AT_ONCE };

// All text goes in as text nodes, so a name or level is never read as markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function applyControls() {
  const ticked = new Set(new FormData(byId("controls")).getAll("feature").map(Number));
  const cap = Number(byId("cap").value);
  byId("cap-value").value = cap;
  state.allowed = points.filter((p) => p.nChanges <= cap && p.actions.every((j) => ticked.has(j)));
  const proven = state.allowed.filter((p) => p.isStrategy);
  // A row that is not proven minimal is still an answer, if it is all that is left.
  state.strategies = proven.length ? proven : state.allowed.slice(0, 1);
  listStrategies();
  drawPoints();
  select(state.allowed.includes(state.selected) ? state.selected : state.strategies[0]);
}

function listStrategies() {
  const n = state.strategies.length;
  byId("count").textContent = n
    ? `${n} ${n === 1 ? "strategy" : "strategies"}, from ${state.allowed.length} of ${points.length} counterfactuals.`
    : "None of the counterfactuals found fits. Allow more features or more changes.";
  byId("strategies").replaceChildren();
  for (const strategy of state.strategies.slice(0, state.nListed)) {
    const button = add(add(byId("strategies"), "li"), "button", { type: "button" }, strategy.sentence);
    button.addEventListener("click", () => select(strategy));
  }
  byId("more").hidden = n <= state.nListed;
}

// An axis from zero. The square root gives the closest points more room.
function axis(key, from, to, power) {
  const top = points.reduce((most, p) => Math.max(most, p[key]), 0) * 1.05 || 1;
  const place = (value) => from + (to - from) * (value / top) ** power;
  const ticks = [0, 0.24, 0.48, 0.72, 0.94].map((at) => +(top * at ** (1 / power)).toPrecision(2));
  return { place, ticks };
}
const across = axis("distance", 62, 408, 0.5);
const up = axis("dataDistance", 256, 8, 1);
const at = (p) => ({ cx: across.place(p.distance), cy: up.place(p.dataDistance) });

function drawFrame() {
  for (const tick of across.ticks) {
    const x = across.place(tick);
    add(plot, "line", { x1: x, x2: x, y1: 8, y2: 256 });
    add(plot, "text", { x, y: 272, "text-anchor": "middle" }, tick);
  }
  for (const tick of up.ticks) {
    const y = up.place(tick);
    add(plot, "line", { x1: 62, x2: 408, y1: y, y2: y });
    add(plot, "text", { x: 57, y: y + 4, "text-anchor": "end" }, tick);
  }
  add(plot, "text", { x: 235, y: 294, "text-anchor": "middle" }, "distance from the original");
  const upright = { transform: "translate(11 132) rotate(-90)", "text-anchor": "middle" };
  add(plot, "text", upright, "distance to the data");
  add(plot, "g", { id: "dots" });
  add(plot, "circle", { id: "ring", class: "selected", r: 9 });
}

function drawPoints() {
  byId("dots").replaceChildren();
  const others = state.allowed.filter((p) => !state.strategies.includes(p));
  for (const point of [...others.reverse(), ...[...state.strategies].reverse()]) {
    const isListed = state.strategies.includes(point);
    const share = (point.nChanges - 1) / Math.max(byId("cap").max - 1, 1);
    const look = { class: isListed ? "point strategy" : "point", r: isListed ? 5 : 3.5 };
    const dot = add(byId("dots"), "circle", { ...at(point), ...look });
    dot.setAttribute("fill", `hsl(203 85% ${28 + 47 * share}%)`);
    dot.point = point;
  }
}

function select(point) {
  state.selected = point;
  byId("strategies").querySelectorAll("button").forEach((button, i) => {
    button.setAttribute("aria-pressed", state.strategies[i] === point);
  });
  byId("ring").style.display = point ? "" : "none";
  byId("detail").replaceChildren();
  if (!point) return;
  for (const [name, value] of Object.entries(at(point))) byId("ring").setAttribute(name, value);
  const table = add(byId("detail"), "table");
  const header = add(table, "tr");
  for (const title of ["Feature", "Was", "Would be"]) add(header, "th", { scope: "col" }, title);
  for (const [name, before, after, isAction] of point.changes) {
    const row = add(table, "tr");
    for (const cell of [name, before, isAction ? after : `${after} (as a consequence)`]) {
      add(row, "td", {}, cell);
    }
  }
  add(byId("detail"), "p", {}, point.sentence);
}

// A finger is wider than a point, so a click beside one takes the nearest.
plot.addEventListener("click", (event) => {
  const click = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
  const away = (p) => Math.hypot(at(p).cx - click.x, at(p).cy - click.y);
  select(event.target.point ?? [...state.allowed].sort((a, b) => away(a) - away(b))[0]);
});
plot.addEventListener("keydown", (event) => {
  const moves = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, PageUp: -20, PageDown: 20 };
  const move = { ...moves, Home: -Infinity, End: Infinity }[event.key];
  if (!move) return;
  event.preventDefault();
  const next = state.allowed.indexOf(state.selected) + move;
  select(state.allowed[Math.min(Math.max(next, 0), state.allowed.length - 1)]);
});
byId("more").addEventListener("click", () => {
  const firstNew = state.nListed;
  state.nListed += STRATEGIES_AT_ONCE;
  applyControls();
  byId("strategies").querySelectorAll("button")[firstNew].focus();
});
byId("controls").addEventListener("input", applyControls);
byId("controls").addEventListener("submit", (event) => event.preventDefault());
drawFrame();
applyControls();
