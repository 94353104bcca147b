//! Joins what the host and the devices know about each call of an operator.
//!
//! A message gives its id, name and device; a zone with that id gives the time on the host; the
//! device's markers with that id give each execution, of which a replayed trace has several.

use crate::{Result, Rows};
use memlens_rows::{Stat, Text, Zone, ZoneKind};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

/// Bounds the memory. Calls beyond it are counted in `stats`.
pub(super) const MAX_CALLS: usize = 1 << 20;
const MAX_DETAIL_BYTES: usize = 64 << 20;

/// Device figures by their names in `args`.
pub(super) type Figures = Map<String, Value>;

#[derive(Default)]
struct Call {
    name: Option<Text>,
    device: Option<u64>,
    /// The members of a JSON object, shared by the calls of one program.
    details: Option<Text>,
    start_ns: Option<i64>,
    host_ns: Option<u64>,
}

#[derive(Default)]
pub struct Operators {
    calls: BTreeMap<u64, Call>,
    /// By id, device and the order of execution. Each is the members of a JSON object.
    executions: BTreeMap<(u64, u64, u64), Box<str>>,
    by_hash: FxHashMap<Box<str>, Text>,
    detail_bytes: usize,
    /// tt-metal's own report has been sent, which has it all.
    pub(super) is_reported: bool,
}

fn members(object: Figures) -> String {
    let text = Value::Object(object).to_string();
    text[1..text.len() - 1].into()
}

pub(super) fn operator_zone(
    name: Text,
    device: Option<u64>,
    (start_ns, duration_ns): (Option<i64>, Option<u64>),
    args: String,
) -> Zone {
    let track = device.map(|device| format!("operators of chip {device}").into());
    let (kind, args) = (ZoneKind::Operator, Some(args.into()));
    Zone { kind, name, track, start_ns, duration_ns, args, ..Zone::default() }
}

impl Operators {
    fn call(&mut self, id: u64, rows: &mut Rows<'_>) -> Option<&mut Call> {
        let has_room = self.calls.len() < MAX_CALLS || self.calls.contains_key(&id);
        rows.count(Stat::OperatorsLeftOut, (!has_room).into());
        has_room.then(|| self.calls.entry(id).or_default())
    }

    /// Takes note of the zone if it is an operator's.
    #[inline]
    pub fn host_zone(
        &mut self,
        name: &str,
        text: &str,
        start: i64,
        time: Option<u64>,
        rows: &mut Rows<'_>,
    ) {
        if name.starts_with("TT_")
            && let Some(id) = text.strip_prefix("id:").and_then(|id| id.trim().parse().ok())
            && let Some(call) = self.call(id, rows)
        {
            (call.start_ns, call.host_ns) = (Some(start), time);
        }
    }

    /// `TT_DNN_DEVICE_OP: "Matmul", HASH, DEVICE, ID`, in newer releases with a cache flag before
    /// the id. The first call of each hash adds `->` and a JSON object.
    pub fn message(&mut self, message: &str, rows: &mut Rows<'_>) {
        let message = message.trim_matches('`');
        let is_operator = |tag: &str| tag.starts_with("TT_") && tag.ends_with("_OP");
        let Some((_, rest)) = message.split_once(':').filter(|(tag, _)| is_operator(tag)) else {
            return;
        };
        let (summary, json) = rest.split_once("->").unwrap_or((rest, ""));
        let mut object: Figures = serde_json::from_str(json).unwrap_or_default();
        let (name, numbers) = summary.trim().trim_start_matches('"').split_once('"').unzip();
        let numbers: Vec<_> = numbers.unwrap_or(summary).split(',').map(str::trim).collect();
        let number = |key, field: Option<&&str>| {
            object.get(key).and_then(Value::as_u64).or_else(|| field?.parse().ok())
        };
        let device = number("device_id", numbers.get(2).filter(|_| numbers.len() > 3));
        let Some(id) = number("global_call_count", numbers.last()) else {
            return rows.count(Stat::SkippedEvents, 1);
        };
        let name = object.get("op_code").and_then(Value::as_str).or(name);
        let name = name.map(|name| rows.text(&name[..name.floor_char_boundary(256)]));

        let hash = numbers.get(1).copied().filter(|hash| hash.len() <= 20).unwrap_or_default();
        let kept = ["op_type", "attributes", "input_tensors", "output_tensors"];
        object.retain(|key, _| kept.contains(&&**key));
        let details = match Text::from(members(object)) {
            details if details.is_empty() => self.by_hash.get(hash).cloned(),
            _ if self.detail_bytes > MAX_DETAIL_BYTES => None,
            details => {
                self.detail_bytes += details.len() + 64;
                self.by_hash.insert(hash.into(), details.clone());
                Some(details)
            }
        };
        if let Some(call) = self.call(id, rows) {
            (call.name, call.device, call.details) = (name, device, details);
        }
    }

    /// Replaces what an earlier file said about that execution.
    pub fn execution(&mut self, key: (u64, u64, u64), figures: Figures, rows: &mut Rows<'_>) {
        let has_room = self.executions.len() < MAX_CALLS || self.executions.contains_key(&key);
        rows.count(Stat::OperatorsLeftOut, (!has_room).into());
        if has_room && self.call(key.0, rows).is_some() {
            self.executions.insert(key, members(figures).into());
        }
    }

    pub fn send(self, rows: &mut Rows<'_>) -> Result<()> {
        if self.is_reported {
            return Ok(());
        }
        for (&id, call) in &self.calls {
            let executions = self.executions.range((id, 0, 0)..=(id, u64::MAX, u64::MAX));
            let mut executions: Vec<_> =
                executions.map(|(key, figures)| (Some(key.1), &**figures)).collect();
            // A zone alone says no more as an operator than it does as a zone.
            if executions.is_empty() && call.name.is_some() {
                executions.push((call.device, ""));
            }
            for (device, figures) in executions {
                let own = json!({"id": id, "device": device, "host_ns": call.host_ns}).to_string();
                let parts = [&own[..own.len() - 1], figures, call.details.as_deref().unwrap_or("")];
                let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
                let name = call.name.clone().unwrap_or_else(|| format!("program {id}").into());
                let times = (call.start_ns, call.host_ns);
                rows.zone(operator_zone(name, device, times, parts.join(",") + "}"))?;
            }
        }
        Ok(())
    }
}
