//! The profiles of llm_rs2's sampler. Names and units are those of `record --system`.

use super::text::Json;
use super::{BadRow, Format, Input, Reader, Result, Rows};
use chrono::NaiveDateTime;
use memlens_rows::{Batch, Counter, Mark, Phase, Stat, Zone, ZoneKind};
use serde_json::{Map, Value};

pub static FORMAT: Format = Format {
    name: "llm_rs2",
    title: "llm_rs2 profile JSON",
    detect: |head| {
        let has = |key| head.has_json_key(key);
        has("metadata") && (has("benchmark_results") || has("timeseries"))
            || has("baseline") && has("benchmark_results")
    },
    reader: Reader::Alone(read),
};

/// A parsed value takes many times the room of its text.
const MAX_VALUE_BYTES: usize = 1 << 20;
const MAX_EVENTS: usize = 1 << 16;
/// Phases are found by a linear search, so those after this many are not summed by name.
const MAX_SUMMED_PHASES: usize = 256;

/// Each key, its unit, and whether 0 can only be a failed read.
const READINGS: [(&str, &str, bool); 7] = [
    ("temp_c", "C", true),
    ("gpu_freq_hz", "Hz", true),
    ("mem_used_mb", "MiB", true),
    ("gpu_load_percent", "%", false),
    ("cpu_load_percent", "%", false),
    ("process_mem_mb", "MiB", false),
    ("process_cpu_percent", "%", false),
];

/// The object and key of each, its name here and its unit.
const METRICS: [(&str, &str, &str, &str); 7] = [
    ("benchmark_results", "ttft_ms", "ttft_ms", "ms"),
    ("benchmark_results", "tbt_ms", "tbt_ms", "ms"),
    ("benchmark_results", "tokens_per_sec", "tokens_per_s", "tokens/s"),
    ("metadata", "num_tokens", "tokens_requested", "tokens"),
    ("baseline", "avg_memory_used_mb", "baseline_mem_used_mb", "MiB"),
    ("baseline", "avg_gpu_load_percent", "baseline_gpu_load_percent", "%"),
    ("baseline", "avg_start_temp_c", "baseline_temp_c", "C"),
];

#[derive(Default)]
struct SamplerLog {
    /// All but the two lists.
    parts: Map<String, Value>,
    events: Vec<(i64, String)>,
    first_sample: Option<i64>,
    last: Option<i64>,
}

/// The keys may come in any order, so the samples are read in a second pass.
fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    input.keep()?;
    let mut profile = SamplerLog::default();
    let mut json = Json::open(input)?;
    let is_whole = walk(&mut json, |key, value, json| {
        profile.note(key, value).unwrap_or_else(|cause| rows.bad_row(json.place(), cause));
        Ok(())
    })?;
    if !is_whole {
        rows.cut_off(json.place());
    }
    profile.events.sort_by_key(|event| event.0);
    let first_event = profile.events.first().map(|event| event.0);
    let origin = profile.first_sample.into_iter().chain(first_event).min();
    profile.describe(input, origin, rows);
    profile.metrics(rows)?;
    profile.phases(origin.unwrap_or(0), rows)?;
    walk(&mut Json::open(input)?, |key, value, _| match (key, value) {
        ("timeseries", Some(sample)) => profile.sample(&sample, origin.unwrap_or(0), rows),
        _ => Ok(()),
    })
    .map(drop)
}

/// Gives `take` each member, and each item of the two lists; `None` if it is malformed. False if the
/// file is cut off.
fn walk(
    json: &mut Json,
    mut take: impl FnMut(&str, Option<Value>, &mut Json) -> Result<()>,
) -> Result<bool> {
    json.each_member(|key, json| {
        let is_list = ["events", "timeseries"].contains(&key) && json.eat(b'[')?;
        while !(is_list && json.eat(b']')?) {
            let Some(text) = json.value()? else { return Ok(false) };
            take(key, parse(text), json)?;
            if !is_list {
                break;
            }
        }
        Ok(true)
    })
}

fn parse(text: &[u8]) -> Option<Value> {
    let text = (text.len() <= MAX_VALUE_BYTES).then(|| String::from_utf8_lossy(text))?;
    // Python writes what is no number as a bare word.
    let words = [": NaN", ": Infinity", ": -Infinity"];
    let text = words.iter().fold(text.into_owned(), |text, word| text.replace(word, ": null"));
    serde_json::from_str(&text).ok()
}

impl SamplerLog {
    fn note(&mut self, key: &str, value: Option<Value>) -> Result<(), BadRow> {
        let value =
            value.ok_or(BadRow::other("this is no well-formed JSON value of up to 1 MiB"))?;
        if METRICS.iter().any(|metric| metric.0 == key) {
            self.parts.insert(key.into(), value);
        } else if ["events", "timeseries"].contains(&key) && !value.is_null() {
            let time =
                timestamp(&value).ok_or(BadRow::other("its timestamp is no ISO date and time"))?;
            self.last = self.last.max(Some(time));
            if key == "timeseries" {
                self.first_sample = Some(self.first_sample.unwrap_or(time).min(time));
            } else if self.events.len() < MAX_EVENTS {
                let name = value["name"].as_str().ok_or(BadRow::other("the event has no name"))?;
                self.events.push((time, format!("{name:.256}")));
            } else {
                return Err(BadRow::other("there are too many events"));
            }
        }
        Ok(())
    }

    fn part(&self, name: &str) -> &Value {
        self.parts.get(name).unwrap_or(&Value::Null)
    }

