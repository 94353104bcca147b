//! Chooses the files and lines of a page's annotated source. A rank is a position among the run's
//! lines, which must be in the report's order.

use super::Selection;
use super::assembly::{self, Assembly};
use crate::error::Result;
use crate::ranking::is_notable;
use indexmap::IndexMap;
use itertools::Itertools;
use memlens_rows::{Measures, Totals};
use memlens_store::IndexedFile;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_EXPLAINED: usize = 200;
const MOST_INSTRUCTIONS: usize = 12;
const MOST_FINDINGS: usize = 6;
/// Where neither cost nor faults say which lines are notable, so many are explained.
const UNPRICED_FINDINGS: usize = 4;

pub struct Sources<'a> {
    /// The lines that are explained, by rank, each with its instructions.
    pub explained: BTreeMap<usize, Assembly>,
    /// The figure that shades each line, by rank, and its name.
    pub heats: Vec<u64>,
    pub shade: &'static str,
    /// Those with explained lines, hottest first, and the ranks of all their lines. Code without
    /// lines counts as one file.
    pub files: Vec<(Option<&'a IndexedFile>, Vec<usize>)>,
}

impl<'a> Sources<'a> {
    pub fn choose(run: &'a Selection) -> Result<Self> {
        let file_of = |rank: usize| run.lines[rank].line.and(run.files.get(&run.lines[rank].file?));
        // Beside the first lines, as many more that have text: start-up code in libraries would
        // otherwise crowd out a small program's own.
        let has_text = |&rank: &usize| file_of(rank).is_some_and(|file| file.has_text);
        let later = (MOST_EXPLAINED..run.lines.len()).filter(has_text);
        let later = later
            .sorted_by_key(|&rank| Reverse(run.lines[rank].measures.distinct_total_ns()))
            .take(MOST_EXPLAINED);
        let ranks = Vec::from_iter((0..run.lines.len().min(MOST_EXPLAINED)).chain(later));
        let rows = Vec::from_iter(ranks.iter().map(|&rank| &run.lines[rank]));
        let assembly = assembly::of_lines(run, &rows, MOST_INSTRUCTIONS)?;
        let explained = BTreeMap::from_iter(ranks.into_iter().zip(assembly));

        let mut files = IndexMap::new();
        for (rank, file) in (0..run.lines.len()).map(file_of).enumerate() {
            files.entry(file.map(|file| file.id)).or_insert((file, Vec::new())).1.push(rank);
        }
        let files = files.into_values().filter(|it| explained.contains_key(&it.1[0])).collect();
        let (heat, shade) = heat(run);
        let heats = run.lines.iter().map(|row| heat(row.measures.charged())).collect();
        Ok(Self { explained, heats, shade, files })
    }
}

/// The ranks of the lines that head the page.
pub fn top_findings(run: &Selection) -> impl Iterator<Item = usize> {
    let is_priced = run.totals.cost_ns.is_some() || run.totals.faults() > 0;
    let least = if is_priced { 1 } else { UNPRICED_FINDINGS };
    let is_telling =
        move |&rank: &usize| rank < least || is_notable(&run.lines[rank].measures, &run.totals);
    (0..run.lines.len()).filter(is_telling).take(MOST_FINDINGS)
}

type Heat = (fn(&Measures) -> u64, &'static str);

/// The first figure that the run has.
fn heat(run: &Selection) -> Heat {
    let in_faults = |it: &Measures| Totals::of([it]).fault_time_ns;
    let has =
        |figure: &dyn Fn(&Measures) -> u64| run.lines.iter().any(|row| figure(&row.measures) > 0);
    let figures: [Heat; 6] = [
        (
            |it| Totals::of([it]).waited_ns(),
            if has(&in_faults) {
                "memory cost and fault time"
            } else if has(&Measures::other_ns) {
                "memory cost and other memory time"
            } else {
                "memory cost"
            },
        ),
        (|it| it.l1_misses.unwrap_or(0), "L1 misses"),
        (|it| it.time_ns.unwrap_or(0), "CPU time"),
        (Measures::accesses, "accesses"),
        (|it| Totals::of([it]).faults(), "page faults"),
        (|it| it.detail.event.as_ref().map_or(0, |event| event.1), "the profile's events"),
    ];
    figures.into_iter().find(|(figure, _)| has(figure)).unwrap_or(figures[0])
}
