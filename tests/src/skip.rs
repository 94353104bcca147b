//! Skipping a test in plain sight.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

/// Reports that something installable is absent; the caller then returns. Fails the test instead
/// under `MEMLENS_NO_SKIP=1`, so that CI cannot lose a test unnoticed.
#[track_caller]
pub fn skip(reason: &str) {
    let forbidden = std::env::var("MEMLENS_NO_SKIP").is_ok_and(|value| value == "1");
    assert!(!forbidden, "MEMLENS_NO_SKIP=1 forbids skipping: {reason}");
    skip_unavoidable(reason);
}

/// Reports a lack that no installation cures, such as a CPU feature or a kernel setting.
pub fn skip_unavoidable(reason: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED: {reason} ({})\n", thread.name().unwrap_or("unnamed"));
    // Unlike `eprintln!`, the handle is not captured by the test runner.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Whether all these programs are on `PATH`. If not, it calls [`skip`].
#[must_use]
#[track_caller]
pub fn have_tools(names: &[&str]) -> bool {
    let missing = names.iter().find(|name| find_tool(name).is_none());
    if let Some(name) = missing {
        skip(&format!("{name} is not installed"));
    }
    missing.is_none()
}

pub fn find_tool(name: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    })
}
