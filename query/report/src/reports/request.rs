//! What every report of a run is asked, and what it has round its rows.

use crate::sheet::{Limit, Sheet, Table};
use crate::wording::{run_title, totals_text};
use memlens_rows::Totals;
use memlens_store::{Catalog, Run};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum By {
    #[default]
    Line,
    Function,
    Object,
    Context,
    Caller,
    Thread,
    Process,
    Phase,
    Zone,
    Op,
}

#[derive(Clone)]
pub struct Request<'a> {
    pub catalog: &'a Catalog,
    pub run: &'a Run,
    /// The filter, in words.
    pub only: Option<String>,
    pub limit: Limit,
}

impl Request<'_> {
    /// The run's title, the filter and a line of totals.
    pub(super) fn heading(&self, totals: String) -> Vec<String> {
        [run_title(self.run)].into_iter().chain(self.only.clone()).chain([totals]).collect()
    }

    /// For rows that share the run's accesses among them.
    pub(super) fn ranking<'a>(&self, table: Table<'a>, whole: &Totals) -> Sheet<'a> {
        let is_empty = table.row_count + table.left_out == 0;
        Sheet::new(self.heading(totals_text(whole)), table.limited(self.limit.rows()))
            .caveats(is_empty.then(|| self.no_accesses()))
    }

    pub fn no_accesses(&self) -> &'static str {
        if self.only.is_some() {
            "No sampled access lies inside the filter. Widen it, or record with a smaller --period."
        } else {
            "The run holds no accesses. Check the --function, --delay and --duration that it was recorded with."
        }
    }
}
