//! What is known of a recording after its records so far.

use super::aux_area::AuxArea;
use super::code_caches::CodeCaches;
use super::event::Events;
use super::followers::Followers;
use super::meaning::Meaning;
use super::ptwrite::Ptwrites;
use super::tasks::Tasks;
use crate::profile::{EventId, Moment, Profile};
use memlens_os::perf::Sample;
use memlens_rows::SiteId;

#[derive(Default)]
pub struct RecordingState {
    pub events: Events,
    pub profile: Profile,
    pub tasks: Tasks,
    pub caches: CodeCaches,
    pub aux: AuxArea,
    pub ptwrites: Ptwrites,
    /// As in a `Capture`; zero if no sample was dropped on purpose.
    pub section_bytes: u64,
    /// How many samples the one at hand stands for.
    pub thinning: u64,
    /// For messages.
    pub name: String,
    /// By event, from its first sample on.
    pub meanings: Vec<Option<(Meaning, Option<EventId>)>>,
    pub followers: Followers,
    pub callers: Vec<SiteId>,
    /// From the kernel's notices, and from perf's totals, which tell of the same samples.
    pub lost: [u64; 2],
}

impl RecordingState {
    /// Lists the thread, if it is new.
    pub fn list_thread(&mut self, at: Moment) {
        if let Some(row) = self.profile.new_thread(at) {
            (row.name, row.process) = names(&self.tasks, row.pid, row.thread);
        }
    }
}

/// Of the thread and of its process.
pub fn names(tasks: &Tasks, pid: u32, thread: u32) -> (Option<String>, Option<String>) {
    [thread, pid].map(|id| tasks.name(id).map(|name| name.to_string())).into()
}

pub fn moment(&Sample { pid, thread, cpu, time_ns, .. }: &Sample<'_>) -> Moment {
    Moment { pid, thread, cpu, time_ns }
}
