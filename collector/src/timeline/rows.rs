//! Turns the spans into zones, sums them by phase, and derives the run's energy figures.

use super::resource_use::{Curve, ResourceUse};
use super::{Origin, Span, Timeline};
use memlens_rows::{Batch, Phase, Sink, SinkError, Stat, StatCount, Text, Zone, ZoneKind, union};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};
use std::cmp::Reverse;
use std::ops::Range;

const ZONES_PER_BATCH: usize = 8192;
/// Spans of different names are the same if each has this share of its time in the other.
const SAME_SPAN: f64 = 0.9;

/// Spans that overlap without nesting pile up, and must not make the search for a parent slow.
const HOLDERS_LOOKED_AT: usize = 64;

impl Span {
    /// One that never ended counts until the run did.
    fn range(&self, run_end: i64) -> Range<i64> {
        let last = if self.is_unwound { self.start } else { run_end };
        self.start..self.end.unwrap_or(last).max(self.start)
    }
}

/// `Decode_12`, `decode` and `Decoding` are all `decod`.
fn stem(name: &str) -> String {
    let plain = name.trim_end_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    plain.trim_end_matches("ing").trim_end_matches('e').replace(['_', '-', ' '], "")
}

impl Timeline {
    pub fn finish(
        mut self,
        run: Range<i64>,
        used: &ResourceUse,
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        self.close_marker(None);
        self.drop_duplicates(run.end);
        // Of spans that start together the outer leads. Markers follow each other, and keep their order.
        let end = |span: &Span| {
            if span.origin == Origin::Marker { i64::MAX } else { span.range(run.end).end }
        };
        self.spans
            .sort_by_key(|span| (span.start, Reverse(end(span)), span.kind != ZoneKind::Phase));
        self.add_energy(&run, used);
        self.emit_zones(run.end, used, sink)?;

        let mut order = Vec::new();
        let mut by_name: FxHashMap<&Text, Vec<_>> = FxHashMap::default();
        for span in self.spans.iter().filter(|span| span.kind == ZoneKind::Phase) {
            let ranges = by_name.entry(&span.name).or_default();
            order.extend(ranges.is_empty().then_some((span.start, &span.name)));
            ranges.push(span.range(run.end));
        }
        let untimed: FxHashSet<_> = self.untimed_phases.iter().map(|(_, name)| name).collect();
        for (arrival, name) in &self.untimed_phases {
            order.extend(by_name.insert(name, Vec::new()).is_none().then_some((*arrival, name)));
        }
        order.sort_by_key(|&(start, _)| start);
        // The sum of only some of a phase's spans would pass for the whole.
        let sum = |(_, name): (i64, &Text)| {
            if untimed.contains(name) {
                return Phase { name: name.to_string(), ..Phase::default() };
            }
            used.sum(name, &union(by_name.remove(name).unwrap_or_default()))
        };
        sink.accept(Batch::Phases(&order.into_iter().map(sum).collect::<Vec<_>>()))?;
        sink.accept(Batch::Marks(&self.marks))?;
        sink.accept(Batch::Metrics(&self.metrics))?;
        let unfinished = self.spans.iter().filter(|span| span.end.is_none()).count() as u64;
        let untimed = self.marks.iter().filter(|mark| mark.time_ns.is_none()).count() as u64;
        let stats = [
            (Stat::UnfinishedSpans, unfinished),
            (Stat::SpanEndsWithoutStart, self.unmatched_ends),
            (Stat::MarkersWithoutTime, untimed),
        ];
        let stats = stats.into_iter().filter(|stat| stat.1 > 0);
        sink.accept(Batch::Stats(&stats.map(StatCount::from).collect::<Vec<_>>()))
    }

    /// Drops each phase that a better source reports too: one that overlaps a phase of a like name,
    /// or that covers nearly the same time as the spans of one other name.
    fn drop_duplicates(&mut self, run_end: i64) {
        for origin in [Origin::Function, Origin::Marker] {
            let mut better: FxHashMap<String, Vec<_>> = FxHashMap::default();
            for span in self
                .spans
                .iter()
                .filter(|span| span.kind == ZoneKind::Phase && span.origin < origin)
            {
                better.entry(stem(&span.name)).or_default().push(span.range(run_end));
            }
            if origin == Origin::Marker {
                self.untimed_phases.retain(|(_, name)| !better.contains_key(&stem(name)));
            }
            let better: Vec<_> = (better.into_iter().map(|(stem, ranges)| (stem, union(ranges))))
                .map(|(stem, ranges)| (stem, Curve::of_intervals(&ranges), ranges))
                .collect();
            self.spans.retain(|span| {
                if span.kind != ZoneKind::Phase || span.origin != origin {
                    return true;
                }
                let (own, name) = (span.range(run_end), stem(&span.name));
                !better.iter().any(|(other, curve, ranges)| {
                    let shared = curve.within(&own).unwrap_or(0.0);
                    let first = ranges.partition_point(|range| range.end <= own.start);
                    let end = ranges.partition_point(|range| range.start < own.end);
                    let extent =
                        || ranges[end - 1].end.max(own.end) - ranges[first].start.min(own.start);
                    // A marker is seen a little late, so its span may miss a short phase wholly.
                    *other == name && (shared > 0.0 || origin == Origin::Marker)
                        || first < end && shared >= SAME_SPAN * extent() as f64
                })
            });
        }
    }

