//! Reads ahead of the program as far as the budget allows, and drops what it has passed.
//!
//! The program's place shows in its page tables: a step that was not there when it was asked for,
//! and now is, has been used. For a program that calls `read`, the count of its bytes shows it.

use super::program::Program;
use crate::conditions::page_cache::advise;
use crate::prefetch::identity::verify;
use crate::prefetch::outcome::{PrefetchError, Traffic};
use memlens_os::cgroup::available_memory;
use memlens_rows::{ReadPlan, ReadStep};
use rustix::fs::Advice;
use std::collections::VecDeque;
use std::fs::File;
use std::io::ErrorKind;
use std::time::{Duration, Instant};

/// How many steps the program may skip unnoticed, before a wider search finds it.
const MAX_SKIPPED_STEPS: usize = 6;
/// At most this much is asked for before the program's place is looked up again.
const BATCH_BYTES: u64 = 4 << 20;
const REFRESH: Duration = Duration::from_millis(50);
const SLEEPS: (Duration, Duration) = (Duration::from_micros(500), Duration::from_millis(5));

/// A step that the program has yet to use.
struct Pending {
    step: usize,
    /// Its use will show.
    shows: bool,
    /// The count of bytes read at which the program is through with it.
    read_bytes: u64,
}

pub struct Prefetcher {
    plan: ReadPlan,
    files: Vec<(File, String)>,
    memory: u64,
    /// For the files' pages.
    room: u64,
    is_held: Vec<bool>,
    held_bytes: u64,
    resident_bytes: u64,
    next: usize,
    planned_reads: u64,
    pending: VecDeque<Pending>,
    /// Used, and soon to be dropped.
    passed: VecDeque<usize>,
    traffic: Traffic,
}

impl Prefetcher {
    /// `memory` replaces the plan's budget. Neither can exceed what the process is allowed.
    /// The first reads begin at once, which gives them a start on the program.
    pub fn start(plan: ReadPlan, memory: Option<u64>) -> Result<Self, PrefetchError> {
        verify(&plan)?;
        let open = |path: &String| {
            let file =
                File::open(path).map_err(|cause| PrefetchError::Open(path.clone(), cause))?;
            Ok((file, path.clone()))
        };
        let files = plan.files.iter().map(|file| open(&file.path)).collect::<Result<_, _>>()?;
        let memory = memory.or(plan.memory_bytes).unwrap_or(u64::MAX).min(available_memory());
        let resident = plan.steps.iter().filter(|it| it.resident);
        let mut this = Self {
            files,
            memory,
            room: 0,
            is_held: vec![false; plan.steps.len()],
            held_bytes: 0,
            resident_bytes: resident.fold(0, |sum, it| sum.saturating_add(it.bytes)),
            next: 0,
            planned_reads: 0,
            pending: VecDeque::new(),
            passed: VecDeque::new(),
            traffic: Traffic::default(),
            plan,
        };
        this.fit(0);
        this.ask(None);
        Ok(this)
    }

    /// Returns once `has_ended` says so.
    pub fn follow(mut self, pid: u32, mut has_ended: impl FnMut() -> bool) -> Traffic {
        let mut program = Program::new(pid, &self.files);
        let (start, mut sleep) = (Instant::now(), SLEEPS.0);
        let [mut refreshed, mut moved, mut remapped, mut searched] = [start; 4];
        while !has_ended() {
            // A program that is starting, or maps its files piece by piece, needs a closer watch.
            let period = if remapped.elapsed() < 4 * REFRESH { REFRESH / 25 } else { REFRESH };
            if refreshed.elapsed() > period {
                refreshed = Instant::now();
                let has_changed = program.refresh();
                remapped = if has_changed { refreshed } else { remapped };
                self.fit(program.own_bytes());
                if has_changed || moved.elapsed() > REFRESH && searched.elapsed() > REFRESH {
                    searched = refreshed;
                    self.search(&program);
                }
            }
            if self.advance(&program) {
                (moved, sleep) = (Instant::now(), SLEEPS.0);
            }
            self.drop_passed(&program);
            if !self.ask(Some(&program)) {
                std::thread::sleep(sleep);
                sleep = (sleep + sleep / 8).min(SLEEPS.1);
            }
        }
        self.traffic
    }

    /// Gives up resident steps, evenly, if the program's own memory has left too little room.
    fn fit(&mut self, program_bytes: u64) {
        let largest = self.plan.steps.iter().map(|step| step.bytes).max().unwrap_or(0);
        self.room = ReadPlan::room(self.memory, program_bytes).max(largest.saturating_mul(8));
        let window = self.plan.window_bytes.max(largest.saturating_mul(4));
        let streams =
            self.resident_bytes > self.room || self.plan.steps.iter().any(|step| !step.resident);
        let mut most = self.room - if streams { window.min(self.room / 2) } else { 0 };
        // The kernel then drops the oldest pages, resident or not, so all must be asked for again.
        if self.traffic.was_refused {
            (self.room, most) = (window.max(self.room / 4), 0);
        }
        if self.resident_bytes <= most {
            return;
        }
        let mut order: Vec<usize> =
            (0..self.plan.steps.len()).filter(|&at| self.plan.steps[at].resident).collect();
        order.sort_by_key(|&at| (at as u32).wrapping_mul(0x9e37_79b9));
        let mut is_pending = vec![false; self.plan.steps.len()];
        self.pending.iter().for_each(|it| is_pending[it.step] = true);
        for at in order {
            if self.resident_bytes > most {
                self.plan.steps[at].resident = false;
                self.resident_bytes -= self.plan.steps[at].bytes;
                if self.is_held[at] && !is_pending[at] {
                    self.passed.push_front(at);
                }
            }
        }
    }

