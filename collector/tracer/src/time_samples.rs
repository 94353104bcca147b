//! Keeps an even selection of the timer samples, with their threads, instants and stacks.

use crate::Callers;

/// Every other one is then dropped, and half as many are taken from there on.
const MAX_SAMPLES: usize = 1 << 15;

#[derive(Debug, Clone, Copy)]
pub struct TimeSample {
    pub pid: u32,
    pub thread: u32,
    pub time_ns: u64,
    /// An index into the trace's instructions.
    pub instruction: u32,
    pub callers: Callers,
    /// The program's own CPU time that it stands for.
    pub nanoseconds: f64,
    /// Otherwise it follows counting code, and only some of its time is the program's.
    pub(crate) follows_own: bool,
}

#[derive(Default)]
pub struct TimeSamples {
    pub kept: Vec<TimeSample>,
    offered: u64,
    /// One sample in two to this power is kept.
    level: u32,
}

impl TimeSamples {
    /// How many samples the next one stands for, if it is wanted.
    pub fn admit(&mut self) -> Option<f64> {
        self.offered += 1;
        (self.offered.trailing_zeros() >= self.level).then_some((1u64 << self.level) as f64)
    }

    pub fn add(&mut self, sample: TimeSample) {
        self.kept.push(sample);
        if self.kept.len() >= MAX_SAMPLES {
            let doubled = |it: &TimeSample| TimeSample { nanoseconds: 2.0 * it.nanoseconds, ..*it };
            self.kept = self.kept.iter().step_by(2).map(doubled).collect();
            self.level += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_the_time_of_each_part_in_bounded_room() {
        let (mut samples, count) = (TimeSamples::default(), 1_000_000);
        for time_ns in 0..count {
            if let Some(nanoseconds) = samples.admit() {
                let (pid, thread, instruction, callers) = (1, 1, 0, Callers::None);
                samples.add(TimeSample {
                    pid,
                    thread,
                    time_ns,
                    instruction,
                    callers,
                    nanoseconds,
                    follows_own: true,
                });
            }
        }
        assert!(samples.kept.len() < MAX_SAMPLES);
        for tenth in 0..10 {
            let inside = samples.kept.iter().filter(|it| it.time_ns * 10 / count == tenth);
            let time: f64 = inside.map(|it| it.nanoseconds).sum();
            assert!((time / 1e5 - 1.0).abs() < 0.01, "{time}");
        }
    }
}
