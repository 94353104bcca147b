//! Chooses the files and lines of the annotated source.

use super::listing::Listing;
use super::markup::{Links, note, text};
use super::report::Report;
use anyhow::Result;
use memlens_report::pictures::{Selection, assembly};
use memlens_report::wording::{percent, short_path};
use memlens_rows::{Measures, Totals};
use memlens_store::IndexedFile;
use std::collections::HashMap;

const MOST_EXPLAINED: usize = 200;
const MOST_INSTRUCTIONS: usize = 12;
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
    let explained = explained(run);
    if explained.is_empty() {
        return Ok(source);
    }
    let rows = Vec::from_iter(explained.iter().map(|&rank| &run.lines[rank]));
    for (rank, row) in explained.iter().zip(&rows) {
        source.links.entry(run.line_name(row)).or_insert(format!("line-{rank}"));
    }
    let (heat, shade) = heat(run);
    let heats = Vec::from_iter(run.lines.iter().map(|row| heat(&row.measures)));
    let all = heats.iter().copied().fold(0, u64::saturating_add);
    let assembly = assembly::of_lines(run, &rows, MOST_INSTRUCTIONS)?;
    let mut listing = Listing::new(run, explained.into_iter().zip(assembly).collect(), &heats);

    let (mut open, mut bare) = (OPEN_FILES, String::new());
    for (position, (file, ranks)) in by_file(run, &listing).iter().enumerate() {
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

/// The ranks of the report's first lines, and of as many more that have text: start-up code in
/// libraries would otherwise crowd out a small program's own.
fn explained(run: &Selection) -> Vec<usize> {
    let has_text = |&rank: &usize| file_of(run, rank).is_some_and(|file| file.has_text);
    let later = (MOST_EXPLAINED..run.lines.len()).filter(has_text).take(MOST_EXPLAINED);
    (0..run.lines.len().min(MOST_EXPLAINED)).chain(later).collect()
}

fn file_of(run: &Selection, rank: usize) -> Option<&IndexedFile> {
    run.lines[rank].line.and(run.files.get(&run.lines[rank].file?))
}

/// The files with explained lines, hottest first, and the ranks of their lines. Code without lines
/// counts as one file.
fn by_file<'a>(
    run: &'a Selection,
    listing: &Listing<'_>,
) -> Vec<(Option<&'a IndexedFile>, Vec<usize>)> {
    let (mut files, mut positions) = (Vec::<(_, Vec<usize>)>::new(), HashMap::new());
    for rank in 0..run.lines.len() {
        let file = file_of(run, rank);
        let position = *positions.entry(file.map(|file| file.id)).or_insert_with(|| {
            files.push((file, Vec::new()));
            files.len() - 1
        });
        files[position].1.push(rank);
    }
    files.retain(|(_, ranks)| listing.explains(ranks[0]));
    files
}

type Heat = (fn(&Measures) -> u64, &'static str);

/// The first figure that the run has.
fn heat(run: &Selection) -> Heat {
    let in_faults = |it: &Measures| Totals::of([it]).fault_time_ns;
    let has =
        |figure: &dyn Fn(&Measures) -> u64| run.lines.iter().any(|row| figure(&row.measures) > 0);
    let figures: [Heat; 6] = [
        (
            |it| it.cost_ns.unwrap_or(0).saturating_add(Totals::of([it]).fault_time_ns),
            if has(&in_faults) { "memory cost and fault time" } else { "memory cost" },
        ),
        (|it| it.l1_misses.unwrap_or(0), "L1 misses"),
        (|it| it.time_ns.unwrap_or(0), "CPU time"),
        (|it| Totals::of([it]).accesses(), "accesses"),
        (|it| Totals::of([it]).faults(), "page faults"),
        (|it| it.detail.event.as_ref().map_or(0, |event| event.1), "the profile's events"),
    ];
    figures.into_iter().find(|(figure, _)| has(figure)).unwrap_or(figures[0])
}
