//! Where a store is, and what lies in it.

use crate::{Error, Result, RunId};
use memlens_os::ownership::{
    create_directories, give_to_sudo_user, have_one_owner, inherit_owner, is_own, is_writable,
    make_private, open_private,
};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

const DIRECTORY: &str = ".memlens";

/// A store's directory. Nothing is created until a run is written.
#[derive(Debug, Clone, Eq)]
pub struct Store {
    root: PathBuf,
    is_named: bool,
}

impl PartialEq for Store {
    fn eq(&self, other: &Self) -> bool {
        self.root == other.root
    }
}

impl Hash for Store {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.root.hash(hasher);
    }
}

impl Store {
    /// A store that the user named.
    pub fn at(root: impl AsRef<Path>) -> Self {
        let root = root.as_ref();
        Self { root: std::path::absolute(root).unwrap_or_else(|_| root.into()), is_named: true }
    }

    /// A store that may have come with a project, and must pass all of [`Store::check_trust`].
    pub fn found_at(root: impl AsRef<Path>) -> Self {
        Self { is_named: false, ..Self::at(root) }
    }

    /// `explicit` if given, else `MEMLENS_STORE`, else the store nearest to `directory`.
    pub fn discover(explicit: Option<&Path>, directory: &Path) -> Self {
        let variable = std::env::var_os("MEMLENS_STORE").filter(|path| !path.is_empty());
        explicit
            .or(variable.as_deref().map(Path::new))
            .map_or_else(|| Self::nearest(directory), Self::at)
    }

    /// `.memlens` in the nearest ancestor that has one, else at the git root, else in `directory`.
    /// The stores of other users are passed over, and so are their repositories unless a store of
    /// our own can be made there.
    pub fn nearest(directory: &Path) -> Self {
        let directory = std::path::absolute(directory).unwrap_or_else(|_| directory.into());
        let owns = |path: PathBuf| path.symlink_metadata().is_ok_and(|entry| is_own(&entry));
        let has_store = |top: &&Path| top.join(DIRECTORY).is_dir() && owns(top.join(DIRECTORY));
        let repository = || directory.ancestors().find(|top| top.join(".git").exists());
        // Anyone can plant a `.git` in `/tmp`, but then the two owners differ.
        let has_room = |top: &Path| {
            have_one_owner(top, &top.join(".git"))
                && is_writable(top)
                && top.join(DIRECTORY).symlink_metadata().is_err()
        };
        let home = (directory.ancestors().find(has_store))
            .or_else(|| repository().filter(|top| owns(top.join(".git")) || has_room(top)))
            .unwrap_or(&directory);
        Self::found_at(home.join(DIRECTORY))
    }

