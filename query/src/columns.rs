//! Splits the project's lines by the columns that debug info gives their sites.

use crate::measures::Measurer;
use crate::run::Run;
use memlens_store::rows::ColumnMeasures;

/// A line whose sites share one column has no parts. Nor has a library's line, which nobody tunes.
pub fn columns(run: &Run, measurer: &mut Measurer) -> Vec<ColumnMeasures> {
    let place = |(number, site): (u32, &memlens_store::rows::Site)| {
        let frame = run.source.project_frame(site.location)?;
        let file = frame.file.filter(|&file| run.source.is_project(file))?;
        Some((file, frame.line?, frame.column, number))
    };
    let mut places: Vec<_> = (0..).zip(&run.sites).filter_map(place).collect();
    places.sort_unstable();
    let lines = places.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
    let split = lines.filter(|line| line[0].2 != line[line.len() - 1].2);
    let parts = split.flat_map(|line| line.chunk_by(|a, b| a.2 == b.2));
    parts
        .filter_map(|part| {
            let (file, line, column, _) = part[0];
            let sites: Vec<_> = part.iter().map(|place| place.3).collect();
            Some(ColumnMeasures { file, line, column: column?, measures: measurer.measure(&sites) })
        })
        .collect()
}
