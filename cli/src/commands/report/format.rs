//! The formats of `report`: those of every command, and HTML.

use crate::render::{self, OutputArgs};
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Json,
    Markdown,
    Html,
}

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Args {
    /// csv and json hold plain numbers, and times are nanoseconds; html is one page with
    /// everything about the run [default: table, but html for a FILE named so]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn is_html(&self) -> bool {
        let extension = self.output.as_ref().and_then(|path| path.extension());
        match self.format {
            None => extension.is_some_and(|it| it.eq_ignore_ascii_case("html") || it == "htm"),
            Some(format) => format == Format::Html,
        }
    }

    pub fn plain(&self) -> OutputArgs {
        let format = match self.format {
            None | Some(Format::Table | Format::Html) => render::Format::Table,
            Some(Format::Csv) => render::Format::Csv,
            Some(Format::Json) => render::Format::Json,
            Some(Format::Markdown) => render::Format::Markdown,
        };
        OutputArgs { format, output: self.output.clone() }
    }
}
