// Unpacks the timeline that timeline.rs packed, and words its figures.
/* global atob, document */

/** The index, with each lane's blocks in arrays. `before` counts the events ahead of each block. */
export function readTimeline() {
  const data = JSON.parse(document.getElementById("timeline-index").textContent);
  const bytes = atob(document.getElementById("timeline-blocks").textContent);
  let at = 0;
  // Times pass 32 bits, so shifts will not do.
  const number = () => {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = bytes.charCodeAt(at++);
      value += (byte & 127) * scale;
      if (!(byte >= 128)) return value;
    }
  };
  const lane = (length) => {
    const [starts, ends] = [new Float64Array(length), new Float64Array(length)];
    const [names, before] = [new Uint32Array(length), new Float64Array(length + 1)];
    for (let block = 0, time = data.from; block < length; block++) {
      starts[block] = time += number();
      ends[block] = time += number();
      const name = number();
      names[block] = name >>> 1;
      before[block + 1] = before[block] + (name & 1 ? number() : 1);
    }
    return { starts, ends, names, before };
  };
  for (const track of data.tracks) track.lanes = track.lanes.map(lane);
  return data;
}

/** The first index, from `low` on, at which the sorted values reach `wanted`. */
export function firstFrom(values, wanted, low = 0) {
  for (let high = values.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (values[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function amount(value) {
  const notation = Math.abs(value) >= 1e6 ? "compact" : "standard";
  return value.toLocaleString("en", { maximumSignificantDigits: 4, notation });
}

/** With three digits, or with enough to tell times that are `step` apart. */
export function timeText(ns, step = Math.abs(ns) / 100) {
  if (ns === 0) return "0";
  const power = Math.max(0, Math.min(3, Math.floor(Math.log10(Math.abs(ns)) / 3)));
  const decimals = Math.max(0, Math.min(3 * power, Math.ceil(3 * power - Math.log10(step) - 1e-9)));
  return `${Number((ns / 1000 ** power).toFixed(decimals))} ${["ns", "µs", "ms", "s"][power]}`;
}
