// The run that is shown, in the status bar.

import * as vscode from "vscode";
import type { Overview } from "./server";

/** Where VS Code shows icons, `$(name)` in a run's name or command would become one. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}

export class RunStatus implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem("run", vscode.StatusBarAlignment.Left);

  show(overview?: Overview): void {
    if (!overview) {
      this.item.hide();
      return;
    }
    const { run, baseline } = overview;
    const compared = baseline ? ` vs ${baseline.label}` : "";
    this.item.name = "memlens";
    this.item.text = `$(flame) ${withoutIcons(run ? run.label + compared : "no run")}`;
    this.item.tooltip = run
      ? `memlens: ${run.command}\n${run.description}`
      : "memlens: record a command";
    this.item.command = run ? "memlens.chooseRun" : "memlens.recordCommand";
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}
