// The palette's commands. Each asks for what the server's command needs, and shows its result.

import * as vscode from "vscode";
import { describe, opening } from "./hotspots";
import { type Hotspot, type Run, type Server, sourceEditor } from "./server";
import { withoutIcons } from "./status";

const FIRST_QUERY =
  "select function, loads, pattern, cost_ns from functions order by cost_ns desc limit 10";
const ANSWER_SCHEME = "memlens-answer";

async function recordCommand(server: Server, memory: vscode.Memento): Promise<void> {
  const command = await vscode.window.showInputBox({
    prompt: "The arguments of memlens record, run in the workspace folder",
    placeHolder: "./app input.dat",
    value: memory.get("command", ""),
  });
  if (command) {
    await memory.update("command", command);
    await server.execute("record", { command });
  }
}

async function recordAgain(server: Server, memory: vscode.Memento): Promise<void> {
  const settings = vscode.workspace.getConfiguration("memlens");
  if (settings.get("build")) {
    await vscode.workspace.saveAll();
  }
  const isKnown = settings.get("record") || (await server.overview(sourceEditor()?.document))?.run;
  await (isKnown ? server.execute("record") : recordCommand(server, memory));
}

async function choose(server: Server, command: string, automatic: string): Promise<void> {
  const runs = (await server.execute<Run[]>("runs")).map(({ id, label, description, command }) => ({
    run: String(id),
    label: withoutIcons(label),
    description,
    detail: withoutIcons(command),
  }));
  const chosen = await vscode.window.showQuickPick([{ run: "auto", label: automatic }, ...runs], {
    matchOnDetail: true,
  });
  if (chosen) {
    await server.execute(command, { run: chosen.run });
  }
}

async function listHotspots(server: Server): Promise<void> {
  const spots = await server.execute<Hotspot[]>("hotspots");
  const items = spots.map((spot) => ({
    spot,
    label: spot.message,
    description: withoutIcons(describe(spot)),
  }));
  const chosen = await vscode.window.showQuickPick(items, { matchOnDescription: true });
  if (chosen) {
    await vscode.window.showTextDocument(...opening(chosen.spot));
  }
}

/** The selection of an SQL editor, or all its text, or else what is typed into a prompt. */
async function askForQuery(memory: vscode.Memento): Promise<string | undefined> {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.languageId === "sql") {
    return editor.document.getText(editor.selection.isEmpty ? undefined : editor.selection);
  }
  const value = memory.get("query", FIRST_QUERY);
  const query = await vscode.window.showInputBox({
    prompt: "A query of the run that is shown",
    value,
  });
  await memory.update("query", query ?? value);
  return query;
}

/** Shows answers as read-only documents, which close without asking to be saved. */
class Answers implements vscode.TextDocumentContentProvider {
  private text = "";
  private count = 0;

  provideTextDocumentContent(): string {
    return this.text;
  }

  async run(server: Server, query: string): Promise<void> {
    const progress = {
      location: vscode.ProgressLocation.Notification,
      title: "memlens: query",
      cancellable: true,
    };
    const text = await vscode.window.withProgress(progress, (_, token) =>
      server.execute<string>("sql", { query }, token).catch((error: unknown) => {
        if (!token.isCancellationRequested) {
          throw error;
        }
      }),
    );
    if (text !== undefined) {
      this.text = text;
      const uri = vscode.Uri.from({ scheme: ANSWER_SCHEME, path: `Answer ${++this.count}` });
      await vscode.window.showTextDocument(uri, {
        viewColumn: vscode.ViewColumn.Beside,
        preserveFocus: true,
      });
    }
  }
}

export function registerCommands(server: Server, memory: vscode.Memento): vscode.Disposable[] {
  const answers = new Answers();
  const commands = {
    recordAgain: () => recordAgain(server, memory),
    recordCommand: () => recordCommand(server, memory),
    cancelRecording: () => server.execute("cancel"),
    chooseRun: () => choose(server, "selectRun", "The latest run"),
    chooseBaseline: () => choose(server, "selectBaseline", "The previous run"),
    goToNextHotspot: () => server.execute("nextHotspot"),
    listHotspots: () => listHotspots(server),
    runSql: () =>
      askForQuery(memory).then((query) => (query ? answers.run(server, query) : undefined)),
    restart: () => server.start(),
  };
  // Left to VS Code, a failure would be a dialog that blames the command.
  const report = (error: Error) =>
    void vscode.window.showErrorMessage(`memlens: ${error.message.replaceAll("](", "] (")}`);
  return [
    vscode.workspace.registerTextDocumentContentProvider(ANSWER_SCHEME, answers),
    ...Object.entries(commands).map(([name, run]) =>
      vscode.commands.registerCommand(`memlens.${name}`, () => run().catch(report)),
    ),
  ];
}
