//! Packages the VS Code extension, and tests it in code-server.

use crate::{root, run};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

fn npm(arguments: &[&str]) -> Command {
    let mut command = Command::new("npm");
    command.current_dir(root().join("lsp/editors/vscode")).args(arguments);
    command
}

pub fn package() -> Result<()> {
    run(&mut npm(&["ci", "--no-audit", "--no-fund", "--loglevel=error"]))?;
    run(&mut npm(&["run", "--silent", "package"]))
}

pub fn test(memlens: &Path) -> Result<()> {
    package()?;
    run(npm(&["test", "--silent"]).env("MEMLENS_BINARY", memlens))
}
