//! Paths and source lines, as people see them.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// What toolchains put before the paths of libraries: the text that ends it, and how many folders
/// with hashes or versions for names come after that.
const TOOLCHAIN_FOLDERS: [(&str, usize); 8] = [
    ("/rustc/", 2),
    ("/rustlib/src/rust/library/", 0),
    ("/rust/deps/", 0),
    ("/registry/src/", 1),
    ("/include/c++/", 1),
    ("/pkg/mod/", 0),
    ("/go/src/", 0),
    ("/usr/include/", 0),
];

/// Shortens a path below the current directory, which terminals and editors can still open, and
/// one in a toolchain, to what names the library.
pub fn short_path(path: &str) -> &str {
    static HERE: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::current_dir().ok().filter(|path| path.parent().is_some()));
    let own = HERE.as_ref().and_then(|here| Path::new(path).strip_prefix(here).ok()?.to_str());
    let in_toolchain = |&(end, folders): &(&str, usize)| {
        let (before, rest) = path.split_once(end)?;
        // Rust's own prefix is made up, and stands first.
        rest.splitn(folders + 1, '/').nth(folders).filter(|_| end != "/rustc/" || before.is_empty())
    };
    own.filter(|own| !own.starts_with('.'))
        .or_else(|| TOOLCHAIN_FOLDERS.iter().find_map(in_toolchain))
        .or(own)
        .unwrap_or(path)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// `src/main.c:12`, if both parts are known.
pub fn file_and_line(path: Option<&str>, line: Option<u32>) -> Option<String> {
    Some(format!("{}:{}", short_path(path?), line?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_toolchain_path_keeps_the_library() {
        for (path, expected) in [
            ("/rustc/1159e78c/library/core/src/slice/mod.rs", "core/src/slice/mod.rs"),
            (
                "/home/a/.cargo/registry/src/index-1949/regex-1.11.1/src/lib.rs",
                "regex-1.11.1/src/lib.rs",
            ),
            ("/usr/include/c++/12/bits/stl_algo.h", "bits/stl_algo.h"),
            ("/usr/local/go/src/runtime/map.go", "runtime/map.go"),
            ("/home/a/rustc/src/tools/main.rs", "/home/a/rustc/src/tools/main.rs"),
        ] {
            assert_eq!(super::short_path(path), expected);
        }
    }
}
