// Paints the rows of the timeline. The work grows with the pixels, not with the zones.
/* global amount, firstFrom, timeText */

export const GUTTER = 190;
export const AXIS = 24;
export const LANE = 17;
const PADDING = 4;
const PALETTE = "#8db7e8 #f2b880 #9ad3a5 #e9a0a0 #c0aee4 #8fd3d6 #e6d387 #e6aed0 #bccb8c #c9b39c";
const GRAY = "#b9bec5";
// As in llm_rs2's plots.
const PHASES = [
  [/prefill/i, "#f5ab55"],
  [/decod/i, "#79c587"],
  [/load/i, GRAY],
];
const MEGAHERTZ = new Map(Object.entries({ Hz: 1e-6, kHz: 1e-3 }));
const [FAULTS, READINGS, LABELS] = ["#e0603f", "#3f87e0", "#1b1f24"];

/** A row for each track and counter, with its place from the top. */
export function layOut(data) {
  const counters = data.counters.map((counter) => {
    const inMegahertz = MEGAHERTZ.get(counter.unit);
    const values = counter.values.map((value) => value * (inMegahertz ?? 1));
    const least = values.reduce((a, b) => Math.min(a, b));
    const most = values.reduce((a, b) => Math.max(a, b));
    const unit = inMegahertz ? "MHz" : counter.unit;
    return { ...counter, kind: "counter", values, unit, least, most };
  });
  let top = AXIS;
  return [...data.tracks, ...counters].map((row) => {
    const isPlot = row.kind === "counter" || row.kind === "faults";
    const height = (isPlot ? 40 : row.lanes.length * LANE) + 2 * PADDING;
    top += height;
    return { ...row, top: top - height, height, inside: top - height + PADDING };
  });
}

export class Painter {
  constructor(context, data, rows) {
    Object.assign(this, { context, data, rows, palette: PALETTE.split(" ") });
  }

  /** `view` has the times `from` and `to`, the sizes, `scroll`, and the page's colours. */
  paint(view) {
    const { context } = this;
    this.view = view;
    this.pixels = view.width - GUTTER;
    this.perPixel = (view.to - view.from) / this.pixels;
    context.clearRect(0, 0, view.width, view.height);
    context.font = "11px system-ui, sans-serif";
    for (const row of this.rows) {
      if (row.top + row.height < view.scroll || row.top > view.scroll + view.height) continue;
      const y = row.inside - view.scroll;
      if (row.kind === "counter") this.counter(row, y);
      else if (row.kind === "faults") this.density(row, y);
      else row.lanes.forEach((lane, depth) => this.lane(row, lane, y + depth * LANE, LANE - 1));
      this.label(row.title, 8, y + 12, GUTTER - 14, view.ink);
      context.fillStyle = view.rule;
      context.fillRect(0, y - PADDING + row.height - 1, view.width, 1);
    }
    this.axis();
  }

  x(time) {
    return GUTTER + Math.max(0, Math.min(this.pixels, (time - this.view.from) / this.perPixel));
  }

  time(x) {
    return this.view.from + (x - GUTTER) * this.perPixel;
  }

  name(number) {
    return this.data.names[number] ?? "other";
  }

  colour(row, number) {
    if (number >= this.data.names.length) return GRAY;
    const phase = row.kind === "phases" && PHASES.find(([like]) => like.test(this.name(number)));
    return phase ? phase[1] : this.palette[number % this.palette.length];
  }

  label(text, x, y, room, colour) {
    const { width } = this.context.measureText(text);
    const kept = Math.floor((text.length * (room - 12)) / width);
    this.context.fillStyle = colour;
    if (width <= room) this.context.fillText(text, x, y);
    else if (kept > 1) this.context.fillText(`${text.slice(0, kept)}…`, x, y);
  }

