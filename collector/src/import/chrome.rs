//! Chrome's trace-event JSON, which Clang, PyTorch and many others write too.

use super::text::{Json, scaled};
use super::timeline::{Label, Timeline, Track};
use super::{Format, Input, Reader, Result, Rows};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::borrow::Cow;

pub static FORMAT: Format = Format {
    name: "chrome",
    title: "Chrome trace-event JSON",
    detect: |head| {
        head.has_json_key("traceEvents")
            || head.has_json_key("ph") && head.has_json_key("pid")
            || head.has_json_key("ph") && head.has_json_key("ts")
    },
    reader: Reader::Alone(read),
};

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, default)]
    ph: Cow<'a, str>,
    name: Option<&'a RawValue>,
    cat: Option<&'a RawValue>,
    pid: Option<&'a RawValue>,
    tid: Option<&'a RawValue>,
    ts: Option<&'a RawValue>,
    dur: Option<&'a RawValue>,
    args: Option<&'a RawValue>,
}

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut json = Json::open(input)?;
    let mut trace = Trace::default();
    let is_whole = if json.eat(b'[')? {
        // The format lets a bare array stop without its bracket.
        trace.events(&mut json, rows)? != Ending::InsideEvent
    } else {
        trace.object(&mut json, rows)?
    };
    if !is_whole {
        rows.cut_off(json.place());
    }
    rows.count("skipped_events", trace.skipped);
    let origin = trace.timeline.extent().map_or(0, |(first, _)| first);
    trace.timeline.finish(origin, rows)
}

#[derive(PartialEq)]
enum Ending {
    Closed,
    BetweenEvents,
    InsideEvent,
}

#[derive(Default)]
struct Trace {
    timeline: Timeline,
    skipped: u64,
    scratch: String,
}

impl Trace {
    fn object(&mut self, json: &mut Json, rows: &mut Rows<'_>) -> Result<bool> {
        json.eat(b'{')?;
        while !json.eat(b'}')? {
            let is_events = json.value()? == Some(b"\"traceEvents\"");
            let is_whole = match is_events && json.eat(b'[')? {
                true => self.events(json, rows)? == Ending::Closed,
                false => json.skip()?,
            };
            if !is_whole {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn events(&mut self, json: &mut Json, rows: &mut Rows<'_>) -> Result<Ending> {
        loop {
            json.peek()?;
            json.quickly(|event| Ok(self.event(event)?.is_ok()))?;
            if json.eat(b']')? {
                return Ok(Ending::Closed);
            }
            if json.peek()?.is_none() {
                return Ok(Ending::BetweenEvents);
            }
            let Some(text) = json.value()? else { return Ok(Ending::InsideEvent) };
            let outcome = match serde_json::from_str(&String::from_utf8_lossy(text)) {
                Ok(event) => self.event(event)?,
                Err(_) => Err("this is no well-formed event"),
            };
            if let Err(cause) = outcome {
                rows.bad_row(json.place(), cause);
            }
        }
    }

    /// An event that is refused has no effect.
    fn event(&mut self, event: Event<'_>) -> Result<Result<(), &'static str>> {
        let name = text(event.name);
        if event.ph == "M" {
            return self.metadata(&name, &event).map(Ok);
        }
        if !matches!(&*event.ph, "X" | "B" | "E" | "i" | "I" | "R" | "C") {
            self.skipped += 1;
            return Ok(Ok(()));
        }
        let Some(time) = scaled(&text(event.ts), 3) else { return Ok(Err("`ts` is no time")) };
        let track = self.track(&event)?;
        let args = event.args.map(RawValue::get).filter(|args| has_members(args)).unwrap_or("");
        let label = Label::new(kind(&name, &text(event.cat), args), &name);
        match &*event.ph {
            "X" => {
                let duration = match event.dur.map(|_| scaled(&text(event.dur), 3)) {
                    Some(None) => return Ok(Err("`dur` is no duration")),
                    // Some writers give -1 to a span that has not ended.
                    duration => duration.flatten().and_then(|time| time.try_into().ok()),
                };
                self.timeline.span(track, label, time, duration, args)?;
            }
            "B" => self.timeline.begin(track, label, time, args)?,
            "E" => self.timeline.end(track, time, args)?,
            "C" => self.counters(track, &name, time, args)?,
            _ => self.timeline.mark(track, Label::new("event", &name), time)?,
        }
        Ok(Ok(()))
    }

    fn track(&mut self, event: &Event<'_>) -> Result<Track> {
        self.scratch.clear();
        self.scratch.extend([&*text(event.pid), "/", &*text(event.tid)]);
        self.timeline.track(&self.scratch)
    }

    fn metadata(&mut self, name: &str, event: &Event<'_>) -> Result<()> {
        let args = event.args.and_then(|args| serde_json::from_str::<Value>(args.get()).ok());
        if let Some(given) = args.as_ref().and_then(|args| args["name"].as_str())
            && name == "thread_name"
        {
            let track = self.track(event)?;
            *self.timeline.track_name(track) = format!("{given:.256} ({})", self.scratch).into();
        }
        Ok(())
    }

    fn counters(&mut self, track: Track, name: &str, time: i64, args: &str) -> Result<()> {
        let series: serde_json::Map<_, _> = serde_json::from_str(args).unwrap_or_default();
        for (key, value) in &series {
            let Some(value) = value.as_f64().or_else(|| value.as_str()?.parse().ok()) else {
                self.skipped += 1;
                continue;
            };
            let is_plain = series.len() == 1 && (key == "value" || key == name);
            let name = if is_plain { name.into() } else { format!("{name:.1024}.{key}") };
            self.timeline.counter(track, &name, time, value)?;
        }
        Ok(())
    }
}

fn kind(name: &str, category: &str, args: &str) -> &'static str {
    match category {
        // Clang ends with a total for each name, which is no further work.
        _ if name.starts_with("Total ") && args.contains("\"avg ms\"") => "summary",
        "Kernel" | "kernel" | "Memcpy" | "gpu_memcpy" | "Memset" | "gpu_memset" => "device",
        "Operator" | "cpu_op" => "op",
        _ => "zone",
    }
}

fn has_members(args: &str) -> bool {
    args.strip_prefix('{').is_some_and(|inside| inside.trim_ascii_start() != "}")
}

/// A string's text, or a number's digits: writers use both for ids and times.
#[inline]
fn text(value: Option<&RawValue>) -> Cow<'_, str> {
    let raw = value.map_or("", RawValue::get);
    match raw.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('\\') => {
            serde_json::from_str::<String>(raw).map_or(inner.into(), Cow::Owned)
        }
        inner => inner.unwrap_or(raw).into(),
    }
}
