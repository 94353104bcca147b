//! The private tables of a run file. Most are a row as it is declared; this has the others.

pub(super) mod many_zones;
mod shared;
mod table;

pub(crate) use table::{Table, column_names};

use crate::Result;
use many_zones::ZoneForms;
use memlens_rows::table::{Json, TableRow};
use memlens_rows::*;
use shared::Shared;
use table::Choice;

/// Rises only when an older memlens would misread a file. New tables and columns do not raise it:
/// a reader ignores those that it does not know, and reads those that a file lacks as empty.
pub const FORMAT_VERSION: i64 = 2;

/// Bounds the memory of rows on their way to DuckDB, and keeps text within Arrow's 32-bit offsets.
const CHUNK_ROWS: usize = 16 * 1024;
/// The same for source files, which come with their text.
const CHUNK_FILES: usize = 16;

/// The columns of a site that are in `forms`, once for all the sites that have the same.
const FORM: &[&str] = &["module", "instruction", "basis"];

/// Every table, with no rows.
pub(crate) fn all() -> Vec<Table> {
    let mut all = vec![run(None), Table::of::<Burst>(&[]), accesses(&[])];
    all.extend([Table::of::<LineMeasures>(&[]), project_lines(&[]), run_footprint(&[])]);
    all.push(Table::of::<BurstShare>(&[]).with_ids("burst", Vec::new()));
    let shared = &mut Shared::default();
    let pairs = [locations(&[]), sites(&[], shared), outcomes(&[], shared)];
    all.extend(pairs.into_iter().flatten().chain(ZoneForms::default().split(&[])));
    // Its `stored` view reads the two before it.
    all.push(Table::of::<Zone>(&[]));
    let mut collect = Chunks(&mut |table| {
        all.push(table);
        Ok(())
    });
    Batch::PLAIN.iter().for_each(|batch| _ = batch.write_plain(&mut collect));
    all
}

/// Hands on rows a chunk at a time. No rows make one empty table.
struct Chunks<'a>(&'a mut dyn FnMut(Table) -> Result<()>);

impl Chunks<'_> {
    fn send<R, T: IntoIterator<Item = Table>>(
        &mut self,
        rows: &[R],
        tables: impl FnMut(&[R]) -> T,
    ) -> Result<()> {
        let chunks = rows.chunks(CHUNK_ROWS).chain(rows.is_empty().then_some(rows));
        chunks.flat_map(tables).try_for_each(&mut *self.0)
    }
}

impl TableWriter for Chunks<'_> {
    type Error = crate::Error;

    fn write<R: TableRow>(&mut self, rows: &[R]) -> Result<()> {
        self.send(rows, |rows| [Table::of(rows)])
    }
}

/// Turns the batches of one run into tables.
#[derive(Default)]
pub(crate) struct Converter {
    shared: Shared,
    zones: ZoneForms,
}

impl Converter {
    pub fn convert(
        &mut self,
        batch: Batch<'_>,
        emit: &mut dyn FnMut(Table) -> Result<()>,
    ) -> Result<()> {
        let mut output = Chunks(emit);
        match batch {
            Batch::Files(rows) => rows.chunks(CHUNK_FILES).try_for_each(|rows| output.write(rows)),
            Batch::Locations(rows) => output.send(rows, locations),
            Batch::Sites(rows) => output.send(rows, |rows| sites(rows, &mut self.shared)),
            Batch::Bursts(rows) => {
                output.write(rows)?;
                chunks_of_accesses(rows).map(accesses).try_for_each(output.0)
            }
            Batch::Zones(rows) => output.send(rows, |rows| self.zones.tables(rows)),
            Batch::RunFootprint(bytes) => output.0(run_footprint(&[bytes])),
            Batch::SiteMeasures(rows) => output.send(rows, |rows| outcomes(rows, &mut self.shared)),
            Batch::Lines(rows) => {
                // The sites' measures are over, and the lines need the room.
                self.shared.forget_outcomes();
                output.write(rows)
            }
            Batch::ProjectLines(rows) => output.send(rows, |rows| [project_lines(rows)]),
            plain => plain.write_plain(&mut output),
        }
    }
}

