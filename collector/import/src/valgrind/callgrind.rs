//! Callgrind's format, and Cachegrind's, which is a subset of it.

use crate::profile::{Address, EventId, Profile, Spot, UNKNOWN_MODULE, add};
use crate::text::{Line, Lines, hex};
use crate::{BadRow, Format, Head, Input, Place, Reader, Result, RowError, Rows};
use memlens_rows::{Basis, SiteId, Text};
use rustc_hash::FxHashMap;

pub static CALLGRIND: Format = Format {
    name: "callgrind",
    title: "Callgrind output",
    detect: |head| {
        has_events(head)
            && has_line(head, &["# callgrind format", "positions:", "creator:", "version:"])
    },
    reader: Reader::Alone(read),
};

pub static CACHEGRIND: Format = Format {
    name: "cachegrind",
    title: "Cachegrind output",
    detect: has_events,
    reader: Reader::Alone(read),
};

const MAX_COLUMNS: usize = 256;
const MAX_NAMES: usize = 2 << 20;

fn has_line(head: &Head<'_>, starts: &[&str]) -> bool {
    head.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
}

fn has_events(head: &Head<'_>) -> bool {
    has_line(head, &["events:"]) && has_line(head, &["fl=", "fn=", "cmd:", "positions:"])
}

/// What an event adds to the measures.
#[derive(Clone, Copy)]
enum AddsTo {
    Loads,
    Stores,
    L1Misses,
    LastLevelMisses,
    None,
}

#[derive(Default)]
struct Parser {
    profile: Profile,
    columns: Vec<(EventId, AddsTo)>,
    /// The names of the numbers that come before the costs, and their last values.
    positions: Vec<(String, u64)>,
    /// Of modules, files and functions.
    names: [FxHashMap<u64, Text>; 3],
    spot: Spot,
    file: Option<Text>,
    /// The next line is the cost of so many calls, which is not the caller's own.
    calls: Option<u64>,
    values: Vec<i64>,
    /// By column: the costs since the last totals.
    sums: Vec<i64>,
    /// Valgrind wrote the file, so it must end with totals. Other tools' files need not.
    needs_totals: bool,
    is_callgrind: bool,
}

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut profile = Profile::new(rows.options.binary.as_deref());
    let is_callgrind = input.is(&CALLGRIND);
    // Cachegrind names no modules. Sources are looked for near the program.
    let program = rows.options.binary.as_deref().filter(|_| !is_callgrind);
    let module = profile.code.unnamed_module(0, program)?;
    let (positions, spot) = (vec![("line".into(), 0)], Spot { module, ..Spot::default() });
    let mut parser = Parser { profile, positions, spot, is_callgrind, ..Parser::default() };
    let (mut lines, mut last, mut has_totals) = (Lines::open(input)?, 0, false);
    let mut has_functions = false;
    while let Some(line) = lines.read()? {
        let text = line.text.trim_ascii();
        last = line.number;
        let totals = text.strip_prefix(if is_callgrind { "totals:" } else { "summary:" });
        has_totals = totals.is_some() || has_totals && !text.starts_with("fn=");
        has_functions |= text.starts_with("fn=");
        if totals.is_some() && !has_functions {
            // In the header it need not be the sum of the lines, and none follows them.
            (parser.is_callgrind, parser.needs_totals) = (true, false);
        } else if let Some(totals) = totals {
            parser.check(totals, line, rows);
        } else if !line.is_ended && parser.needs_totals && !has_totals {
            // Its last number may have lost digits.
        } else {
            line.report(parser.line(text, rows), rows)?;
        }
    }
    if parser.needs_totals && !has_totals {
        rows.cut_off(Place::Line(&lines.name, last));
    }
    drop(parser.names);
    parser.profile.finish(Basis::Exact, rows)
}

fn number(text: &str) -> Option<u64> {
    match text {
        "." => Some(0),
        _ if text.starts_with("0x") => hex(text),
        _ => text.parse().ok(),
    }
}

/// Xdebug's memory costs are changes, so they may be negative.
fn cost(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| Some(number(text)?.try_into().unwrap_or(i64::MAX)))
}

