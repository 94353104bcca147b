//! Follows each thread on and off the processor.

use crate::timeline::resource_use::{Edges, Sums};
use memlens_rows::{Text, Thread, Wait};
use rustc_hash::FxHashMap;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reason {
    Io,
    Sleep,
    Preempted,
    Tracer,
}

#[derive(Default)]
pub struct ThreadState {
    pid: u32,
    name: Option<String>,
    cpu_ns: u64,
    pub running_since: Option<i64>,
    stopped_since: Option<(i64, Reason)>,
    /// Its next sleep is for a device.
    pub waits_for_io: bool,
    /// When the fault that it is in began, and its sleeps in there.
    pub fault: Option<(i64, Vec<Range<i64>>)>,
    pub in_tracer_until: i64,
}

pub struct Threads {
    states: FxHashMap<u32, ThreadState>,
    /// The processes' names.
    programs: FxHashMap<u32, String>,
    reasons: [Text; 3],
    pub running: Sums,
    pub waiting_for_io: Vec<Range<i64>>,
    pub waits: Vec<Wait>,
}

impl Threads {
    pub fn new(edges: &Edges) -> Self {
        let (states, programs, waiting_for_io, waits) = Default::default();
        let reasons = ["io", "sleep", "preempted"].map(Text::from);
        Self { states, programs, reasons, running: Sums::new(edges), waiting_for_io, waits }
    }

    pub fn get(&mut self, pid: u32, thread: u32) -> &mut ThreadState {
        self.states.entry(thread).or_insert_with(|| ThreadState { pid, ..ThreadState::default() })
    }

    pub fn born(&mut self, pid: u32, thread: u32, parent: u32, parent_thread: u32) {
        self.get(pid, thread).name =
            self.states.get(&parent_thread).and_then(|state| state.name.clone());
        if let Some(program) = self.programs.get(&parent).cloned() {
            self.programs.insert(pid, program);
        }
    }

    pub fn renamed(&mut self, pid: u32, thread: u32, name: &str, by_exec: bool) {
        self.get(pid, thread).name = Some(name.into());
        if by_exec || pid == thread && !self.programs.contains_key(&pid) {
            self.programs.insert(pid, name.into());
        }
    }

    pub fn runs(&mut self, pid: u32, thread: u32, time: i64) {
        let state = self.get(pid, thread);
        state.running_since = Some(time);
        let Some((start, reason)) = state.stopped_since.take() else { return };
        match (&mut state.fault, reason) {
            // Whether it was for I/O shows when the fault ends.
            (Some((_, sleeps)), Reason::Sleep) => sleeps.push(start..time),
            _ => self.waited(thread, start..time, reason),
        }
    }

    pub fn stops(&mut self, pid: u32, thread: u32, time: i64, preempted: bool) {
        self.ended(pid, thread, time);
        let state = self.get(pid, thread);
        let waits_for_io = std::mem::take(&mut state.waits_for_io);
        let reason = if preempted {
            Reason::Preempted
        } else if waits_for_io {
            Reason::Io
        } else if time < state.in_tracer_until {
            Reason::Tracer
        } else {
            Reason::Sleep
        };
        state.stopped_since = Some((time, reason));
    }

    pub fn ended(&mut self, pid: u32, thread: u32, time: i64) {
        let state = self.get(pid, thread);
        if let Some(start) = state.running_since.take().filter(|&start| start <= time) {
            state.cpu_ns += time.abs_diff(start);
            self.running.add_interval(start..time);
        }
    }

    /// Returns when the fault began, if that was seen.
    pub fn fault_ended(&mut self, pid: u32, thread: u32, is_io: bool) -> Option<i64> {
        let (began, sleeps) = self.get(pid, thread).fault.take()?;
        for sleep in sleeps {
            self.waited(thread, sleep, if is_io { Reason::Io } else { Reason::Sleep });
        }
        Some(began)
    }

    fn waited(&mut self, thread: u32, span: Range<i64>, reason: Reason) {
        let Some(name) = self.reasons.get(reason as usize) else { return };
        let duration_ns = span.end.abs_diff(span.start);
        self.waits.push(Wait { time_ns: span.start, thread, reason: name.clone(), duration_ns });
        self.waiting_for_io.extend((reason == Reason::Io).then_some(span));
    }

    /// Closes what is open at the run's end.
    pub fn finish(&mut self, end: i64) -> Vec<Thread> {
        let mut ids: Vec<_> =
            self.states.iter().map(|(&thread, state)| (state.pid, thread)).collect();
        ids.sort_unstable();
        let row = |(pid, thread)| {
            self.ended(pid, thread, end);
            self.fault_ended(pid, thread, false);
            let (process, state) = (self.programs.get(&pid).cloned(), self.get(pid, thread));
            Thread {
                pid,
                thread,
                process,
                name: state.name.take(),
                time_ns: Some(state.cpu_ns),
                ..Thread::default()
            }
        };
        ids.into_iter().map(row).collect()
    }
}
