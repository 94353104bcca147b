//! Makes the recorder and its command look like one process to a shell.

use super::Session;
use memlens_os::ptrace::{self, Order};
use memlens_os::signals;
use std::time::{Duration, Instant};

/// A terminal signals the whole process group. A signal that the recorder gets is passed on only if
/// the program does not get its own within this time.
const GRACE: Duration = Duration::from_millis(100);

/// A stop of the recorder and one of the program so close together have the same cause.
const SAME_STOP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct SignalRelay {
    received: Vec<(i32, Instant)>,
    delivered: Vec<(i32, Instant)>,
    /// The recorder has stopped along with the command, which has not run since.
    followed: bool,
}

impl SignalRelay {
    pub fn program_got(&mut self, signal: i32) {
        self.followed &= signal != libc::SIGCONT;
        self.delivered.retain(|&(earlier, _)| earlier != signal);
        self.delivered.push((signal, Instant::now()));
    }
}

impl Session<'_, '_> {
    /// Returns how long it can wait for its next call.
    pub(super) fn relay_signals(&mut self) -> Duration {
        let now = Instant::now();
        for signal in signals::take() {
            if self.launched {
                self.relay.received.push((signal, now));
            } else if !self.closing {
                self.close();
            }
        }
        let SignalRelay { received, delivered, .. } = &mut self.relay;
        for (signal, when) in received.extract_if(.., |(_, when)| now - *when >= GRACE) {
            let had_it = delivered.iter().any(|&(other, at)| other == signal && at + GRACE >= when);
            if !had_it && self.exit_code.is_none() {
                signals::send(self.root, signal);
            }
        }
        if received.is_empty() { Duration::MAX } else { GRACE / 4 }
    }

    pub(super) fn on_group_stop(&mut self, thread: u32, signal: i32) {
        if self.is_due_for_release(thread) {
            return self.on_interruption(thread);
        }
        self.task_mut(thread).was_stopped = true;
        let _ = ptrace::order(Order::Listen, thread, 0);
        if thread == self.root
            && self.launched
            && !std::mem::replace(&mut self.relay.followed, true)
        {
            self.follow_stop(signal);
        }
    }

    /// The command has stopped, and a shell that waits for the recorder must see a stop too.
    pub(super) fn follow_stop(&mut self, signal: i32) {
        // Otherwise whoever stopped the command alone may continue it alone, and it needs us then.
        let asked = signals::take().chain(self.relay.received.drain(..).map(|(signal, _)| signal));
        let (stops, others): (Vec<i32>, Vec<i32>) =
            asked.partition(|&signal| signal == libc::SIGTSTP);
        self.relay.received.extend(others.into_iter().map(|signal| (signal, Instant::now())));
        let recently =
            |&(signal, at): &(i32, Instant)| signal == libc::SIGTSTP && at.elapsed() < SAME_STOP;
        // A SIGSTOP to the whole job has stopped the recorder too, until its guard continued it.
        let was_stopped = self.stop_guard.continued.is_some_and(|at| at.elapsed() < SAME_STOP);
        let from_terminal =
            signal != libc::SIGSTOP || was_stopped || self.relay.delivered.iter().any(recently);
        if stops.is_empty() && !(from_terminal && std::fs::File::open("/dev/tty").is_ok()) {
            return;
        }
        // The other threads and processes of the job must get to stop first.
        let settled = Instant::now() + GRACE / 5;
        while Instant::now() < settled {
            match ptrace::poll_any() {
                Some((thread, event)) => self.handle(thread, event),
                None => self.own_signals.sleep(GRACE / 50),
            }
        }
        if self.relay.followed || !self.tasks.contains_key(&self.root) && self.exit_code.is_none() {
            self.stop_guard.allow(|| self.own_signals.stop_like_the_program(signal));
            // In case only the recorder was continued. A second one merges with one that is pending.
            signals::send(self.root, libc::SIGCONT);
        }
    }
}
