//! Prints a plan's predictions beside the alternatives.

use crate::describe::or_unknown;
use crate::render::{Fit, Heading, Output, Table, number, string};
use anyhow::{Result, bail};
use memlens_plan::streaming::Score;
use memlens_report::wording::bytes;
use memlens_store::sql::Value;
use std::io;

const MOST_PROBLEMS: usize = 10;

#[derive(Default)]
pub struct Comparison {
    pub heading: Vec<String>,
    pub rows: Vec<(&'static str, Score)>,
    /// The row that is the plan.
    pub chosen: &'static str,
    pub notes: Vec<String>,
    /// Why a checked plan is invalid.
    pub problems: Vec<String>,
}

/// `Bandwidth 1.00 GB/s (given)`
pub fn bandwidth_text(bytes_per_second: f64, origin: &str) -> String {
    format!("bandwidth {:.3} GB/s ({origin})", bytes_per_second / 1e9)
}

impl Comparison {
    pub fn write(&self, output: &mut Output) -> io::Result<()> {
        if output.format.is_data() {
            self.write_data(output)?;
            self.heading.iter().try_for_each(|line| output.note(line))?;
        } else {
            output.heading(&self.heading)?;
            self.write_table(output)?;
        }
        self.notes.iter().try_for_each(|note| output.note(note))
    }

    pub fn verdict(&self) -> Result<()> {
        let mut list: String =
            self.problems.iter().take(MOST_PROBLEMS).flat_map(|it| ["\n  ", it]).collect();
        if self.problems.len() > MOST_PROBLEMS {
            list += &format!("\n  And {} more.", self.problems.len() - MOST_PROBLEMS);
        }
        if !list.is_empty() {
            bail!("the plan is invalid:{list}");
        }
        Ok(())
    }

    fn write_data(&self, output: &mut Output) -> io::Result<()> {
        let names = [
            "plan",
            "chosen",
            "prefill_stall_ms",
            "prefill_ms",
            "token_stall_ms",
            "token_ms",
            "token_bytes",
            "resident_bytes",
            "prefill_groups",
            "decode_groups",
        ];
        let ms = |time: Option<f64>| number(time.map(|ms| (ms * 1e3).round() / 1e3));
        let row = |(name, score): &(&str, Score)| {
            vec![
                string(Some(name)),
                Value::Bool(*name == self.chosen),
                ms(score.prefill_stall_ms),
                ms(score.prefill_ms),
                ms(score.token_stall_ms),
                ms(score.token_ms),
                number(score.token_bytes),
                number(score.resident_bytes),
                number(score.groups.map(|groups| groups[0])),
                number(score.groups.map(|groups| groups[1])),
            ]
        };
        output.data(&names, self.rows.iter().map(row))
    }

    fn write_table(&self, output: &mut Output) -> io::Result<()> {
        let headings = vec![
            Heading::new("plan", Fit::Whole),
            Heading::new("prefill stall", Fit::Number),
            Heading::new("prefill", Fit::Number).optional(2),
            Heading::new("stall/token", Fit::Number),
            Heading::new("time/token", Fit::Number),
            Heading::new("bytes/token", Fit::Number),
            Heading::new("resident", Fit::Number).optional(1),
            Heading::new("groups", Fit::Number).optional(0),
        ];
        let ms = |time: Option<f64>| or_unknown(time, |ms| format!("{ms:.2} ms"));
        let row = |(name, score): &(&str, Score)| {
            vec![
                format!("{name}{}", if *name == self.chosen { " (chosen)" } else { "" }),
                ms(score.prefill_stall_ms),
                ms(score.prefill_ms),
                ms(score.token_stall_ms),
                ms(score.token_ms),
                or_unknown(score.token_bytes, bytes),
                or_unknown(score.resident_bytes, bytes),
                or_unknown(score.groups, |[prefill, decode]| format!("{prefill}+{decode}")),
            ]
        };
        output.table(Table { headings, rows: self.rows.iter().map(row).collect() })
    }
}
