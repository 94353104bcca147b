//! A run's figures by instruction, under the names that Callgrind's readers know.

use crate::Result;
use crate::database::quote;
use crate::sql::{Session, Stream};
use itertools::Itertools;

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
pub const PLACE_COLUMNS: usize = 5;

pub struct Event {
    pub name: String,
    pub meaning: String,
    /// Over `sites`, or over `events` if another tool counted it.
    sql: String,
    is_imported: bool,
}

/// Leaves out what the run does not know, since the format would show that as 0.
pub fn events(session: &Session) -> Result<Vec<Event>> {
    let mut events: Vec<Event> = Vec::new();
    let query = format!(
        "SELECT name FROM events WHERE name <> 'calls' GROUP BY name
         ORDER BY sum(value) DESC, name LIMIT {MOST_IMPORTED_EVENTS}"
    );
    for meaning in session.select(&query, |row| row.only::<String>())? {
        let mut name: String = meaning.chars().filter(char::is_ascii_alphanumeric).collect();
        while !name.starts_with(char::is_alphabetic)
            || events.iter().any(|other| other.name == name)
        {
            name.insert(0, 'E');
        }
        let sql = format!("if(name = {}, value, 0)", quote(&meaning));
        events.push(Event { name, meaning, sql, is_imported: true });
    }
    let counts = MEASURES.map(|(name, _, sql)| format!("count({sql}) > 0 AS {name}")).join(", ");
    let mut own = Vec::new();
    let known = session.select(&format!("SELECT {counts} FROM sites"), |row| {
        MEASURES.iter().map(|(name, ..)| row.get::<bool>(name)).collect::<Result<Vec<_>, _>>()
    })?;
    for ((name, meaning, sql), is_known) in MEASURES.into_iter().zip(known.concat()) {
        if is_known && events.iter().all(|other| other.name != name) {
            let (name, meaning, sql) = (name.into(), meaning.into(), sql.into());
            own.push(Event { name, meaning, sql, is_imported: false });
        }
    }
    Ok(own.into_iter().chain(events).collect())
}

/// For each place, a count of each event. The readers add up what two rows give for one place.
pub fn counts<'a>(session: &'a Session, events: &[Event]) -> Result<Stream<'a>> {
    let [own, imported] = [false, true].map(|is_imported| {
        let sum = |it: &Event| {
            format!("sum({})", if it.is_imported == is_imported { &it.sql } else { "NULL::BIGINT" })
        };
        events.iter().map(sum).join(", ")
    });
    session.stream(&format!(
        "SELECT {PLACE}, {own} FROM sites GROUP BY {PLACE}
         UNION ALL SELECT {PLACE}, {imported} FROM events GROUP BY {PLACE} ORDER BY {PLACE}"
    ))
}
