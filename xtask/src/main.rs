//! Every chore of the project, the same locally and in CI.

mod archive;
mod dist;
mod duckdb;
mod quick_tests;
mod spark;
mod vscode;

use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};
use std::process::Command;

const USAGE: &str = "usage: cargo xtask COMMAND
  build            build target/release/memlens
  demo             build, record a bundled example and print its annotated source
  test [ARGS]      run all tests, then the tracer's with perf_event denied; ARGS go to cargo test
  lint             check formatting and run clippy
  dist             pack the binary, its manual and its completions in target/dist
  vsix             package the VS Code extension as lsp/editors/vscode/dist/memlens.vsix
  editors          test VS Code and Emacs; needs code-server, Chromium and Emacs
  spark            check the fleet queries on PySpark; needs Python and Java 17
  bench [NAME]...  time native, memlens and Cachegrind side by side";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    quick_tests::stand_in_for_rustc(&arguments)?;
    let Some((chore, rest)) = arguments.split_first() else {
        bail!(USAGE);
    };
    match chore.as_str() {
        "build" => build(&Workspace::prepare()?),
        "demo" => {
            let workspace = Workspace::prepare()?;
            build(&workspace)?;
            run(Command::new(workspace.target.join("release/memlens")).arg("demo"))
        }
        "test" => {
            let workspace = Workspace::prepare()?;
            build(&workspace)?;
            let test = |arguments: &[&str]| {
                let mut test = workspace.cargo("test");
                quick_tests::arrange(&mut test)?;
                test.args(["--release", "--no-fail-fast"]).args(arguments);
                anyhow::Ok(test)
            };
            let all = run(test(&[])?.args(rest));
            if !rest.is_empty() {
                return all;
            }
            all.and(run(test(&["--test", "tracer"])?.env("MEMLENS_DENY_PERF", "1")))
        }
        "lint" => {
            let workspace = Workspace::prepare()?;
            run(cargo().args(["fmt", "--all", "--check"]))?;
            run(workspace.cargo("clippy").args([
                "--release",
                "--all-targets",
                "--",
                "--deny",
                "warnings",
            ]))
        }
        "dist" => {
            let workspace = Workspace::prepare()?;
            build(&workspace)?;
            println!("{}", dist::pack(&workspace.target)?.display());
            Ok(())
        }
        "vsix" => vscode::package(),
        "editors" => {
            let workspace = Workspace::prepare()?;
            build(&workspace)?;
            vscode::test(&workspace.target.join("release/memlens"))?;
            run(workspace.cargo("test").args(["--release", "--test", "lsp", "--", "--ignored"]))
        }
        "spark" => {
            let workspace = Workspace::prepare()?;
            build(&workspace)?;
            spark::test(&workspace.target, workspace.cargo("test"))
        }
        "bench" => {
            let workspace = Workspace::prepare()?;
            build(&workspace)?;
            run(Command::new(workspace.target.join("release/memlens-bench")).args(rest))
        }
        _ => bail!("unknown command `{chore}`\n{USAGE}"),
    }
}

struct Workspace {
    target: PathBuf,
    bundled_duckdb: bool,
}

impl Workspace {
    fn prepare() -> Result<Self> {
        let target = std::env::var_os("CARGO_TARGET_DIR")
            .map_or_else(|| root().join("target"), |directory| root().join(directory));
        let bundled_duckdb = match duckdb::install(&root().join("target/duckdb"), &target) {
            Ok(()) => false,
            Err(cause) => {
                eprintln!("No prebuilt DuckDB ({cause:#}).");
                eprintln!(
                    "Compiling it from source instead, which takes 20 minutes or more, once."
                );
                true
            }
        };
        Ok(Self { target, bundled_duckdb })
    }

    /// Always the whole workspace, so that all chores share one set of compiled dependencies.
    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo();
        command.args([subcommand, "--workspace", "--locked"]);
        if self.bundled_duckdb {
            command.args(["--features", "memlens-store/bundled"]);
        }
        command
    }
}

fn build(workspace: &Workspace) -> Result<()> {
    run(workspace.cargo("build").arg("--release"))
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask lies inside the workspace")
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    // Build scripts that watch these would rerun whenever xtask and plain cargo take turns.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} ended with {status}");
    Ok(())
}
