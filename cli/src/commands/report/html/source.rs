//! The annotated source, file by file.

use super::listing::Listing;
use super::markup::{Links, note, text};
use super::report::Report;
use anyhow::Result;
use memlens_report::pictures::sources::Sources;
use memlens_report::wording::{percent, short_path};
use std::collections::HashMap;

const OPEN_FILES: usize = 3;

#[derive(Default)]
pub struct SourcePart {
    pub html: String,
    pub links: Links,
    /// The text of the explained lines, by their rank.
    pub texts: HashMap<usize, String>,
}

pub fn draw(report: &Report<'_>) -> Result<SourcePart> {
    let (run, mut source) = (&report.run, SourcePart::default());
    if run.lines.is_empty() {
        return Ok(source);
    }
    let chosen = Sources::choose(run)?;
    let Sources { explained, heats, shade, files } = &chosen;
    for &rank in explained.keys() {
        source.links.entry(run.line_name(&run.lines[rank])).or_insert(format!("line-{rank}"));
    }
    let all = heats.iter().copied().fold(0, u64::saturating_add);
    let mut listing = Listing::new(run, &chosen);

    let (mut open, mut bare) = (OPEN_FILES, String::new());
    for (position, (file, ranks)) in files.iter().enumerate() {
        let stored = file.map(|file| report.request.catalog.source_text(file.run, file.id));
        let stored = stored.transpose()?.flatten();
        let (title, rows) = match file {
            Some(file) => (short_path(&file.path), listing.file(ranks, stored.as_deref())),
            None => ("Code without source lines", listing.functions(ranks)),
        };
        let share =
            percent(ranks.iter().map(|&rank| heats[rank]).fold(0, u64::saturating_add), all);
        let is_open = position == 0 || (stored.is_some() && open > 0);
        open = open.saturating_sub(is_open.into());
        let lacks_text =
            if file.is_some() && stored.is_none() { " · text not stored" } else { "" };
        let html = format!(
            "<details class=\"file\"{}><summary><b>{}</b> {share} of {shade}{lacks_text}</summary>\n\
             <div class=\"listing\">\n{rows}</div></details>\n",
            if is_open { " open" } else { "" },
            text(title),
        );
        *(if is_open || stored.is_some() { &mut source.html } else { &mut bare }) += &html;
    }
    if !bare.is_empty() {
        source.html += &format!(
            "<details class=\"more\"><summary>Libraries, and other code whose text is not stored</summary>\n{bare}</details>\n"
        );
    }
    source.html += &note(&format!(
        "Lines are shaded by {shade}. Those marked ▸ open on their explanation and any memory \
         instructions. The text is the one that the run stored."
    ));
    source.html = report.of_whole_run(source.html, "The figures of instructions are those");
    source.texts = listing.texts;
    Ok(source)
}
