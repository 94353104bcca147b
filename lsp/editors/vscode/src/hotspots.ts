// The run's costliest lines, as a view in the explorer.

import { basename } from "node:path";
import * as vscode from "vscode";
import type { Hotspot } from "./server";

/** `walk · list.c:88` */
export function describe(spot: Hotspot): string {
  const place = `${basename(vscode.Uri.parse(spot.uri).path)}:${spot.range.start.line + 1}`;
  return [place, spot.function, spot.stale && "stale"].filter(Boolean).join(" · ");
}

export function opening({
  uri,
  range: { start },
}: Hotspot): [vscode.Uri, vscode.TextDocumentShowOptions] {
  const position = new vscode.Position(start.line, start.character);
  return [vscode.Uri.parse(uri), { selection: new vscode.Range(position, position) }];
}

export class HotspotView implements vscode.TreeDataProvider<Hotspot>, vscode.Disposable {
  private spots: Hotspot[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("memlens.hotspotView", {
    treeDataProvider: this,
  });

  show(spots: Hotspot[]): void {
    // Drawing again would take the selection away.
    if (JSON.stringify(spots) !== JSON.stringify(this.spots)) {
      this.spots = spots;
      this.changed.fire();
    }
  }

  getChildren(parent?: Hotspot): Hotspot[] {
    return parent ? [] : this.spots;
  }

  getTreeItem(spot: Hotspot): vscode.TreeItem {
    return {
      label: spot.label,
      description: describe(spot),
      tooltip: spot.message,
      iconPath: new vscode.ThemeIcon(
        "flame",
        spot.stale ? undefined : new vscode.ThemeColor("charts.red"),
      ),
      command: { command: "vscode.open", title: "Open", arguments: opening(spot) },
    };
  }

  dispose(): void {
    this.view.dispose();
    this.changed.dispose();
  }
}
