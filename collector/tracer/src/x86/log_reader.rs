//! Turns a log into accesses. In exact mode its speed is the recording's.

use super::log::{Form, LONG, Probe};
use memlens_rows::{
    Access, AccessKind, FIXED_SITE, LONG_COPY_BYTES, RuntimeAddress, SiteId, TOUCH_SITE_SHIFT,
    touch,
};
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const LINE_SHIFT: u32 = 6;
/// Touches are handed on in pieces that stay in the first-level cache.
const PIECE: usize = 512;

/// All that `unpack` needs of a probe, so that the hot ones stay in cache.
#[derive(Clone, Copy)]
struct Packing {
    /// Its low 48 bits, added to a record's, give the address. Its top byte is four times the
    /// first offset in a line from which the access would cross into the next, or 255.
    addend: u64,
    /// A touch of line 0 by its site.
    site: u64,
}

/// Crosses a line wherever it starts, which sends it the slow way.
const NOT_SHORT: Packing = Packing { addend: 0, site: 0 };
/// Is no access at all, and is passed over.
const RETURN_ADDRESS: Packing = Packing { addend: 0, site: u64::MAX };
const ADDRESS_BITS: u64 = (1 << 48) - 1;
const LINE_BITS: u64 = (1 << TOUCH_SITE_SHIFT) - 1;

#[derive(Clone, Copy, Default)]
struct Short {
    site: SiteId,
    size: u8,
    operand: u8,
    loads: bool,
    stores: bool,
}

impl Short {
    fn access(self, address: u64, is_load: bool) -> Access {
        let kind = if is_load { AccessKind::Load } else { AccessKind::Store };
        Access {
            addr: RuntimeAddress(address),
            site: self.site,
            size: self.size.into(),
            kind,
            operand: self.operand,
        }
    }
}

#[derive(Default)]
pub struct Reader {
    /// By probe.
    shorts: Vec<Short>,
    packings: Vec<Packing>,
    /// The probes whose addends hold `fs_base`.
    thread_local: Vec<u32>,
    fs_base: u64,
    /// Logs that ended in nonsense, which takes a stray write by the program.
    pub damaged: u64,
    /// For each `ret` that was read: the index of its access, and where it went.
    pub returns: Vec<(usize, u64)>,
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
    let is_sound = words > 1 || !matches!(probes.get(number)?.form, Form::Long(_));
    log.split_at_checked(words).filter(|_| is_sound).map(|(record, rest)| (number, record, rest))
}

impl Reader {
    pub fn known(&self) -> usize {
        self.shorts.len()
    }

    /// Unless the stream `is_whole`, the touches of frame slots and globals lose their sites.
    pub fn learn(&mut self, probe: &Probe, site: SiteId, is_whole: bool) {
        let (mut short, mut packing) = (Short { site, ..Short::default() }, NOT_SHORT);
        packing.site = touch(site, 0);
        if let Form::Short { operand, number, addend, is_fixed } = probe.form {
            short = Short {
                site,
                size: operand.size as u8,
                operand: number,
                loads: operand.loads,
                stores: operand.stores,
            };
            if !is_whole && is_fixed {
                packing.site = touch(FIXED_SITE, 0);
            }
            let crosses_from = (4 * (65 - u64::from(operand.size))).min(255);
            packing.addend = moved(crosses_from << 56, addend);
            if operand.thread_local {
                packing.addend = moved(packing.addend, self.fs_base);
                self.thread_local.push(self.shorts.len() as u32);
            }
        }
        self.shorts.push(short);
        self.packings.push(if matches!(probe.form, Form::ReturnAddress) {
            RETURN_ADDRESS
        } else {
            packing
        });
    }

    /// Says whose logs come next.
    pub fn set_fs_base(&mut self, fs_base: u64) {
        let change = fs_base.wrapping_sub(std::mem::replace(&mut self.fs_base, fs_base));
        for &probe in self.thread_local.iter().filter(|_| change != 0) {
            let packing = &mut self.packings[probe as usize];
            packing.addend = moved(packing.addend, change);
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
            let value = record[record.len() - 1].load(Relaxed);
            let address = value.wrapping_add(self.packings[number].addend) & ADDRESS_BITS;
            match &probes[number].form {
                Form::Long(unusual) => unusual.expand(short.site, record, self.fs_base, into),
                Form::ReturnAddress => self.returns.push((into.len(), address)),
                Form::Short { .. } => {
                    into.extend(short.loads.then(|| short.access(address, true)));
                    into.extend(short.stores.then(|| short.access(address, false)));
                }
            }
            log = rest;
        }
        log
    }