  /** Blocks that end inside a pixel that is already painted are skipped. */
  lane(row, { starts, ends, names, before }, y, height) {
    const { context, view } = this;
    let painted = GUTTER;
    let block = firstFrom(ends, view.from);
    while (block < starts.length && starts[block] <= view.to && painted < view.width) {
      const left = Math.min(view.width - 1, Math.max(painted, Math.floor(this.x(starts[block]))));
      painted = Math.max(left + 1, Math.floor(this.x(ends[block])));
      const [width, count] = [painted - left, before[block + 1] - before[block]];
      context.fillStyle = this.colour(row, names[block]);
      context.fillRect(left, y, width > 3 ? width - 1 : width, height);
      if (width > 28 && height < LANE) {
        const name = count > 1 ? `${amount(count)} merged` : this.name(names[block]);
        this.label(name, left + 3, y + 12, width - 6, LABELS);
      }
      block = firstFrom(ends, this.time(painted), block + 1);
    }
  }

  /** The events of a row of instants that begin between two places. */
  count(row, left, right) {
    const [{ starts, before }] = row.lanes;
    const until = right >= this.view.width ? this.view.to + 1 : this.time(right);
    return before[firstFrom(starts, until)] - before[firstFrom(starts, this.time(left))];
  }

  density(row, y) {
    const bar = (_, at) => this.count(row, GUTTER + 3 * at, GUTTER + 3 * at + 3);
    const counts = Array.from({ length: Math.ceil(this.pixels / 3) }, bar);
    const most = Math.max(...counts);
    this.phases(y);
    this.context.fillStyle = FAULTS;
    counts.forEach((count, at) => {
      const height = count && Math.max(1.5, (40 * count) / most);
      this.context.fillRect(GUTTER + 3 * at, y + 40 - height, 3, height);
    });
    const scale = `up to ${amount(most)} in ${timeText(3 * this.perPixel)}`;
    this.label(scale, 8, y + 27, GUTTER - 14, this.view.muted);
  }

  counter({ times, values, least, most, unit }, y) {
    const { context, view } = this;
    const level = (value) => (most > least ? (value - least) / (most - least) : most ? 0.5 : 0);
    const up = (value) => y + 39 - 38 * level(value);
    const first = Math.max(0, firstFrom(times, view.from) - 1);
    const last = Math.min(times.length - 1, firstFrom(times, view.to));
    this.phases(y);
    context.beginPath();
    // A reading holds until the next.
    for (let at = first; at <= last; at++) {
      context.lineTo(this.x(times[at]), up(values[Math.max(first, at - 1)]));
      if (times[at] <= view.to) context.lineTo(this.x(times[at]), up(values[at]));
    }
    if (first === last) context.arc(this.x(times[last]), up(values[last]), 1.5, 0, 7);
    Object.assign(context, { strokeStyle: READINGS, lineWidth: 1.3, lineJoin: "round" });
    context.stroke();
    const range = most > least ? `${amount(least)} to ${amount(most)}` : amount(most);
    this.label(`${range} ${unit ?? ""}`, 8, y + 27, GUTTER - 14, view.muted);
  }

  /** Tints a plot by the outermost phases. */
  phases(y) {
    const [row] = this.rows;
    this.context.globalAlpha = 0.16;
    if (row.kind === "phases") this.lane(row, row.lanes[0], y - PADDING, 40 + 2 * PADDING);
    this.context.globalAlpha = 1;
  }

  axis() {
    const { context, view } = this;
    context.fillStyle = view.panel;
    context.fillRect(0, 0, view.width, AXIS - 1);
    const least = Math.max(1, 110 * this.perPixel);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
    for (let tick = Math.ceil(view.from / step); tick * step <= view.to; tick++) {
      const x = Math.round(this.x(tick * step));
      this.label(timeText(tick * step, step), x + 4, 15, view.width - x, view.muted);
      context.fillRect(x, 5, 1, AXIS - 6);
    }
    context.fillStyle = view.rule;
    context.fillRect(0, AXIS - 1, view.width, 1);
    context.fillRect(GUTTER - 1, 0, 1, view.height);
  }
}
