//! What a run's cells refer to, and the measured time of any selection of them.

use crate::chains::Chains;
use crate::source::Source;
use memlens_rows::{Amount, Call, Cell, LocationId, Share, SitePart, TimeSample};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct CellTable {
    pub(crate) chains: Chains,
    /// Each at the index of its id.
    pub parts: Vec<SitePart>,
    /// Those that have timer samples.
    stretches: FxHashMap<u32, Stretch>,
}

#[derive(Default)]
struct Stretch {
    sampled_ns: f64,
    parts: Vec<u32>,
}

impl CellTable {
    /// Takes the parts as far as their ids count up from zero.
    pub fn new(
        source: &Source,
        calls: Vec<Call>,
        mut parts: Vec<SitePart>,
        samples: &[TimeSample],
    ) -> Self {
        parts.truncate(parts.iter().zip(0..).take_while(|(part, at)| part.id == *at).count());
        Self::of_chains(Chains::new(calls, source), parts, samples)
    }

    pub(crate) fn of_chains(chains: Chains, parts: Vec<SitePart>, samples: &[TimeSample]) -> Self {
        let mut stretches = FxHashMap::<u32, Stretch>::default();
        for (stretch, cpu_ns) in samples.iter().filter_map(|it| Some((it.stretch?, it.cpu_ns))) {
            stretches.entry(stretch).or_default().sampled_ns += cpu_ns;
        }
        for part in &parts {
            let stretch = part.stretch.and_then(|stretch| stretches.get_mut(&stretch));
            stretch.into_iter().for_each(|stretch| stretch.parts.push(part.id));
        }
        Self { chains, parts, stretches }
    }

    pub fn has_stacks(&self) -> bool {
        !self.chains.calls().is_empty()
    }

    pub fn amount(&self, cell: &Cell) -> Amount {
        cell.amount(&self.parts[cell.part as usize])
    }

    /// The cell's own location if that is the project's, or else where the project calls it.
    pub fn charged_location(&self, source: &Source, cell: &Cell) -> LocationId {
        let own = self.parts[cell.part as usize].location;
        let call =
            self.chains.own_call(cell.call).filter(|_| source.project_frames(own).next().is_none());
        call.map_or(own, |call| call.location)
    }

    /// Gives the cells of some threads or times the CPU time that the timer `samples` measured
    /// there. Time that no burst was near gets cells of its own.
    pub fn measured<'a>(
        &self,
        mut cells: Vec<Cell>,
        samples: impl Iterator<Item = &'a TimeSample>,
    ) -> Vec<Cell> {
        cells.retain(|cell| (cell.part as usize) < self.parts.len());
        let time_of = |part: u32| self.parts[part as usize].amount.time_ns;
        let timed = |cell: &Cell| {
            self.parts[cell.part as usize].stretch.filter(|it| self.stretches.contains_key(it))
        };
        // By stretch: its time here by the timer, and by the cells.
        let mut times = FxHashMap::<u32, (f64, f64)>::default();
        for (stretch, cpu_ns) in samples.filter_map(|it| Some((it.stretch?, it.cpu_ns))) {
            times.entry(stretch).or_default().0 += cpu_ns;
        }
        for (stretch, cell) in cells.iter().filter_map(|cell| Some((timed(cell)?, cell))) {
            times.entry(stretch).or_default().1 += cell.time.real() * time_of(cell.part);
        }
        let (mut factors, mut added) = (FxHashMap::default(), Vec::new());
        for (number, (measured, of_cells)) in times {
            let Some(stretch) = self.stretches.get(&number).filter(|it| it.sampled_ns > 0.0) else {
                continue;
            };
            let share = measured / stretch.sampled_ns;
            if of_cells > 0.0 {
                let whole: f64 = stretch.parts.iter().copied().map(time_of).sum();
                factors.insert(number, (share * whole / of_cells) as f32);
            } else if share > 0.0 {
                added.extend(stretch.parts.iter().map(|&part| Cell {
                    part,
                    time: Share(share as f32),
                    ..Cell::default()
                }));
            }
        }
        for cell in &mut cells {
            cell.time.0 *= timed(cell).and_then(|stretch| factors.get(&stretch)).unwrap_or(&1.0);
        }
        cells.append(&mut added);
        cells
    }
}
