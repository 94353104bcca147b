//! Finds lines that threads take from each other while they run at the same time.

use crate::run::Run;
use crate::samples::{BurstEvents, Samples};
use memlens_rows::TimeSample;
use rustc_hash::FxHashMap;

/// A line that changes hands this often among the bursts is not just being handed over.
const ALTERNATIONS: u32 = 3;
/// A thread runs at an instant if it has timer samples this close before and after.
const NEAR_NS: u64 = 3_000_000;
/// How many timer samples around a burst are asked whether another thread ran.
const LOOKS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sharing {
    /// The share of the site's events that go to such lines.
    pub share: f64,
    /// The share of all accesses to those lines that write. A line moves no more often than that.
    pub written: f64,
    /// Whether the threads use different bytes.
    pub is_false: bool,
    /// A site on the other side.
    pub other: u32,
}

/// What a thread did to a line in one burst.
#[derive(Clone, Copy)]
struct Turn {
    burst: u32,
    used: u64,
    written: u64,
    /// One that writes, if any does.
    site: u32,
}

#[derive(Default)]
struct LineHistory {
    turns: Vec<Turn>,
    accesses: f64,
    writes: f64,
    /// Whether anything but frame slots lies there.
    has_data: bool,
}

struct Contended {
    is_false: bool,
    written: f64,
    /// The last pair that took it from each other: each thread, with its site.
    sides: [(u32, u32); 2],
}

/// By thread: the instants of its timer samples, in order.
pub struct Running(FxHashMap<u32, Vec<u64>>);

impl Running {
    pub fn new(samples: &[TimeSample]) -> Self {
        let mut instants = FxHashMap::<u32, Vec<u64>>::default();
        samples
            .iter()
            .for_each(|sample| instants.entry(sample.thread).or_default().push(sample.time_ns));
        instants.values_mut().for_each(|instants| instants.sort_unstable());
        Self(instants)
    }

    /// Whether it runs beside the burst's thread at about that time. The very instant says little,
    /// since on a busy machine the recorder has just taken a core. Without timer samples it does.
    fn runs_during(&self, thread: u32, burst: &BurstEvents) -> bool {
        let (Some(time), false) = (burst.time_ns, self.0.is_empty()) else { return true };
        let others = self.instants(burst.thread);
        let first = others.partition_point(|&it| it < time).saturating_sub(LOOKS / 2);
        let looks = others[first..].iter().take(LOOKS);
        looks.filter(|&&time| self.runs_at(thread, time)).nth(LOOKS / 8).is_some()
    }

    fn instants(&self, thread: u32) -> &[u64] {
        self.0.get(&thread).map_or(&[], Vec::as_slice)
    }

    fn runs_at(&self, thread: u32, time: u64) -> bool {
        let instants = self.instants(thread);
        let later = instants.partition_point(|&it| it < time);
        let around = instants.get(later.wrapping_sub(1)..later + 1);
        // A long run keeps only some of its samples.
        let usual = || {
            instants.windows(2).skip(later.saturating_sub(8)).take(16).map(|it| it[1] - it[0]).min()
        };
        around.is_some_and(|pair| pair[1] - pair[0] <= NEAR_NS.max(3 * usual().unwrap_or(0)))
    }
}

/// By site.
pub fn sharing(run: &Run, samples: &Samples) -> Vec<Option<Sharing>> {
    let sites = samples.by_site.count();
    if samples.bursts.windows(2).all(|pair| pair[0].thread == pair[1].thread) {
        return vec![None; sites];
    }
    let lines = histories(run, samples)
        .into_iter()
        .filter_map(|(line, history)| Some((line, contended(run, samples, &history)?)));
    let lines = FxHashMap::from_iter(lines);
    let of_site = |site: usize| {
        let contended =
            samples.of_site(site).filter_map(|event| Some((event, lines.get(&event.line)?)));
        let ((event, line), count) = (contended.clone().last()?, contended.clone().count() as f64);
        let thread = samples.bursts[event.burst as usize].thread;
        Some(Sharing {
            share: count / samples.by_site.get(site).len() as f64,
            written: contended.map(|it| it.1.written).sum::<f64>() / count,
            is_false: line.is_false,
            other: line.sides[usize::from(line.sides[0].0 == thread)].1,
        })
    };
    (0..sites).map(of_site).collect()
}

/// Of the lines that several threads touch. A line of nothing but a frame's slots goes wherever its
/// goroutine or task does.
fn histories(run: &Run, samples: &Samples) -> FxHashMap<u32, LineHistory> {
    let events = || {
        let weighted = samples.bursts.iter().filter(|span| span.weight > 0.0);
        let all = weighted.flat_map(|span| {
            samples.events[span.events.clone()].iter().map(move |event| (span, event))
        });
        all.filter(|(_, event)| !event.is_prefetch())
    };
    let (mut first, mut lines) =
        (vec![None; samples.lines.keys.len()], FxHashMap::<u32, LineHistory>::default());
    for (span, event) in events() {
        if *first[event.line as usize].get_or_insert(span.thread) != span.thread {
            lines.entry(event.line).or_default();
        }
    }
    for (span, event) in events() {
        let Some(line) = lines.get_mut(&event.line) else { continue };
        line.has_data = line.has_data || !run.is_frame_slot(event.site as usize);
        if line.turns.last().is_none_or(|turn| turn.burst != event.burst) {
            line.turns.push(Turn { burst: event.burst, used: 0, written: 0, site: event.site });
        }
        let (bytes, last) = (event.bytes_of_line(), line.turns.len() - 1);
        line.turns[last].used |= bytes;
        line.accesses += span.weight;
        if event.stores {
            (line.turns[last].written, line.turns[last].site) =
                (line.turns[last].written | bytes, event.site);
            line.writes += span.weight;
        }
    }
    lines.retain(|_, line| line.has_data);
    lines
}

/// A line changes hands if one thread uses it while another, which uses it before and after, runs.
fn contended(run: &Run, samples: &Samples, line: &LineHistory) -> Option<Contended> {
    let span = |turn: &Turn| &samples.bursts[turn.burst as usize];
    let (mut latest, mut alternations, mut overlaps, mut sides) =
        (FxHashMap::default(), 0, 0, None);
    for (at, own) in line.turns.iter().enumerate() {
        let thread = span(own).thread;
        let Some(before) = latest.insert(thread, at).filter(|&before| before + 1 < at) else {
            continue;
        };
        let (other, written) = (&line.turns[at - 1], own.written | line.turns[before].written);
        if written | other.written != 0 && run.running.runs_during(thread, span(other)) {
            alternations += 1;
            overlaps += u32::from(written & other.used | other.written & own.used != 0);
            sides = Some([(thread, own.site), (span(other).thread, other.site)]);
        }
    }
    // Work that moves between busy threads alternates too, but seldom.
    let is_often = alternations >= ALTERNATIONS.max(line.turns.len() as u32 / 8);
    sides.filter(|_| is_often).map(|sides| Contended {
        is_false: overlaps * 2 < alternations,
        written: line.writes / line.accesses,
        sides,
    })
}
