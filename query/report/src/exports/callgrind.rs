//! A run's figures in Callgrind's format, for KCachegrind and `callgrind_annotate`.

use crate::error::{Error, Result};
use crate::text::printable;
use indexmap::IndexSet;
use itertools::Itertools;
use memlens_store::Run;
use memlens_store::queries::callgrind::{Event, PLACE_COLUMNS, counts, events};
use memlens_store::sql::{Session, Value};
use std::io::{self, Write};

/// Gives what writes the file, which may be larger than memory.
pub fn export(
    session: &Session,
    run: &Run,
) -> Result<impl FnOnce(&mut dyn Write) -> io::Result<()>> {
    let events = events(session)?;
    if events.is_empty() {
        let lacked = "figures for code. Try --format perfetto or --format csv";
        return Err(Error::lacks(run.id, lacked));
    }
    let mut rows = counts(session, &events)?;
    Ok(move |output: &mut dyn Write| {
        writeln!(output, "# callgrind format\nversion: 1")?;
        writeln!(output, "creator: memlens {}", env!("CARGO_PKG_VERSION"))?;
        writeln!(output, "cmd: {}\npositions: instr line", printable(&run.info.command_line()))?;
        for Event { name, meaning, .. } in &events {
            writeln!(output, "event: {name} : {}", printable(meaning))?;
        }
        writeln!(output, "events: {}", events.iter().map(|event| &event.name).format(" "))?;
        let mut body = Body { totals: vec![0; events.len()], ..Body::default() };
        rows.try_for_each(|row| body.row(output, &row))?;
        rows.finish().map_err(io::Error::other)?;
        writeln!(output, "\ntotals: {}", body.totals.iter().format(" "))
    })
}

#[derive(Default)]
struct Body {
    /// The module, file and function that the last row was in.
    current: Vec<Value>,
    /// For each of the three, the names so far, which are numbered from 1.
    names: [IndexSet<String>; 3],
    totals: Vec<u64>,
}

impl Body {
    fn row(&mut self, output: &mut dyn Write, row: &[Value]) -> io::Result<()> {
        let counts: Vec<u64> =
            row[PLACE_COLUMNS..].iter().map(|count| count.number().unwrap_or(0)).collect();
        if counts.iter().all(|&count| count == 0) {
            return Ok(());
        }
        if self.current != row[..3] {
            self.current = row[..3].to_vec();
            writeln!(output)?;
            for ((key, name), names) in ["ob", "fl", "fn"].iter().zip(row).zip(&mut self.names) {
                let name =
                    printable(name.text().filter(|name| !name.trim().is_empty()).unwrap_or("???"));
                // Always numbered, or a name that begins with `(1)` would be taken for a number.
                let (at, is_new) = names.insert_full(name.to_string());
                let name = if is_new { format!(" {name}") } else { String::new() };
                writeln!(output, "{key}=({}){name}", at + 1)?;
            }
        }
        for (total, count) in self.totals.iter_mut().zip(&counts) {
            *total = total.saturating_add(*count);
        }
        let [ip, line] = [3, 4].map(|column| row[column].number::<i64>().unwrap_or(0));
        writeln!(output, "{ip:#x} {line} {}", counts.iter().format(" "))
    }
}