    /// The log from its first long copy on.
    pub fn find_long_copy<'a>(
        &self,
        mut log: &'a [AtomicU64],
        probes: &[Probe],
    ) -> Option<&'a [AtomicU64]> {
        let mut accesses = Vec::new();
        loop {
            let (number, record, rest) = split(log, probes)?;
            if let Form::Long(unusual) = &probes[number].form {
                unusual.expand(SiteId::default(), record, self.fs_base, &mut accesses);
            }
            if accesses.drain(..).any(|access| access.size >= LONG_COPY_BYTES) {
                return Some(log);
            }
            log = rest;
        }
    }

    /// Hands on every line that the log's accesses touch, as [`crate::Observer::stream`] takes them.
    /// It stops once ranges have given `most` of them.
    pub fn read_touches(
        &mut self,
        mut log: &[AtomicU64],
        probes: &[Probe],
        mut most: u64,
        stream: &mut dyn FnMut(&[u64]),
    ) {
        let (mut touches, mut count, mut accesses) = ([0; PIECE], 0, Vec::new());
        while !log.is_empty() {
            (log, count) = unpack(log, &self.packings, &mut touches, count);
            if count < PIECE {
                accesses.clear();
                log = self.read(log, probes, &mut accesses, 1);
                // An access that both loads and stores touches its lines once.
                accesses.dedup_by_key(|access| (access.addr, access.operand));
                for access in accesses.iter().filter(|access| access.kind != AccessKind::Prefetch) {
                    let last = access.addr.0.saturating_add(u64::from(access.size.max(1)) - 1);
                    for line in access.addr.0 >> LINE_SHIFT..=last >> LINE_SHIFT {
                        if count == PIECE {
                            stream(&touches[..std::mem::take(&mut count)]);
                        }
                        touches[count] = touch(access.site, line);
                        (count, most) = (count + 1, most - 1);
                        if most == 0 {
                            return stream(&touches[..count]);
                        }
                    }
                }
            }
            if count == PIECE || log.is_empty() && count > 0 {
                stream(&touches[..std::mem::take(&mut count)]);
            }
        }
    }
}

/// Appends to the first `count` touches, until there is no room or a record is not of one access
/// within one line. Returns the rest of the log, and the new count.
#[inline(never)]
fn unpack<'a>(
    log: &'a [AtomicU64],
    packings: &[Packing],
    touches: &mut [u64; PIECE],
    mut count: usize,
) -> (&'a [AtomicU64], usize) {
    let (near, mut read) = (&packings[..packings.len().min(LONG as usize)], 0);
    let pack = |value: u64, packing: &Packing| {
        let address = value.wrapping_add(packing.addend);
        ((address as u8).wrapping_mul(4) < (packing.addend >> 56) as u8)
            .then_some(address >> LINE_SHIFT & LINE_BITS | packing.site)
    };
    loop {
        let mut done = 0;
        for (word, touch) in log[read..].iter().zip(&mut touches[count..]) {
            // The log is in another core's cache.
            // SAFETY: a prefetch never faults.
            unsafe {
                _mm_prefetch(std::ptr::from_ref(word).wrapping_add(PIECE).cast(), _MM_HINT_T0)
            };
            let word = word.load(Relaxed);
            let Some(packed) =
                near.get((word >> 48) as usize).and_then(|packing| pack(word, packing))
            else {
                break;
            };
            (*touch, done) = (packed, done + 1);
        }
        (read, count) = (read + done, count + done);
        let next = log.get(read).and_then(|word| near.get((word.load(Relaxed) >> 48) as usize));
        if next.is_some_and(|packing| packing.site == RETURN_ADDRESS.site) {
            read += 1;
            continue;
        }
        // In a large program, probes outnumber what one word can hold.
        let far = log[read..].first_chunk().and_then(|[header, value]| {
            let header = header.load(Relaxed);
            let packing =
                packings.get(header as u32 as usize).filter(|_| (header >> 48) as u32 == LONG)?;
            pack(value.load(Relaxed), packing)
        });
        let (Some(packed), Some(touch)) = (far, touches.get_mut(count)) else {
            return (&log[read..], count);
        };
        (*touch, read, count) = (packed, read + 2, count + 1);
    }
}
