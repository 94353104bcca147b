//! Why an import failed, and where.

use std::borrow::Cow;
use std::fmt::{self, Display};

pub type Result<T, E = ImportError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("{place}: {cause}")]
    Invalid { place: String, cause: String },
    #[error("{0}: the format is not known. memlens imports:{known}", known = known_formats())]
    Unknown(String),
    #[error("{0}")]
    Sink(memlens_rows::SinkError),
}

impl ImportError {
    /// `place` is a [`Place`], or just a file's name.
    pub fn at(place: impl Display, cause: impl Display) -> Self {
        Self::Invalid { place: place.to_string(), cause: cause.to_string() }
    }
}

fn known_formats() -> String {
    super::FORMATS.iter().map(|format| format!("\n  {}", format.title)).collect()
}

/// A position in a named file. Bytes are counted after decompression.
#[derive(Debug, Clone, Copy)]
pub enum Place<'a> {
    Line(&'a str, u64),
    Byte(&'a str, u64),
}

impl Display for Place<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(file, line) => write!(out, "{file}, line {line}"),
            Self::Byte(file, offset) => write!(out, "{file}, byte {offset}"),
        }
    }
}

/// Why a row is left out. The import goes on without it.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadRow {
    #[error("`{text}` is no {what}")]
    Unreadable { text: Box<str>, what: Box<str> },
    #[error("{0} is missing")]
    Missing(Box<str>),
    #[error("{0} is negative")]
    Negative(Box<str>),
    #[error("{count} fields of {width}")]
    TooFewFields { count: usize, width: usize },
    #[error("it looks like a sum of the other rows")]
    Sum,
    /// A cause that only one format has, in its own words.
    #[error("{0}")]
    Other(Cow<'static, str>),
}

impl BadRow {
    #[cold]
    pub fn unreadable(text: &str, what: &str) -> Self {
        Self::Unreadable { text: text.into(), what: what.into() }
    }

    pub fn other(cause: impl Into<Cow<'static, str>>) -> Self {
        Self::Other(cause.into())
    }
}

/// Reading a row can fail for that row alone, or for the whole import.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RowError {
    #[error(transparent)]
    Bad(#[from] BadRow),
    #[error(transparent)]
    Fatal(#[from] ImportError),
}
