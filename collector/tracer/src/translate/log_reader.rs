//! Turns a log into accesses. In exact mode its speed is the recording's.

use super::log::{Form, LONG, Probe};
use crate::{Access, AccessKind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const LINE_SHIFT: u32 = 6;
/// No first-level cache has fewer sets.
const SETS: usize = 64;
const NO_LINE: u64 = u64::MAX;
/// Accesses are handed on in pieces that stay in the first-level cache.
const PIECE: usize = 256;

/// All that `sift` needs of a probe, so that the hot ones stay in cache.
#[derive(Clone, Copy)]
struct Sieve {
    /// Its low 48 bits, added to a record's, give the address. Its top byte is the size less one.
    addend: u64,
    last_line: u64,
}

/// Crosses a line wherever it starts, which sends it the slow way.
const NOT_SHORT: Sieve = Sieve { addend: 64 << 56, last_line: NO_LINE };
const ADDRESS_BITS: u64 = (1 << 48) - 1;

#[derive(Clone, Copy, Default)]
struct Short {
    site: u32,
    size: u8,
    operand: u8,
    loads: bool,
    stores: bool,
}

impl Short {
    fn access(self, address: u64, is_load: bool) -> Access {
        let kind = if is_load { AccessKind::Load } else { AccessKind::Store };
        Access { address, site: self.site, size: self.size.into(), kind, operand: self.operand }
    }
}

#[derive(Default)]
pub struct Reader {
    /// By probe.
    shorts: Vec<Short>,
    sieves: Vec<Sieve>,
    /// The probes whose addends hold `fs_base`.
    thread_local: Vec<u32>,
    fs_base: u64,
    /// Logs that ended in nonsense, which takes a stray write by the program.
    pub damaged: u64,
}

fn moved(addend: u64, by: u64) -> u64 {
    addend & !ADDRESS_BITS | addend.wrapping_add(by) & ADDRESS_BITS
}

/// The first record's probe, its words, and the rest of the log.
fn split<'a>(
    log: &'a [AtomicU64],
    probes: &[Probe],
) -> Option<(usize, &'a [AtomicU64], &'a [AtomicU64])> {
    let header = log.first()?.load(Relaxed);
    let (number, words) = match (header >> 48) as u32 {
        LONG => (header as u32 as usize, probes.get(header as u32 as usize)?.long_words()),
        number => (number as usize, 1),
    };
    let is_sound = words > 1 || matches!(probes.get(number)?.form, Form::Short { .. });
    log.split_at_checked(words).filter(|_| is_sound).map(|(record, rest)| (number, record, rest))
}

impl Reader {
    pub fn known(&self) -> usize {
        self.shorts.len()
    }

    pub fn learn(&mut self, probe: &Probe, site: u32) {
        let (mut short, mut sieve) = (Short { site, ..Short::default() }, NOT_SHORT);
        if let Form::Short { operand, number, addend } = probe.form {
            short = Short {
                site,
                size: operand.size as u8,
                operand: number,
                loads: operand.loads,
                stores: operand.stores,
            };
            sieve.addend = moved(u64::from(operand.size - 1) << 56, addend);
            if operand.thread_local {
                sieve.addend = moved(sieve.addend, self.fs_base);
                self.thread_local.push(self.shorts.len() as u32);
            }
        }
        self.shorts.push(short);
        self.sieves.push(sieve);
    }

    /// Says whose logs come next.
    pub fn set_fs_base(&mut self, fs_base: u64) {
        let change = fs_base.wrapping_sub(std::mem::replace(&mut self.fs_base, fs_base));
        for &probe in self.thread_local.iter().filter(|_| change != 0) {
            let sieve = &mut self.sieves[probe as usize];
            sieve.addend = moved(sieve.addend, change);
        }
    }

