//! Keeps a program's arguments, which often hold tokens, out of what is made for others to see.

use crate::render::Format;
use memlens_store::{Catalog, Result, Store};

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Sharing {
    /// Keep the program's arguments in HTML, Markdown, pictures, summaries and exports
    #[arg(long)]
    pub arguments: bool,
}

impl Sharing {
    /// For an output that is made for sharing in every format.
    pub fn catalog(self, store: &Store) -> Result<Catalog> {
        let mut catalog = Catalog::open(store)?;
        if !self.arguments {
            catalog.hide_arguments();
        }
        Ok(catalog)
    }

    pub fn catalog_for(self, format: Format, store: &Store) -> Result<Catalog> {
        Self { arguments: !self.hides_in(format) }.catalog(store)
    }

    /// Tables, CSV and JSON are for the user and their scripts.
    pub fn hides_in(self, format: Format) -> bool {
        !self.arguments && format == Format::Markdown
    }
}
