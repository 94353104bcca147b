//! Plays a plan through: its prefill, and then tokens until they are all alike.

use super::Overlap;
use memlens_plan::streaming::{ChunkTable, Mode, Plan};
use memlens_rows::ReadPlan;
use std::collections::VecDeque;
use std::ops::Range;

/// The first token still gains or loses by what the prefill left.
const TOKENS: usize = 2;

/// Times are seconds.
#[derive(Debug, Clone, Default)]
pub struct Schedule {
    pub overlap: Overlap,
    pub prefill: Range<f64>,
    pub tokens: Vec<Range<f64>>,
}

#[derive(Default)]
struct Player {
    bytes_per_second: f64,
    now: f64,
    compute: Vec<Range<f64>>,
    stalls: Vec<Range<f64>>,
    reads: Vec<Range<f64>>,
}

impl Player {
    /// The read began at `earliest`, or when the one before it ended. The program needs it now.
    fn await_read(&mut self, earliest: f64, bytes: u64) {
        let start = earliest.max(self.reads.last().map_or(0.0, |read| read.end));
        let end = start + bytes as f64 / self.bytes_per_second;
        self.reads.push(start..end);
        self.stalls.push(self.now..end);
        self.now = self.now.max(end);
    }

    fn work(&mut self, ms: f64) {
        let start = self.now;
        self.now += ms.max(0.0) / 1e3;
        self.compute.push(start..self.now);
    }

    /// `pass` plays the prefill or a token.
    fn play(
        bytes_per_second: f64,
        tokens: usize,
        mut pass: impl FnMut(&mut Self, Mode),
    ) -> Schedule {
        let mut player = Self { bytes_per_second, ..Self::default() };
        let mut timed = |mode| {
            let start = player.now;
            pass(&mut player, mode);
            start..player.now
        };
        let prefill = timed(Mode::Prefill);
        let tokens = (0..tokens).map(|_| timed(Mode::Decode)).collect();
        let [compute, stalls, storage] =
            [player.compute, player.stalls, player.reads].map(FromIterator::from_iter);
        Schedule { overlap: Overlap { compute, stalls, storage }, prefill, tokens }
    }
}

impl Schedule {
    pub fn end(&self) -> f64 {
        self.tokens.last().unwrap_or(&self.prefill).end
    }

    /// Flash-SLiM's runtime begins a group's read when it begins to use the group read before.
    pub fn of_groups(table: &ChunkTable, plan: &Plan, bytes_per_second: f64) -> Self {
        let tokens = if table.chunks(Mode::Decode).is_empty() { 0 } else { TOKENS };
        let mut issued = 0.0;
        let mut fetch = |player: &mut Player, mode: Mode, group: &Range<usize>| {
            if mode == Mode::Prefill || !plan.is_resident(group) {
                let chunks = &table.chunks(mode)[group.clone()];
                player.await_read(issued, chunks.iter().map(|it| it.aligned_size).sum());
                issued = player.now;
            }
        };
        // As in the plan's score, a pass ends with the wait for the next token's first group.
        Player::play(bytes_per_second, tokens, |player, mode| {
            for (at, group) in plan.groups[mode as usize].iter().enumerate() {
                if mode == Mode::Prefill || at > 0 {
                    fetch(player, mode, group);
                }
                let chunks = &table.chunks(mode)[group.clone()];
                player.work(chunks.iter().filter_map(|it| it.compute_ms).sum());
            }
            if let Some(group) = plan.groups[Mode::Decode as usize].first() {
                fetch(player, Mode::Decode, group);
            }
        })
    }

    /// `memlens prefetch` reads ahead as far as its window lets it.
    pub fn of_steps(plan: &ReadPlan, bytes_per_second: f64) -> Self {
        let cycle = plan.steps.get(plan.repeats_from..).unwrap_or_default();
        let cycle_ms = plan.first_ms - cycle.first().map_or(0.0, |step| step.due_ms);
        let tokens = if plan.token_ms.is_some() && !cycle.is_empty() { TOKENS } else { 0 };
        // The steps in the window, each with the time at which the program is done with it.
        let (mut window, mut held, mut freed) = (VecDeque::new(), 0u128, 0.0);
        Player::play(bytes_per_second, tokens, |player, mode| {
            let steps = if mode == Mode::Prefill { &plan.steps[..] } else { cycle };
            for (at, step) in steps.iter().enumerate() {
                held += u128::from(if step.resident { 0 } else { step.bytes });
                while held > plan.window_bytes.into()
                    && let Some((bytes, done)) = window.pop_front()
                {
                    (held, freed) = (held - bytes, done);
                }
                let ms = steps.get(at + 1).map_or(plan.first_ms, |next| next.due_ms) - step.due_ms;
                let share = if cycle_ms > 0.0 { ms / cycle_ms } else { 1.0 / steps.len() as f64 };
                if mode == Mode::Prefill || !step.resident {
                    player.await_read(freed, step.bytes);
                }
                player.work(
                    plan.token_ms.filter(|_| mode == Mode::Decode).map_or(ms, |it| it * share),
                );
                window.extend((!step.resident).then_some((u128::from(step.bytes), player.now)));
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_plan::streaming::{self, Chunk, Setting, Strategy};
    use memlens_rows::ReadStep;
    use proptest::prelude::*;

    #[test]
    fn storage_that_is_slower_than_the_program_sets_the_pace() {
        let step =
            |at: u32| ReadStep { bytes: 100, due_ms: f64::from(at) * 500.0, ..ReadStep::default() };
        let plan = ReadPlan {
            steps: (0..4).map(step).collect(),
            window_bytes: 200,
            first_ms: 2000.0,
            token_ms: Some(1000.0),
            ..ReadPlan::default()
        };
        let schedule = Schedule::of_steps(&plan, 100.0);
        assert_eq!(schedule.prefill, 0.0..4.5);
        assert_eq!(schedule.tokens[1], 8.25..12.25);
        assert_eq!(schedule.overlap.stalls.within(&schedule.tokens[1]).seconds(), 3.0);
    }

    proptest! {
        #[test]
        fn passes_last_as_long_as_the_score_says(
            chunks in prop::collection::vec((1..9u64, 0.1..9.0), 3..12),
            spare_pages in prop::option::of(0..30u64),
        ) {
            let mut offset = 0;
            let chunk = |(index, (pages, ms)): (u64, (u64, f64))| {
                offset += pages * 4096;
                Chunk { compute_ms: Some(ms), ..Chunk::of_range(index, index, offset - pages * 4096, pages * 4096) }
            };
            let chunks: Vec<_> = (0..).zip(chunks).map(chunk).collect();
            let table = ChunkTable { modes: [chunks.clone(), chunks], ..ChunkTable::default() };
            let memory = spare_pages.map(|pages| (20 + pages) * 4096);
            let setting = Setting::new(&table, Some(20 * 4096), memory, 4e6).unwrap();
            let plan = streaming::plan(&table, &setting, Strategy::Greedy);
            let score = streaming::score(&table, &plan, &setting);
            let schedule = Schedule::of_groups(&table, &plan, 4e6);
            for (pass, ms) in [(&schedule.prefill, score.prefill_ms), (&schedule.tokens[1], score.token_ms)] {
                prop_assert!(((pass.end - pass.start) * 1e3 - ms.unwrap()).abs() < 1e-6);
            }
        }
    }
}
