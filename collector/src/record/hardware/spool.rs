//! The temporary file in which the kernel's records wait, in the form of `perf.data`.
//!
//! It is bounded by thinning. Of the samples that fall into its nth section, one in 2^n is kept, and
//! the decoder weighs a sample by its position. So a long run is covered to its end.

use memlens_import::Rows;
use memlens_os::perf::{self, AUX_TRUNCATED, Fields, Ring, kind};
use memlens_rows::Stat;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::File;
use std::io::{self, Seek, Write};

pub const SECTION_BYTES: u64 = 32 << 20;
/// They stand for two terabytes of samples. Only other records can fill them.
const SECTIONS: u64 = 16;

pub struct Spool {
    file: File,
    section_bytes: u64,
    written: u64,
    /// The records since the last write, and how many of them are samples or pieces of a trace.
    round: Vec<u8>,
    round_samples: u64,
    /// The samples so far, by their event's id. A trace's pieces go by their processor.
    seen: FxHashMap<u64, u64>,
    thinned: u64,
    lost: u64,
    failure: Option<io::Error>,
    /// Under the tracer: by process, the sampled instructions that are still to be mapped back.
    pub ips: Option<FxHashMap<u32, FxHashSet<u64>>>,
}

fn words(words: &[u64]) -> impl Iterator<Item = u8> {
    words.iter().flat_map(|word| word.to_le_bytes())
}

impl Spool {
    pub fn new(file: File, section_bytes: u64, is_traced: bool) -> Self {
        Self {
            file,
            section_bytes,
            written: 0,
            round: Vec::new(),
            round_samples: 0,
            seen: FxHashMap::default(),
            thinned: 0,
            lost: 0,
            failure: None,
            ips: is_traced.then(Default::default),
        }
    }

    /// Empties a processor's buffers. Returns whether its trace had run out of room.
    pub fn copy(&mut self, cpu: u64, ring: &mut Ring) -> bool {
        // The kernel announces a piece before it moves the head, so the records cover all up to here.
        let (trace_head, mut was_full) = ring.trace_state();
        let (mut records, mut trace) = (Vec::new(), Vec::new());
        ring.take(&mut records);
        for (kind, _, record) in perf::records(&records) {
            let word = |index| Fields(record).word_at(index).unwrap_or(0);
            if kind == kind::SAMPLE {
                if !self.keeps(word(1)) {
                    continue;
                }
                if let Some(ips) = &mut self.ips {
                    ips.entry(word(3) as u32).or_default().insert(word(2));
                }
            }
            self.round.extend_from_slice(record);
            if kind == kind::AUX {
                // A piece ends whenever a thread leaves the processor, and the record's trailer
                // says which thread and when.
                let (offset, thread, time) = (word(1), word(4) >> 32, word(5));
                was_full |= word(3) & AUX_TRUNCATED != 0;
                trace.clear();
                ring.take_trace(offset, word(2), &mut trace);
                if !trace.is_empty() && self.keeps(!cpu) {
                    let (head, size) = (48 << 48 | u64::from(kind::AUXTRACE), trace.len() as u64);
                    self.round.extend(words(&[head, size, offset, time, thread << 32 | cpu, cpu]));
                    self.round.extend_from_slice(&trace);
                }
            }
        }
        // Padding has no record, and a record may have been lost.
        ring.release_trace(trace_head);
        was_full
    }

    /// Whether the sample that would come next in the file is kept.
    fn keeps(&mut self, source: u64) -> bool {
        let section = (self.written + self.round.len() as u64) / self.section_bytes;
        let seen = self.seen.entry(source).or_default();
        *seen += 1;
        if self.failure.is_some() || section >= SECTIONS {
            self.lost += 1;
        } else if seen.is_multiple_of(1 << section) {
            self.round_samples += 1;
            return true;
        } else {
            self.thinned += 1;
        }
        false
    }

    /// Call it when every processor's buffers have been copied.
    pub fn end_round(&mut self) {
        if !self.round.is_empty() && self.failure.is_none() {
            self.round.extend(words(&[8 << 48 | u64::from(kind::FINISHED_ROUND)]));
            let end = self.written + self.round.len() as u64;
            let outcome = if end > SECTIONS * self.section_bytes {
                Err(io::Error::other("the file has reached its limit"))
            } else {
                self.file.write_all(&self.round)
            };
            match outcome {
                Ok(()) => self.written = end,
                Err(cause) => {
                    (self.failure, self.lost) = (Some(cause), self.lost + self.round_samples)
                }
            }
        }
        self.round.clear();
        self.round_samples = 0;
    }

    /// Counts what was dropped, and returns the whole rounds.
    pub fn records(&mut self, rows: &mut Rows<'_>) -> io::Result<io::Take<File>> {
        rows.count(Stat::HardwareSamplesThinned, self.thinned);
        rows.count(Stat::LostSamples, self.lost);
        if let Some(cause) = &self.failure {
            rows.warn(format_args!(
                "later hardware samples are missing, because they could not be kept in TMPDIR: {cause}"
            ));
        }
        self.file.rewind()?;
        Ok(io::Read::take(self.file.try_clone()?, self.written))
    }
}

#[cfg(test)]
#[path = "spool_tests.rs"]
mod tests;
