//! A `PERF_RECORD_SAMPLE`, in the order in which the kernel writes its fields.

use super::attr::{Attr, has};
use super::fields::{Fields, known};

const READ_TIMES: u64 = 0b11;
const READ_ID_AND_LOST: u64 = 1 << 2 | 1 << 4;
const READ_ID: u64 = 1 << 2;
const READ_GROUP: u64 = 1 << 3;
const BRANCH_CALL_STACK: u64 = 1 << 11;
const BRANCH_HW_INDEX: u64 = 1 << 17;
const BRANCH_COUNTERS: u64 = 1 << 19;
/// Entries from here up say whose addresses follow: the kernel's, the user's, a guest's.
const CONTEXT_MARKS: u64 = 4095u64.wrapping_neg();

#[derive(Debug, Default)]
pub struct Sample<'a> {
    pub ip: Option<u64>,
    pub pid: Option<u32>,
    pub thread: Option<u32>,
    pub cpu: Option<u32>,
    pub time_ns: Option<u64>,
    pub addr: Option<u64>,
    pub period: Option<u64>,
    pub weight: Option<u64>,
    pub data_source: Option<u64>,
    /// Those that the event asks for, in the order of their numbers.
    pub user_registers: &'a [[u8; 8]],
    pub raw: &'a [u8],
    pub aux: &'a [u8],
    /// A copy of the top of the stack, as from `--call-graph dwarf`.
    pub stack: &'a [u8],
    /// Each member of the event's group, as from `-e '{a,b}:S'`: its count so far, its id, and
    /// perhaps one more word.
    members: Option<std::slice::Chunks<'a, [u8; 8]>>,
    chain: Option<&'a [[u8; 8]]>,
    /// The calls that have not returned, as from `--call-graph lbr`: source, target and flags.
    calls: &'a [[u8; 8]],
}

impl<'a> Sample<'a> {
    /// `None` if the record is shorter than its fields.
    #[inline]
    pub fn parse(event: &Attr, body: &'a [u8]) -> Option<Self> {
        let mut fields = Fields(body);
        let word = |fields: &mut Fields<'_>, field| {
            if event.has(field) { fields.u64().map(Some) } else { Some(None) }
        };
        let mut sample = Self::default();
        word(&mut fields, has::IDENTIFIER)?;
        sample.ip = word(&mut fields, has::IP)?;
        let task = word(&mut fields, has::TID)?;
        sample.pid = task.and_then(|task| known(task as u32));
        sample.thread = task.and_then(|task| known((task >> 32) as u32));
        sample.time_ns = word(&mut fields, has::TIME)?;
        sample.addr = word(&mut fields, has::ADDR)?;
        word(&mut fields, has::ID)?;
        word(&mut fields, has::STREAM_ID)?;
        sample.cpu = word(&mut fields, has::CPU)?.and_then(|cpu| known(cpu as u32));
        sample.period = word(&mut fields, has::PERIOD)?.or(event.fixed_period());
        if event.has(has::READ) {
            let count = |bits: u64| u64::from((event.read_format & bits).count_ones());
            let values = if event.read_format & READ_GROUP != 0 { fields.u64()? } else { 1 };
            fields.words(count(READ_TIMES))?;
            let width = 1 + count(READ_ID_AND_LOST);
            let words = fields.words(values.checked_mul(width)?)?;
            sample.members =
                (count(READ_GROUP | READ_ID) == 2).then(|| words.chunks(width as usize));
        }
        if let Some(length) = word(&mut fields, has::CALLCHAIN)? {
            sample.chain = Some(fields.words(length)?);
        }
        if event.has(has::RAW) {
            let length = fields.u32()?;
            sample.raw = fields.bytes(length.into())?;
        }
        if let Some(count) = word(&mut fields, has::BRANCH_STACK)? {
            let asked = |bit: u64| event.branch_sample_type & bit != 0;
            fields.words(asked(BRANCH_HW_INDEX).into())?;
            let branches = fields.words(count.checked_mul(3)?)?;
            fields.words(if asked(BRANCH_COUNTERS) { count } else { 0 })?;
            sample.calls = if asked(BRANCH_CALL_STACK) { branches } else { &[] };
        }
        if word(&mut fields, has::REGS_USER)?.is_some_and(|abi| abi != 0) {
            sample.user_registers = fields.words(event.user_registers.count_ones().into())?;
        }
        if let Some(length @ 1..) = word(&mut fields, has::STACK_USER)? {
            let room = fields.bytes(length)?;
            sample.stack = &room[..fields.u64()?.min(length) as usize];
        }
        // Of the structure, the low half is the cache's latency and the rest the pipeline's.
        let mask = if event.has(has::WEIGHT_STRUCT) { u32::MAX.into() } else { u64::MAX };
        sample.weight = word(&mut fields, has::WEIGHT | has::WEIGHT_STRUCT)?.map(|w| w & mask);
        sample.data_source = word(&mut fields, has::DATA_SRC)?;
        if event.has(has::AUX) {
            word(&mut fields, has::TRANSACTION)?;
            if word(&mut fields, has::REGS_INTR)?.is_some_and(|abi| abi != 0) {
                fields.words(event.interrupt_registers.count_ones().into())?;
            }
            for field in [has::PHYS_ADDR, has::CGROUP, has::DATA_PAGE_SIZE, has::CODE_PAGE_SIZE] {
                word(&mut fields, field)?;
            }
            let length = fields.u64()?;
            sample.aux = fields.bytes(length)?;
        }
        Some(sample)
    }

    /// The id and the count so far of each other event of its group.
    pub fn followers(&self) -> impl Iterator<Item = (u64, u64)> {
        let members = self.members.clone().into_iter().flatten().skip(1);
        members.map(|words| (u64::from_le_bytes(words[1]), u64::from_le_bytes(words[0])))
    }

    /// An address inside each call that led here, innermost first.
    pub fn callers(&self) -> Option<impl Iterator<Item = u64>> {
        let has_calls = !self.calls.is_empty();
        let mut follows_mark = false;
        let frame = move |word: &[u8; 8]| {
            let address = u64::from_le_bytes(*word);
            let is_interrupted = std::mem::replace(&mut follows_mark, address >= CONTEXT_MARKS);
            // A return address may lie on the next line, or in the next function.
            let address = address.checked_sub(u64::from(!is_interrupted));
            address.filter(|_| !follows_mark)
        };
        // The chain begins at the sample's own place.
        let chain = self.chain.or(has_calls.then_some(&[]))?.iter().filter_map(frame).skip(1);
        Some(chain.chain(self.calls.iter().step_by(3).map(|&from| u64::from_le_bytes(from))))
    }
}
