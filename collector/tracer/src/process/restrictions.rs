//! What a thread may have set up while it ran natively that rules out the cache.
//!
//! In the cache, the calls that set these things up are seen before they are made.

use super::Session;
use crate::seccomp::{Filter, OWN_CALLS};
use crate::space::{DISPATCHES_CALLS, HAS_SHADOW_STACK};
use memlens_os::process::{CapabilitySet, has_capabilities};
use memlens_os::procfs::Status;
use memlens_os::ptrace;

const MAY_FORBID: &str = "it has a seccomp filter that may forbid the tracer's system calls";

/// `None` in strict mode. Before Linux 5.9, any number of filters counts as one.
fn filters(status: &Status) -> Option<u32> {
    match status.number("Seccomp") {
        None | Some(0) => Some(0),
        Some(1) => None,
        Some(_) => Some(status.number("Seccomp_filters").unwrap_or(1)),
    }
}

/// How many filters the recorder has, if they allow the tracer's calls. It cannot read them, so a
/// child tries the calls, with arguments that make them do nothing.
pub fn harmless_own_filters() -> Option<u32> {
    let count = Status::own().as_ref().map_or(Some(0), filters)?;
    if count == 0 {
        return Some(0);
    }
    // SAFETY: the child makes only raw system calls, and never returns. It has no exit signal, so it
    // is there to be waited for even if SIGCHLD is ignored.
    let child = unsafe {
        let child = libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0);
        if child == 0 {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            // Or `restart_syscall` would take up some old wait of the parent's.
            libc::nanosleep(&libc::timespec { tv_sec: 0, tv_nsec: 0 }, std::ptr::null_mut());
            for (number, argument) in OWN_CALLS {
                let mut a = [u64::MAX, 0, 0, 0];
                argument.into_iter().for_each(|(index, value)| a[index] = value as u64);
                libc::syscall(number, a[0], a[1], a[2], a[3], 0, 0);
            }
            libc::_exit(0);
        }
        child
    };
    (ptrace::wait(u32::try_from(child).ok()?)? == ptrace::Event::Ended(0)).then_some(count)
}

/// How many of a process's filters are the recorder's too, as those of a container are. Filters
/// pass to children, so those of a common ancestor are in both.
pub fn filters_in_common(pid: u32) -> u32 {
    let line = |pid: u32| -> Vec<u32> {
        let parent = |&pid: &u32| Status::of(pid)?.number("PPid").filter(|&parent| parent != 0);
        std::iter::successors(Some(pid), parent).collect()
    };
    let count = |pid: &u32| Status::of(*pid).as_ref().and_then(filters).unwrap_or(0);
    let (ours, theirs) = (line(std::process::id()), line(pid));
    // An ancestor may have added one since it forked, so the least count on the way is what holds.
    let least = |line: &[u32], ancestor| {
        let length =
            line.iter().position(|pid| Some(pid) == ancestor).map_or(line.len(), |at| at + 1);
        line[..length].iter().map(count).min().unwrap_or(0)
    };
    let ancestor = ours.iter().find(|pid| theirs.contains(pid));
    let counts = [least(&ours, ancestor), least(&theirs, ancestor)];
    // With no ancestor in sight, both were started from outside a container, under its filter.
    if ancestor.is_some() || counts[0] == counts[1] { counts[0].min(counts[1]) } else { 0 }
}

/// Why a process is not to be attached to, as far as that shows from outside.
pub fn refusal(status: &Status, harmless_filters: u32) -> Option<&'static str> {
    let may_read_filters = has_capabilities(CapabilitySet::SYS_ADMIN)
        && Status::own().is_some_and(|own| filters(&own) == Some(0));
    match filters(status) {
        _ if status.has_shadow_stack() => Some(HAS_SHADOW_STACK),
        Some(count) if count <= harmless_filters || may_read_filters => None,
        _ => Some(MAY_FORBID),
    }
}

impl Session<'_, '_> {
    /// Why a stopped thread must not enter the cache.
    pub(super) fn restriction(&mut self, thread: u32) -> Option<&'static str> {
        if self.recorder.sees_every_call() {
            return self.tasks[&thread].harmless_filters.is_none().then_some(MAY_FORBID);
        }
        let status = Status::of(thread)?;
        if status.has_shadow_stack() {
            return Some(HAS_SHADOW_STACK);
        }
        if self.dispatches_calls(thread) {
            return Some(DISPATCHES_CALLS);
        }
        (!self.has_harmless_filters(thread, &status)).then_some(MAY_FORBID)
    }

    /// Whether a stopped thread may be made to call what the tracer needs, now and in a moment.
    pub(super) fn allows_our_calls(&mut self, thread: u32) -> bool {
        let pid = self.tasks[&thread].pid;
        self.last_to_go(pid).is_none_or(|last| last == thread) && self.may_inject(thread)
    }

    /// Whether a stopped thread may be made to call what the tracer needs just now.
    pub(super) fn may_inject(&mut self, thread: u32) -> bool {
        self.restriction(thread).is_none_or(|reason| reason == HAS_SHADOW_STACK)
    }

    pub(super) fn dispatches_calls(&self, thread: u32) -> bool {
        !self.recorder.sees_every_call() && ptrace::dispatches_calls(thread)
    }

    fn has_harmless_filters(&mut self, thread: u32, status: &Status) -> bool {
        let harmless = &mut self.task_mut(thread).harmless_filters;
        let Some((count, known)) = filters(status).zip(*harmless) else { return false };
        let allows = |index| {
            ptrace::seccomp_filter(thread, index)
                .is_ok_and(|code| Filter::new(&code).allows_tracing())
        };
        // Without `Seccomp_filters`, there may be more than were counted.
        let all_allow = || (0..count).all(allows) && ptrace::seccomp_filter(thread, count).is_err();
        *harmless = (count <= known || all_allow()).then_some(count.max(known));
        harmless.is_some()
    }
}