    fn describe(&self, input: &Input, origin: Option<i64>, rows: &mut Rows<'_>) {
        let (metadata, info) = (self.part("metadata"), &mut rows.info);
        if let Some(command) = metadata["command"].as_str() {
            info.command = command.split_whitespace().map(Into::into).collect();
        }
        let file = input.path().and_then(|path| path.file_name()?.to_str()?.split(".json").next());
        let name = file.map(|name| name.trim_start_matches("profile_"));
        info.name = name.filter(|name| !name.bytes().all(|c| c.is_ascii_digit())).map(Into::into);
        info.started_unix_ns = origin.unwrap_or(info.started_unix_ns);
        info.wall_ns = origin.zip(self.last).map(|(first, last)| last.abs_diff(first));
        info.mode = metadata["backend"].as_str().map(Into::into);
        info.machine = serde_json::json!({"llm_rs2": metadata});
    }

    fn metrics(&self, rows: &mut Rows<'_>) -> Result<()> {
        let known =
            METRICS.map(|(part, key, name, unit)| (name.into(), &self.part(part)[key], unit));
        let sensors = self.part("baseline")["avg_start_temps"].as_object().into_iter().flatten();
        let sensors = sensors.map(|(name, value)| (format!("baseline_temp_c.{name}"), value, "C"));
        for (name, value, unit) in known.into_iter().chain(sensors) {
            match number(value) {
                Some(0.0) if ["C", "MiB"].contains(&unit) => rows.count(Stat::InvalidReadings, 1),
                Some(value) => rows.metric(&name, value, Some(unit))?,
                None => {}
            }
        }
        Ok(())
    }

    /// Each event ends the phase before it.
    fn phases(&self, origin: i64, rows: &mut Rows<'_>) -> Result<()> {
        let mut phases: Vec<Phase> = Vec::new();
        for (at, (time, event)) in self.events.iter().enumerate() {
            let time_ns = Some(time.saturating_sub(origin));
            rows.mark(Mark { kind: "event".into(), name: (**event).into(), track: None, time_ns })?;
            let name = match event.strip_suffix("Start") {
                Some("ModelLoad") => "Load",
                Some("Decoding") => "Decode",
                Some(name) => name,
                None => continue,
            };
            let duration_ns = self.events.get(at + 1).map(|next| next.0.abs_diff(*time));
            rows.count(Stat::UnendedZones, duration_ns.is_none().into());
            let (kind, start_ns, self_ns) = (ZoneKind::Phase, time_ns, duration_ns);
            let zone =
                Zone { kind, name: name.into(), start_ns, duration_ns, self_ns, ..Zone::default() };
            rows.zone(zone)?;
            match phases.iter_mut().take(MAX_SUMMED_PHASES).find(|phase| phase.name == name) {
                Some(Phase { duration_ns: sum, .. }) => {
                    *sum = sum.iter().copied().chain(duration_ns).reduce(u64::saturating_add);
                }
                None => phases.push(Phase { name: name.into(), duration_ns, ..Phase::default() }),
            }
        }
        rows.send(Batch::Phases(&phases))
    }

    fn sample(&self, sample: &Value, origin: i64, rows: &mut Rows<'_>) -> Result<()> {
        let Some(time) = timestamp(sample) else { return Ok(()) };
        let mut add = |name: &str, value: &Value, unit: &str, zero_is_failure: bool| {
            let Some(value) = number(value) else { return Ok(()) };
            if value == 0.0 && zero_is_failure {
                rows.count(Stat::InvalidReadings, 1);
                return Ok(());
            }
            let (name, unit) = (rows.text(name), Some(rows.text(unit)));
            rows.counter(Counter { name, time_ns: time.saturating_sub(origin), value, unit })
        };
        for (key, unit, zero_is_failure) in READINGS {
            // A load is a difference, which the first sample cannot have.
            let is_too_early = key.contains("cpu_") && self.first_sample == Some(time);
            add(key, &sample[key], unit, zero_is_failure || is_too_early)?;
        }
        for (sensor, value) in sample["temps"].as_object().into_iter().flatten() {
            add(&format!("temp_c.{sensor}"), value, "C", true)?;
        }
        for (core, value) in sample["cpu_freqs_khz"].as_array().into_iter().flatten().enumerate() {
            let kind = self.part("metadata")["cpu_models"][core].as_str().unwrap_or("Core");
            add(&format!("cpu_freq_khz.{core}.{kind:.64}"), value, "kHz", true)?;
        }
        Ok(())
    }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok().filter(|it: &f64| it.is_finite()))
}

/// `2026-02-13T17:35:48.323976` in nanoseconds since 1970. It has no zone, and is taken as UTC.
fn timestamp(object: &Value) -> Option<i64> {
    let text = object["timestamp"].as_str()?.replacen(' ', "T", 1);
    let (time, _zone) = NaiveDateTime::parse_and_remainder(&text, "%Y-%m-%dT%H:%M:%S%.f").ok()?;
    time.and_utc().timestamp_nanos_opt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_agree_with_the_date_command() {
        for (text, nanoseconds) in [
            ("1970-01-01T00:00:00", 0),
            ("2024-02-29T23:59:59.5", 1_709_251_199_500_000_000),
            ("2024-03-01 00:00:00Z", 1_709_251_200_000_000_000),
        ] {
            assert_eq!(
                super::timestamp(&serde_json::json!({"timestamp": text})),
                Some(nanoseconds)
            );
        }
    }
}
