//! Loads and stores, which are known together or not at all.

use crate::table::{ColumnError, ColumnWriter, Columns, Layout, Record};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counts {
    pub loads: u64,
    pub stores: u64,
}

impl Counts {
    pub fn accesses(self) -> u64 {
        self.loads.saturating_add(self.stores)
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            loads: sum.loads.saturating_add(part.loads),
            stores: sum.stores.saturating_add(part.stores),
        })
    }
}

/// The file format has a flag for unknown counts, since a site's are stored apart from its measures.
impl Columns for Option<Counts> {
    fn write<'a>(
        _: Layout,
        counts: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        writer.column("unknown_counts", counts.clone().map(Option::is_none));
        writer.column("loads", counts.clone().map(|it| it.unwrap_or_default().loads));
        writer.column("stores", counts.map(|it| it.unwrap_or_default().stores));
    }

    fn read(_: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        let counts = Counts { loads: record.get("loads")?, stores: record.get("stores")? };
        Ok((record.get::<Option<bool>>("unknown_counts")? != Some(true)).then_some(counts))
    }
}
