//! Compiles the tests themselves without optimization, against the optimized libraries and binary.
//!
//! A crate's unit tests compile all of it again, which optimized takes minutes. Cargo has no setting
//! for that, so xtask stands in for rustc.

use std::process::{Command, exit};

const AS_RUSTC: &str = "MEMLENS_XTASK_AS_RUSTC";

/// Leaves a wrapper of the user's, such as sccache, alone.
pub fn arrange(cargo: &mut Command) -> std::io::Result<()> {
    if std::env::var_os("RUSTC_WRAPPER").is_none() {
        cargo.env("RUSTC_WRAPPER", std::env::current_exe()?).env(AS_RUSTC, "1");
    }
    Ok(())
}

/// Does not return if Cargo has called this program as its wrapper.
pub fn stand_in_for_rustc(arguments: &[String]) -> std::io::Result<()> {
    let Some((rustc, arguments)) = arguments.split_first() else { return Ok(()) };
    if std::env::var_os(AS_RUSTC).is_none() {
        return Ok(());
    }
    let mut command = Command::new(rustc);
    command.args(arguments);
    if arguments.iter().any(|argument| argument == "--test") {
        command.args(["-Copt-level=0", "-Cdebug-assertions=off"]);
    }
    exit(command.status()?.code().unwrap_or(1))
}
