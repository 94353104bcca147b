//! Paths and source lines, as people see them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Shortens a path below the current directory, which terminals and editors can still open.
pub fn short_path(path: &str) -> &str {
    static HERE: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::current_dir().ok().filter(|path| path.parent().is_some()));
    HERE.as_ref().and_then(|here| Path::new(path).strip_prefix(here).ok()?.to_str()).unwrap_or(path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `src/main.c:12`, if both parts are known.
pub fn file_and_line(path: Option<&str>, line: Option<u32>) -> Option<String> {
    Some(format!("{}:{}", short_path(path?), line?))
}
