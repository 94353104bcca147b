// A bar in the gutter of each costly line: the wider and redder, the greater its share.

import * as vscode from "vscode";
import type { Heat } from "./server";

const LEVELS = [
  { from: 0.25, color: "#e5341f", width: 10 },
  { from: 0.1, color: "#f07c1b", width: 7 },
  { from: 0.03, color: "#e8b020", width: 5 },
  { from: 0, color: "#d9c96a", width: 3 },
];
const STALE = { color: "#909090", width: 3 };

function bar({ color, width }: typeof STALE): vscode.TextEditorDecorationType {
  const rectangle = `<rect x="3" width="${width}" height="16" rx="1.5" fill="${color}"/>`;
  const image = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16">${rectangle}</svg>`;
  return vscode.window.createTextEditorDecorationType({
    gutterIconPath: vscode.Uri.parse(
      `data:image/svg+xml;base64,${Buffer.from(image).toString("base64")}`,
    ),
    gutterIconSize: "contain",
    overviewRulerColor: color,
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  });
}

export class HeatGutter implements vscode.Disposable {
  private readonly bars = [...LEVELS, STALE].map(bar);

  draw(editor: vscode.TextEditor, lines: Heat[]): void {
    const shown = vscode.workspace.getConfiguration("memlens").get("heatGutter", true) ? lines : [];
    const levelOf = ({ share, stale }: Heat) =>
      stale ? LEVELS.length : LEVELS.findIndex(({ from }) => share >= from);
    this.bars.forEach((type, level) => {
      const ranges = shown
        .filter((heat) => levelOf(heat) === level)
        .map(({ line }) => new vscode.Range(line, 0, line, 0));
      editor.setDecorations(type, ranges);
    });
  }

  dispose(): void {
    this.bars.forEach((type) => void type.dispose());
  }
}
