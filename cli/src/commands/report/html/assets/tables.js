// Sorts tables by a click on a heading, and opens the line that a link points to.
/* global document, window */

// prettier-ignore
const UNITS = {
  ns: 1, µs: 1e3, ms: 1e6, s: 1e9, mJ: 1e-3,
  M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
  KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40, PiB: 2 ** 50, EiB: 2 ** 60,
};
const collator = new Intl.Collator("en", { numeric: true });

/** The value of a figure such as `4.19 M` or `<1 %`, or NaN for an unknown one. */
function figure(text) {
  const [number, unit] = text.replaceAll(",", "").split(" ");
  return number === "<1" ? 0.25 : parseFloat(number) * (UNITS[unit] ?? 1);
}

function sort(heading, rows) {
  const isNumber = heading.classList.contains("n");
  const before = heading.getAttribute("aria-sort");
  const descends = before ? before === "ascending" : isNumber;
  for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");

  const keyed = rows.map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: isNumber ? figure(cell.textContent) : cell.title || cell.textContent };
  });
  const compare = isNumber ? (a, b) => a - b : collator.compare;
  const known = keyed.filter(({ key }) => !Number.isNaN(key));
  known.sort((a, b) => (descends ? -1 : 1) * compare(a.key, b.key));
  const body = heading.closest("table").tBodies[0];
  // Unknown is not zero: it comes last either way.
  for (const { row } of known.concat(keyed.filter(({ key }) => Number.isNaN(key))))
    body.append(row);
}

for (const table of document.querySelectorAll("table")) {
  // Ties keep the order of the report.
  const rows = [...table.tBodies[0].rows];
  for (const heading of rows.length > 1 ? table.tHead.rows[0].cells : []) {
    heading.tabIndex = 0;
    heading.addEventListener("click", () => sort(heading, rows));
    heading.addEventListener("keydown", ({ key }) => key === "Enter" && sort(heading, rows));
  }
}

function centre(line) {
  const listing = line.closest(".listing");
  listing.scrollTop = line.offsetTop - listing.clientHeight / 4;
}

function reveal() {
  const line = document.getElementById(window.location.hash.slice(1));
  if (!line?.closest(".listing")) return;
  for (let part = line; part; part = part.parentElement.closest("details")) part.open = true;
  centre(line);
  line.closest(".file").scrollIntoView();
}

// A file opens at its costliest line.
for (const file of document.querySelectorAll(".file")) {
  const rank = (line) => Number(line.id.slice("line-".length));
  const [first] = [...file.querySelectorAll("details")].sort((a, b) => rank(a) - rank(b));
  const isLinked = () => file.querySelector(":target");
  if (first && file.open) centre(first);
  else if (first)
    file.addEventListener("toggle", () => isLinked() || centre(first), { once: true });
}
window.addEventListener("hashchange", reveal);
reveal();
