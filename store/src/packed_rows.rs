//! The lines or functions of an index, kept compressed. A large profile has half a million lines,
//! and their measures would take 400 bytes each.

use memlens_rows::{FileId, Measures, ModuleId, Totals};
use serde::{Deserialize, Serialize};
use std::io;

const BLOCK_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct IndexRow<'a> {
    pub file: Option<FileId>,
    pub line: Option<u32>,
    pub function: Option<&'a str>,
    pub module: ModuleId,
    /// Of its [charged](Measures::charged) measures.
    pub totals: Totals,
    pub total_cost_ns: Option<u64>,
    /// As JSON.
    pub measures: &'a str,
}

#[derive(Default)]
pub(crate) struct PackedRows {
    /// Each with its unpacked length.
    blocks: Vec<(Box<[u8]>, usize)>,
    /// The rows since.
    recent: Vec<u8>,
}

impl PackedRows {
    pub fn push(
        &mut self,
        file: Option<FileId>,
        line: Option<u32>,
        function: Option<&str>,
        module: ModuleId,
        measures: &Measures,
    ) -> io::Result<()> {
        let (totals, total_cost_ns) =
            (Totals::of([measures.charged()]), measures.distinct_total_ns());
        let measures = &serde_json::to_string(measures)?;
        let row = IndexRow { file, line, function, module, totals, total_cost_ns, measures };
        self.recent =
            postcard::to_extend(&row, std::mem::take(&mut self.recent)).map_err(invalid)?;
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
                let row;
                (row, bytes) =
                    postcard::take_from_bytes(bytes).map_err(invalid).map_err(&failed)?;
                take(row)?;
            }
            Ok(())
        };
        for (block, length) in &self.blocks {
            rows(&zstd::bulk::decompress(block, *length).map_err(&failed)?)?;
        }
        rows(&self.recent)
    }
}

fn invalid(cause: postcard::Error) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_as_they_were_across_blocks() {
        let long = "x".repeat(BLOCK_BYTES);
        let measures = Measures { time_ns: Some(0), samples: u64::MAX, ..Measures::default() };
        let names = [None, Some(&*long), Some("")];
        let (mut packed, mut expected) = (PackedRows::default(), names.into_iter());
        for name in names {
            packed.push(None, Some(8), name, ModuleId(7), &measures).unwrap();
        }
        let compare = |row: IndexRow<'_>| {
            assert!(Some(row.function) == expected.next());
            assert_eq!((row.file, row.line, row.module), (None, Some(8), ModuleId(7)));
            assert_eq!(row.totals, Totals::of([&measures]));
            assert_eq!(serde_json::from_str::<Measures>(row.measures).unwrap(), measures);
            Ok(())
        };
        packed.for_each(|cause| cause, compare).unwrap();
        assert_eq!((expected.len(), packed.blocks.len()), (0, 1));
    }
}