    fn add_energy(&mut self, run: &Range<i64>, used: &ResourceUse) {
        let Some(total) = used.energy_j.as_ref().and_then(|curve| curve.within(run)) else {
            return;
        };
        self.metric("energy_j", total, "J");
        self.metric("mean_power_w", total * 1e9 / (run.end - run.start).max(1) as f64, "W");
        let is_decode = |span: &&Span| {
            span.kind == ZoneKind::Phase && span.end.is_some() && stem(&span.name) == "decod"
        };
        let spans: Vec<_> = self.spans.iter().filter(is_decode).collect();
        let decode = used.sum("", &union(spans.iter().map(|span| span.range(run.end)).collect()));
        let gap_ms =
            self.metrics.iter().find(|metric| metric.name == "tbt_ms").map(|metric| metric.value);
        // A probe's span is one token. A marker's holds as many as the program's own timing implies.
        let tokens = match (&spans[..], gap_ms.filter(|&gap| gap > 0.0)) {
            ([_], Some(gap)) => (decode.duration_ns.unwrap_or(0) as f64 / 1e6 / gap).round(),
            (spans, _) => spans.iter().filter(|span| span.origin != Origin::Marker).count() as f64,
        };
        if let Some(energy) = decode.energy_j.filter(|_| tokens >= 1.0) {
            self.metric("energy_per_token_j", energy / tokens, "J");
        }
    }

    fn emit_zones(
        &self,
        run_end: i64,
        used: &ResourceUse,
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        let (parents, inside) = self.nest(run_end);
        let zone = |(index, span): (usize, &Span)| {
            let duration_ns = span.end.map(|end| end.abs_diff(span.start));
            Zone {
                kind: span.kind,
                name: span.name.clone(),
                track: span.thread.map(|thread| thread.to_string().into()),
                start_ns: Some(span.start),
                duration_ns,
                self_ns: duration_ns.map(|whole| whole.saturating_sub(inside[index])),
                parent: parents[index].map(|parent| self.spans[parent].name.clone()),
                args: Some(arguments(span, &used.sum("", &[span.range(run_end)])).into()),
                ..Zone::default()
            }
        };
        let mut zones = self.spans.iter().enumerate().map(zone).peekable();
        while zones.peek().is_some() {
            sink.accept(Batch::Zones(&zones.by_ref().take(ZONES_PER_BATCH).collect::<Vec<_>>()))?;
        }
        Ok(())
    }

    /// Each span's parent, and the time of its children. A span that has none around it in its own
    /// thread lies in the latest phase of any.
    fn nest(&self, run_end: i64) -> (Vec<Option<usize>>, Vec<u64>) {
        let mut inside = vec![0; self.spans.len()];
        let (mut threads, mut phases) = (FxHashMap::<_, Vec<usize>>::default(), Vec::new());
        let parent = |(index, span): (usize, &Span)| {
            let own = span.range(run_end);
            let end = |&other: &usize| self.spans[other].range(run_end).end;
            let stack = threads.entry(span.thread).or_default();
            for open in [&mut *stack, &mut phases] {
                while open.pop_if(|last| end(last) <= own.start).is_some() {}
            }
            let holder = |open: &[usize]| {
                open.iter()
                    .rev()
                    .take(HOLDERS_LOOKED_AT)
                    .find(|other| end(other) >= own.end)
                    .copied()
            };
            let parent = holder(stack).or_else(|| {
                holder(&phases).filter(|&other| {
                    span.kind == ZoneKind::Operator || self.spans[other].thread.is_none()
                })
            });
            if let Some(parent) = parent {
                inside[parent] += own.end.abs_diff(own.start);
            }
            stack.push(index);
            phases.extend((span.kind == ZoneKind::Phase).then_some(index));
            parent
        };
        (self.spans.iter().enumerate().map(parent).collect(), inside)
    }
}

fn arguments(span: &Span, used: &Phase) -> String {
    let source = match span.origin {
        Origin::Usdt => "usdt",
        Origin::Function => "function",
        Origin::Marker => "marker",
    };
    let mode = span.chunk.and(span.name.rsplit_once('[')).map(|(mode, _)| mode);
    let members: [(&str, Value); 11] = [
        ("source", source.into()),
        ("mode", mode.into()),
        ("index", span.chunk.map(|chunk| chunk.0).into()),
        ("offset", span.chunk.map(|chunk| chunk.1).into()),
        ("cpu_ns", used.cpu_ns.into()),
        ("io_wait_ns", used.io_wait_ns.into()),
        ("minor_faults", used.minor_faults.into()),
        ("major_faults", used.major_faults.into()),
        ("read_bytes", used.read_bytes.into()),
        ("syscalls", used.syscalls.into()),
        ("energy_j", used.energy_j.into()),
    ];
    let known = members.into_iter().filter(|(_, value)| !value.is_null());
    Value::from(known.map(|(name, value)| (name.to_owned(), value)).collect::<Map<_, _>>())
        .to_string()
}
