//! A plain file stands in for the kernel's buffers.

use super::*;
use memlens_import::perf::{Capture, CapturedEvent, Meaning};
use memlens_import::{Discard, Options};
use memlens_os::perf::{Attr, Descriptor, has};
use memlens_rows::{AccessKind, Batch, Sink, SinkError, Stat};
use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;

const PERIOD: u64 = 1000;

const RING_BYTES: usize = 256 << 10;

fn ring_on_file() -> Ring {
    let file = tempfile::tempfile().unwrap();
    file.set_len(3 * RING_BYTES as u64).unwrap();
    Ring::map(Descriptor(file), RING_BYTES, true).unwrap()
}

/// Does what the kernel would.
fn put(ring: &Ring, records: &[u8], trace_head: u64) {
    const HEAD_AT: u64 = 1024;
    const TRACE_HEAD_AT: u64 = 1056;
    let (file, page, mut head) = (&ring.event.0, memlens_os::process::page_bytes(), [0; 8]);
    file.read_exact_at(&mut head, HEAD_AT).unwrap();
    let head = u64::from_ne_bytes(head);
    let at = head % RING_BYTES as u64;
    let (first, wrapped) = records.split_at(records.len().min(RING_BYTES - at as usize));
    file.write_all_at(first, page + at).unwrap();
    file.write_all_at(wrapped, page).unwrap();
    file.write_all_at(&(head + records.len() as u64).to_ne_bytes(), HEAD_AT).unwrap();
    file.write_all_at(&trace_head.to_ne_bytes(), TRACE_HEAD_AT).unwrap();
}

/// The stats, the samples' weights by instruction, and their number.
#[derive(Default)]
struct Sums(BTreeMap<Stat, u64>, BTreeMap<u32, u64>, u64);

impl Sink for Sums {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        match batch {
            Batch::Stats(rows) => self.0.extend(rows.iter().map(|it| (it.name, it.value))),
            Batch::HardwareSamples(rows) => {
                self.2 += rows.len() as u64;
                rows.iter().for_each(|it| *self.1.entry(it.site.0).or_default() += it.weight);
            }
            _ => {}
        }
        Ok(())
    }
}

/// Spools 100 samples a round, half of the rounds at one instruction and then half at another.
fn spooled(file: File, section_bytes: u64, rounds: u64) -> (u64, Sums) {
    let (mut spool, mut ring) = (Spool::new(file, section_bytes, false), ring_on_file());
    for round in 0..rounds {
        let sample = [32 << 48 | u64::from(kind::SAMPLE), 1, 0x1000 + 2 * round / rounds, 7];
        put(&ring, &Vec::from_iter(words(&sample.repeat(100))), 0);
        spool.copy(0, &mut ring);
        spool.end_round();
    }
    let event = CapturedEvent {
        attr: Attr {
            pmu: 4,
            period: PERIOD,
            sample_type: has::IDENTIFIER | has::IP | has::TID,
            ..Attr::default()
        },
        ids: Vec::new(),
        meaning: Meaning::Access { kind: AccessKind::Load, is_selective: false },
    };
    let capture = Capture { events: vec![event], section_bytes, ..Capture::default() };
    let (options, mut sums, mut nowhere) = (Options::default(), Sums::default(), Discard);
    let mut rows = Rows::new(&options, &mut sums, &mut nowhere);
    let records = Box::new(spool.records(&mut rows).unwrap());
    capture.decode(records, &mut rows).unwrap().flush(&mut rows).unwrap();
    rows.finish().unwrap();
    (spool.written, sums)
}

#[test]
fn a_long_run_is_thinned_and_keeps_its_counts() {
    // 3.2 MB of samples need the sections that keep down to one in 128.
    let (bytes, Sums(stats, weights, kept)) =
        spooled(tempfile::tempfile().unwrap(), 16 << 10, 1000);
    assert!(bytes <= 8 * (16 << 10), "{bytes}");
    assert_eq!(weights.len(), 2);
    assert!(weights.values().all(|sum| (sum / PERIOD).abs_diff(50_000) <= 256), "{weights:?}");
    assert_eq!(stats[&Stat::HardwareSamplesThinned] + kept, 100_000);
}

#[test]
fn samples_that_cannot_be_written_are_counted() {
    let full = File::options().read(true).write(true).open("/dev/full").unwrap();
    let (bytes, Sums(stats, _, kept)) = spooled(full, SECTION_BYTES, 4);
    assert_eq!((bytes, stats[&Stat::LostSamples], kept), (0, 400, 0));
}

#[test]
fn a_full_trace_buffer_is_noticed_and_freed() {
    let mut spool = Spool::new(tempfile::tempfile().unwrap(), SECTION_BYTES, false);
    let mut ring = ring_on_file();
    let piece = |offset, flags| {
        Vec::from_iter(words(&[48 << 48 | u64::from(kind::AUX), offset, 64, flags, 7 << 32, 5]))
    };
    put(&ring, &piece(0, 0), 64);
    assert!(!spool.copy(0, &mut ring));
    put(&ring, &piece(64, AUX_TRUNCATED), 128);
    assert!(spool.copy(0, &mut ring));
    // The records of a whole buffer were lost, and the kernel stopped without another.
    put(&ring, &[], 128 + RING_BYTES as u64 - 1);
    assert!(spool.copy(0, &mut ring));
    assert!(!spool.copy(0, &mut ring));
}
