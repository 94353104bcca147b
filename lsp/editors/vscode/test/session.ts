// Uses the packaged extension as a person would, and leaves a picture in dist/screenshot.png.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { program, withEditor } from "./editor";

const SOURCE = readFileSync("../../../cli/src/commands/demo.c", "utf8");
const BUILD = "cc -O2 -g demo.c -o demo";
const lineOf = (text: string) => SOURCE.slice(0, SOURCE.indexOf(text)).split("\n").length;
const CHASE = lineOf("n = n->next");

/** VS Code draws spaces in the editor as no-break spaces. */
const spaced = (pattern: string) => new RegExp(pattern.replaceAll(" ", "\\s"));

async function session(page: Page) {
  const see = (selector: string, text: string) =>
    page
      .locator(selector)
      .filter({ hasText: spaced(text), visible: true })
      .first()
      .waitFor();
  const input = page.locator(".quick-input-widget input[type=text]");
  const pick = (text: string) =>
    page.locator(".quick-input-list .monaco-list-row", { hasText: text }).first().click();
  const command = async (title: string) => {
    await page.keyboard.press("F1");
    await input.fill(`>${title}`);
    await pick(title);
  };
  const answer = async (prompt: string, text: string) => {
    await see(".quick-input-widget", prompt);
    await input.fill(text);
    await page.keyboard.press("Enter");
  };
  const goTo = async (line: number, column: number) => {
    await page.keyboard.press("F1");
    await input.fill(`:${line}:${column}`);
    await see(".quick-input-list", `line ${line}`);
    await page.keyboard.press("Enter");
    await see(".statusbar", `Ln ${line}, Col ${column}`);
  };
  const agree = async (shown: string) => {
    await see(".monaco-dialog-box", `${BUILD}.*memlens record.* ${shown}`);
    await page.locator(".monaco-dialog-box").getByRole("button", { name: "Record" }).click();
  };
  const step = (name: string) => console.log(`- ${name}`);

  step("record without a terminal");
  await page.getByRole("treeitem", { name: "demo.c" }).dblclick();
  await see(".statusbar", "no run");
  await command("memlens: Record a Command");
  await answer("The arguments of", "./demo");
  await agree("./demo");
  await see(".statusbar", "run 1");

  step("cancel a recording, then record again");
  await command("memlens: Record a Command");
  await answer("The arguments of", "sleep 1000");
  await agree("sleep 1000");
  await see(".statusbar", "memlens: recording");
  await command("memlens: Cancel the Recording");
  await see(".notification-list-item", "cancelled");
  await command("memlens: Record Again");
  await agree("./demo");
  await see(".statusbar", "run 2 vs run 1");
  await see(".notification-list-item", "recorded run 2");
  await command("Notifications: Clear All Notifications");

  step("hotspots, gutter, hints, lenses and a hover");
  await page.getByRole("button", { name: "Memory Hotspots Section" }).click();
  await page
    .getByRole("treeitem")
    .filter({ hasText: `demo.c:${CHASE} · by_links` })
    .click();
  await see(".statusbar", `Ln ${CHASE},`);
  await see(".view-line", "n->value;.*s chase");
  await see(".codelens-decoration", "of memory cost");
  await page.locator(".glyph-margin-widgets [class*=TextEditorDecorationType]").first().waitFor();
  await goTo(CHASE, SOURCE.split("\n")[CHASE - 1]!.indexOf("; n;") + 3);
  await command("Show or Focus Hover");
  await see(".monaco-hover", "loads · chase.*Since run 1.*run 2");
  await page.screenshot({ path: "dist/screenshot.png" });
  await page.keyboard.press("Escape");

  step("the hover narrows");
  await goTo(CHASE, SOURCE.split("\n")[CHASE - 1]!.indexOf("next") + 1);
  await command("Show or Focus Hover");
  await see(".monaco-hover code", "^n->next$");
  await page.keyboard.press("Escape");

  step("choose a run, and query it");
  await command("memlens: Choose the Run");
  await pick("run 1");
  await page
    .locator(".statusbar")
    .getByText(/^\s*run 1$/)
    .waitFor();
  await command("memlens: Run SQL");
  await answer("A query of", "select distinct 'of run ' || run as answer from lines");
  await see(".view-line", "of run 1");

  step("an edit makes a line stale");
  await goTo(CHASE, 5);
  await page.keyboard.insertText("n = n;\nif (n) ");
  await see(".view-line", "if \\(n\\) for.*s stale");
  await see("[role=treeitem]", `demo.c:${CHASE + 1} · by_links · stale`);
  await goTo(1, 1);
  await command("memlens: Go to the Next Hotspot");
  await page.locator(".statusbar").getByText("Ln 1, Col 1").waitFor({ state: "detached" });
  assert.equal(await page.locator(".notification-list-item .codicon-error").count(), 0);
}

async function main() {
  const home = mkdtempSync(join(tmpdir(), "memlens-vscode-"));
  const folder = join(home, "demo");
  mkdirSync(join(folder, ".git"), { recursive: true });
  writeFileSync(join(folder, "demo.c"), SOURCE);
  const settings = {
    "memlens.path": program("memlens", "MEMLENS_BINARY"),
    "memlens.build": BUILD,
    "git.enabled": false,
    "workbench.colorTheme": "Default Dark Modern",
  };
  try {
    await withEditor(home, folder, settings, session);
    console.log("passed");
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  }
}

main().catch((error: unknown) => {
  console.error(error);
  process.exitCode = 1;
});
