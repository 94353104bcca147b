//! Finds the `ptwrite` packets in an Intel Processor Trace, without following the program's flow.

use memchr::memmem;
use memlens_os::perf::Fields;

const SYNC: [u8; 16] = *b"\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Write {
        ip: u64,
        payload: u64,
        ticks: Option<u64>,
    },
    /// Packets were lost, so the writes on either side are not neighbours.
    Gap,
}

#[derive(Default)]
pub struct Decoder {
    is_in_step: bool,
    /// Addresses are written as their difference from the last one.
    last_ip: u64,
    /// A payload that waits for the packet with its address.
    waiting: Option<u64>,
    ticks: Option<u64>,
    /// The size of the items of a block of PEBS data, inside one.
    block_item_bytes: Option<u64>,
    pub errors: u64,
    pub writes_without_ip: u64,
}

enum Stop {
    NeedsMore,
    Damaged,
}

impl Decoder {
    /// The next bytes do not continue the last ones.
    pub fn restart(&mut self) {
        (self.is_in_step, self.waiting) = (false, None);
    }

    /// Appends what ends in `bytes`, and returns the rest: an incomplete packet.
    pub fn decode<'a>(&mut self, bytes: &'a [u8], items: &mut Vec<Item>) -> &'a [u8] {
        let mut fields = Fields(bytes);
        loop {
            if !self.is_in_step {
                let Some(at) = memmem::find(fields.0, &SYNC) else {
                    return &fields.0[fields.0.len().saturating_sub(SYNC.len() - 1)..];
                };
                fields.0 = &fields.0[at..];
                self.is_in_step = true;
                items.push(Item::Gap);
            }
            let rest = fields.0;
            match self.packet(&mut fields, items) {
                Ok(()) => {}
                Err(Stop::NeedsMore) => return rest,
                Err(Stop::Damaged) => {
                    self.errors += 1;
                    self.restart();
                    fields.0 = &rest[1..];
                }
            }
        }
    }

    fn packet(&mut self, fields: &mut Fields<'_>, items: &mut Vec<Item>) -> Result<(), Stop> {
        let mut take = |bytes| fields.number(bytes).ok_or(Stop::NeedsMore);
        let header = take(1)? as u8;
        match header {
            0x02 => return self.extended(fields, items),
            _ if header & 7 == 4 => _ = take(self.block_item_bytes.unwrap_or(0))?,
            // Padding, or the outcomes of branches.
            _ if header & 1 == 0 => {}
            // A count of cycles, whose every byte says if another follows.
            _ if header & 3 == 3 => {
                let (mut more, mut length) = (header & 4 != 0, 1);
                while more && length < 10 {
                    (more, length) = (take(1)? & 1 != 0, length + 1);
                }
            }
            0x19 => self.ticks = Some(take(7)?),
            0x59 | 0x99 => _ = take(1)?,
            _ if matches!(header & 0x1f, 0x01 | 0x0d | 0x11 | 0x1d) => {
                let ip = match header >> 5 {
                    0 => return Ok(()),
                    1 => self.last_ip >> 16 << 16 | take(2)?,
                    2 => self.last_ip >> 32 << 32 | take(4)?,
                    3 => ((take(6)? << 16).cast_signed() >> 16).cast_unsigned(),
                    4 => self.last_ip >> 48 << 48 | take(6)?,
                    6 => take(8)?,
                    _ => return Err(Stop::Damaged),
                };
                self.last_ip = ip;
                if let Some(payload) = self.waiting.take_if(|_| header & 0x1f == 0x1d) {
                    items.push(Item::Write { ip, payload, ticks: self.ticks });
                }
            }
            _ => return Err(Stop::Damaged),
        }
        Ok(())
    }

    fn extended(&mut self, fields: &mut Fields<'_>, items: &mut Vec<Item>) -> Result<(), Stop> {
        let header = fields.number(1).ok_or(Stop::NeedsMore)? as u8;
        let length = match header {
            0x23 | 0x33 | 0x62 | 0x83 | 0xb3 | 0xe2 | 0xf3 => 0,
            0x63 => 1,
            0x03 | 0x13 | 0x22 => 2,
            0x12 | 0x92 => 4,
            0x73 | 0xa2 | 0xc8 => 5,
            0x43 | 0xa3 => 6,
            0x32 | 0xb2 | 0xc2 => 8,
            0x53 | 0xc3 => 9,
            0x82 => 14,
            _ => return Err(Stop::Damaged),
        };
        let payload = fields.bytes(length).ok_or(Stop::NeedsMore)?;
        match header {
            0x82 if payload != &SYNC[2..] => return Err(Stop::Damaged),
            0x82 => (self.last_ip, self.block_item_bytes) = (0, None),
            0x92 | 0xb2 => self.waiting = Fields(payload).number(length),
            0x12 | 0x32 => self.writes_without_ip += 1,
            0x63 => self.block_item_bytes = Some(if payload[0] >> 7 == 1 { 4 } else { 8 }),
            0x33 | 0xb3 => self.block_item_bytes = None,
            // The processor's buffer overflowed.
            0xf3 => {
                (self.waiting, self.block_item_bytes) = (None, None);
                self.errors += 1;
                items.push(Item::Gap);
            }
            _ => {}
        }
        Ok(())
    }
}

/// The end of a snapshot of the trace, by which the next one is seen to overlap it.
#[derive(Default)]
pub struct Overlap(Vec<u8>);

impl Overlap {
    /// How many bytes at the start of this snapshot were in the last one.
    pub fn next(&mut self, snapshot: &[u8]) -> usize {
        let seen = memmem::find(snapshot, &self.0).map_or(0, |at| at + self.0.len());
        let last_sync = memmem::rfind(snapshot, &SYNC).unwrap_or(snapshot.len());
        let end = snapshot.iter().rposition(|&byte| byte != 0).map_or(0, |at| at + 1);
        // A short end, such as a bare mark, would be found anywhere.
        let tail = snapshot.get(last_sync..end).filter(|tail| (24..1 << 16).contains(&tail.len()));
        self.0 = tail.unwrap_or_default().to_vec();
        seen
    }
}
