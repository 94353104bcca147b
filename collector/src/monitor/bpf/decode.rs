//! Turns the programs' records into events.

use super::layout::{self, Head, call};
use crate::monitor::events::{Event, Hit, Log, Transfer, TransferKind, What};
use crate::monitor::syscalls;
use rustc_hash::FxHashMap;

/// Pages that enter the cache in order, and less than this apart, are one readahead.
const READAHEAD_GAP_NS: u64 = 200_000;

#[derive(Default)]
pub struct Decoder {
    /// By thread, the readahead that may still grow.
    readaheads: FxHashMap<u32, (Head, u64)>,
}

fn event(head: &Head, what: What) -> Event {
    Event { time: head.time, pid: head.pid, thread: head.thread, what }
}

fn transfer(head: &Head, kind: TransferKind, offset: Option<u64>, bytes: u64) -> Event {
    let duration = (kind != TransferKind::Readahead).then_some(head.duration);
    let transfer = Transfer { kind, file: head.file(), offset, bytes, duration };
    event(head, What::Transfer(Box::new(transfer)))
}

fn readahead(head: &Head) -> Event {
    transfer(head, TransferKind::Readahead, Some(head.values[0]), head.values[1])
}

fn string(text: &[u8]) -> String {
    String::from_utf8_lossy(text.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

impl Decoder {
    pub fn decode(&mut self, bytes: &[u8], log: &mut Log) {
        let Some((head, text)) = Head::split(bytes) else { return };
        let [first, second, third] = head.values;
        match (head.kind, head.detail) {
            (layout::CALL, number) => {
                let (duration, result) = (head.duration, third as i64);
                let error = if (-4095..0).contains(&result) { -result as u16 } else { 0 };
                log.push(event(
                    &head,
                    What::Call { number: number as u16, error, duration, first },
                ));
                let kind = match syscalls::kind(number) {
                    _ if result <= 0 => return,
                    kind if kind & call::READS != 0 => TransferKind::Read,
                    kind if kind & call::WRITES != 0 => TransferKind::Write,
                    _ => return,
                };
                log.push(transfer(&head, kind, head.file().map(|_| second), third));
            }
            (layout::CACHED, _) => self.add_pages(head, log),
            (layout::BLOCK, operation @ 0..=1) => {
                let kind = TransferKind::Block { is_write: operation == 1 };
                log.push(transfer(&head, kind, (third != 0).then_some(first), second));
            }
            (layout::IO_WAIT, _) => log.push(event(&head, What::WaitsForIo)),
            (layout::NAME, depth) => {
                let Some(file) = head.file() else { return };
                let name = Box::new((file, string(text)));
                log.push_always(event(&head, What::Named { is_first: depth == 0, name }));
            }
            (layout::OUTPUT, length) => {
                let mut text = text[..text.len().min(length as usize)].to_vec();
                // The rest of a long write is missing, so its last line ends here.
                text.extend((head.duration != 0).then_some(b'\n'));
                log.push(event(&head, What::Wrote { descriptor: first as u8, text: text.into() }));
            }
            (layout::PROBE, probe) => {
                let text = (head.duration != 0).then(|| string(text));
                let hit = Hit { probe, arguments: head.values, text };
                log.push(event(&head, What::Hit(Box::new(hit))));
            }
            _ => {}
        }
    }

    fn add_pages(&mut self, pages: Head, log: &mut Log) {
        if let Some((open, latest)) = self.readaheads.get_mut(&pages.thread)
            && (open.file(), open.values[0] + open.values[1]) == (pages.file(), pages.values[0])
            && pages.time.saturating_sub(*latest) < READAHEAD_GAP_NS
        {
            (open.values[1], *latest) = (open.values[1] + pages.values[1], pages.time);
        } else if let Some((done, _)) = self.readaheads.insert(pages.thread, (pages, pages.time)) {
            log.push(readahead(&done));
        }
    }

    pub fn flush(&mut self, log: &mut Log) {
        self.readaheads.drain().for_each(|(_, (head, _))| log.push(readahead(&head)));
    }
}
