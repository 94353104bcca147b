//! The lines or functions of an index, kept compressed. A large profile has half a million lines,
//! and their measures would take 400 bytes each.

use memlens_rows::Totals;
use std::io;

const BLOCK_BYTES: usize = 1 << 20;
/// A row begins with so many numbers, each after a byte that says whether it is known.
const NUMBERS: usize = 13;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct IndexRow<'a> {
    pub file: Option<u32>,
    pub line: Option<u32>,
    pub function: Option<&'a str>,
    pub module: u32,
    pub totals: Totals,
    /// As JSON.
    pub measures: &'a str,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct PackedRows {
    /// Each with its unpacked length.
    blocks: Vec<(Box<[u8]>, usize)>,
    /// The rows since.
    recent: Vec<u8>,
}

impl PackedRows {
    pub fn push(&mut self, row: IndexRow<'_>) -> io::Result<()> {
        let IndexRow { file, line, function, module, totals, measures } = row;
        let numbers: [Option<u64>; NUMBERS] = [
            file.map(u64::from),
            line.map(u64::from),
            Some(module.into()),
            function.map(|name| name.len() as u64),
            Some(measures.len() as u64),
            Some(totals.loads),
            Some(totals.stores),
            totals.time_ns,
            totals.cost_ns,
            Some(totals.samples),
            Some(totals.minor_faults),
            Some(totals.major_faults),
            Some(totals.fault_time_ns),
        ];
        for number in numbers {
            self.recent.push(number.is_some().into());
            self.recent.extend_from_slice(&number.unwrap_or(0).to_le_bytes());
        }
        self.recent.extend_from_slice(function.unwrap_or_default().as_bytes());
        self.recent.extend_from_slice(measures.as_bytes());
        if self.recent.len() >= BLOCK_BYTES {
            // A copy, since the compressor's buffer has room for the worst case.
            let block = zstd::bulk::compress(&self.recent, 1)?.as_slice().into();
            self.blocks.push((block, self.recent.len()));
            self.recent.clear();
        }
        Ok(())
    }

    pub fn for_each<E>(
        &self,
        failed: impl Fn(io::Error) -> E,
        mut take: impl FnMut(IndexRow<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut rows = |mut bytes: &[u8]| {
            while !bytes.is_empty() {
                take(unpack(&mut bytes).ok_or_else(|| failed(io::ErrorKind::InvalidData.into()))?)?;
            }
            Ok(())
        };
        for (block, length) in &self.blocks {
            rows(&zstd::bulk::decompress(block, *length).map_err(&failed)?)?;
        }
        rows(&self.recent)
    }
}

/// Takes the first row off `bytes`.
fn unpack<'a>(bytes: &mut &'a [u8]) -> Option<IndexRow<'a>> {
    let mut numbers = [None; NUMBERS];
    for number in &mut numbers {
        let (&[is_known, value @ ..], rest) = bytes.split_first_chunk::<9>()?;
        (*number, *bytes) = ((is_known != 0).then_some(u64::from_le_bytes(value)), rest);
    }
    let [file, line, module, function_bytes, measures_bytes, totals @ ..] = numbers;
    let [loads, stores, time_ns, cost_ns, samples, minor_faults, major_faults, fault_time_ns] =
        totals;
    let mut text = |length: u64| str::from_utf8(bytes.split_off(..length as usize)?).ok();
    Some(IndexRow {
        file: file.map(|file| file as u32),
        line: line.map(|line| line as u32),
        function: function_bytes.and_then(&mut text),
        measures: text(measures_bytes?)?,
        module: module? as u32,
        totals: Totals {
            loads: loads?,
            stores: stores?,
            time_ns,
            cost_ns,
            samples: samples?,
            minor_faults: minor_faults?,
            major_faults: major_faults?,
            fault_time_ns: fault_time_ns?,
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_as_they_were_across_blocks() {
        let long = "x".repeat(BLOCK_BYTES);
        let totals = Totals {
            loads: 1,
            stores: 2,
            time_ns: Some(0),
            cost_ns: None,
            samples: u64::MAX,
            minor_faults: 4,
            major_faults: 5,
            fault_time_ns: 6,
        };
        let bare =
            IndexRow { file: None, line: None, function: None, module: 7, totals, measures: "{}" };
        let placed = IndexRow { file: Some(0), line: Some(8), function: Some(""), ..bare };
        let rows = [bare, IndexRow { function: Some(&long), ..placed }, placed];
        let (mut packed, mut expected) = (PackedRows::default(), rows.into_iter());
        rows.into_iter().try_for_each(|row| packed.push(row)).unwrap();
        let compare = |row: IndexRow<'_>| {
            assert!(Some(row) == expected.next());
            Ok(())
        };
        packed.for_each(|cause| cause, compare).unwrap();
        assert_eq!((expected.len(), packed.blocks.len()), (0, 1));
    }
}
