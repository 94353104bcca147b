//! A run's timeline as trace-event JSON, which Perfetto and Chrome's trace viewer open.

use super::lanes::Lanes;
use crate::error::{Error, Result};
use crate::wording::{counted, run_title};
use memlens_store::Run;
use memlens_store::queries::exports::{TraceEvents, trace_events};
use memlens_store::sql::{Session, Value};
use serde::de::IgnoredAny;
use serde_json::json;
use std::io::{self, Write};

/// Gives what writes the file, which may be larger than memory, and then says what it left out.
pub fn export(
    session: &Session,
    run: &Run,
) -> Result<impl FnOnce(&mut dyn Write) -> io::Result<Vec<String>>> {
    let TraceEvents { first_ns, untimed, mut rows } = trace_events(session)?;
    if rows.is_empty() {
        return Err(Error::NothingTimed(run.id));
    }
    // Perfetto drops what lies before 0, as an idle baseline does.
    let mut trace = Trace { origin: first_ns.min(0), ..Trace::default() };
    Ok(move |output: &mut dyn Write| {
        let process =
            json!({"ph": "M", "pid": 1, "name": "process_name", "args": {"name": run_title(run)}});
        write!(output, "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{process}")?;
        rows.try_for_each(|row| trace.event(output, &row))?;
        rows.finish().map_err(io::Error::other)?;
        writeln!(output, "\n]}}")?;
        let left_out = [
            (untimed, "with no time, such as sums of many calls"),
            (trace.not_numbers, "with a reading that is no number"),
            (trace.crowded_out, "overlapping too many others of their track"),
        ];
        let note = |(count, why)| format!("left out {} {why}", counted(count, "event"));
        Ok(left_out.into_iter().filter(|&(count, _)| count > 0).map(note).collect())
    })
}

#[derive(Default)]
struct Trace {
    origin: i64,
    track: String,
    lanes: Lanes,
    /// The thread id of each of the track's lanes.
    lane_ids: Vec<u32>,
    used_ids: u32,
    not_numbers: u64,
    crowded_out: u64,
}

impl Trace {
    fn event(&mut self, output: &mut dyn Write, row: &[Value]) -> io::Result<()> {
        let [phase, track, category, name] = [0, 1, 2, 3].map(|at| row[at].text().unwrap_or("?"));
        let start: i64 = row[4].number().unwrap_or_default();
        let duration: Option<u64> = row[5].number().filter(|_| phase == "X");
        let is_object =
            |args: &&str| args.starts_with('{') && serde_json::from_str::<IgnoredAny>(args).is_ok();
        let args = row[6].text().filter(is_object);
        if track != self.track {
            (self.track, self.lanes, self.lane_ids) = (track.into(), Lanes::default(), Vec::new());
        }
        let thread = match phase {
            "C" if args.is_none() => {
                self.not_numbers += 1;
                return Ok(());
            }
            "C" => 0,
            "X" => {
                let end = duration.map_or(i64::MAX, |time| start.saturating_add_unsigned(time));
                let Some(lane) = self.lanes.place(start, end) else {
                    self.crowded_out += 1;
                    return Ok(());
                };
                self.lane_id(output, lane)?
            }
            _ => self.lane_id(output, 0)?,
        };
        // A span that never ended begins, and that is all.
        let phase = if phase == "X" && duration.is_none() { "B" } else { phase };
        let (category, name) = (json!(category), json!(name));
        let time = microseconds(start.abs_diff(self.origin));
        write!(output, ",\n{{\"ph\":\"{phase}\",\"pid\":1,\"tid\":{thread},\"ts\":{time}")?;
        if let Some(duration) = duration {
            write!(output, ",\"dur\":{}", microseconds(duration))?;
        }
        if let Some(args) = args {
            write!(output, ",\"args\":{args}")?;
        }
        write!(output, ",\"cat\":{category},\"name\":{name}}}")
    }

    /// Names a lane when it is first used.
    fn lane_id(&mut self, output: &mut dyn Write, lane: usize) -> io::Result<u32> {
        while self.lane_ids.len() <= lane {
            self.used_ids += 1;
            // Thread 1 would be the process's main thread.
            let id = self.used_ids + 1;
            let name = match self.lane_ids.len() {
                0 => self.track.clone(),
                more => format!("{} #{}", self.track, more + 1),
            };
            let event = json!({"ph": "M", "pid": 1, "tid": id, "name": "thread_name", "args": {"name": name}});
            write!(output, ",\n{event}")?;
            self.lane_ids.push(id);
        }
        Ok(self.lane_ids[lane])
    }
}

fn microseconds(ns: u64) -> String {
    format!("{}.{:03}", ns / 1000, ns % 1000)
}
