//! What is left to do of a system call that was cut short.
//!
//! The kernel restarts most calls by itself. It does not if they have moved some of their bytes, or
//! if they have a relative timeout that it cannot bring up to date.

// System calls keep the names that `libc` gives them.
#![allow(non_upper_case_globals)]

use super::descriptor::{Descriptor, Kind};
use libc::*;
use std::time::Duration;

/// The most that one call moves (`MAX_RW_COUNT`).
const MAX_BYTES: u64 = 0x7fff_f000;
const SYS_IO_PGETEVENTS: i64 = 333;
const IORING_ENTER_EXT_ARG: u64 = 1 << 3;
/// `IORING_ENTER_ABS_TIMER` and `IORING_ENTER_EXT_ARG_REG`.
const IORING_OTHER_TIMEOUTS: u64 = 1 << 5 | 1 << 6;
const MESSAGE_WORDS: usize = 7;
const MULTIPLE_MESSAGE_BYTES: u64 = 64;
/// An `iovec` and two `msghdr`s.
pub const DATA_WORDS: usize = 2 + 2 * MESSAGE_WORDS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Call {
    pub number: i64,
    pub arguments: [u64; 6],
}

/// The process that made a call.
pub trait Caller {
    fn read(&self, address: u64, words: usize) -> Option<Vec<u64>>;
    fn descriptor(&self, number: u64) -> Option<Descriptor>;
}

