//! The rest of a call that moves bytes.

// System calls keep the names that `libc` gives them.
#![allow(non_upper_case_globals)]

use super::call::{
    Call, Caller, MESSAGE_WORDS, Remainder, SecondCall, StoredCount, is_interruption,
};
use super::descriptor::{Kind, Socket};
use libc::*;

/// The most that one call moves (`MAX_RW_COUNT`).
const MAX_BYTES: u64 = 0x7fff_f000;
const MULTIPLE_MESSAGE_BYTES: u64 = 64;
/// The first part has seen to these: it has connected, and has its one notice of completion.
const FIRST_PART_FLAGS: u64 = (MSG_FASTOPEN | MSG_ZEROCOPY) as u64;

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
    pub fn after_bytes(&self, done: u64, caller: &dyn Caller) -> Option<Remainder> {
        let mut rest = self.again(done);
        let kind = |index: usize| caller.descriptor(self.arguments[index]);
        match self.number {
            SYS_getrandom => return rest.skip(Buffer::Flat(0), caller),
            SYS_copy_file_range => return rest.skip(Buffer::Length(4), caller),
            SYS_splice => {
                let to = kind(2).filter(|to| to.blocks && !matches!(to.kind, Kind::Pipe))?;
                // Once some bytes have moved, the call does not wait for its pipe to fill again.
                rest.first.arguments[5] |= u64::from(SPLICE_F_NONBLOCK);
                rest.socket = to.socket().map(|_| self.arguments[2]);
                rest.timeout = to.socket().and_then(|socket| socket.send_timeout);
                return rest.skip(Buffer::Length(4), caller);
            }
            SYS_sendmmsg => {
                if let Some((rest, stored_count)) = self.rest_of_last_message(done, caller) {
                    return rest.map(|rest| Remainder {
                        stored_count: Some(stored_count),
                        is_step: true,
                        ..rest
                    });
                }
            }
            _ => {}
        }
        let (direction, buffer, flags) = self.transfer()?;
        // First, since nearly every call has moved all its bytes.
        let mut rest = rest.skip(buffer, caller)?;
        let descriptor = kind(0)?;
        rest.socket = descriptor.socket().map(|_| self.arguments[0]);
        let waits = descriptor.blocks && flags & MSG_DONTWAIT == 0;
        if self.number == SYS_sendto {
            rest.first.arguments[3] &= !FIRST_PART_FLAGS;
        }
        let goes_on = match (&descriptor.kind, direction, buffer) {
            (Kind::Generator, ..) | (Kind::File, _, Buffer::Length(_)) => true,
            (Kind::Pipe, _, Buffer::Length(_)) => false,
            (Kind::Pipe | Kind::Terminal(_), Direction::Out, _) => waits,
            (Kind::Terminal(terminal), Direction::In, _) => {
                (rest.timeout, rest.is_timed_from_progress) = (terminal.timeout, true);
                rest.waits_for_too_much = true;
                waits && done < terminal.least_bytes
            }
            (Kind::Socket(socket), Direction::Out, _) => {
                rest.timeout = socket.send_timeout;
                rest.is_timed_from_progress = socket.is_local;
                waits && !socket.is_broken
            }
            (Kind::Socket(socket), Direction::In, Buffer::Messages) => {
                rest.timeout = socket.receive_timeout;
                rest.is_timed_from_progress = true;
                // The kernel keeps its timeout up to date.
                let has_time = caller.read(self.arguments[4], 2).is_none_or(|left| left != [0, 0]);
                (waits && has_time && flags & MSG_WAITFORONE == 0).then_some(())?;
                // What ended it is left as the socket's error, for the next call to return.
                let error = socket.take_error()?;
                let is_real = error != 0 && !is_interruption(-i64::from(error));
                if is_real {
                    caller.owe(self.arguments[0], error);
                }
                !is_real
            }
            (Kind::Socket(socket), Direction::In, _) if waits && socket.is_stream => {
                rest.timeout = socket.receive_timeout;
                return self.rest_of_stream_read(rest, flags, socket, caller);
            }
            _ => false,
        };
        goes_on.then_some(rest)
    }

    /// `None` if the last message that `sendmmsg` counts has gone whole.
    fn rest_of_last_message(
        &self,
        done: u64,
        caller: &dyn Caller,
    ) -> Option<(Option<Remainder>, StoredCount)> {
        let [socket, messages, _, flags, ..] = self.arguments;
        let header = messages + (done - 1) * MULTIPLE_MESSAGE_BYTES;
        let message = caller.read(header, MESSAGE_WORDS + 1)?;
        let sent = u64::from(message[MESSAGE_WORDS] as u32);
        split_vector([message[2], message[3]], sent, caller)?;
        let call = Call { number: SYS_sendmsg, arguments: [socket, header, flags, 0, 0, 0] };
        let rest = call.after_bytes(sent, caller).filter(|_| !caller.is_filtered());
        Some((rest, StoredCount { address: header + 8 * MESSAGE_WORDS as u64, result: done }))
    }

    /// `rest` reads on from where the call has stopped.
    fn rest_of_stream_read(
        &self,
        mut rest: Remainder,
        flags: i32,
        socket: &Socket,
        caller: &dyn Caller,
    ) -> Option<Remainder> {
        let wants_all = flags & MSG_WAITALL != 0;
        (wants_all || rest.done < socket.least_bytes).then_some(())?;
        if flags & MSG_PEEK != 0 {
            // It has taken nothing, so it starts again. A local socket's peek never waits.
            let again = Remainder { timeout: rest.timeout, ..self.again(0) };
            return (!socket.is_local && !socket.has_ended).then_some(again);
        }
        rest.waits_for_too_much = !wants_all;
        if self.number != SYS_recvmsg || !socket.is_local {
            return Some(rest);
        }
        // The first part has overwritten the size of the room for control messages, so the rest
        // has none. It must take only bytes that are known to bring no descriptors.
        let &[.., control, received, _] = caller.read(self.arguments[1], MESSAGE_WORDS)?.as_slice()
        else {
            return None;
        };
        if control == 0 {
            return Some(rest);
        }
        let plain = socket.bytes_without_descriptors.filter(|_| received == 0)?;
        (rest.second, rest.waits_for_too_much, rest.is_step) = (None, false, true);
        rest.data[1] = rest.data[1].min(plain.max(1));
        if plain == 0 {
            // It only waits.
            rest.first.arguments[2] |= MSG_PEEK as u64;
            let unused = caller.data() + 8 * (2 + MESSAGE_WORDS) as u64;
            rest.stored_count = Some(StoredCount { address: unused, result: rest.done });
        }
        Some(rest)
    }

    /// For a call that has moved nothing: the same again, if its socket or terminal has a timeout.
    pub fn on_timed_descriptor(&self, caller: &dyn Caller) -> Option<Remainder> {
        let direction = match self.number {
            SYS_accept | SYS_accept4 => Direction::In,
            SYS_connect => Direction::Out,
            _ => self.transfer()?.0,
        };
        let timeout = match (caller.descriptor(self.arguments[0])?.kind, direction) {
            (Kind::Socket(socket), Direction::In) => socket.receive_timeout?,
            (Kind::Socket(socket), Direction::Out) => socket.send_timeout?,
            (Kind::Terminal(terminal), Direction::In) if terminal.least_bytes == 0 => {
                terminal.timeout?
            }
            _ => return None,
        };
        Some(Remainder { timeout: Some(timeout), ..self.again(0) })
    }

    /// What it returns when that timeout has passed.
    pub fn timeout_result(&self, caller: &dyn Caller) -> i64 {
        let error = match caller.descriptor(self.arguments[0]).map(|descriptor| descriptor.kind) {
            Some(Kind::Terminal(_)) => 0,
            Some(Kind::Socket(socket)) if self.number == SYS_connect && !socket.is_local => {
                EINPROGRESS
            }
            _ => EAGAIN,
        };
        -i64::from(error)
    }
}

impl Remainder {
    /// Moves the arguments past what is done. `None` if that is all.
    fn skip(mut self, buffer: Buffer, caller: &dyn Caller) -> Option<Self> {
        let (done, data) = (self.done, caller.data());
        let left = |all: u64| all.min(MAX_BYTES).checked_sub(done).filter(|&left| left > 0);
        let arguments = &mut self.first.arguments;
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
                arguments[2] &= !FIRST_PART_FLAGS;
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
    use super::super::call::tests::{DATA, PipeUser, WORDS};
    use super::*;
    use proptest::prelude::*;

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
            let writer = PipeUser(lengths.iter().zip(1..).flat_map(|(&length, n)| [n << 20, length]).collect());
            let call = Call { number: SYS_writev, arguments: [1, WORDS, lengths.len() as u64, 0, 0, 0] };
            let mut written = Vec::new();
            if let Some(rest) = call.after_bytes(done, &writer) {
                prop_assert_eq!(&rest.first.arguments[..3], [1, DATA, 1]);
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
        let call = Call { number: SYS_read, arguments: [0, WORDS, 100, 0, 0, 0] };
        assert_eq!(call.after_bytes(10, &PipeUser(Vec::new())), None);
    }
}