    /// Passes over at least `words` words, or all; returns the rest.
    pub fn skip<'a>(&self, log: &'a [AtomicU64], probes: &[Probe], words: u64) -> &'a [AtomicU64] {
        let keep = log.len().saturating_sub(words.min(log.len() as u64) as usize);
        let mut rest = if keep == 0 { &[] } else { log };
        while rest.len() > keep {
            rest = match (rest[0].load(Relaxed) >> 48) as u32 {
                LONG => split(rest, probes).map_or(&[], |(.., rest)| rest),
                _ => &rest[1..],
            };
        }
        rest
    }

    /// Appends accesses until there are at least `enough`; returns the rest of the log.
    pub fn read<'a>(
        &mut self,
        mut log: &'a [AtomicU64],
        probes: &[Probe],
        into: &mut Vec<Access>,
        enough: usize,
    ) -> &'a [AtomicU64] {
        while !log.is_empty() && into.len() < enough {
            let Some((number, record, rest)) = split(log, probes) else {
                self.damaged += 1;
                return &[];
            };
            let short = self.shorts[number];
            if let Form::Long(unusual) = &probes[number].form {
                unusual.expand(short.site, record, self.fs_base, into);
            } else {
                let address =
                    record[record.len() - 1].load(Relaxed).wrapping_add(self.sieves[number].addend)
                        & ADDRESS_BITS;
                into.extend(short.loads.then(|| short.access(address, true)));
                into.extend(short.stores.then(|| short.access(address, false)));
            }
            log = rest;
        }
        log
    }

    /// Hands on the accesses that can change a cache or a footprint. The others, which are most, go
    /// to the line that their operand touched last, while that is still the latest of its set.
    pub fn read_changes(
        &mut self,
        mut log: &[AtomicU64],
        probes: &[Probe],
        stream: &mut dyn FnMut(&[Access]),
    ) {
        let mut latest = [NO_LINE; SETS];
        let mut kept = [0; PIECE];
        let mut accesses = Vec::with_capacity(3 * PIECE);
        while !log.is_empty() {
            let piece = &log[..log.len().min(PIECE)];
            let (used, count) = sift(piece, &mut self.sieves, &mut latest, &mut kept);
            accesses.extend(kept[..count].iter().map(|&word| {
                let number = (word >> 48) as usize;
                let short = self.shorts[number];
                short.access(
                    word.wrapping_add(self.sieves[number].addend) & ADDRESS_BITS,
                    short.loads,
                )
            }));
            log = &log[used..];
            if used < piece.len() {
                log = self.read_unsifted(log, probes, &mut latest, &mut accesses);
            }
            if accesses.len() >= PIECE || log.is_empty() {
                stream(&accesses);
                accesses.clear();
            }
        }
    }

    /// Takes the records that `sift` stops at.
    fn read_unsifted<'a>(
        &mut self,
        log: &'a [AtomicU64],
        probes: &[Probe],
        latest: &mut [u64; SETS],
        into: &mut Vec<Access>,
    ) -> &'a [AtomicU64] {
        let before = into.len();
        let rest = self.read(log, probes, into, before + 1);
        for access in into[before..].iter().filter(|access| access.kind != AccessKind::Prefetch) {
            let (first, last) =
                (access.address, access.address.saturating_add(access.size.max(1) as u64 - 1));
            for line in (first >> LINE_SHIFT..=last >> LINE_SHIFT).rev().take(SETS) {
                latest[line as usize % SETS] = line;
            }
        }
        rest
    }
}

/// Reads one-word records that stay within a line. Returns how many it read, and how many it kept.
#[inline(never)]
fn sift(
    piece: &[AtomicU64],
    sieves: &mut [Sieve],
    latest: &mut [u64; SETS],
    kept: &mut [u64; PIECE],
) -> (usize, usize) {
    let near = sieves.len().min(LONG as usize);
    let (sieves, mut count) = (&mut sieves[..near], 0);
    for (used, word) in piece.iter().map(|word| word.load(Relaxed)).enumerate() {
        let Some(sieve) = sieves.get_mut((word >> 48) as usize) else { return (used, count) };
        let address = word.wrapping_add(sieve.addend);
        if address % 64 + (sieve.addend >> 56) >= 64 {
            return (used, count);
        }
        let line = (address & ADDRESS_BITS) >> LINE_SHIFT;
        let (own, of_set) = (
            std::mem::replace(&mut sieve.last_line, line),
            std::mem::replace(&mut latest[line as usize % SETS], line),
        );
        // No branch depends on the outcome, which cannot be predicted.
        kept[count % PIECE] = word;
        count += usize::from((own ^ line) | (of_set ^ line) != 0);
    }
    (piece.len(), count)
}