/// One or two more calls with the same number.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Remainder {
    pub arguments: [u64; 6],
    pub second: Option<SecondCall>,
    /// What the arguments point at.
    pub data: [u64; DATA_WORDS],
    /// A socket's timeout, which no argument can shorten.
    pub socket_timeout: Option<Duration>,
    /// The timeout starts again whenever bytes have moved.
    pub is_timed_from_progress: bool,
    /// The socket on which some bytes have moved already.
    pub socket: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SecondCall {
    /// It is made only if the first one returns this.
    pub after: u64,
    /// Its second and third arguments.
    pub arguments: [u64; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    In,
    Out,
}

/// How a call names the bytes that it moves.
#[derive(Clone, Copy)]
enum Buffer {
    /// The argument with the address; the length follows it.
    Flat(usize),
    Vector,
    Message,
    Messages,
    /// The argument with the length. The kernel keeps track of the position.
    Length(usize),
}

impl Call {
    /// The direction, the buffer and the `MSG_` flags of a call on its first argument.
    fn transfer(&self) -> Option<(Direction, Buffer, i32)> {
        use {Buffer::*, Direction::*};
        let flags = |index: usize| self.arguments[index] as i32;
        let never_waits = if flags(5) & RWF_NOWAIT != 0 { MSG_DONTWAIT } else { 0 };
        Some(match self.number {
            SYS_read | SYS_pread64 => (In, Flat(1), 0),
            SYS_write | SYS_pwrite64 => (Out, Flat(1), 0),
            SYS_readv | SYS_preadv => (In, Vector, 0),
            SYS_writev | SYS_pwritev => (Out, Vector, 0),
            SYS_preadv2 => (In, Vector, never_waits),
            SYS_pwritev2 => (Out, Vector, never_waits),
            SYS_recvfrom => (In, Flat(1), flags(3)),
            SYS_sendto => (Out, Flat(1), flags(3)),
            SYS_recvmsg => (In, Message, flags(2)),
            SYS_sendmsg => (Out, Message, flags(2)),
            SYS_recvmmsg => (In, Messages, flags(3)),
            SYS_sendmmsg => (Out, Messages, flags(3)),
            SYS_sendfile => (Out, Length(3), 0),
            _ => return None,
        })
    }

    pub fn is_transfer(&self) -> bool {
        self.transfer().is_some()
    }

    /// For a call that has returned `done`: the rest, if alone it would not have stopped there.
    /// `data` is the address that [`Remainder::data`] will have.
    pub fn after_progress(&self, done: u64, caller: &dyn Caller, data: u64) -> Option<Remainder> {
        let mut rest = Remainder { arguments: self.arguments, ..Remainder::default() };
        let kind = |index: usize| caller.descriptor(self.arguments[index]);
        match self.number {
            SYS_getrandom => return rest.skip(Buffer::Flat(0), done, caller, data),
            SYS_copy_file_range => return rest.skip(Buffer::Length(4), done, caller, data),
            SYS_splice => {
                let to = kind(2).filter(|to| to.blocks && !matches!(to.kind, Kind::Pipe))?;
                // Once some bytes have moved, the call does not wait for its pipe to fill again.
                rest.arguments[5] |= u64::from(SPLICE_F_NONBLOCK);
                rest.socket = to.socket().map(|_| self.arguments[2]);
                rest.socket_timeout = to.socket().and_then(|socket| socket.send_timeout);
                return rest.skip(Buffer::Length(4), done, caller, data);
            }
            _ => {}
        }
        let (direction, buffer, flags) = self.transfer()?;
        // First, since nearly every call has moved all its bytes.
        let mut rest = rest.skip(buffer, done, caller, data)?;
        let descriptor = kind(0)?;
        rest.socket = descriptor.socket().map(|_| self.arguments[0]);
        let waits = descriptor.blocks && flags & MSG_DONTWAIT == 0;
        let goes_on = match (&descriptor.kind, direction, buffer) {
            (Kind::Generator, ..) | (Kind::File, _, Buffer::Length(_)) => true,
            (Kind::Pipe, _, Buffer::Length(_)) => false,
            (Kind::Pipe | Kind::Terminal, Direction::Out, _) => waits,
            (Kind::Socket(socket), Direction::Out, _) => {
                rest.socket_timeout = socket.send_timeout;
                rest.is_timed_from_progress = socket.is_local;
                let splits_messages = matches!(buffer, Buffer::Messages) && socket.is_stream;
                waits && !socket.is_broken && !splits_messages && flags & MSG_ZEROCOPY == 0
            }
            (Kind::Socket(socket), Direction::In, Buffer::Messages) => {
                rest.socket_timeout = socket.receive_timeout;
                rest.is_timed_from_progress = true;
                // The kernel keeps its timeout up to date.
                let has_time = caller.read(self.arguments[4], 2).is_none_or(|left| left != [0, 0]);
                waits && has_time && flags & MSG_WAITFORONE == 0 && socket.forget_interruption()
            }
            (Kind::Socket(socket), Direction::In, _) => {
                rest.socket_timeout = socket.receive_timeout;
                waits && socket.is_stream && flags & (MSG_WAITALL | MSG_PEEK) == MSG_WAITALL
            }
            _ => false,
        };
        if self.number == SYS_recvmsg {
            // The first part has overwritten the size of the room for control messages.
            caller.read(self.arguments[1], MESSAGE_WORDS).filter(|message| message[4] == 0)?;
        } else if self.number == SYS_sendto {
            rest.arguments[3] &= !(MSG_FASTOPEN as u64);
        }
        goes_on.then_some(rest)
    }

    /// For a call that has waited in vain so far: the same with less time to wait, if it has a
    /// timeout of its own.
    pub fn after_waiting(
        &self,
        waited: Duration,
        caller: &dyn Caller,
        data: u64,
    ) -> Option<Remainder> {
        let mut rest = Remainder { arguments: self.arguments, ..Remainder::default() };
        let arguments = self.arguments;
        let left = |timespec: u64, waited| {
            let &[seconds, nanoseconds] = caller.read(timespec, 2)?.first_chunk()?;
            let left =
                Duration::new(seconds.min(i64::MAX as u64), (nanoseconds as u32).min(999_999_999))
                    .saturating_sub(waited);
            Some([left.as_secs(), left.subsec_nanos().into()])
        };
        let mut shorten = |index: usize, timespec: u64, waited| {
            rest.data[..2].copy_from_slice(&left(timespec, waited)?);
            rest.arguments[index] = data;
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
                rest.arguments[index] = timeout.saturating_sub(waited.as_millis() as u64);
                Some(rest)
            }
            SYS_io_uring_enter
                if arguments[3] & (IORING_ENTER_EXT_ARG | IORING_OTHER_TIMEOUTS)
                    == IORING_ENTER_EXT_ARG =>
            {
                let &[mask, sizes, timespec] = caller.read(arguments[4], 3)?.first_chunk()?;
                rest.data[..2].copy_from_slice(&left(timespec, waited)?);
                rest.data[2..5].copy_from_slice(&[mask, sizes, data]);
                rest.arguments[4] = data + 16;
                Some(rest)
            }
            _ => None,
        }
    }

    /// For a call that has failed with `EINTR`: the same again, if its socket has a timeout.
    pub fn on_timed_socket(&self, caller: &dyn Caller) -> Option<Remainder> {
        let direction = match self.number {
            SYS_accept | SYS_accept4 => Direction::In,
            SYS_connect => Direction::Out,
            _ => self.transfer()?.0,
        };
        let descriptor = caller.descriptor(self.arguments[0])?;
        let socket = descriptor.socket()?;
        let timeout = match direction {
            Direction::In => socket.receive_timeout?,
            Direction::Out => socket.send_timeout?,
        };
        let (arguments, socket_timeout) = (self.arguments, Some(timeout));
        Some(Remainder { arguments, socket_timeout, ..Remainder::default() })
    }

    /// What it fails with when its socket's timeout has passed.
    pub fn timeout_error(&self, caller: &dyn Caller) -> i32 {
        let is_remote = || {
            let descriptor = caller.descriptor(self.arguments[0]);
            descriptor.is_some_and(|it| it.socket().is_some_and(|socket| !socket.is_local))
        };
        if self.number == SYS_connect && is_remote() { EINPROGRESS } else { EAGAIN }
    }
}

