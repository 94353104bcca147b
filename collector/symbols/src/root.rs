//! The file system as the recorded process sees it.

use std::path::{Component, Path, PathBuf};

/// The root directory of a process, which in a container is not ours.
#[derive(Debug, Clone, Default)]
pub(super) struct Root(pub Option<PathBuf>);

impl Root {
    /// Where `path` may be: under the process's root first, then under ours.
    pub fn candidates(&self, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let inside = self.0.as_ref().zip(path.strip_prefix("/").ok());
        inside.map(|(root, path)| root.join(path)).into_iter().chain([path.to_owned()])
    }

    /// Only regular files count: debug info can name a pipe or a device, and reading would hang.
    pub fn files(&self, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        self.candidates(path).filter(|path| path.is_file())
    }

    pub fn has(&self, path: &Path) -> bool {
        self.candidates(path).any(|path| path.exists())
    }

    /// Removes `.` and `..`. Symbolic links stay, unless a `..` makes sense only through one.
    pub fn normalize(&self, path: &str) -> String {
        let mut normal = PathBuf::new();
        for component in Path::new(path).components() {
            match (component, normal.components().next_back()) {
                (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
                (Component::ParentDir, Some(Component::Normal(_))) => _ = normal.pop(),
                _ => normal.push(component),
            }
        }
        if path.starts_with('/') && path.contains("/../") && !self.has(&normal) {
            normal = std::fs::canonicalize(path).unwrap_or(normal);
        }
        normal.to_string_lossy().into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_dots() {
        for (path, expected) in [
            ("/no/such/./build/../src//a.c", "/no/such/src/a.c"),
            ("./csu/../sysdeps/start.S", "sysdeps/start.S"),
            ("../../a.c", "../../a.c"),
            ("/../no-such.c", "/no-such.c"),
        ] {
            assert_eq!(Root::default().normalize(path), expected);
        }
    }
}
