// A real VS Code: code-server on the loopback interface, shown in headless Chromium.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { type Page, chromium } from "playwright-core";

const PATIENCE_MS = 120_000;
const QUIET = {
  "chat.disableAIFeatures": true,
  "editor.occurrencesHighlight": "off",
  "editor.stickyScroll.enabled": false,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  "telemetry.telemetryLevel": "off",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

/** The program that the variable names, or else the one on the PATH. */
export function program(name: string, variable: string): string {
  const candidates = (process.env.PATH ?? "")
    .split(delimiter)
    .map((directory) => join(directory, name));
  const found = process.env[variable] ?? candidates.find((path) => existsSync(path));
  if (!found) {
    throw new Error(`${name} is not on the PATH. Install it, or set ${variable}`);
  }
  return found;
}

/** Installs the packaged extension under `home`, opens `folder`, and hands the window to `use`. */
export async function withEditor(
  home: string,
  folder: string,
  settings: object,
  use: (page: Page) => Promise<void>,
) {
  const [server, browserPath] = [
    program("code-server", "CODE_SERVER"),
    program("chromium", "CHROMIUM"),
  ];
  const data = join(home, "data");
  for (const scope of ["User", "Machine"]) {
    mkdirSync(join(data, scope), { recursive: true });
    writeFileSync(join(data, scope, "settings.json"), JSON.stringify({ ...QUIET, ...settings }));
  }
  const env = {
    ...process.env,
    // It needs the Node.js that it was installed with.
    PATH: `${dirname(server)}${delimiter}${process.env.PATH}`,
    XDG_CONFIG_HOME: home,
    XDG_DATA_HOME: home,
    // An empty gallery keeps it off the network.
    EXTENSIONS_GALLERY: "{}",
  };
  const places = ["--user-data-dir", data, "--extensions-dir", join(home, "extensions")];
  execFileSync(server, [...places, "--install-extension", "dist/memlens.vsix"], { env });

  const options = ["--bind-addr=127.0.0.1:0", "--auth=none", ...places];
  const quiet = [
    "--disable-telemetry",
    "--disable-update-check",
    "--disable-workspace-trust",
    "--disable-proxy",
  ];
  const child = spawn(server, [...options, ...quiet], {
    env,
    detached: true,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const ended = once(child, "exit");
  try {
    let address: string | undefined;
    for await (const line of createInterface(child.stdout)) {
      if ((address = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0])) {
        break;
      }
    }
    if (!address) {
      throw new Error("code-server ended without listening");
    }
    child.stdout.resume();
    const browser = await chromium.launch({
      executablePath: browserPath,
      args: ["--disable-gpu", "--disable-quic"],
    });
    const page = await browser.newPage({
      viewport: { width: 1180, height: 640 },
      deviceScaleFactor: 1.5,
    });
    try {
      page.setDefaultTimeout(PATIENCE_MS);
      await page.route(
        (url) => url.hostname !== "127.0.0.1",
        (route) => route.abort(),
      );
      await page.goto(`${address}/?folder=${encodeURIComponent(folder)}`);
      await use(page);
    } catch (error) {
      await page.screenshot({ path: "dist/failure.png" });
      throw error;
    } finally {
      await browser.close();
    }
  } finally {
    if (child.pid && child.exitCode === null) {
      process.kill(-child.pid);
    }
    await ended;
  }
}
