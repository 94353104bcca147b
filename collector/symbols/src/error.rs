//! Why a module or its debug info cannot be read.

use std::path::Path;

pub(crate) type Result<T, E = ReadError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Elf(#[from] object::Error),
    #[error(transparent)]
    Dwarf(#[from] gimli::Error),
    #[error(transparent)]
    Xz(#[from] lzma_rs::error::Error),
    #[error("it is big-endian")]
    BigEndian,
    #[error("section {0}: {1}")]
    Section(String, object::Error),
    #[error("section {0} lies outside the file")]
    SectionOutside(String),
    #[error("section {0} would inflate to more than 4 GiB")]
    SectionTooLarge(String),
    #[error("a section could not be inflated")]
    InflaterFailed,
}

impl ReadError {
    /// The warning for the user.
    pub fn in_file(&self, path: &Path) -> String {
        let cause = self.to_string();
        let (path, cause) = (path.display(), cause.trim_end_matches('.'));
        format!("{path}: cannot read its debug info ({cause}); rebuild or reinstall it")
    }
}
