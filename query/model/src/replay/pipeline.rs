//! Times a replayed burst on a simple out-of-order core, twice at once: with every access hitting
//! L1, and with its modelled misses. The difference is what the misses cost after all overlap.

use super::blame::Blame;
use super::memory::{Memory, Odds};
use super::{SLOTS, Step, slot_of};
use crate::misses::Known;
use crate::run::Run;
use crate::samples::Samples;
use memlens_rows::{Flow, MemoryHint, Register, Registers};

/// In cycles: the front end's pace, what an access adds to it, and the refill after a wrong guess.
const ISSUE: f64 = 0.2;
const ACCESS_ISSUE: f64 = 0.15;
const TAKEN_BRANCH: f64 = 1.0;
const MISPREDICTION: f64 = 15.0;
const STORE_BUFFER: usize = 56;
/// One in so many wrong guesses holds later misses up until its own data has come. Most wrong paths
/// join the right one again, and have begun its misses by then.
const GUESSES_PER_BARRIER: u32 = 6;
/// Calibration's loop is held up by instructions that wait for a miss. In ordinary code about half
/// do not, so the core looks so many times as far ahead.
const REACH_IN_WINDOWS: usize = 2;
/// How often an indirect jump on loaded data is taken to be mispredicted.
const INDIRECT_MISS_RATE: f32 = 0.1;

/// A moment on both timelines.
#[derive(Debug, Clone, Copy, Default)]
struct Times {
    hot: f64,
    real: f64,
}

impl Times {
    fn max(self, other: Self) -> Self {
        let later = |a: f64, b: f64| if a > b { a } else { b };
        Self { hot: later(self.hot, other.hot), real: later(self.real, other.real) }
    }

    fn plus(self, cycles: f64) -> Self {
        Self { hot: self.hot + cycles, real: self.real + cycles }
    }
}

/// Cycles summed over so many replayed executions.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timed {
    pub count: u32,
    pub cycles: f32,
}

impl Timed {
    pub fn mean(self) -> Option<f64> {
        (self.count > 0).then(|| f64::from(self.cycles) / f64::from(self.count))
    }
}

pub struct Pipeline<'a> {
    run: &'a Run,
    samples: &'a Samples,
    known: &'a [[Known; 2]],
    odds: &'a [Odds],
    /// Whether the tracer's instructions run too.
    is_translated: bool,
    pub memory: Memory,
    /// Where the next burst starts on both timelines, so that nothing earlier holds it up.
    epoch: f64,
    /// Recent stores: the address, and when the value is ready.
    stored: Vec<(u64, Times)>,
    /// By instruction: the mispredictions that a branch has run up and not yet suffered.
    owed: Vec<f32>,
    wrong_guesses: u32,
    /// By instruction: the time that it adds when everything hits.
    pub work: Vec<Timed>,
    /// By site: the time that its events lose.
    pub stalls: Vec<Timed>,
}

impl<'a> Pipeline<'a> {
    pub fn new(
        run: &'a Run,
        samples: &'a Samples,
        known: &'a [[Known; 2]],
        odds: &'a [Odds],
        is_translated: bool,
    ) -> Self {
        Self {
            is_translated,
            run,
            samples,
            known,
            odds,
            memory: Memory::new(&run.machine, samples.lines.keys.len(), run.sites.len()),
            epoch: 0.0,
            stored: vec![Default::default(); SLOTS],
            owed: vec![0.0; run.code.instructions.len()],
            wrong_guesses: 0,
            work: vec![Timed::default(); run.code.instructions.len()],
            stalls: vec![Timed::default(); run.sites.len()],
        }
    }

