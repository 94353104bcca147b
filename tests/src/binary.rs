//! Finds the binary under test.

use std::path::PathBuf;

/// `MEMLENS_BINARY`, else `release/memlens` in the target directory that holds the running test or
/// benchmark.
pub fn memlens_binary() -> PathBuf {
    if let Some(binary) = std::env::var_os("MEMLENS_BINARY") {
        return binary.into();
    }
    let this = std::env::current_exe().expect("the running program has a path");
    let mut profile = this.parent().expect("the running program lies in a directory");
    if profile.ends_with("deps") {
        profile = profile.parent().expect("`deps` lies in a profile's directory");
    }
    let binary = profile.with_file_name("release").join("memlens");
    assert!(
        binary.exists(),
        "{} is not built: run `cargo xtask build`, or test with `cargo xtask test`",
        binary.display()
    );
    binary
}
