// Zooms a flame graph to the frame that is clicked, and marks the frames that match a search.
/* global document */

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "11px sans-serif";

function fitted(name, room) {
  const width = room < 20 ? Infinity : ruler.measureText(name).width;
  if (width <= room) return name;
  const kept = Math.floor((name.length * (room - 14)) / width);
  return kept < 2 ? "" : `${name.slice(0, kept)}…`;
}

function readFrames(svg) {
  return [...svg.children].map((group) => {
    const [title, rect] = group.children;
    const [x, y, width] = ["x", "y", "width"].map((name) => Number(rect.getAttribute(name)));
    const name = title.textContent.slice(0, title.textContent.lastIndexOf(" ("));
    return { group, rect, name, x, y, width };
  });
}

function zoom(svg, frames, focus) {
  const whole = svg.viewBox.baseVal.width;
  const covers = (outer, inner) =>
    Math.abs(inner.x + inner.width / 2 - outer.x - outer.width / 2) < outer.width / 2;
  for (const frame of frames) {
    const isBelow = frame.y > focus.y;
    const isShown = isBelow ? covers(frame, focus) : covers(focus, frame);
    frame.group.classList.toggle("outside", !isShown);
    frame.group.classList.toggle("below", isBelow);
    if (!isShown) continue;
    const x = isBelow ? 0 : ((frame.x - focus.x) / focus.width) * whole;
    const width = isBelow ? whole : (frame.width / focus.width) * whole;
    frame.rect.setAttribute("x", x);
    frame.rect.setAttribute("width", width);
    const label =
      frame.group.children[2] ??
      frame.group.appendChild(document.createElementNS(svg.namespaceURI, "text"));
    label.setAttribute("x", x + 4);
    label.setAttribute("y", frame.y + 13);
    label.textContent = fitted(frame.name, width - 7);
  }
}

/** Gives the width that the matches cover. */
function search(frames, wanted) {
  let [covered, right] = [0, 0];
  // A frame comes before those above it, and those to its right.
  for (const { group, name, x, width } of frames) {
    const isFound = wanted !== "" && name.toLowerCase().includes(wanted);
    group.classList.toggle("found", isFound);
    if (isFound && x + width / 2 > right) [covered, right] = [covered + width, x + width];
  }
  return covered;
}

for (const svg of document.querySelectorAll(".flame")) {
  const [tools, reset, input, status] = ["div", "button", "input", "output"].map((tag) =>
    document.createElement(tag),
  );
  const hint = "Click a frame to zoom.";
  Object.assign(input, { type: "search", placeholder: "Find", ariaLabel: "Find frames" });
  [tools.className, reset.textContent, status.textContent] = ["tools", "Reset", hint];
  tools.append(reset, input, status);
  svg.parentElement.before(tools);

  let known;
  const frames = () => (known ??= readFrames(svg));
  svg.addEventListener("click", ({ target }) => {
    const focus = frames().find(({ group }) => group === target.parentElement);
    if (focus) zoom(svg, frames(), focus);
  });
  reset.addEventListener("click", () => zoom(svg, frames(), frames()[0]));
  input.addEventListener("input", () => {
    const share = search(frames(), input.value.toLowerCase()) / frames()[0].width;
    status.textContent = input.value ? `${(100 * share).toFixed(1)} % match` : hint;
  });
}
