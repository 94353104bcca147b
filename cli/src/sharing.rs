//! Keeps a program's arguments, which often hold tokens, out of what is made for others to see.

use crate::render::{Format, OutputArgs};
use memlens_store::{Catalog, Result, Run, Store};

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

    pub fn catalog_for(self, output: &OutputArgs, store: &Store) -> Result<Catalog> {
        Self { arguments: !self.hides_in(output) }.catalog(store)
    }

    /// Tables, CSV and JSON are for the user and their scripts, unless the file is named as a page.
    pub fn hides_in(self, output: &OutputArgs) -> bool {
        let extension = output.output.as_ref().and_then(|path| path.extension());
        let is_page = extension.is_some_and(|it| it.eq_ignore_ascii_case("md"));
        !self.arguments && (output.format == Format::Markdown || is_page)
    }
}

// The one run that a command reads.
#[derive(Debug, Default, clap::Args)]
pub struct ChosenRun {
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    pub run: Option<String>,
    #[command(flatten)]
    pub sharing: Sharing,
}

impl ChosenRun {
    /// Without an `output`, the result is a page or a picture, and so made for sharing.
    pub fn read(&self, output: Option<&OutputArgs>, store: &Store) -> Result<(Catalog, Run)> {
        let catalog = match output {
            Some(output) => self.sharing.catalog_for(output, store)?,
            None => self.sharing.catalog(store)?,
        };
        let run = catalog.run(self.run.as_deref())?;
        Ok((catalog, run))
    }
}
