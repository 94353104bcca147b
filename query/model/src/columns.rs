//! Splits the project's lines by the columns that debug info gives their sites.

use crate::measures::Measure;
use crate::run::Run;
use memlens_rows::ColumnMeasures;

/// Only the busiest lines of a larger program are split, which bounds the time and the index.
const MOST_LINES: usize = 20_000;

/// A line whose sites share one column has no parts. Nor has a library's line, which nobody tunes.
pub fn columns(run: &Run, measurer: &mut impl Measure) -> Vec<ColumnMeasures> {
    let place = |(number, site): (u32, &memlens_rows::Site)| {
        let frame = run.source.project_frame(site.location)?;
        let file = frame.file.filter(|&file| run.source.is_project(file))?;
        Some((file, frame.line?, frame.column, number))
    };
    let mut places: Vec<_> = (0..).zip(&run.sites).filter_map(place).collect();
    places.sort_unstable();
    let lines = places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
    let mut split = Vec::from_iter(lines.filter(|line| line[0].2 != line[line.len() - 1].2));
    if split.len() > MOST_LINES {
        split.sort_by_cached_key(|line| {
            let accesses = line.iter().map(|place| run.accesses(place.3 as usize));
            std::cmp::Reverse(accesses.fold(0, u64::saturating_add))
        });
        split.truncate(MOST_LINES);
    }
    let parts = split.into_iter().flat_map(|line| line.chunk_by(|a, b| a.2 == b.2));
    parts
        .filter_map(|part| {
            let (file, line, column, _) = part[0];
            let sites: Vec<_> = part.iter().map(|place| place.3).collect();
            Some(ColumnMeasures { file, line, column: column?, measures: measurer.measure(&sites) })
        })
        .collect()
}
