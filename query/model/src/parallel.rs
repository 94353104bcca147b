//! The program has ended when the analyses run, so its core is free for them.

use std::sync::{Mutex, PoisonError};

/// Runs both at once, or one after the other if no thread can be had.
pub fn join<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    let aside = Mutex::new(Some(aside));
    let run_aside = || aside.lock().unwrap_or_else(PoisonError::into_inner).take().map(|job| job());
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, run_aside);
        let second = here();
        let first = match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => run_aside(),
        };
        (first.expect("the job is taken exactly once"), second)
    })
}
