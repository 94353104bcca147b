//! The places in a program's code that mark phases and operators: USDT probes and named functions.

mod argument;
mod exits;
mod probe;
pub mod survey;
mod usdt;

pub use argument::Argument;
pub use probe::{Exits, Function, Probe};

use crate::{PhaseOptions, timeline::Meaning};
use memlens_rows::{Text, ZoneKind};
use memlens_symbols::section_table::SectionTable;
use memlens_symbols::{Snapshot, functions_named};
use std::fs::File;

/// Flash-SLiM's provider, which is always looked for.
const DEFAULT_PROVIDER: &str = "text_gen";

/// What one file has of the things asked for.
#[derive(Debug, Default)]
pub struct Found {
    pub probes: Vec<Probe>,
    pub functions: Vec<Function>,
    /// The values of `--usdt` and the function names that matched.
    pub matched: Vec<String>,
}

impl Found {
    pub fn is_empty(&self) -> bool {
        self.probes.is_empty() && self.functions.is_empty()
    }
}

pub fn find(file: &File, options: &PhaseOptions) -> Found {
    let mut found = Found::default();
    let names_functions = !options.phase_functions.is_empty() || !options.op_functions.is_empty();
    if !names_functions && !may_have_probes(file, options) {
        return found;
    }
    let Ok(snapshot) = Snapshot::of(file) else { return found };
    let Ok(elf) = object::File::parse(&snapshot[..]) else { return found };
    for note in usdt::notes(&elf) {
        let wanted = options.providers.iter().map(String::as_str).chain([DEFAULT_PROVIDER]);
        let mut meanings = wanted.filter_map(|wanted| Some((wanted, meaning(wanted, &note)?)));
        let Some((wanted, (meaning, text))) = meanings.next() else { continue };
        found.probes.extend(note.probe(&elf, meaning, text));
        found.matched.push(wanted.into());
    }
    for (kind, names) in
        [(ZoneKind::Phase, &options.phase_functions), (ZoneKind::Operator, &options.op_functions)]
    {
        for (index, range) in functions_named(file, names) {
            let name = &names[index];
            found.functions.extend(exits::function(
                &elf,
                file,
                range.start.0..range.end.0,
                kind,
                name.as_str().into(),
            ));
            found.matched.push(name.clone());
        }
    }
    found
}

/// Spares most files a snapshot.
fn may_have_probes(file: &File, options: &PhaseOptions) -> bool {
    let Ok(table) = SectionTable::read(file) else { return false };
    let notes = table.contents(".note.stapsdt");
    let providers = options.providers.iter().filter_map(|wanted| wanted.split(':').next());
    let is_named = |provider: &str| memchr::memmem::find(&notes, provider.as_bytes()).is_some();
    providers.chain([DEFAULT_PROVIDER]).any(is_named)
}

/// What a probe means under `wanted`, which is `PROVIDER` or `PROVIDER:START,END`, and which of
/// its arguments is a string.
fn meaning(wanted: &str, note: &usdt::Note<'_>) -> Option<(Meaning, Option<usize>)> {
    let (provider, pair) = wanted.split_once(':').unwrap_or((wanted, ""));
    if provider != note.provider {
        return None;
    }
    if let Some((start, end)) = pair.split_once(',') {
        let stem = ["start", "begin", "entry"].iter().find_map(|edge| start.strip_suffix(edge));
        let stem =
            stem.map(|stem| stem.trim_end_matches(['_', '-'])).filter(|stem| !stem.is_empty());
        let name = Text::from(stem.unwrap_or(start));
        let started = (note.name == start).then(|| Meaning::PhaseStart(name.clone()));
        return Some((started.or((note.name == end).then_some(Meaning::PhaseEnd(name)))?, None));
    }
    // DTrace's own tools write two underscores for a dash.
    match &*note.name.replace("__", "_") {
        "phase_start" => Some((Meaning::PhaseStart(provider.into()), Some(0))),
        "phase_end" => Some((Meaning::PhaseEnd(provider.into()), Some(0))),
        "ops_start" => Some((Meaning::OpStart, None)),
        "ops_check" => Some((Meaning::OpEnd, Some(2))),
        _ => None,
    }
}
