//! Plans for Flash-SLiM's runtime.

use super::{Bandwidth, Comparison, setting_text};
use crate::wording::bytes;
use memlens_plan::streaming::{self, Checked, ChunkTable, Mode, Setting, Strategy};
use memlens_plan::streaming::{lower_bound, score, without_plan};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    Simple,
    #[value(alias = "rechunk")]
    Greedy,
    #[default]
    Optimal,
}

impl Grouping {
    const ALL: [(Self, &str, Strategy); 3] = [
        (Self::Simple, "simple", Strategy::Simple),
        (Self::Greedy, "greedy", Strategy::Greedy),
        (Self::Optimal, "optimal", Strategy::Optimal),
    ];
}

/// Scores every grouping, and gives the text of the `chosen` one's plan.
pub fn plan(
    table: &ChunkTable,
    setting: Setting,
    bandwidth: &Bandwidth,
    chosen: Grouping,
) -> (String, Comparison) {
    let setting = Setting { bytes_per_second: bandwidth.bytes_per_second, ..setting };
    let (mut text, mut comparison) = (String::new(), begin(table, &setting, bandwidth));
    for (grouping, name, strategy) in Grouping::ALL {
        let plan = streaming::plan(table, &setting, strategy);
        comparison.rows.push((name, score(table, &plan, &setting)));
        if grouping == chosen {
            comparison.chosen = name;
            text = format!("{:#}", streaming::plan_json(table, &plan, &setting));
        }
    }
    comparison.rows.push(("lower bound", lower_bound(table, &setting)));
    comparison.notes.extend(setting.memory.map(|_| {
        "Flash-SLiM's runtime accepts the plan, but gains from `resident_chunks` only if it is \
         changed to keep them."
            .into()
    }));
    (text, comparison)
}

pub fn check(checked: Checked, bandwidth: &Bandwidth) -> Comparison {
    let Checked { ref table, plan, buffer, memory, problems } = checked;
    let setting = Setting { buffer, memory, bytes_per_second: bandwidth.bytes_per_second };
    let mut comparison = begin(table, &setting, bandwidth);
    comparison.rows.extend(plan.map(|plan| ("checked", score(table, &plan, &setting))));
    if let Some(chunk) = table.untimed() {
        comparison.notes.push(format!("There is no compute time for {chunk}: add --profile FILE."));
    } else if Setting::new(table, Some(buffer), memory, 1.0).is_ok() {
        let best = streaming::plan(table, &setting, Strategy::Optimal);
        comparison.rows.push(("optimal", score(table, &best, &setting)));
    }
    comparison.rows.push(("lower bound", lower_bound(table, &setting)));
    if problems.is_empty() {
        comparison.notes.push("The plan is valid: Flash-SLiM's runtime accepts it.".into());
    }
    Comparison { problems, ..comparison }
}

/// Starts the comparison with the case of no plan.
fn begin(table: &ChunkTable, setting: &Setting, bandwidth: &Bandwidth) -> Comparison {
    let [prefill, decode] = Mode::ALL.map(|mode| table.chunks(mode).len());
    let buffer = bytes(setting.buffer);
    let chunks = format!("{prefill} prefill and {decode} decode chunks · buffer {buffer}");
    let heading = vec![
        setting_text(chunks, setting.memory, bandwidth),
        "All figures are predictions, from the profile's compute times.".into(),
    ];
    let rows = vec![("no plan", without_plan(table, setting))];
    Comparison { heading, rows, ..Comparison::default() }
}
