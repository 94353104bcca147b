//! The lines of one file. People see its source with a margin, which the caller lays out.

use crate::error::Result;
use crate::sheet::{Audience, Sheet, Table, data};
use crate::wording::{provenance, run_title, short_path, warnings};
use memlens_rows::LineMeasures;
use memlens_store::{Catalog, Run};

pub fn sheet<'a>(
    catalog: &Catalog,
    run: &Run,
    path: &'a str,
    lines: &'a [LineMeasures],
    source: &'a [&str],
) -> Result<Sheet<'a>> {
    let table = Table::of(lines)
        .with(data("file"), move |_| path)
        .with(data("line"), |row| row.line)
        .with(data("function"), |row| row.function.clone())
        .with(data("text"), |row| source.get((row.line? as usize).checked_sub(1)?).copied())
        .with_measures(|row| &row.measures)
        .with_call_costs(true, |row| &row.measures);
    let heading = vec![short_path(path).into(), run_title(run)];
    Ok(Sheet::new(heading, table.finish().only_for(Audience::Data))
        .with_provenance(provenance(lines.iter().map(|row| &row.measures)))
        .caveats(warnings(&catalog.stats(run.id)?)))
}
