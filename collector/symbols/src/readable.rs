//! Which files a profile may have memlens read. A profile comes from anywhere and can name any
//! path, and what is read goes into reports.

use super::{module::Origin, project};
use memlens_os::{git_ls_files, lock};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

/// Of the languages that compilers and profilers give lines in. Keys and settings have others.
#[rustfmt::skip]
const SOURCE_ENDINGS: &[&str] = &[
    "c", "h", "cc", "cp", "cpp", "cxx", "c++", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tcc", "tpp",
    "txx", "inc", "def", "cppm", "ixx", "cu", "cuh", "hip", "cl", "ispc", "m", "mm", "s", "asm",
    "y", "yy", "l", "ll", "rl", "rs", "go", "zig", "d", "swift", "nim", "odin", "v", "vala", "cr",
    "f", "for", "f77", "f90", "f95", "f03", "f08", "adb", "ads", "pas", "hs", "ml", "jl", "mojo",
    "py", "pyx", "pxd", "js", "mjs", "ts", "rb", "php", "lua", "java", "kt", "scala", "cs",
];

/// Without a repository, one of these tells a project from a folder that holds several.
#[rustfmt::skip]
const BUILD_FILES: &[&str] = &[
    "Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "configure", "meson.build",
    "MODULE.bazel", "WORKSPACE", "Cargo.toml", "go.mod", "build.zig", "pyproject.toml", "setup.py",
    "package.json",
];
/// These are a project's own folders even if it has no build file.
const SOURCE_FOLDERS: &[&str] = &["src", "source", "include", "lib"];

/// The files and folders that git ignores, for each repository that was asked.
static IGNORED: Mutex<BTreeMap<PathBuf, BTreeSet<PathBuf>>> = Mutex::new(BTreeMap::new());

/// Whether a path, with its links resolved, is named like source code.
pub(super) fn is_source(real: &Path) -> bool {
    let ending = real.extension().unwrap_or_default();
    SOURCE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
        && !real.file_name().is_some_and(|name| is_hidden(Component::Normal(name)))
}

/// Whether a path, with its links resolved, is a source file of the current directory's project.
pub(super) fn is_project_source(real: &Path) -> bool {
    is_source(real) && project_root().is_some_and(|root| is_part_of(&root, real))
}

fn is_part_of(root: &Path, real: &Path) -> bool {
    let Ok(inside) = real.strip_prefix(root) else { return false };
    let may_be_another_projects = || {
        real.parent() != Some(root)
            && !SOURCE_FOLDERS.iter().any(|folder| inside.starts_with(folder))
            && !is_repository(root)
            && !BUILD_FILES.iter().any(|name| root.join(name).exists())
    };
    !inside.components().any(is_hidden) && !may_be_another_projects() && !is_ignored(root, real)
}

/// Settings with passwords are kept out of git, and may be named like source code. Each repository
/// from the file up to `root` is asked, since one does not look into its submodules.
fn is_ignored(root: &Path, real: &Path) -> bool {
    let mut known = lock(&IGNORED);
    let above = real.ancestors().skip(1).take_while(|directory| directory.starts_with(root));
    above.filter(|directory| is_repository(directory)).any(|top| {
        let ignored = known.entry(top.to_owned()).or_insert_with(|| ignored_in(top));
        real.ancestors().any(|path| ignored.contains(path))
    })
}

fn ignored_in(top: &Path) -> BTreeSet<PathBuf> {
    let options = ["--others", "--ignored", "--exclude-standard", "--directory"];
    let listing = git_ls_files(top, &options).unwrap_or_default();
    String::from_utf8_lossy(&listing).split_terminator('\0').map(|path| top.join(path)).collect()
}

fn is_repository(directory: &Path) -> bool {
    directory.join(".git").exists()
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
    Some(around.find(|directory| is_repository(directory)).unwrap_or(innermost).to_owned())
}
