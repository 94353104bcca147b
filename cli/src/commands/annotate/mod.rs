//! `memlens annotate`

mod find;
mod listing;

use crate::render::{Format, OutputArgs};
use crate::sharing::ChosenRun;
use anyhow::Result;
use listing::Listing;
use memlens_report::reports::annotate;
use memlens_store::{Scope, Store};
use std::io::Write;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens annotate src/table.c --context 2")]
pub struct Args {
    /// A source file's path, or the end of one, such as `main.c`
    pub file: String,
    #[command(flatten)]
    pub chosen: ChosenRun,
    /// Print only the lines with figures, and N lines around each
    #[arg(long, short = 'C', value_name = "N")]
    pub context: Option<u32>,
    #[command(flatten)]
    pub output: OutputArgs,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let (catalog, run) = args.chosen.read(Some(&args.output), store)?;
    let file = find::file(&catalog, run.id, &args.file)?;
    // What a library inlines is charged to the project's lines, which leaves its own file bare.
    let scope = if file.is_project { Scope::Project } else { Scope::Innermost };
    let lines = catalog.file_lines(run.id, scope, file.id)?;

    let mut notes = Vec::new();
    let source = catalog.source_text(run.id, file.id)?.or_else(|| {
        let on_disk = find::read_source(&file.path, &args.file);
        notes.push(match &on_disk {
            Ok(_) => "The run holds no text of this file. This is the text on disk, which may have changed.".into(),
            Err(cause) => format!("The run holds no text of this file, and it cannot be read now: {cause}."),
        });
        on_disk.ok()
    });
    let source: Vec<&str> = source.iter().flat_map(|text| text.lines()).collect();

    let sheet = annotate::sheet(&catalog, &run, &file.path, &lines, &source)?.caveats(notes);
    let listing =
        Listing { source: &source, lines: &lines, whole: &run.totals, context: args.context };
    args.output.write(|output| {
        output.sheet_with(&sheet, |output| {
            let fence = (output.format == Format::Markdown).then(|| fence(&source));
            output.begin_block()?;
            fence.iter().try_for_each(|fence| writeln!(output, "{fence}text"))?;
            listing.write(output)?;
            fence.iter().try_for_each(|fence| writeln!(output, "{fence}"))
        })
    })
}

/// Longer than any row of backticks in the source.
fn fence(source: &[&str]) -> String {
    let rows = source.iter().flat_map(|line| line.split(|c| c != '`'));
    "`".repeat(rows.map(str::len).fold(2, usize::max) + 1)
}
