//! Continues the recorder if it is stopped, since its threads' requests and signals wait for it.
//!
//! `SIGSTOP` cannot be caught, but a timer goes on running, and can send `SIGCONT`.

use std::time::{Duration, Instant};

const LONGEST_STOP: Duration = Duration::from_millis(200);

pub struct StopGuard {
    timer: Option<libc::timer_t>,
    put_off: Instant,
    /// When the recorder last went on after a pause that may have been a stop.
    pub continued: Option<Instant>,
}

impl StopGuard {
    pub fn start() -> Self {
        // SAFETY: `sigevent` is plain data, and both pointers are valid for the call.
        let timer = unsafe {
            let (mut event, mut timer): (libc::sigevent, _) = std::mem::zeroed();
            (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGCONT);
            (libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0)
                .then_some(timer)
        };
        let guard = Self { timer, put_off: Instant::now(), continued: None };
        guard.set(LONGEST_STOP);
        guard
    }

    /// To be called several times within [`LONGEST_STOP`].
    pub fn put_off(&mut self) {
        let (now, pause) = (Instant::now(), self.put_off.elapsed());
        if pause >= LONGEST_STOP / 8 {
            self.continued = (pause >= LONGEST_STOP).then_some(now).or(self.continued);
            self.put_off = now;
            self.set(LONGEST_STOP);
        }
    }

    /// For a stop that the recorder makes along with its program.
    pub fn allow(&mut self, stop: impl FnOnce()) {
        self.set(Duration::ZERO);
        stop();
        (self.put_off, self.continued) = (Instant::now(), None);
        self.set(LONGEST_STOP);
    }

    fn set(&self, period: Duration) {
        let period = libc::timespec { tv_sec: 0, tv_nsec: period.subsec_nanos().into() };
        let setting = libc::itimerspec { it_interval: period, it_value: period };
        // SAFETY: the timer is ours, and the pointers are valid or null.
        self.timer
            .map(|timer| unsafe { libc::timer_settime(timer, 0, &setting, std::ptr::null_mut()) });
    }
}

impl Drop for StopGuard {
    fn drop(&mut self) {
        // SAFETY: the timer is ours, and is not used again.
        self.timer.map(|timer| unsafe { libc::timer_delete(timer) });
    }
}