    pub fn replay(&mut self, steps: &[Step]) {
        let start = Times { hot: self.epoch, real: self.epoch };
        let (mut issue, mut retired, mut last_taken, mut warm) = (start, start, start, start);
        let mut registers = [start; Register::COUNT];
        // The registers whose values come from a load that went to memory.
        let mut fetched = Registers(0);
        let mut window = vec![start; self.run.machine.window as usize * REACH_IN_WINDOWS];
        // Stores leave in order. Each entry has the time, and the site that it waits for.
        let mut store_buffer = [(0.0, 0u32); STORE_BUFFER];
        let (mut oldest, mut stores, mut last_store) = (0, 0, (0.0, 0u32));
        // An empty pipeline and untrained prefetchers are the burst's, not the program's.
        let warm_up = steps.len() / 6;
        let (mut blame, mut owed_slots) = (Blame::default(), 0.0);

        for (number, step) in steps.iter().enumerate() {
            if number == warm_up {
                warm = retired;
                blame = Blame::default();
            }
            let instruction = &self.run.code.instructions[step.instruction as usize];
            let semantics = &instruction.semantics;
            issue = issue.plus(ISSUE).max(window[oldest]);
            let is_call = semantics.flow.is_call();
            let ready = |set: Registers, from: Times| {
                set.iter().fold(from, |time, register| time.max(registers[register.index()]))
            };
            let mut inputs = if is_call { issue } else { ready(semantics.reads, issue) };
            if semantics.hint == MemoryHint::Atomic {
                inputs = inputs.max(retired);
                // It waits for all earlier stores, which is the fault of the one that misses.
                let (drained, culprit) = last_store;
                if drained > inputs.real {
                    blame.stores.push((culprit, drained - inputs.real));
                    inputs.real = drained;
                }
            }
            let mut is_fetched = semantics.reads.0 & fetched.0 != 0;
            for at in step.events() {
                let event = &self.samples.events[at];
                issue = issue.plus(ACCESS_ISSUE);
                let operand = semantics.operands[usize::from(event.is_second_operand)];
                let bases = operand.map(|o| o.registers()).unwrap_or_default();
                let address = ready(bases, issue);
                let may_miss = self.known[at][0] != Known::Hit || event.is_prefetch();
                let odds = may_miss.then(|| &self.odds[event.site as usize]);
                let bypasses = may_miss && semantics.hint == MemoryHint::NonTemporal;
                let hit_time = self.memory.hit_time(event);
                let arrival = self.memory.access(event, address.real, odds, bypasses);
                if bases.0 & fetched.0 != 0 && address.real > issue.real + hit_time {
                    self.memory.note_dependent(event);
                }
                is_fetched |=
                    event.loads && (self.memory.was_from_memory() || bases.0 & fetched.0 != 0);
                let is_late = arrival > address.real + hit_time;
                let slot = &mut self.stored[slot_of(event.address)];
                if event.loads && slot.0 == event.address && slot.1.hot > start.hot {
                    inputs = inputs.max(slot.1.max(address).plus(hit_time));
                } else if event.loads || event.lines() > 4 {
                    inputs = inputs.max(Times { hot: address.hot + hit_time, real: arrival });
                    if is_late {
                        let exposed =
                            (arrival - retired.real.max(address.real + hit_time)).max(0.0);
                        // The wait for room is the fault of the misses that take it up.
                        let (queued, culprit) = self.memory.queued.unwrap_or((0.0, event.site));
                        let queued = exposed * queued / (arrival - address.real);
                        blame
                            .loads
                            .extend([(event.site, exposed - queued + 0.01), (culprit, queued)]);
                    }
                }
                if event.stores {
                    *slot = (event.address, inputs.max(address).plus(f64::from(semantics.latency)));
                    if is_late && !event.loads {
                        let slots = f64::from(self.run.machine.parallel_misses);
                        blame.store_misses.push((event.site, self.memory.occupied / slots));
                    }
                    if is_late && arrival > last_store.0 {
                        last_store = (arrival, event.site);
                    }
                    let (free, culprit) = std::mem::replace(&mut store_buffer[stores], last_store);
                    stores = (stores + 1) % STORE_BUFFER;
                    if free > issue.real {
                        blame
                            .stores
                            .push((culprit, (free - issue.real.max(retired.real)).max(0.0) + 0.01));
                        issue.real = free;
                    }
                }
                self.stalls[event.site as usize].count += u32::from(number >= warm_up);
            }
            let done = inputs.plus(f64::from(semantics.latency));
            if !is_call {
                for register in semantics.writes.iter() {
                    registers[register.index()] = done;
                }
                fetched.0 = fetched.0 & !semantics.writes.0
                    | if is_fetched { semantics.writes.0 } else { 0 };
            }
            if semantics.flow != Flow::Next {
                if step.uses_data && self.mispredicts(step.instruction) {
                    self.wrong_guesses += 1;
                    issue = if self.wrong_guesses.is_multiple_of(GUESSES_PER_BARRIER) {
                        issue.max(done.plus(MISPREDICTION))
                    } else {
                        issue.plus((done.hot + MISPREDICTION - issue.hot).max(0.0))
                    };
                }
                if steps
                    .get(number + 1)
                    .is_some_and(|next| next.instruction != step.instruction + 1)
                {
                    issue = issue.max(last_taken.plus(TAKEN_BRANCH));
                    last_taken = issue;
                }
            }
            let before = retired.hot;
            retired = retired.max(done).max(issue);
            if number >= warm_up {
                let work = &mut self.work[step.instruction as usize];
                *work = Timed {
                    count: work.count + 1,
                    cycles: work.cycles + (retired.hot - before) as f32,
                };
            }
            // Added instructions are quick, but take up room in the window.
            owed_slots += if self.is_translated { instruction.added } else { 0.0 };
            loop {
                window[oldest] = retired;
                oldest = if oldest + 1 == window.len() { 0 } else { oldest + 1 };
                if owed_slots < 1.0 {
                    break;
                }
                issue = issue.plus(ISSUE).max(window[oldest]);
                (retired, owed_slots) = (retired.max(issue), owed_slots - 1.0);
            }
        }
        // Work in the shadow of a miss makes up for some of the wait, so only the total is known.
        let (real, hot) = (retired.real - warm.real, retired.hot - warm.hot);
        for (site, cycles) in blame.shares((real - hot).max(0.0), hot) {
            self.stalls[site as usize].cycles += cycles as f32;
        }
        self.epoch = retired.real.max(last_store.0) + 1e5;
    }

    /// Takes a branch on loaded data to be the harder to predict the more evenly it goes both ways.
    fn mispredicts(&mut self, at: u32) -> bool {
        let code = &self.run.code;
        let block = code.graph.block_of[at as usize];
        let rate = match (
            code.instructions[at as usize].semantics.flow,
            code.graph.successors.get(block as usize),
        ) {
            (Flow::Branch(_), &[a, b]) => {
                let rarer = code.graph.edge_count(block, a).min(code.graph.edge_count(block, b));
                let share = rarer as f32 / code.instructions[at as usize].executions.max(1) as f32;
                let share = share.min(0.5);
                share * (0.3 + 1.4 * share)
            }
            (Flow::IndirectJump, _) => INDIRECT_MISS_RATE,
            _ => 0.0,
        };
        let owed = &mut self.owed[at as usize];
        *owed += rate;
        let is_due = *owed >= 1.0;
        *owed -= f32::from(is_due);
        is_due
    }
}
