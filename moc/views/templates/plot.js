const [LEFT, RIGHT, TOP, BOTTOM] = [70, 404, 8, 208];
const RADIUS = 4;
const MOST_LETTERS = { across: 50, up: 30 };
const APART = 2 * RADIUS + 2;

// Over the range of the values. A power under 1 gives the smallest of them more room.
function axis(values, from, to, power) {
  const [least, most] = [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b)) ** power);
  const margin = (most - least) * 0.05 || most * 0.5 || 0.5;
  const [low, high] = [Math.max(least - margin, -margin), most + margin];
  const place = (value) => from + ((to - from) * (value ** power - low)) / (high - low);
  const spread = [0, 0.25, 0.5, 0.75, 1].map((at) => (least + at * (most - least)) ** (1 / power));
  const ticks = [...new Set(spread.map((value) => +value.toPrecision(2)))];
  return { place, ticks: ticks.filter((tick) => tick ** power >= low && tick ** power <= high) };
}

// The user's own units may be negative or far from 0, so the ticks are multiples of a round step.
function axisInOwnUnits(values, from, to) {
  const [least, most] = [Math.min, Math.max].map((end) => values.reduce((a, b) => end(a, b)));
  const isFlat = most - least <= 1e-9 * Math.abs(most);
  const margin = isFlat ? Math.abs(most) * 0.5 || 0.5 : (most - least) * 0.05;
  const [low, high] = [least - margin, most + margin];
  const decade = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = decade * [1, 2, 5, 10].find((factor) => (high - low) / (factor * decade) <= 5.001);
  const ticks = [0, 1, 2, 3, 4, 5].map((i) => +((Math.ceil(low / step) + i) * step).toPrecision(12));
  return { place: (value) => from + ((to - from) * (value - low)) / (high - low), ticks: ticks.filter((tick) => tick <= high) };
}

function tickText(tick) {
  const size = Math.abs(tick);
  if (size >= 1e15 || (size && size < 1e-6)) return tick.toExponential();
  return tick.toLocaleString("en", { maximumSignificantDigits: 12, notation: size < 1e6 ? "standard" : "compact" });
}

function scale(points, objectives, m, from, to, mostLetters) {
  const { name, title, isOwn } = objectives[m];
  const values = points.map((p) => p.values[m]);
  const isRoot = name === "distance" && !isOwn;
  const { place, ticks } = isOwn ? axisInOwnUnits(values, from, to) : axis(values, from, to, isRoot ? 0.5 : 1);
  const letters = [...title];
  const short = letters.length > mostLetters ? `${letters.slice(0, mostLetters - 1).join("")}…` : title;
  const remark = mostLetters < MOST_LETTERS.across ? " (√)" : " (square-root scale)";
  return { place, ticks, of: (point) => place(point.values[m]), title: isRoot ? short + remark : short };
}

class Plot {
  // `across` and `up` are positions among the objectives.
  constructor(svg, points, objectives, across, up) {
    svg.replaceChildren();
    this.across = scale(points, objectives, across, LEFT, RIGHT, MOST_LETTERS.across);
    this.up = scale(points, objectives, up, BOTTOM, TOP, MOST_LETTERS.up);
    for (const tick of this.across.ticks) {
      const x = this.across.place(tick);
      add(svg, "line", { x1: x, x2: x, y1: TOP, y2: BOTTOM });
      add(svg, "text", { x, y: BOTTOM + 15, "text-anchor": "middle" }, tickText(tick));
    }
    for (const tick of this.up.ticks) {
      const y = this.up.place(tick);
      add(svg, "line", { x1: LEFT, x2: RIGHT, y1: y, y2: y });
      add(svg, "text", { x: LEFT - 5, y: y + 4, "text-anchor": "end" }, tickText(tick));
    }
    const below = { x: (LEFT + RIGHT) / 2, y: BOTTOM + 35, "text-anchor": "middle" };
    add(svg, "text", below, this.across.title);
    const upright = { transform: `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "text-anchor": "middle" };
    add(svg, "text", upright, this.up.title);
    this.svg = svg;
    this.dots = add(svg, "g");
    this.ring = add(svg, "circle", { class: "selected", r: 2 * RADIUS });
  }

  at(point) {
    return { cx: this.across.of(point), cy: this.up.of(point) };
  }

  away(point, { cx, cy }) {
    const at = this.at(point);
    return Math.hypot(at.cx - cx, at.cy - cy);
  }

  // In this order, leaving out each point that would touch an earlier one.
  draw(points) {
    this.dots.replaceChildren();
    this.drawn = [];
    for (const point of points) {
      const at = this.at(point);
      if (this.drawn.some((other) => this.away(other, at) < APART)) continue;
      this.drawn.push(point);
      add(this.dots, "circle", { ...at, r: RADIUS, class: point.isStrategy ? "point strategy" : "point" });
    }
  }

  mark(point) {
    this.ring.style.display = point ? "" : "none";
    for (const [name, value] of Object.entries(point ? this.at(point) : {})) this.ring.setAttribute(name, value);
  }

  // So many points further along a coordinate. Ties go by the other one, so each can be reached.
  stepFrom(point, move, along, other) {
    const apart = (a, b, name) => this.at(a)[name] - this.at(b)[name];
    const line = [...new Set([...this.drawn, point])].sort((a, b) => apart(a, b, along) || apart(a, b, other));
    return line[Math.min(Math.max(line.indexOf(point) + move, 0), line.length - 1)];
  }

  // A finger is wider than a point, so a click beside one takes the nearest.
  nearest({ clientX, clientY }) {
    const { x: cx, y: cy } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [...this.drawn].sort((a, b) => this.away(a, { cx, cy }) - this.away(b, { cx, cy }))[0];
  }
}
