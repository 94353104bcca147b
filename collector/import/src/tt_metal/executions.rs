//! When each program's kernels and firmware ran on each chip, from the zones of all its processors.

use super::operators::{Figures, MAX_CALLS};
use rustc_hash::FxHashMap;

/// The earliest start and the latest end. Its length is unknown if an end is missing.
#[derive(Clone, Copy)]
pub struct Extent(pub i64, pub Option<i64>);

/// What the zones of one series add to. Names and cores go by number, since it is asked for each zone.
pub struct SeriesFigures {
    chip: u64,
    core: u32,
    figures: Vec<u32>,
}

/// One execution of a program on one chip.
#[derive(Default)]
struct Execution {
    extents: Vec<(u32, Extent)>,
    cores: Vec<u32>,
}

#[derive(Default)]
pub struct Executions {
    /// By program, chip and order.
    all: FxHashMap<(u64, u64, u64), Execution>,
    /// By program: the last series that ran it, and how often before. A trace is replayed under the
    /// same ids.
    repeats: FxHashMap<u64, (u32, u64)>,
    /// The figures' names in `args`.
    figures: FxHashMap<String, u32>,
    cores: FxHashMap<(i64, i64), u32>,
}

fn number<K: Eq + std::hash::Hash>(known: &mut FxHashMap<K, u32>, key: K) -> u32 {
    let next = known.len() as u32;
    *known.entry(key).or_insert(next)
}

impl Executions {
    /// `None` for zones of the program's own.
    pub fn adds_to(
        &mut self,
        zone: &str,
        chip: u64,
        core: (i64, i64),
        risc: &str,
    ) -> Option<SeriesFigures> {
        let names = if zone.ends_with("RISC-KERNEL") {
            let own = format!("{}_kernel_ns", risc.to_lowercase().replace('_', ""));
            vec!["device_kernel_ns".into(), own]
        } else {
            zone.ends_with("RISC-FW").then(|| vec!["device_fw_ns".into()])?
        };
        let figures = names.into_iter().map(|name| number(&mut self.figures, name)).collect();
        Some(SeriesFigures { chip, core: number(&mut self.cores, core), figures })
    }

    /// The zones must come series by series. False if there is no room for this one.
    pub fn add(&mut self, series: u32, adds_to: &SeriesFigures, program: u64, new: Extent) -> bool {
        if self.all.len() == MAX_CALLS {
            return false;
        }
        let (seen_in, order) = self.repeats.entry(program).or_insert((u32::MAX, 0));
        *order = if std::mem::replace(seen_in, series) == series { *order + 1 } else { 0 };
        let Execution { extents, cores } =
            self.all.entry((program, adds_to.chip, *order)).or_default();
        for &figure in &adds_to.figures {
            match extents.iter_mut().find(|extent| extent.0 == figure) {
                Some((_, known)) => {
                    *known = Extent(known.0.min(new.0), known.1.zip(new.1).map(|(a, b)| a.max(b)));
                }
                None => extents.push((figure, new)),
            }
        }
        if cores.last() < Some(&adds_to.core) {
            cores.push(adds_to.core);
        } else if let Err(at) = cores.binary_search(&adds_to.core) {
            cores.insert(at, adds_to.core);
        }
        true
    }

    /// Each with its program, chip and order.
    pub fn figures(
        &self,
        nanoseconds: impl Fn(i64) -> i64,
    ) -> impl Iterator<Item = ((u64, u64, u64), Figures)> {
        let names: FxHashMap<_, _> = self.figures.iter().map(|(name, id)| (id, name)).collect();
        self.all.iter().map(move |(&key, Execution { extents, cores })| {
            let times = extents.iter().filter_map(|(figure, Extent(start, end))| {
                Some((names[figure].clone(), nanoseconds((*end)?.saturating_sub(*start)).into()))
            });
            (key, [("cores".to_owned(), cores.len().into())].into_iter().chain(times).collect())
        })
    }
}
