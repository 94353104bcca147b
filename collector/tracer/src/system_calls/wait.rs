//! The rest of a call that waits for time to pass or for events to come.

// System calls keep the names that `libc` gives them.
#![allow(non_upper_case_globals)]

use super::call::{Call, Caller, Remainder};
use libc::*;
use std::time::Duration;

const SYS_IO_PGETEVENTS: i64 = 333;
const IO_EVENT_BYTES: u64 = 32;
const IORING_ENTER_GETEVENTS: u64 = 1;
const IORING_ENTER_EXT_ARG: u64 = 1 << 3;
const IORING_ENTER_REGISTERED_RING: u64 = 1 << 4;
/// `IORING_ENTER_ABS_TIMER` and `IORING_ENTER_EXT_ARG_REG`.
const IORING_OTHER_TIMEOUTS: u64 = 1 << 5 | 1 << 6;

/// What is left of a `timespec` of the caller's.
fn time_left(caller: &dyn Caller, timespec: u64, waited: Duration) -> Option<[u64; 2]> {
    let &[seconds, nanoseconds] = caller.read(timespec, 2)?.first_chunk()?;
    let all = Duration::new(seconds.min(i64::MAX as u64), (nanoseconds as u32).min(999_999_999));
    let left = all.saturating_sub(waited);
    Some([left.as_secs(), left.subsec_nanos().into()])
}

impl Call {
    /// For a call that has waited in vain so far: the same with less time to wait, if it has a
    /// timeout of its own.
    pub fn after_waiting(&self, waited: Duration, caller: &dyn Caller) -> Option<Remainder> {
        let (mut rest, arguments) = (self.again(0), self.arguments);
        let mut shorten = |index: usize, timespec: u64, waited| {
            rest.data[..2].copy_from_slice(&time_left(caller, timespec, waited)?);
            rest.first.arguments[index] = caller.data();
            Some(rest)
        };
        // A sleep has written what is left to its next argument, which may be the same place.
        let mut sleep = |index: usize| match arguments[index + 1] {
            0 => shorten(index, arguments[index], waited),
            remainder => shorten(index, remainder, Duration::ZERO),
        };
        match self.number {
            SYS_nanosleep => sleep(0),
            SYS_clock_nanosleep if arguments[1] as i32 & TIMER_ABSTIME == 0 => sleep(2),
            SYS_rt_sigtimedwait => shorten(2, arguments[2], waited),
            SYS_epoll_pwait2 | SYS_semtimedop => shorten(3, arguments[3], waited),
            SYS_futex if arguments[1] as i32 & FUTEX_CMD_MASK == FUTEX_WAIT => {
                shorten(3, arguments[3], waited)
            }
            SYS_io_getevents | SYS_IO_PGETEVENTS => shorten(4, arguments[4], waited),
            SYS_epoll_wait | SYS_epoll_pwait | SYS_poll => {
                let index = if self.number == SYS_poll { 2 } else { 3 };
                let timeout = u64::try_from(arguments[index] as i32).ok()?;
                rest.first.arguments[index] = timeout.saturating_sub(waited.as_millis() as u64);
                Some(rest)
            }
            SYS_io_uring_enter
                if arguments[3] & (IORING_ENTER_EXT_ARG | IORING_OTHER_TIMEOUTS)
                    == IORING_ENTER_EXT_ARG =>
            {
                let &[mask, sizes, timespec] = caller.read(arguments[4], 3)?.first_chunk()?;
                rest.data[..2].copy_from_slice(&time_left(caller, timespec, waited)?);
                rest.data[2..5].copy_from_slice(&[mask, sizes, caller.data()]);
                rest.first.arguments[4] = caller.data() + 16;
                Some(rest)
            }
            _ => None,
        }
    }

    /// For a call that has returned `done`: the wait for the events that it still lacks.
    pub fn after_events(
        &self,
        done: u64,
        waited: Duration,
        caller: &dyn Caller,
    ) -> Option<Remainder> {
        let with_time_left = || match self.after_waiting(waited, caller) {
            Some(rest) if rest.data[..2] == [0, 0] => None,
            Some(rest) => Some(Remainder { done, ..rest }),
            None => Some(self.again(done)),
        };
        match (self.number, self.arguments) {
            (SYS_io_getevents | SYS_IO_PGETEVENTS, [_, least, ..]) if 0 < done && done < least => {
                let mut rest = with_time_left()?;
                let [_, least, most, events, ..] = &mut rest.first.arguments;
                (*least, *most) = (*least - done, *most - done);
                *events += done * IO_EVENT_BYTES;
                Some(rest)
            }
            // It returns how many it has submitted, whatever becomes of its wait. If that is
            // none, it returns zero as soon as anything has completed.
            (SYS_io_uring_enter, [ring, to_submit, wanted, flags, ..]) => {
                let waits = flags & IORING_ENTER_GETEVENTS != 0 && wanted as u32 > 0;
                (waits && done == u64::from(to_submit as u32)).then_some(())?;
                let ring = (flags & IORING_ENTER_REGISTERED_RING == 0).then_some(ring);
                let completions = ring.and_then(|ring| caller.completions(ring));
                let is_complete = match completions {
                    Some(completions) => completions.end_wait_for(wanted as u32),
                    None => done == 0 && wanted as u32 == 1,
                };
                let mut rest = with_time_left().filter(|_| !is_complete)?;
                rest.first.arguments[1] = 0;
                Some(rest)
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::call::tests::{PipeUser, WORDS};
    use super::*;

    #[test]
    fn a_wait_loses_the_time_that_has_passed() {
        let (caller, waited) = (PipeUser(vec![2, 0]), Duration::from_millis(300));
        let wait = |number, timeout| Call { number, arguments: [3, 0, 0, timeout, 0, 0] };
        let rest = |call: Call| call.after_waiting(waited, &caller);
        assert_eq!(rest(wait(SYS_epoll_wait, 1000)).unwrap().first.arguments[3], 700);
        assert_eq!(rest(wait(SYS_epoll_wait, u64::MAX)), None);
        assert_eq!(rest(wait(SYS_semtimedop, WORDS)).unwrap().data[..2], [1, 700_000_000]);
        assert_eq!(rest(wait(SYS_semtimedop, 0)), None);
    }
}