    pub(crate) fn is_named(&self) -> bool {
        self.is_named
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    /// Whether a recording was ever started here.
    pub fn exists(&self) -> bool {
        self.runs_directory().is_dir()
    }

    pub fn run_path(&self, run: RunId) -> PathBuf {
        self.runs_directory().join(format!("{run}.duckdb"))
    }

    pub fn catalog_path(&self) -> PathBuf {
        self.root.join("catalog.sqlite")
    }

    pub(crate) fn runs_directory(&self) -> PathBuf {
        self.root.join("runs")
    }

    /// Does nothing if the store exists.
    pub fn create(&self) -> Result<()> {
        self.refuse_export()?;
        let failed = Error::io("create the store", &self.root);
        self.root.parent().map(create_directories).transpose().map_err(&failed)?;
        // It does not inherit its owner: root must find it its own in another user's directory.
        match fs::create_dir(&self.root) {
            Ok(()) => give_to_sudo_user(&self.root),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
            Err(cause) => return Err(failed(cause)),
        }
        self.check_trust()?;
        // `--store .` must not lock others out of a project, or hide all of it from git.
        let is_ours = self.root.ends_with(DIRECTORY)
            || fs::read_dir(&self.root).map_err(&failed)?.next().is_none();
        let ignore = self.root.join(".gitignore");
        if is_ours && !ignore.symlink_metadata().is_ok_and(|file| file.len() > 0) {
            // Only the owner may change the mode; the runs below are private in any case.
            let _ = make_private(&self.root);
            open_private(&ignore).and_then(|mut file| file.write_all(b"*\n")).map_err(&failed)?;
        }
        if create_directories(&self.runs_directory()).map_err(&failed)? {
            let _ = make_private(&self.runs_directory());
        }
        Ok(())
    }

    /// The ids of the run files. They, not the catalog, decide which runs exist.
    pub(crate) fn run_files(&self) -> Result<BTreeSet<RunId>> {
        let directory = self.runs_directory();
        let entries = match fs::read_dir(&directory) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return Err(Error::Empty { store: self.root.clone() });
            }
            entries => entries.map_err(Error::io("list", &directory))?,
        };
        let mut runs = BTreeSet::new();
        for entry in entries {
            let path = entry.map_err(Error::io("list", &directory))?.path();
            let id = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok()).map(RunId);
            runs.extend(id.filter(|&id| self.run_path(id) == path));
        }
        if runs.is_empty() {
            self.refuse_export()?;
        }
        Ok(runs)
    }

    /// An export has a folder `runs` too, and a run file in it would break its readers.
    fn refuse_export(&self) -> Result<()> {
        if !self.catalog_path().exists() && crate::partitions::is_export(&self.root) {
            return Err(Error::NotAStore { path: self.root.clone() });
        }
        Ok(())
    }

    /// Makes a finished file the run `id`.
    pub(crate) fn put_in_place(&self, draft: &Path, id: RunId) -> Result<()> {
        let path = self.run_path(id);
        let failed = Error::io("write", &path);
        File::options()
            .write(true)
            .open(draft)
            .and_then(|file| file.sync_all())
            .map_err(&failed)?;
        // Some mounted file systems have no modes.
        let _ = make_private(draft);
        inherit_owner(draft);
        fs::rename(draft, &path).map_err(&failed)?;
        // Some systems cannot sync a directory. The run is whole either way.
        let _ = File::open(self.runs_directory()).and_then(|directory| directory.sync_all());
        Ok(())
    }

    /// Changes when a run's file does. `None` if there is no such file.
    pub(crate) fn stamp(&self, run: RunId) -> Option<String> {
        let file = self.run_path(run).metadata().ok()?;
        let since_epoch =
            file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(format!("{} {}", file.len(), since_epoch.unwrap_or_default().as_nanos()))
    }

    /// Excludes other processes from brief housekeeping until the file is dropped.
    pub(crate) fn lock(&self) -> Result<File> {
        let path = self.runs_directory().join(".lock");
        let file = open_private(&path).map_err(Error::io("open", &path))?;
        file.lock().map_err(Error::io("lock", &path))?;
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_existing_store_beats_the_git_root() {
        let top = tempfile::tempdir().unwrap();
        let deep = top.path().join("project/src/deep");
        fs::create_dir_all(&deep).unwrap();
        fs::create_dir(top.path().join("project/.git")).unwrap();
        fs::create_dir(top.path().join(".memlens")).unwrap();
        assert_eq!(Store::nearest(&deep).path(), top.path().join(".memlens"));

        fs::create_dir(top.path().join("project/src/.memlens")).unwrap();
        assert_eq!(Store::nearest(&deep).path(), top.path().join("project/src/.memlens"));
    }

    #[test]
    fn a_directory_with_other_files_is_not_hidden_from_git() {
        let project = tempfile::tempdir().unwrap();
        fs::write(project.path().join("main.c"), "").unwrap();
        Store::at(project.path()).create().unwrap();
        assert!(!project.path().join(".gitignore").exists());
    }

    #[test]
    fn only_canonical_names_are_runs() {
        let top = tempfile::tempdir().unwrap();
        let store = Store::at(top.path());
        store.create().unwrap();
        for name in ["7.duckdb", "07.duckdb", "8.duckdb.wal", "9.txt", "x.duckdb"] {
            fs::write(store.runs_directory().join(name), "").unwrap();
        }
        assert_eq!(store.run_files().unwrap(), BTreeSet::from([RunId(7)]));
    }
}
