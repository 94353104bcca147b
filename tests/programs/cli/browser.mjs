// Opens a page in headless Chromium over the DevTools pipe, takes the steps, and prints as JSON the
// results, the time to the first frame, the console's complaints and the requests made.
//
//   node browser.mjs PAGE '[{"click": "th"}, {"evaluate": "document.title"}]'
/* global Buffer, console, performance, process */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { pathToFileURL } from "node:url";

const url = pathToFileURL(process.argv[2]).href;
const profile = mkdtempSync(`${tmpdir()}/memlens-chromium-`);
const flags = [
  ...["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
  ...["--disable-background-networking", "--disable-component-update", "--hide-scrollbars"],
  ...["--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"],
  ...["--remote-debugging-pipe", `--user-data-dir=${profile}`, "--no-startup-window"],
  ...(process.getuid() === 0 ? ["--no-sandbox"] : []),
];
const browser = spawn("chromium", flags, { stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"] });
const exited = once(browser, "exit");
const report = { results: [], problems: [], requests: [] };
const waiting = new Map();
let [lastId, unread, sessionId] = [0, "", undefined];

browser.stdio[4].setEncoding("utf8").on("data", (text) => {
  const messages = (unread + text).split("\0");
  unread = messages.pop();
  for (const message of messages.map((json) => JSON.parse(json))) {
    const { method, params } = message;
    waiting.get(message.id ?? method)?.(message);
    if (/^(Log.entryAdded|Runtime.(exceptionThrown|consoleAPICalled))$/.test(method)) {
      report.problems.push(params);
    } else if (method === "Page.javascriptDialogOpening") {
      report.problems.push(params);
      send("Page.handleJavaScriptDialog", { accept: false });
    } else if (method === "Network.requestWillBeSent" && params.request.url !== url) {
      report.requests.push(params.request.url);
    }
  }
});

const arrival = (key) => new Promise((resolve) => waiting.set(key, resolve));

async function send(method, params) {
  browser.stdio[3].write(`${JSON.stringify({ id: ++lastId, method, params, sessionId })}\0`);
  const { result, error } = await arrival(lastId);
  if (error) throw new Error(`${method}: ${error.message}`);
  return result;
}

async function evaluate(expression) {
  const options = { expression, awaitPromise: true, returnByValue: true };
  const { result, exceptionDetails } = await send("Runtime.evaluate", options);
  if (exceptionDetails) throw new Error(`${expression}: ${result.description}`);
  return result.value;
}

const painted = () =>
  evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");

/** Mouse events at `x` and `y` pixels into the element, or else in its middle. */
async function mouse(selector, { x, y }, ...events) {
  const box = await evaluate(`{
    const element = document.querySelector(${JSON.stringify(selector)});
    element.scrollIntoView({ block: "center" });
    element.getBoundingClientRect().toJSON();
  }`);
  await painted();
  const place = { x: box.x + (x ?? box.width / 2), y: box.y + (y ?? box.height / 2) };
  for (const event of events) await send("Input.dispatchMouseEvent", { ...place, ...event });
  await painted();
}

const STEPS = {
  evaluate: async (expression) => report.results.push(await evaluate(expression)),
  hover: (selector, step) => mouse(selector, step, { type: "mouseMoved" }),
  // With Ctrl held.
  wheel: (selector, step) =>
    mouse(selector, step, { type: "mouseWheel", deltaX: 0, deltaY: step.by, modifiers: 2 }),
  click(selector, step) {
    const button = (type) => ({ type, button: "left", clickCount: 1 });
    return mouse(selector, step, button("mousePressed"), button("mouseReleased"));
  },
  async scheme(value) {
    const features = [{ name: "prefers-color-scheme", value }];
    await send("Emulation.setEmulatedMedia", { features });
    await painted();
  },
  async screenshot(path, { of = "html" }) {
    const { x, y, width, height } = await evaluate(
      `scrollTo(0, 0), document.querySelector(${JSON.stringify(of)}).getBoundingClientRect().toJSON()`,
    );
    const clip = { x, y, width, height, scale: 1 };
    const { data } = await send("Page.captureScreenshot", { clip, captureBeyondViewport: true });
    writeFileSync(path, Buffer.from(data, "base64"));
  },
};

try {
  const { targetId } = await send("Target.createTarget", { url: "about:blank" });
  ({ sessionId } = await send("Target.attachToTarget", { targetId, flatten: true }));
  for (const domain of ["Page", "Runtime", "Log", "Network"]) await send(`${domain}.enable`);
  const metrics = { width: 1280, height: 900, deviceScaleFactor: 1, mobile: false };
  await send("Emulation.setDeviceMetricsOverride", metrics);
  await painted();
  await send("Performance.enable", { timeDomain: "threadTicks" });
  const [start, loaded] = [performance.now(), arrival("Page.loadEventFired")];
  await send("Page.navigate", { url });
  await loaded;
  await painted();
  report.seconds = (performance.now() - start) / 1000;
  const { metrics: figures } = await send("Performance.getMetrics");
  report.cpuSeconds = figures.find(({ name }) => name === "ProcessTime").value;
  for (const step of JSON.parse(process.argv[3])) {
    const name = Object.keys(STEPS).find((known) => known in step);
    await STEPS[name](step[name], step);
  }
  console.log(JSON.stringify(report));
} finally {
  sessionId = undefined;
  send("Browser.close");
  await exited;
  rmSync(profile, { recursive: true, force: true, maxRetries: 5 });
}
