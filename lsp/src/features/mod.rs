//! What the editor shows. Each feature is a look-up and a formatter.

mod diagnostics;
mod hints;
mod hotspots;
mod hover;
mod lenses;
mod markup;

pub use diagnostics::diagnostics;
pub use hints::hints;
pub use hotspots::{Hotspot, hotspots, next_hotspot};
pub use hover::hover;
pub use lenses::lenses;

use crate::{
    figures::Figures,
    settings::{Abilities, Settings},
    text::Text,
};
use memlens_query::wording::{self, Explanation};
use memlens_store::{Catalog, rows::Measures};
use tower_lsp_server::ls_types::{Range, Uri};

/// A document that has figures.
pub struct View<'a> {
    pub uri: &'a Uri,
    pub text: &'a Text,
    pub figures: &'a Figures,
    /// That of the figures, unless it has just failed.
    pub catalog: Option<&'a Catalog>,
    pub settings: &'a Settings,
    pub abilities: Abilities,
}

impl View<'_> {
    fn range_of(&self, line: usize) -> Range {
        self.text.range_of(line, self.abilities.encoding)
    }

    fn explain(&self, measures: &Measures) -> Explanation {
        wording::explain(measures, self.figures.run.totals.cost_ns.unwrap_or(0))
    }
}