pub(crate) fn run(info: Option<&RunInfo>) -> Table {
    Table::named("run")
        .with_column("format", info.iter().map(|_| FORMAT_VERSION))
        .with_column("writer", info.iter().map(|_| env!("CARGO_PKG_VERSION").to_owned()))
        .with_column("info", info.iter().map(Json))
}

fn run_footprint(bytes: &[u64]) -> Table {
    Table::named("run_footprint").with_column("bytes", bytes.iter())
}

fn project_lines(rows: &[LineMeasures]) -> Table {
    Table { name: "project_lines", ..Table::of(rows) }
}

fn locations(rows: &[Location]) -> [Table; 2] {
    let frames = Table::named("frames")
        .with_column("location", rows.iter().flat_map(|row| row.frames.iter().map(|_| row.id)))
        .with_column("depth", rows.iter().flat_map(|row| 0..row.frames.len() as u32))
        .with(rows.iter().flat_map(|row| &row.frames), Choice::All);
    [Table::of(rows), frames]
}

fn sites(rows: &[Site], shared: &mut Shared) -> [Table; 2] {
    let numbered = shared.forms(rows);
    let sites = Table::named(Site::TABLE)
        .with(rows.iter(), Choice::Only(&["id"]))
        .with_ids("form", numbered.ids)
        .with(rows.iter(), Choice::AllBut(FORM));
    let forms = Table::named("forms").with_ids("id", numbered.new_ids);
    [sites, forms.with(numbered.new.iter().copied(), Choice::Only(FORM))]
}

/// An outcome is a site's measures apart from the two counts, which the site's own row has.
fn outcomes(rows: &[SiteMeasures], shared: &mut Shared) -> [Table; 2] {
    let numbered = shared.outcomes(rows);
    let sites = Table::named("site_outcomes").with(rows.iter(), Choice::Only(&["site"]));
    let outcomes = Table::named("outcomes")
        .with_ids("id", numbered.new_ids)
        .with(numbered.new.iter().copied(), Choice::AllBut(&["site", "loads", "stores"]));
    [sites.with_ids("outcome", numbered.ids), outcomes]
}

/// Whole bursts, with at most a chunk of accesses unless one burst has more.
fn chunks_of_accesses(mut bursts: &[Burst]) -> impl Iterator<Item = &[Burst]> {
    std::iter::from_fn(move || {
        let mut count = 0;
        let fitting = bursts.iter().take_while(|burst| {
            count += burst.accesses.len();
            count <= CHUNK_ROWS
        });
        let length = fitting.count().max(1);
        bursts.split_off(..length)
    })
}

fn accesses(bursts: &[Burst]) -> Table {
    let count = bursts.iter().map(|burst| burst.accesses.len()).sum();
    let (mut ids, mut places) = (Vec::with_capacity(count), Vec::with_capacity(count));
    for burst in bursts {
        ids.extend(std::iter::repeat_n(burst.id, burst.accesses.len()));
        places.extend(0..burst.accesses.len() as u32);
    }
    Table::named(Access::TABLE)
        .with_ids("burst", ids)
        .with_ids("seq", places)
        .with(bursts.iter().flat_map(|burst| &burst.accesses), Choice::All)
}

#[cfg(test)]
mod tests {
    /// The file has the tables of the first release. Add to it, but change nothing in it.
    #[test]
    fn released_tables_keep_their_columns_and_types() {
        let columns = |table: super::Table| {
            Vec::from_iter(
                table.schema().map(|(name, kind)| format!("{}.{name} {kind}", table.name)),
            )
        };
        let ours = Vec::from_iter(super::all().into_iter().flat_map(columns));
        for column in include_str!("released.txt").lines() {
            assert!(ours.iter().any(|own| own == column), "{column}");
        }
    }
}