impl Remainder {
    /// Moves the arguments past what is done. `None` if that is all.
    fn skip(mut self, buffer: Buffer, done: u64, caller: &dyn Caller, data: u64) -> Option<Self> {
        let left = |all: u64| all.min(MAX_BYTES).checked_sub(done).filter(|&left| left > 0);
        let arguments = &mut self.arguments;
        match buffer {
            Buffer::Length(index) => arguments[index] = left(arguments[index])?,
            Buffer::Flat(index) => {
                arguments[index + 1] = left(arguments[index + 1])?;
                arguments[index] += done;
            }
            Buffer::Messages => {
                arguments[2] = left((arguments[2] as u32).min(UIO_MAXIOV as u32).into())?;
                arguments[1] += done * MULTIPLE_MESSAGE_BYTES;
            }
            Buffer::Vector => {
                let (piece, later) = split_vector([arguments[1], arguments[2]], done, caller)?;
                (arguments[1], arguments[2]) = (data, 1);
                self.data[..2].copy_from_slice(&piece);
                self.second = later.map(|arguments| SecondCall { after: piece[1], arguments });
            }
            Buffer::Message => {
                let message = caller.read(arguments[1], MESSAGE_WORDS)?;
                let (piece, later) = split_vector([message[2], message[3]], done, caller)?;
                // The name and the control messages went with the first part.
                let [first, second] = [2, 2 + MESSAGE_WORDS];
                self.data[..2].copy_from_slice(&piece);
                self.data[first + 2..first + 4].copy_from_slice(&[data, 1]);
                self.data[second + 2..second + 4].copy_from_slice(&later.unwrap_or_default());
                arguments[1] = data + 8 * first as u64;
                arguments[2] &= !(MSG_FASTOPEN as u64);
                let arguments = [data + 8 * second as u64, arguments[2]];
                self.second = later.map(|_| SecondCall { after: piece[1], arguments });
            }
        }
        Some(self)
    }
}

/// The rest of the `iovec` in which `done` bytes end, and the address and number of any later ones.
/// The program's own array may be read-only or in use, so it stays as it is.
fn split_vector(
    [address, count]: [u64; 2],
    done: u64,
    caller: &dyn Caller,
) -> Option<([u64; 2], Option<[u64; 2]>)> {
    (done < MAX_BYTES && count <= UIO_MAXIOV as u64).then_some(())?;
    let (words, mut skip) = (caller.read(address, 2 * count as usize)?, done);
    for (&[start, length], next) in words.as_chunks().0.iter().zip(1..) {
        if skip < length {
            let later = (next < count).then_some([address + 16 * next, count - next]);
            return Some(([start + skip, length - skip], later));
        }
        skip -= length;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const VECTOR: u64 = 0x1000;
    const DATA: u64 = 0x9000;

    /// Has a blocking pipe, and these words at `VECTOR`.
    struct Writer(Vec<u64>);

    impl Caller for Writer {
        fn read(&self, address: u64, words: usize) -> Option<Vec<u64>> {
            Some(self.0.get((address.checked_sub(VECTOR)? / 8) as usize..)?.get(..words)?.to_vec())
        }

        fn descriptor(&self, _: u64) -> Option<Descriptor> {
            Some(Descriptor { kind: Kind::Pipe, blocks: true })
        }
    }

    fn addresses(vector: &[u64]) -> Vec<u64> {
        vector.chunks(2).flat_map(|piece| piece[0]..piece[0] + piece[1]).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn the_rest_of_a_vector_is_its_bytes_from_there_on(
            lengths in prop::collection::vec(0..9u64, 1..8),
            done in 1..40u64,
        ) {
            let writer = Writer(lengths.iter().zip(1..).flat_map(|(&length, n)| [n << 20, length]).collect());
            let call = Call { number: SYS_writev, arguments: [1, VECTOR, lengths.len() as u64, 0, 0, 0] };
            let mut written = Vec::new();
            if let Some(rest) = call.after_progress(done, &writer, DATA) {
                prop_assert_eq!(&rest.arguments[..3], [1, DATA, 1]);
                written = addresses(&rest.data[..2]);
                if let Some(SecondCall { after, arguments: [address, count] }) = rest.second {
                    prop_assert_eq!(after, written.len() as u64);
                    written.extend(addresses(&writer.read(address, 2 * count as usize).unwrap()));
                }
            }
            let expected: Vec<u64> = addresses(&writer.0).into_iter().skip(done as usize).collect();
            prop_assert_eq!(written, expected);
        }
    }

    #[test]
    fn a_read_of_a_pipe_ends_with_what_is_there() {
        let call = Call { number: SYS_read, arguments: [0, VECTOR, 100, 0, 0, 0] };
        assert_eq!(call.after_progress(10, &Writer(Vec::new()), DATA), None);
    }

    #[test]
    fn a_wait_loses_the_time_that_has_passed() {
        let (caller, waited) = (Writer(vec![2, 0]), Duration::from_millis(300));
        let wait = |number, timeout| Call { number, arguments: [3, 0, 0, timeout, 0, 0] };
        let rest = |call: Call| call.after_waiting(waited, &caller, DATA);
        assert_eq!(rest(wait(SYS_epoll_wait, 1000)).unwrap().arguments[3], 700);
        assert_eq!(rest(wait(SYS_epoll_wait, u64::MAX)), None);
        assert_eq!(rest(wait(SYS_semtimedop, VECTOR)).unwrap().data[..2], [1, 700_000_000]);
        assert_eq!(rest(wait(SYS_semtimedop, 0)), None);
    }
}
