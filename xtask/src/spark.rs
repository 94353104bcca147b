//! Checks the fleet queries on real PySpark, which is too large to install in every CI run.

use crate::{root, run};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

const PACKAGES: [&str; 3] = ["pyspark==4.3.0", "pyarrow==27.0.0", "mypy==2.5.0"];

/// `test` is `cargo test`, which gets a Python that has the packages.
pub fn test(target: &Path, mut test: Command) -> Result<()> {
    let environment = target.join("spark");
    let bin = environment.join("bin");
    run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    run(Command::new(bin.join("pip")).args(["install", "--quiet"]).args(PACKAGES))?;
    run(Command::new(bin.join("mypy"))
        .args(["--strict", "--cache-dir"])
        .arg(environment.join("mypy-cache"))
        .arg(root().join("store/spark/query.py")))?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    test.env("PATH", std::env::join_paths([bin].into_iter().chain(std::env::split_paths(&path)))?);
    run(test.args(["--release", "--test", "fleet", "--", "--ignored"]))
}
