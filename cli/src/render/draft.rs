//! Replaces a file all at once, so that a failure or a kill leaves the old one as it was.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The new contents of a file, which lie beside it until they are published.
pub struct Draft {
    file: NamedTempFile,
    target: PathBuf,
}

impl Draft {
    /// A link is followed, and an existing file's owner and mode are kept.
    pub fn of(path: &Path) -> io::Result<Self> {
        let target = match path.canonicalize() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => std::path::absolute(path)?,
            target => target?,
        };
        let old = fs::metadata(&target).ok();
        if old.is_some() {
            // A rename would get round the file's own protection.
            File::options().append(true).open(&target)?;
        }
        // Opened as any new file is, so that the umask decides its mode.
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let directory = target.parent().unwrap_or(&target);
        let file = tempfile::Builder::new().prefix(".memlens-").make_in(directory, create)?;
        if let Some(old) = old {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(Self { file, target })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn publish(self) -> io::Result<()> {
        self.file().sync_all()?;
        self.file.persist(self.target).map(drop).map_err(|failure| failure.error)
    }
}

/// Writes a whole file. What cannot be replaced is written in place: a pipe, a device, a name for
/// an open descriptor, or a file in a folder that is closed to us.
pub fn write_file<T>(path: &Path, body: impl FnOnce(File) -> io::Result<T>) -> io::Result<T> {
    let is_special = fs::metadata(path).is_ok_and(|file| !file.is_file())
        || ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|at| path.starts_with(at));
    if is_special {
        return body(File::create(path)?);
    }
    match Draft::of(path) {
        Ok(draft) => body(draft.file().try_clone()?).and_then(|it| draft.publish().map(|()| it)),
        Err(cause) if cause.kind() == ErrorKind::PermissionDenied => body(File::create(path)?),
        Err(cause) => Err(cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::io::Write;

    #[test]
    fn a_failure_halfway_leaves_the_old_file_and_nothing_else() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("report");
        write_file(&path, |mut file| file.write_all(b"old")).unwrap();
        let halfway =
            |mut file: File| file.write_all(b"ne").and(Err::<(), _>(ErrorKind::StorageFull.into()));
        assert!(write_file(&path, halfway).is_err());
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    }
}
