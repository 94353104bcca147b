//! A project for the tests of real editors, which are set up as the manual says.

use memlens_tests::{Sandbox, mark, memlens_binary, program};
use std::process::Command;

const MANUAL: &str = include_str!("../../../docs/editors.md");

/// The manual's code blocks in one language.
pub fn manual_blocks(language: &str) -> Vec<&'static str> {
    let blocks = MANUAL.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// With `kernels.c` and `kernels`, and the line of the chase that `kernels chase_l2` runs.
pub fn kernels() -> (Sandbox, u32) {
    let sandbox = Sandbox::new();
    let source = sandbox.write("kernels.c", std::fs::read(program("kernels.c")).unwrap());
    sandbox.compile(&source, &[]);
    // The manual has the checkout in the home directory.
    let checkout = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    std::os::unix::fs::symlink(checkout, sandbox.path("memlens")).unwrap();
    (sandbox, mark("kernels.c", "chase_l2"))
}

/// It finds memlens on its `PATH`, and none of the user's own configuration.
pub fn editor(sandbox: &Sandbox, words: &[&str]) -> Command {
    let (binary, path) = (memlens_binary(), std::env::var("PATH").unwrap());
    let mut command = sandbox.native_command(words);
    command.env("PATH", format!("{}:{path}", binary.parent().unwrap().display()));
    command.env("HOME", sandbox.root()).env("LC_ALL", "C.UTF-8");
    command.env("XDG_CONFIG_HOME", sandbox.path(".config"));
    command.env("XDG_DATA_HOME", sandbox.path(".data"));
    command
}
