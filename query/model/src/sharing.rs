//! Finds lines that threads take from each other.

use crate::samples::Samples;

/// A line that changes hands this often among the bursts is not just being handed over.
const ALTERNATIONS: u32 = 4;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sharing {
    /// The share of the site's events that go to such lines.
    pub share: f64,
    /// Whether the threads use different bytes.
    pub is_false: bool,
    /// A site on the other side.
    pub other: u32,
}

/// What a thread did to a line during consecutive bursts.
#[derive(Clone, Copy, Default)]
struct Turn {
    thread: u32,
    used: u64,
    written: u64,
    /// One that writes, if any does.
    site: u32,
}

#[derive(Clone, Copy, Default)]
struct LineHistory {
    turns: [Turn; 2],
    alternations: u32,
    overlaps: u32,
}

/// By site.
pub fn sharing(samples: &Samples) -> Vec<Option<Sharing>> {
    let sites = samples.by_site.count();
    if samples.bursts.windows(2).all(|pair| pair[0].thread == pair[1].thread) {
        return vec![None; sites];
    }
    let mut lines = vec![LineHistory::default(); samples.lines.keys.len()];
    for span in samples.bursts.iter().filter(|span| span.weight > 0.0) {
        for event in samples.events[span.events.clone()].iter().filter(|e| !e.is_prefetch()) {
            let line = &mut lines[event.line as usize];
            let [now, before] = line.turns;
            if now.used == 0 || now.thread != span.thread {
                if before.used != 0 && now.written | before.written != 0 {
                    line.alternations += 1;
                    line.overlaps +=
                        u32::from(now.written & before.used | before.written & now.used != 0);
                }
                line.turns =
                    [Turn { thread: span.thread, used: 0, written: 0, site: event.site }, now];
            }
            let bytes = event.bytes_of_line();
            let turn = &mut line.turns[0];
            turn.used |= bytes;
            if event.stores {
                (turn.written, turn.site) = (turn.written | bytes, event.site);
            }
        }
    }
    let of_site = |site: usize| {
        let contended =
            samples.of_site(site).filter(|e| lines[e.line as usize].alternations >= ALTERNATIONS);
        let event = contended.clone().last()?;
        let line = &lines[event.line as usize];
        let thread = samples.bursts[event.burst as usize].thread;
        Some(Sharing {
            share: contended.count() as f64 / samples.by_site.get(site).len() as f64,
            is_false: line.overlaps * 2 < line.alternations,
            other: line.turns[usize::from(line.turns[0].thread == thread)].site,
        })
    };
    (0..sites).map(of_site).collect()
}
