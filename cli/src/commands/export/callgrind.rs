//! A run's figures in Callgrind's format, for KCachegrind and `callgrind_annotate`.

use crate::render::OutputArgs;
use anyhow::{Result, ensure};
use memlens_report::text::printable;
use memlens_store::Run;
use memlens_store::queries::callgrind::{Event, PLACE_COLUMNS, counts, events};
use memlens_store::sql::{Session, Value};
use std::collections::HashMap;
use std::io::{self, Write};

pub fn export(session: &Session, run: &Run, output: &OutputArgs) -> Result<()> {
    let events = events(session)?;
    ensure!(
        !events.is_empty(),
        "run {} has no figures for code. Try --format perfetto or --format csv",
        run.id
    );
    let mut rows = counts(session, &events)?;
    output.write(|output| {
        writeln!(output, "# callgrind format\nversion: 1")?;
        writeln!(output, "creator: memlens {}", env!("CARGO_PKG_VERSION"))?;
        writeln!(output, "cmd: {}\npositions: instr line", printable(&run.info.command_line()))?;
        for Event { name, meaning, .. } in &events {
            writeln!(output, "event: {name} : {}", printable(meaning))?;
        }
        let names: Vec<_> = events.iter().map(|event| &*event.name).collect();
        writeln!(output, "events: {}", names.join(" "))?;
        let mut body = Body { totals: vec![0; events.len()], ..Body::default() };
        rows.try_for_each(|row| body.row(output, &row))?;
        rows.finish().map_err(io::Error::other)?;
        writeln!(output, "\ntotals: {}", joined(&body.totals))
    })
}

#[derive(Default)]
struct Body {
    /// The module, file and function that the last row was in.
    current: Vec<Value>,
    /// For each of the three, the number that a name was given.
    numbers: [HashMap<String, usize>; 3],
    totals: Vec<u64>,
}

impl Body {
    fn row(&mut self, output: &mut impl Write, row: &[Value]) -> io::Result<()> {
        let counts: Vec<u64> =
            row[PLACE_COLUMNS..].iter().map(|count| count.number().unwrap_or(0)).collect();
        if counts.iter().all(|&count| count == 0) {
            return Ok(());
        }
        if self.current != row[..3] {
            self.current = row[..3].to_vec();
            writeln!(output)?;
            for ((key, name), numbers) in ["ob", "fl", "fn"].iter().zip(row).zip(&mut self.numbers)
            {
                let name =
                    printable(name.text().filter(|name| !name.trim().is_empty()).unwrap_or("???"));
                // Always numbered, or a name that begins with `(1)` would be taken for a number.
                match numbers.get(&*name) {
                    Some(number) => writeln!(output, "{key}=({number})")?,
                    None => {
                        writeln!(output, "{key}=({}) {name}", numbers.len() + 1)?;
                        numbers.insert(name.into(), numbers.len() + 1);
                    }
                }
            }
        }
        for (total, count) in self.totals.iter_mut().zip(&counts) {
            *total = total.saturating_add(*count);
        }
        let [ip, line] = [3, 4].map(|column| row[column].number::<i64>().unwrap_or(0));
        writeln!(output, "{ip:#x} {line} {}", joined(&counts))
    }
}

fn joined(counts: &[u64]) -> String {
    counts.iter().map(u64::to_string).collect::<Vec<_>>().join(" ")
}
