// The controls of the timeline: zooming, panning and tooltips.
/* global document, ResizeObserver, window */
/* global amount, AXIS, firstFrom, GUTTER, LANE, layOut, Painter, readTimeline, timeText */

const HINT = "Ctrl and the wheel zoom, dragging pans, and a double click fits a zone.";
const SHORTEST_NS = 10;

function element(parent, tag, properties) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

class Timeline {
  constructor(root) {
    this.data = readTimeline();
    this.rows = layOut(this.data);
    this.addTools(element(root, "div", { className: "tools" }));
    this.scroller = element(root, "div", { className: "scroll" });
    const sheet = element(this.scroller, "div");
    sheet.style.height = `${this.rows.at(-1).top + this.rows.at(-1).height}px`;
    this.canvas = element(sheet, "canvas", { tabIndex: 0, role: "img", ariaLabel: "Timeline" });
    this.tip = element(root, "div", { className: "tip", hidden: true });
    this.painter = new Painter(this.canvas.getContext("2d"), this.data, this.rows);
    this.listen();
    this.show(this.data.from, this.data.to);
  }

  addTools(tools) {
    const buttons = {
      "Zoom in": () => this.zoom(0.5),
      "Zoom out": () => this.zoom(2),
      Reset: () => this.show(this.data.from, this.data.to),
    };
    for (const [textContent, onclick] of Object.entries(buttons)) {
      element(tools, "button", { textContent, onclick });
    }
    this.status = element(tools, "output");
    element(tools, "span", { textContent: HINT });
  }

  listen() {
    const { canvas } = this;
    const paint = () => this.paint();
    new ResizeObserver(paint).observe(this.scroller);
    window.matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paint);
    this.scroller.addEventListener("scroll", paint);
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("pointerdown", ({ pointerId, offsetX }) => {
      canvas.setPointerCapture(pointerId);
      this.heldAt = offsetX;
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!canvas.hasPointerCapture(event.pointerId)) return this.explain(event);
      this.pan(this.heldAt - event.offsetX);
      this.heldAt = event.offsetX;
    });
    canvas.addEventListener("pointerleave", () => (this.tip.hidden = true));
    canvas.addEventListener("dblclick", (event) => {
      const { start, end } = this.find(event) ?? {};
      if (end > start) this.show(start - (end - start) / 20, end + (end - start) / 20);
      else this.zoom(0.25, event.offsetX);
    });
    canvas.addEventListener("keydown", ({ key }) => {
      if (["+", "=", "w", "-", "s"].includes(key)) this.zoom("-s".includes(key) ? 2 : 0.5);
      if (["ArrowLeft", "a"].includes(key)) this.pan(-100);
      if (["ArrowRight", "d"].includes(key)) this.pan(100);
    });
  }

  /** Until the timeline has the focus, a plain wheel scrolls the page past it. */
  wheel(event) {
    const isOurs = event.ctrlKey || event.metaKey || document.activeElement === this.canvas;
    if (!isOurs || event.offsetX < GUTTER) return;
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map(
      (it) => it * (event.deltaMode ? 30 : 1),
    );
    if (Math.abs(across) > Math.abs(down)) this.pan(across);
    else this.zoom(2 ** (down / 200), event.offsetX);
  }

  zoom(factor, x = (GUTTER + this.canvas.clientWidth) / 2) {
    const time = this.painter.time(x);
    const scale = Math.max(factor, SHORTEST_NS / (this.to - this.from));
    this.show(time - (time - this.from) * scale, time + (this.to - time) * scale);
  }

  pan(pixels) {
    const shift = pixels * this.painter.perPixel;
    this.show(this.from + shift, this.to + shift);
  }

  show(from, to) {
    const span = Math.min(Math.max(to - from, SHORTEST_NS), this.data.to - this.data.from);
    this.from = Math.max(this.data.from, Math.min(from, this.data.to - span));
    this.to = this.from + span;
    this.status.textContent = `${timeText(span)} from ${timeText(this.from, span / 100)}`;
    Object.assign(this.canvas.dataset, { from: this.from, to: this.to });
    this.tip.hidden = true;
    this.paint();
  }

  paint() {
    const { canvas, scroller, from, to } = this;
    const [width, height] = [Math.max(scroller.clientWidth, GUTTER + 50), scroller.clientHeight];
    const density = window.devicePixelRatio;
    Object.assign(canvas, { width: width * density, height: height * density });
    canvas.style.height = `${height}px`;
    this.painter.context.scale(density, density);
    const style = window.getComputedStyle(canvas);
    const colour = (name) => [name, style.getPropertyValue(`--${name}`)];
    const colours = Object.fromEntries(["ink", "muted", "rule", "panel"].map(colour));
    this.painter.paint({ from, to, width, height, scroll: scroller.scrollTop, ...colours });
  }

  /** What is under the pointer, in words, and its times if it is a block. */
  find({ offsetX: x, offsetY }) {
    const { painter } = this;
    const [y, time] = [offsetY + this.scroller.scrollTop, painter.time(x)];
    const row = offsetY >= AXIS && this.rows.find(({ top, height }) => y < top + height);
    if (!row) return undefined;
    if (x < GUTTER) return { words: row.title };
    const when = (ns) => timeText(ns, painter.perPixel);
    if (row.kind === "faults") {
      const count = amount(painter.count(row, x - 1.5, x + 1.5));
      return {
        words: `${count} ${row.title} in ${timeText(3 * painter.perPixel)}\nat ${when(time)}`,
      };
    }
    if (row.kind === "counter") {
      const at = Math.max(0, firstFrom(row.times, time) - 1);
      const reading = `${amount(row.values[at])} ${row.unit ?? ""}`;
      return { words: `${row.title}\n${reading} at ${when(row.times[at])}` };
    }
    const lane = row.lanes[Math.floor((y - row.inside) / LANE)];
    if (!lane) return undefined;
    // A block thinner than the pointer is found from beside it.
    let block = firstFrom(lane.ends, time);
    if (!(lane.starts[block] <= time)) block = firstFrom(lane.ends, painter.time(x - 2));
    if (!(lane.starts[block] <= painter.time(x + 2))) return undefined;
    const [start, end] = [lane.starts[block], lane.ends[block]];
    const others = lane.before[block + 1] - lane.before[block] - 1;
    const merged = others ? `, merged with ${amount(others)} more` : "";
    const times = `${end > start ? `${timeText(end - start)} from` : "at"} ${when(start)}`;
    return { start, end, words: `${painter.name(lane.names[block])}${merged}\n${times}` };
  }

  explain(event) {
    const { tip } = this;
    const found = this.find(event);
    tip.hidden = !found;
    if (!found) return;
    tip.textContent = found.words;
    tip.style.left = `${Math.min(event.clientX + 12, window.innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, window.innerHeight - tip.offsetHeight)}px`;
  }
}

for (const root of document.querySelectorAll(".timeline")) new Timeline(root);
