//! The number of a run in its store.

use memlens_rows::table::{Datum, scalars};

/// Counts up from 1 in the order in which runs were added.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunId(pub u32);

impl std::fmt::Display for RunId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

scalars! {
    RunId: Integer, |id| Datum::Integer(id.0.into()), |datum| Self(datum.integer()?);
}
