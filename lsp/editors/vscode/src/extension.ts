// Starts `memlens lsp`, and keeps the gutter, the hotspot view and the status bar up to date.

import * as vscode from "vscode";
import { registerCommands } from "./commands";
import { HeatGutter } from "./heat";
import { HotspotView } from "./hotspots";
import { type Hotspot, Server, sourceEditor } from "./server";
import { RunStatus } from "./status";

/** VS Code moves decorations with the text meanwhile. */
const REDRAW_DELAY_MS = 150;

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const server = (running = new Server());
  const [gutter, hotspots, status] = [new HeatGutter(), new HotspotView(), new RunStatus()];

  async function redraw() {
    for (const editor of vscode.window.visibleTextEditors) {
      const { version } = editor.document;
      const overview = await server.overview(editor.document);
      // After an edit the lines are others, and another redraw is due.
      if (editor.document.version === version) {
        gutter.draw(editor, overview?.heat ?? []);
      }
    }
    status.show(await server.overview(sourceEditor()?.document));
    hotspots.show(await server.execute<Hotspot[]>("hotspots").catch(() => []));
  }

  let timer: NodeJS.Timeout | undefined;
  function redrawSoon() {
    clearTimeout(timer);
    timer = setTimeout(() => void redraw(), REDRAW_DELAY_MS);
  }

  context.subscriptions.push(
    { dispose: () => clearTimeout(timer) },
    server,
    gutter,
    hotspots,
    status,
    ...registerCommands(server, context.workspaceState),
    server.onDidChange(redrawSoon),
    vscode.window.onDidChangeVisibleTextEditors(redrawSoon),
    vscode.window.onDidChangeActiveTextEditor(redrawSoon),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      if (document.uri.scheme === "file") {
        redrawSoon();
      }
    }),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("memlens.path")) {
        await server.start();
      } else if (change.affectsConfiguration("memlens")) {
        await server.sendSettings();
      }
    }),
  );
  await vscode.commands.executeCommand("setContext", "memlens.active", true);
  await server.start();
}

export async function deactivate(): Promise<void> {
  await running?.stop();
}