    /// Whether it asked for anything.
    fn ask(&mut self, program: Option<&Program>) -> bool {
        let (mut asked, cycle) = (0, self.plan.steps.len() - self.plan.repeats_from);
        // A step that is pending from the last time round cannot be told from this time's.
        while asked < BATCH_BYTES && !(self.pending.len() >= cycle && self.is_held[self.next]) {
            let (at, step) = (self.next, self.plan.steps[self.next]);
            let is_new = !self.is_held[at];
            if (is_new && self.held_bytes + step.bytes > self.room) || (!is_new && !step.resident) {
                break;
            }
            let is_mapped_already =
                is_new && program.is_some_and(|it| it.has_touched(step.file, middle(&step)));
            if is_new {
                request(&self.files[step.file].0, step.offset, step.bytes);
                self.is_held[at] = true;
                self.held_bytes += step.bytes;
                self.traffic.requested_bytes += step.bytes;
                asked += step.bytes;
            }
            self.planned_reads += if step.mapped { 0 } else { step.bytes };
            // One that is mapped already was reached by the program first, unless it was never dropped.
            let shows =
                !step.mapped || (is_new && !(is_mapped_already && self.traffic.was_refused));
            self.pending.push_back(Pending { step: at, shows, read_bytes: self.planned_reads });
            self.next =
                if at + 1 == self.plan.steps.len() { self.plan.repeats_from } else { at + 1 };
        }
        asked > 0
    }

    /// Whether the program has moved on.
    fn advance(&mut self, program: &Program) -> bool {
        let (before, mut read_bytes) = (self.pending.len(), None);
        loop {
            let mut is_used = |it: &Pending| match &self.plan.steps[it.step] {
                step if step.mapped => program.has_touched(step.file, middle(step)),
                _ => *read_bytes.get_or_insert_with(|| program.read_bytes()) >= it.read_bytes,
            };
            let mut next =
                self.pending.iter().enumerate().filter(|(_, it)| it.shows).take(MAX_SKIPPED_STEPS);
            match next.find(|(_, it)| is_used(it)) {
                Some((position, _)) => self.pass(position + 1),
                None => return self.pending.len() < before,
            }
        }
    }

    fn pass(&mut self, count: usize) {
        let used = self.pending.drain(..count).map(|it| it.step);
        self.passed.extend(used.filter(|&at| !self.plan.steps[at].resident));
    }

    /// Finds a program that has left the plan's order: by two steps in a row that it has used,
    /// although they should not be in memory yet.
    fn search(&mut self, program: &Program) {
        let is_used =
            |at: usize| program.has_touched(self.plan.steps[at].file, middle(&self.plan.steps[at]));
        if self.is_held[self.next]
            && self.plan.steps[self.next].resident
            && self.held_bytes == self.resident_bytes
        {
            return;
        }
        let showing: Vec<_> = self.pending.iter().enumerate().filter(|(_, it)| it.shows).collect();
        if let Some(pair) =
            showing.windows(2).find(|pair| pair.iter().all(|(_, it)| is_used(it.step)))
        {
            return self.pass(pair[0].0 + 1);
        }
        let count = self.plan.steps.len();
        let absent: Vec<_> =
            (self.next..count).chain(0..self.next).filter(|&at| !self.is_held[at]).collect();
        let found = absent.windows(2).find(|pair| pair.iter().all(|&at| is_used(at)));
        if let Some(pair) = found.filter(|_| !self.traffic.was_refused) {
            self.next = pair[0];
            self.pass(self.pending.len());
        } else if showing.is_empty() {
            self.pass(self.pending.len());
        }
    }

    /// The latest steps stay a little longer, since other threads may still be at them.
    fn drop_passed(&mut self, program: &Program) {
        let mut bytes: u64 = self.passed.iter().map(|&at| self.plan.steps[at].bytes).sum();
        let margin =
            (self.room - self.resident_bytes.min(self.room)).min(self.plan.window_bytes) / 8;
        while let Some(&at) = self.passed.front() {
            let step = self.plan.steps[at];
            bytes -= step.bytes;
            let is_wanted_again = at == self.next && self.passed.len() > 1;
            if bytes < margin.max(1) && !is_wanted_again {
                break;
            }
            self.passed.pop_front();
            if !std::mem::take(&mut self.is_held[at]) {
                continue;
            }
            let refusal = program.page_out(step.file, step.offset..step.offset + step.bytes).err();
            self.traffic.was_refused |= refusal.is_some_and(|it| {
                matches!(it.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported)
            });
            advise(&self.files[step.file].0, step.offset, step.bytes, Advice::DontNeed);
            self.held_bytes -= step.bytes;
            self.traffic.dropped_bytes += step.bytes;
        }
    }
}

/// The page that is least likely to be mapped together with a neighbour's.
fn middle(step: &ReadStep) -> u64 {
    step.offset + step.bytes / 2
}

/// Starts the read, and does not wait for it. The kernel cuts a request down to the device's limit,
/// which is seldom below this size.
pub fn request(file: &File, offset: u64, bytes: u64) {
    const PIECE: u64 = 128 << 10;
    for at in (0..bytes).step_by(PIECE as usize) {
        advise(file, offset + at, PIECE.min(bytes - at), Advice::WillNeed);
    }
}
