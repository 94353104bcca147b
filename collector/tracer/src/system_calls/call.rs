//! A system call that was cut short, and what is left to do of it.
//!
//! The kernel restarts most calls by itself. It does not if they have done part of their work, or
//! if they have a relative timeout that it cannot bring up to date.

use super::descriptor::Descriptor;
use super::ring::Completions;
use std::time::Duration;

/// A `msghdr`.
pub const MESSAGE_WORDS: usize = 7;
/// An `iovec` and two `msghdr`s.
pub const DATA_WORDS: usize = 2 + 2 * MESSAGE_WORDS;

/// The kernel's own results for an interrupted call, which say how to restart it.
pub const ERESTARTSYS: i64 = 512;
pub const ERESTARTNOHAND: i64 = 514;
pub const ERESTART_RESTARTBLOCK: i64 = 516;

pub fn is_restart(result: i64) -> bool {
    matches!(result.wrapping_neg(), ERESTARTSYS..=ERESTARTNOHAND | ERESTART_RESTARTBLOCK)
}

pub fn is_interruption(result: i64) -> bool {
    is_restart(result) || result == -i64::from(libc::EINTR)
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
}

/// The thread that made a call.
pub trait Caller {
    fn read(&self, address: u64, words: usize) -> Option<Vec<u64>>;
    fn descriptor(&self, number: u64) -> Option<Descriptor>;
    fn completions(&self, ring: u64) -> Option<Completions>;
    /// Whether a seccomp filter has a say in its calls.
    fn is_filtered(&self) -> bool;
    /// Notes a socket's error that the recorder has taken, for the thread's next call on it.
    fn owe(&self, socket: u64, error: i32);
    /// The address that [`Remainder::data`] will have.
    fn data(&self) -> u64;
}

/// One or two more calls.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Remainder {
    pub first: Call,
    pub second: Option<SecondCall>,
    /// What their results are added to. If it is zero, the first one's result stands, even an error.
    pub done: u64,
    /// Where that sum goes, if it is not what the original call returns.
    pub stored_count: Option<StoredCount>,
    /// What the arguments point at.
    pub data: [u64; DATA_WORDS],
    /// The timeout of a socket or a terminal, which no argument can shorten.
    pub timeout: Option<Duration>,
    /// The timeout starts again whenever bytes have moved.
    pub is_timed_from_progress: bool,
    /// It waits for more bytes than the original still needs, so the recorder has to end it.
    pub waits_for_too_much: bool,
    /// It is only a part of the rest, and the recorder looks again when it returns.
    pub is_step: bool,
    /// The socket on which some bytes have moved already.
    pub socket: Option<u64>,
}

/// It has the number of the first.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SecondCall {
    /// It is made only if the first one returns this.
    pub after: u64,
    /// Its second and third arguments.
    pub arguments: [u64; 2],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredCount {
    /// Of a 32-bit count.
    pub address: u64,
    /// What the original call returns.
    pub result: u64,
}

impl Call {
    /// The same call again, after it has returned `done`.
    pub fn again(self, done: u64) -> Remainder {
        Remainder { first: self, done, ..Remainder::default() }
    }
}

#[cfg(test)]
pub mod tests {
    use super::super::descriptor::Kind;
    use super::*;

    pub const WORDS: u64 = 0x1000;
    pub const DATA: u64 = 0x9000;

    /// Has a blocking pipe, and these words at `WORDS`.
    pub struct PipeUser(pub Vec<u64>);

    impl Caller for PipeUser {
        fn read(&self, address: u64, words: usize) -> Option<Vec<u64>> {
            Some(self.0.get((address.checked_sub(WORDS)? / 8) as usize..)?.get(..words)?.to_vec())
        }

        fn descriptor(&self, _: u64) -> Option<Descriptor> {
            Some(Descriptor { kind: Kind::Pipe, blocks: true })
        }

        fn completions(&self, _: u64) -> Option<Completions> {
            None
        }

        fn is_filtered(&self) -> bool {
            false
        }

        fn owe(&self, _: u64, _: i32) {}

        fn data(&self) -> u64 {
            DATA
        }
    }
}
