//! What the editor shows. Each feature is a look-up and a formatter.

mod actions;
mod diagnostics;
mod hints;
mod hover;
mod lenses;
mod markup;

pub use actions::actions;
pub use diagnostics::diagnostics;
pub use hints::hints;
pub use hover::hover;
pub use lenses::lenses;

use crate::{
    figures::Figures,
    places::Places,
    settings::{Abilities, Settings},
    text::Text,
};
use memlens_report::wording::{self, Explanation};
use memlens_rows::{FileId, Measures};
use memlens_store::Catalog;
use tower_lsp_server::ls_types::{Location, Range, Uri};

/// A document that has figures.
pub struct View<'a> {
    pub uri: &'a Uri,
    pub text: &'a Text,
    pub figures: &'a Figures,
    /// That of the figures, unless it has just failed.
    pub catalog: Option<&'a Catalog>,
    pub settings: &'a Settings,
    pub abilities: Abilities,
    pub places: Places<'a>,
}

impl View<'_> {
    pub fn range_of(&self, line: usize) -> Range {
        self.text.range_of(line, self.abilities.encoding)
    }

    /// Where a line of the run is now. It counts from 1, as in the run.
    fn locate(&self, file: FileId, line: u32) -> Option<Location> {
        let line = line.checked_sub(1)? as usize;
        if file != self.figures.file.id {
            return Some(self.places.find(self.catalog?, &self.figures.run, file, line)?.location);
        }
        let (line, _) = self.figures.tracker.position(line)?;
        Some(Location::new(self.uri.clone(), self.range_of(line)))
    }

    pub fn explain(&self, measures: &Measures) -> Explanation {
        wording::explain(measures, self.figures.run.totals.cost_ns.unwrap_or(0))
    }
}
