//! Turns the programs' records into events.

use super::layout::{self, Head, call};
use crate::monitor::events::{Event, Hit, Transfer, TransferKind, What, Written};
use crate::monitor::log::Log;
use crate::monitor::syscalls;
use memlens_os::perf::Fields;
use memlens_rows::FileOffset;

fn event(head: &Head, what: What) -> Event {
    Event { time: head.time, pid: head.pid, thread: head.thread, what }
}

fn transfer(head: &Head, kind: TransferKind, offset: Option<u64>, bytes: u64) -> Event {
    let duration = (kind != TransferKind::Readahead).then_some(head.duration);
    let offset = offset.map(FileOffset);
    let transfer = Transfer { kind, file: head.file(), offset, bytes, duration };
    event(head, What::Transfer(Box::new(transfer)))
}

pub fn decode(bytes: &[u8], log: &mut Log) {
    let Some((head, text)) = Head::split(bytes) else { return };
    let [first, second, third] = head.values;
    match (head.kind, head.detail) {
        (layout::CALL, number) => {
            let (duration, result) = (head.duration, third as i64);
            let error = if (-4095..0).contains(&result) { -result as u16 } else { 0 };
            log.push(event(&head, What::Call { number: number as u16, error, duration, first }));
            let kind = match syscalls::kind(number) {
                _ if result <= 0 => return,
                kind if kind & call::READS != 0 => TransferKind::Read,
                kind if kind & call::WRITES != 0 => TransferKind::Write,
                _ => return,
            };
            log.push(transfer(&head, kind, head.file().map(|_| second), third));
        }
        (layout::CACHED, _) => {
            log.push(transfer(&head, TransferKind::Readahead, Some(first), second))
        }
        (layout::BLOCK, operation @ 0..=1) => {
            let kind = TransferKind::Block { is_write: operation == 1 };
            log.push(transfer(&head, kind, (third != 0).then_some(first), second));
        }
        (layout::IO_WAIT, _) => log.push(event(&head, What::WaitsForIo)),
        (layout::NAME, depth) => {
            let Some(file) = head.file() else { return };
            let name = Box::new((file, Fields(text).text()));
            log.push_always(event(&head, What::Named { is_first: depth == 0, name }));
        }
        (layout::OUTPUT, length) => {
            let (text, is_cut) =
                (text[..text.len().min(length as usize)].into(), head.duration != 0);
            let written = Written { descriptor: first as u8, inode: third, text, is_cut };
            log.push(event(&head, What::Wrote(written.into())));
        }
        (layout::PROBE, probe) => {
            let text = (head.duration != 0).then(|| Fields(text).text());
            let hit = Hit { probe, arguments: head.values, text };
            log.push(event(&head, What::Hit(Box::new(hit))));
        }
        _ => {}
    }
}
