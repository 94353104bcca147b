//! Chrome's trace-event JSON, which Clang, PyTorch and many others write too.

mod asynchronous;
mod event;

use super::text::{Json, scaled};
use super::timeline::{Label, Origin, Timeline, Track};
use super::{BadRow, Format, Input, Reader, Result, RowError, Rows};
use asynchronous::Unpaired;
use event::{IdScope, TraceEvent, text};
use memlens_rows::{Stat, ZoneKind};
use serde_json::Value;

pub static FORMAT: Format = Format {
    name: "chrome",
    title: "Chrome trace-event JSON",
    detect: |head| {
        head.has_json_key("traceEvents")
            // DevTools may put megabytes of source maps first.
            || head.has_json_key("dataOrigin") && head.text.contains("TraceEvents")
            || head.has_json_key("ph") && head.has_json_key("pid")
            || head.has_json_key("ph") && head.has_json_key("ts")
    },
    reader: Reader::Alone(read),
};

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut json = Json::open(input)?;
    let mut trace = ChromeTrace::default();
    let is_whole = if json.eat(b'[')? {
        // The format lets a bare array stop without its bracket.
        trace.events(&mut json, rows)? != Ending::InsideEvent
    } else {
        json.each_member(|key, json| {
            if key == "traceEvents" && json.eat(b'[')? {
                return Ok(trace.events(json, rows)? == Ending::Closed);
            }
            json.skip()
        })?
    };
    if !is_whole {
        rows.cut_off(json.place());
    }
    trace.unpaired.finish(&mut trace.timeline, rows)?;
    rows.count(Stat::SkippedEvents, trace.skipped);
    trace.timeline.finish(Origin::FirstEvent, rows)
}

#[derive(PartialEq)]
enum Ending {
    Closed,
    BetweenEvents,
    InsideEvent,
}

#[derive(Default)]
struct ChromeTrace {
    timeline: Timeline,
    unpaired: Unpaired,
    skipped: u64,
    scratch: String,
}

impl ChromeTrace {
    fn events(&mut self, json: &mut Json, rows: &mut Rows<'_>) -> Result<Ending> {
        loop {
            if json.eat(b']')? {
                return Ok(Ending::Closed);
            }
            if json.buffered().is_empty() {
                return Ok(Ending::BetweenEvents);
            }
            let outcome = if let Some((event, length)) = TraceEvent::parse(json.buffered()) {
                let outcome = self.event(&event);
                json.consume(length);
                outcome
            } else {
                // It lies across the buffer's end, or is not UTF-8, or is damaged.
                let Some(text) = json.value()? else { return Ok(Ending::InsideEvent) };
                match TraceEvent::parse(String::from_utf8_lossy(text).as_bytes()) {
                    Some((event, _)) => self.event(&event),
                    None => Err(BadRow::other("this is no well-formed event").into()),
                }
            };
            match outcome {
                Err(RowError::Fatal(error)) => return Err(error),
                Err(RowError::Bad(cause)) => rows.bad_row(json.place(), cause),
                Ok(()) => {}
            }
        }
    }

    /// An event that is refused has no effect.
    fn event(&mut self, event: &TraceEvent<'_>) -> Result<(), RowError> {
        let (name, phase) = (text(event.name), text(event.ph));
        if phase == "M" {
            return Ok(self.metadata(&name, event)?);
        }
        if !matches!(&*phase, "X" | "B" | "E" | "b" | "e" | "i" | "I" | "R" | "n" | "C") {
            self.skipped += 1;
            return Ok(());
        }
        let nanoseconds =
            |field, cause| scaled(&text(field), 3).ok_or_else(|| BadRow::other(cause));
        let time = nanoseconds(event.ts, "`ts` is no time")?;
        let track = self.track(event, matches!(&*phase, "b" | "e"))?;
        let args = Some(event.args).filter(|args| has_members(args)).unwrap_or("");
        let file = text(event.file);
        let label = Label {
            kind: kind(&name, &text(event.cat), args),
            name: &name,
            file: Some(&*file).filter(|file| !file.is_empty()),
            line: event.line.parse().ok(),
        };
        match &*phase {
            "X" if event.dur.is_empty() => self.timeline.span(track, label, time, None, args)?,
            "X" => {
                // Some writers give -1 to a span that has not ended.
                let duration = nanoseconds(event.dur, "`dur` is no duration")?.try_into().ok();
                self.timeline.span(track, label, time, duration, args)?;
            }
            "B" => self.timeline.begin(track, label, time, args)?,
            "E" => self.timeline.end(track, time, args)?,
            "C" => self.counters(event, &name, time, args)?,
            "b" | "e" => self.unpaired.add(event, (track, time, args), &mut self.timeline)?,
            _ => self.timeline.mark(track, "event", &name, time)?,
        }
        Ok(())
    }

    #[inline]
    fn track(&mut self, event: &TraceEvent<'_>, is_async: bool) -> Result<Track> {
        self.scratch.clear();
        self.scratch.push_str(&text(event.pid));
        self.scratch.push('/');
        self.scratch.push_str(&text(event.tid));
        if is_async {
            self.scratch.insert_str(0, "async (");
            self.scratch.push(')');
        }
        self.timeline.track(&self.scratch)
    }

    fn metadata(&mut self, name: &str, event: &TraceEvent<'_>) -> Result<()> {
        let args = serde_json::from_str::<Value>(event.args).unwrap_or_default();
        if let Some(given) = args["name"].as_str().filter(|_| name == "thread_name") {
            let track = self.track(event, false)?;
            *self.timeline.track_name(track) = format!("{given:.256} ({})", self.scratch).into();
        }
        Ok(())
    }

    /// A counter belongs to its process, whichever thread writes it.
    fn counters(
        &mut self,
        event: &TraceEvent<'_>,
        name: &str,
        time: i64,
        args: &str,
    ) -> Result<()> {
        let (id, id_scope) = event.id();
        let owner = match id_scope {
            IdScope::Global => "global".into(),
            _ => format!("pid {}", text(event.pid)),
        };
        let track = self.timeline.track(&owner)?;
        let id = if id.is_empty() { String::new() } else { format!("[{id:.256}]") };
        let series: serde_json::Map<_, _> = serde_json::from_str(args).unwrap_or_default();
        for (key, value) in &series {
            let Some(value) = value.as_f64().or_else(|| value.as_str()?.parse().ok()) else {
                self.skipped += 1;
                continue;
            };
            let is_plain = series.len() == 1 && (key == "value" || key == name);
            let name =
                if is_plain { format!("{name}{id}") } else { format!("{name:.1024}{id}.{key}") };
            self.timeline.counter(track, &name, time, value)?;
        }
        Ok(())
    }
}

fn kind(name: &str, category: &str, args: &str) -> ZoneKind {
    match category {
        // Clang ends with a total for each name, which is no further work.
        _ if name.starts_with("Total ") && args.contains("\"avg ms\"") => ZoneKind::Summary,
        "Kernel" | "kernel" | "Memcpy" | "gpu_memcpy" | "Memset" | "gpu_memset" => ZoneKind::Device,
        "Operator" | "cpu_op" => ZoneKind::Operator,
        _ => ZoneKind::Zone,
    }
}

fn has_members(args: &str) -> bool {
    args.strip_prefix('{').is_some_and(|inside| inside.trim_ascii_start() != "}")
}