impl Parser {
    fn line(&mut self, text: &str, rows: &mut Rows<'_>) -> Result<(), RowError> {
        let is_cost =
            text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '*'));
        if is_cost && !self.columns.is_empty() {
            let calls = self.calls.take();
            self.parse_costs(text)?;
            return Ok(self.add_costs(calls)?);
        }
        let split = text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len());
        let (key, value) = (&text[..split], text.get(split + 1..).unwrap_or("").trim_ascii());
        let words = || value.split_ascii_whitespace();
        match (text.as_bytes().get(split), key) {
            (Some(b'='), "calls") => {
                self.calls = Some(words().next().and_then(number).unwrap_or(0))
            }
            (Some(b'='), "jump" | "jcnd") => {}
            (Some(b'='), _) => self.name(key, value)?,
            (Some(b':'), "events") => self.events(value)?,
            (Some(b':'), "positions") => {
                self.positions = words().take(8).map(|name| (name.into(), 0)).collect()
            }
            (Some(b':'), "cmd") => {
                rows.info.command = super::command(words());
                self.needs_totals |= !self.is_callgrind;
            }
            (Some(b':'), "creator") => self.needs_totals = value.starts_with("callgrind"),
            (Some(b':' | b'#'), _) | (None, "") => {}
            // A title above the header.
            _ if self.columns.is_empty() => {}
            _ => return Err(BadRow::other("this is no cost, name or header").into()),
        }
        Ok(())
    }

    fn events(&mut self, names: &str) -> Result<(), BadRow> {
        if names.split_ascii_whitespace().count() > MAX_COLUMNS {
            return Err(BadRow::other(format!("there are more than {MAX_COLUMNS} events")));
        }
        let adds_to = |name| match name {
            "Dr" => AddsTo::Loads,
            "Dw" => AddsTo::Stores,
            "D1mr" | "D1mw" => AddsTo::L1Misses,
            // Old versions call the last level L2.
            "DLmr" | "DLmw" | "D2mr" | "D2mw" => AddsTo::LastLevelMisses,
            _ => AddsTo::None,
        };
        let column = |name| (self.profile.event(name), adds_to(name));
        self.columns = names.split_ascii_whitespace().map(column).collect();
        self.sums = vec![0; self.columns.len()];
        Ok(())
    }

    /// `fn=(12) name` defines a number that `fn=(12)` uses again.
    fn name(&mut self, key: &str, value: &str) -> Result<(), RowError> {
        let [modules, files, functions] = &mut self.names;
        let names = match key {
            "ob" | "cob" => modules,
            "fl" | "fi" | "fe" | "cfi" | "cfl" | "jfi" => files,
            "fn" | "cfn" | "jfn" | "frfn" => functions,
            _ => return Err(BadRow::other(format!("`{key}=` is not known")).into()),
        };
        let numbered = value.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let name = match numbered.and_then(|(id, name)| Some((number(id)?, name.trim_ascii()))) {
            Some((id, "")) => names.get(&id).cloned(),
            Some((id, name)) if names.len() < MAX_NAMES => {
                self.profile.code.keep_text(name.len())?;
                Some(names.entry(id).insert_entry(name.into()).get().clone())
            }
            Some((_, name)) => Some(name.into()),
            None => Some(value.into()),
        };
        let known = name.clone().filter(|name| !matches!(&**name, "???" | ""));
        match key {
            "ob" => {
                self.spot.module =
                    self.profile.code.module(known.as_deref().unwrap_or(UNKNOWN_MODULE))?
            }
            "fl" | "fi" | "fe" => self.file = known,
            "fn" => self.spot.function = known,
            _ => {}
        }
        name.ok_or_else(|| BadRow::other(format!("`{value}` was never given a name")))?;
        Ok(())
    }

    fn parse_costs(&mut self, text: &str) -> Result<(), BadRow> {
        let mut words = text.split_ascii_whitespace();
        for (_, last) in &mut self.positions {
            let word = words.next().ok_or_else(|| BadRow::Missing("a position".into()))?;
            let position = match word.split_at_checked(1) {
                Some(("*", "")) => Some(*last),
                Some(("+", distance)) => number(distance).and_then(|by| last.checked_add(by)),
                Some(("-", distance)) => number(distance).and_then(|by| last.checked_sub(by)),
                _ => number(word),
            };
            *last = position.ok_or_else(|| BadRow::unreadable(word, "position"))?;
        }
        self.values.clear();
        for word in words {
            if self.values.len() == self.columns.len() {
                let cause = format!("there are more counts than the {} events", self.columns.len());
                return Err(BadRow::other(cause));
            }
            self.values.push(cost(word).ok_or_else(|| BadRow::unreadable(word, "count"))?);
        }
        Ok(())
    }

    fn add_costs(&mut self, calls: Option<u64>) -> Result<()> {
        if let Some(calls) = calls {
            let (site, event) = (self.site()?, self.profile.event("calls"));
            self.profile.count(event, site, calls);
            return Ok(());
        }
        // The line after a jump has only its position.
        if self.values.is_empty() {
            return Ok(());
        }
        let site = self.site()?;
        // Counts that are missing at the end are zero.
        self.values.resize(self.columns.len(), 0);
        for ((&(event, adds_to), &value), sum) in
            self.columns.iter().zip(&self.values).zip(&mut self.sums)
        {
            *sum = sum.saturating_add(value);
            self.profile.count(event, site, value);
            let (code, value) = (&mut self.profile.code, value.try_into().unwrap_or(0));
            match adds_to {
                AddsTo::Loads => add(&mut code.entry(site).loads, value),
                AddsTo::Stores => add(&mut code.entry(site).stores, value),
                AddsTo::L1Misses => add(code.tally(site).l1_misses.get_or_insert(0), value),
                AddsTo::LastLevelMisses => add(code.tally(site).llc_misses.get_or_insert(0), value),
                AddsTo::None => {}
            }
        }
        Ok(())
    }

    fn site(&mut self) -> Result<SiteId> {
        let position =
            |name| self.positions.iter().find(|(own, _)| own == name).map(|(_, value)| *value);
        let line =
            position("line").and_then(|line| u32::try_from(line).ok()).filter(|&line| line > 0);
        let mut spot = Spot {
            ip: position("instr").unwrap_or(0),
            line: self.file.clone().zip(line),
            ..self.spot.clone()
        };
        // The file that is here now may be another build, unless the user names it.
        if spot.ip != 0 && self.profile.code.binaries.found(spot.module).is_given {
            spot.address = Address::Linked;
        }
        self.profile.code.site(spot)
    }

    fn check(&mut self, totals: &str, line: Line<'_>, rows: &mut Rows<'_>) {
        let mut pairs = totals.split_ascii_whitespace().map(cost).zip(&self.sums);
        if let Some((total, sum)) = pairs.find(|(total, sum)| *total != Some(**sum)) {
            let (place, total) = (line.place(), total.unwrap_or(0));
            rows.warn(format_args!("{place}: a total is {total}, but its lines add up to {sum}"));
        }
        self.sums.fill(0);
    }
}
