const byId = (id) => document.getElementById(id);

// All text goes in as text nodes, so a name or level is never read as markup.
function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

const [LEFT, RIGHT, TOP, BOTTOM] = [70, 404, 8, 208];
const RADIUS = 4;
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

class Plot {
  constructor(svg, points) {
    this.across = axis(points.map((p) => p.distance), LEFT, RIGHT, 0.5);
    this.up = axis(points.map((p) => p.dataDistance), BOTTOM, TOP, 1);
    for (const tick of this.across.ticks) {
      const x = this.across.place(tick);
      add(svg, "line", { x1: x, x2: x, y1: TOP, y2: BOTTOM });
      add(svg, "text", { x, y: BOTTOM + 15, "text-anchor": "middle" }, tick);
    }
    for (const tick of this.up.ticks) {
      const y = this.up.place(tick);
      add(svg, "line", { x1: LEFT, x2: RIGHT, y1: y, y2: y });
      add(svg, "text", { x: LEFT - 5, y: y + 4, "text-anchor": "end" }, tick);
    }
    const below = { x: (LEFT + RIGHT) / 2, y: BOTTOM + 35, "text-anchor": "middle" };
    add(svg, "text", below, "distance from the original (square-root scale)");
    const upright = { transform: `translate(11 ${(TOP + BOTTOM) / 2}) rotate(-90)`, "text-anchor": "middle" };
    add(svg, "text", upright, "distance to the data");
    this.svg = svg;
    this.dots = add(svg, "g");
    this.ring = add(svg, "circle", { class: "selected", r: 2 * RADIUS });
  }

  at(point) {
    return { cx: this.across.place(point.distance), cy: this.up.place(point.dataDistance) };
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

  // A finger is wider than a point, so a click beside one takes the nearest.
  nearest({ clientX, clientY }) {
    const { x: cx, y: cy } = new DOMPoint(clientX, clientY).matrixTransform(this.svg.getScreenCTM().inverse());
    return [...this.drawn].sort((a, b) => this.away(a, { cx, cy }) - this.away(b, { cx, cy }))[0];
  }
}
