//! Which files a profile may have memlens read. A profile comes from anywhere and can name any
//! path, and what is read goes into reports.

use super::{module::Origin, project};
use std::path::{Component, Path, PathBuf};

/// Of the languages that compilers and profilers give lines in. Keys and settings have others.
#[rustfmt::skip]
const SOURCE_ENDINGS: &[&str] = &[
    "c", "h", "cc", "cp", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc", "tpp",
    "txx", "inc", "def", "cppm", "ixx", "cu", "cuh", "hip", "cl", "ispc", "m", "mm", "s", "asm",
    "y", "yy", "l", "ll", "rl", "rs", "go", "zig", "d", "swift", "nim", "odin", "v", "vala", "cr",
    "f", "for", "f77", "f90", "f95", "f03", "f08", "adb", "ads", "pas", "hs", "ml", "jl", "mojo",
    "py", "pyx", "pxd", "js", "mjs", "ts", "rb", "php", "lua", "java", "kt", "scala", "cs",
];

/// Whether a path, with its links resolved, is named like source code.
pub(super) fn is_source(real: &Path) -> bool {
    let ending = real.extension().unwrap_or_default();
    SOURCE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
        && !real.file_name().is_some_and(|name| is_hidden(Component::Normal(name)))
}

/// Whether a path, with its links resolved, is a source file of the current directory's project.
pub(super) fn is_project_source(real: &Path) -> bool {
    let inside = |root: PathBuf| Some(!real.strip_prefix(root).ok()?.components().any(is_hidden));
    is_source(real) && project_root().and_then(inside) == Some(true)
}

/// Whether a file of which a run holds no text may be shown from disk, though only the run names it.
pub fn may_show_from_disk(path: &Path) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    let text = real.to_string_lossy();
    // The headers of the C++ library have no ending.
    let is_code = is_source(&real) || text.contains("/include/c++/");
    is_project_source(&real) || is_code && project::is_library(&text, &Origin::default())
}

fn is_hidden(component: Component<'_>) -> bool {
    component.as_os_str().as_encoded_bytes().starts_with(b".")
}

/// The repository around the current directory, or else that directory. The home directory and
/// those above it are no project, even if they are a repository, and neither is the one that all
/// users share for temporary files.
fn project_root() -> Option<PathBuf> {
    let current = std::env::current_dir().ok()?.canonicalize().ok()?;
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let can_be_root = |directory: &&Path| {
        directory.parent().is_some()
            && !["/tmp", "/var/tmp"].iter().any(|shared| *directory == Path::new(shared))
            && home.as_ref().is_none_or(|home| !home.starts_with(directory))
    };
    let mut around = current.ancestors().take_while(can_be_root).peekable();
    let innermost = *around.peek()?;
    Some(around.find(|directory| directory.join(".git").exists()).unwrap_or(innermost).to_owned())
}
