//! A run's figures in Callgrind's format, for KCachegrind and `callgrind_annotate`.

use super::each_row;
use crate::render::OutputArgs;
use anyhow::{Result, ensure};
use memlens_report::text::printable;
use memlens_store::Run;
use memlens_store::sql::{Session, Value};
use std::collections::HashMap;
use std::io::{self, Write};

/// Each with its meaning, and its value for a row of `sites`. The tools sort by the first. Where
/// Cachegrind has a name for a figure, it is used; an instruction that loads has its misses as reads.
const MEASURES: [(&str, &str, &str); 10] = [
    ("CostNs", "Memory cost in ns, modelled", "cost_ns"),
    ("TimeNs", "CPU time in ns", "time_ns"),
    ("Dr", "Loads", "loads"),
    ("Dw", "Stores", "stores"),
    ("D1mr", "L1 misses of loads", "l1_misses * (loads > 0 OR stores = 0)::INT"),
    ("D1mw", "L1 misses of stores", "l1_misses * (loads = 0 AND stores > 0)::INT"),
    ("DLmr", "Last-level misses of loads", "llc_misses * (loads > 0 OR stores = 0)::INT"),
    ("DLmw", "Last-level misses of stores", "llc_misses * (loads = 0 AND stores > 0)::INT"),
    ("L2m", "L2 misses", "l2_misses"),
    ("TLBm", "TLB misses", "tlb_misses"),
];

/// KCachegrind has room for few.
const MOST_IMPORTED_EVENTS: usize = 20;

/// The columns of a row that come before its counts.
const PLACE: &str = "module, file, function, ip, line";
const PLACE_COLUMNS: usize = 5;

struct Event {
    name: String,
    meaning: String,
    /// Over `sites`, or over `events` if another tool counted it.
    sql: String,
    is_imported: bool,
}

pub fn export(session: &Session, run: &Run, output: &OutputArgs) -> Result<()> {
    let events = events(session)?;
    ensure!(
        !events.is_empty(),
        "run {} has no figures for code. Try --format perfetto or --format csv",
        run.id
    );
    let columns = |is_imported: bool| {
        let column = |event: &Event| match event.is_imported == is_imported {
            true => format!("sum({})", event.sql),
            false => "NULL".into(),
        };
        events.iter().map(column).collect::<Vec<_>>().join(", ")
    };
    // The readers add up what two rows give for one place.
    let query = format!(
        "SELECT {PLACE}, {} FROM sites GROUP BY {PLACE}
         UNION ALL SELECT {PLACE}, {} FROM events GROUP BY {PLACE} ORDER BY {PLACE}",
        columns(false),
        columns(true)
    );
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
        each_row(session, &query, |row| body.row(output, &row))?;
        writeln!(output, "\ntotals: {}", joined(&body.totals))
    })
}

/// Leaves out what the run does not know, since the format would show that as 0.
fn events(session: &Session) -> Result<Vec<Event>> {
    let mut events: Vec<Event> = Vec::new();
    let query = "SELECT name FROM events WHERE name <> 'calls' GROUP BY name ORDER BY sum(value) DESC, name";
    for row in session.stream(query)?.take(MOST_IMPORTED_EVENTS) {
        let meaning = row[0].to_string();
        let mut name: String = meaning.chars().filter(char::is_ascii_alphanumeric).collect();
        while !name.starts_with(char::is_alphabetic)
            || events.iter().any(|other| other.name == name)
        {
            name.insert(0, 'E');
        }
        let sql = format!("if(name = '{}', value, 0)", meaning.replace('\'', "''"));
        events.push(Event { name, meaning, sql, is_imported: true });
    }
    let known = MEASURES.map(|(.., sql)| format!("count({sql}) > 0")).join(", ");
    let known = session.stream(&format!("SELECT {known} FROM sites"))?.next().unwrap_or_default();
    let own: Vec<_> = (MEASURES.into_iter().zip(known))
        .filter(|((name, ..), known)| {
            *known == Value::Bool(true) && events.iter().all(|other| other.name != *name)
        })
        .map(|((name, meaning, sql), _)| Event {
            name: name.into(),
            meaning: meaning.into(),
            sql: sql.into(),
            is_imported: false,
        })
        .collect();
    Ok(own.into_iter().chain(events).collect())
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
