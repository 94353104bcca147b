// The language server, and its answers beyond the standard protocol.

import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";

export interface Run {
  id: number;
  label: string;
  description: string;
  command: string;
}

export interface Heat {
  line: number;
  /** Of the run's total, from 0 to 1. */
  share: number;
  stale: boolean;
}

export interface Overview {
  run: Run | null;
  baseline: Run | null;
  heat: Heat[];
}

export interface Hotspot extends lsp.Location {
  function: string | null;
  label: string;
  message: string;
  stale: boolean;
}

/** The extension's own settings, which the server would refuse. */
const OWN_SETTINGS = ["path", "heatGutter", "trace"];

function serverSettings(): Record<string, unknown> {
  const all = vscode.workspace.getConfiguration().get<object>("memlens") ?? {};
  const isSet = ([name, value]: [string, unknown]) => value !== "" && !OWN_SETTINGS.includes(name);
  return Object.fromEntries(Object.entries(all).filter(isSet));
}

/** A notification cuts a command short and can be overlooked. A dialog does neither. */
async function askInDialog({ message, actions = [] }: lsp.ShowMessageRequestParams) {
  const answers = actions.map(({ title }) => ({ title, isCloseAffordance: title === "Cancel" }));
  const options = { modal: true, detail: message.replace(/^memlens: /, "") };
  const answer = await vscode.window.showInformationMessage("memlens", options, ...answers);
  return answer ? { title: answer.title } : null;
}

/** VS Code puts a diagnostic above the hover, which says the same. An empty range marks one word. */
function atFirstWord(diagnostic: vscode.Diagnostic): vscode.Diagnostic {
  diagnostic.range = new vscode.Range(diagnostic.range.start, diagnostic.range.start);
  return diagnostic;
}

export class Server implements vscode.Disposable {
  private client?: lsp.LanguageClient;
  private readonly log = vscode.window.createOutputChannel("memlens");
  private readonly changed = new vscode.EventEmitter<void>();
  /** Fires when runs, choices or settings have changed. */
  readonly onDidChange = this.changed.event;

  async start(): Promise<void> {
    await this.stop();
    const command = vscode.workspace.getConfiguration("memlens").get("path", "memlens");
    const client = new lsp.LanguageClient(
      "memlens",
      { command, args: ["lsp"] },
      {
        // Debug info can name a file of any language.
        documentSelector: [{ scheme: "file" }],
        outputChannel: this.log,
        revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
        initializationOptions: () => ({ memlens: serverSettings() }),
        middleware: {
          workspace: { configuration: ({ items }) => items.map(serverSettings) },
          handleDiagnostics: (uri, diagnostics, next) => next(uri, diagnostics.map(atFirstWord)),
        },
      },
    );
    client.registerFeature({
      fillClientCapabilities: (capabilities) =>
        (capabilities.experimental = { memlensOverview: true }),
      initialize: () => undefined,
      getState: () => ({ kind: "static" }),
      clear: () => undefined,
    });
    client.onNotification("memlens/changed", () => this.changed.fire());
    client.onRequest(lsp.ShowMessageRequest.type, askInDialog);
    try {
      await client.start();
      this.client = client;
    } catch {
      void vscode.window.showErrorMessage(
        "memlens did not start. Put it on the PATH, or set memlens.path.",
      );
    }
    this.changed.fire();
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose();
  }

  async sendSettings(): Promise<void> {
    const settings = { memlens: serverSettings() };
    await this.client?.sendNotification(lsp.DidChangeConfigurationNotification.type, { settings });
    this.changed.fire();
  }

  /** Undefined while the server is down. */
  async overview(document?: vscode.TextDocument): Promise<Overview | undefined> {
    const textDocument = document && { uri: document.uri.toString() };
    return this.client
      ?.sendRequest<Overview>("memlens/overview", { textDocument })
      .catch(() => undefined);
  }

  /** Runs one of the server's commands at the cursor. */
  async execute<T>(
    name: string,
    argument: object = {},
    token?: vscode.CancellationToken,
  ): Promise<T> {
    if (!this.client) {
      throw new Error(
        "memlens is not running. Check memlens.path, then run “memlens: Restart the Server”.",
      );
    }
    const editor = sourceEditor();
    const cursor =
      editor &&
      this.client.code2ProtocolConverter.asTextDocumentPositionParams(
        editor.document,
        editor.selection.active,
      );
    const parameters = { command: `memlens.${name}`, arguments: [{ ...cursor, ...argument }] };
    return (await this.client.sendRequest(lsp.ExecuteCommandRequest.type, parameters, token)) as T;
  }

  dispose(): void {
    this.changed.dispose();
    this.log.dispose();
  }
}

/** The editor whose run is meant: the active one, unless that shows an answer or a log. */
export function sourceEditor(): vscode.TextEditor | undefined {
  const editors = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors];
  return editors.find((editor) => editor?.document.uri.scheme === "file");
}
