//! The chunk table: which bytes each mode uses, in order.

use super::PlanError;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};
use std::cmp::Reverse;

/// In one mode. Real models have some hundreds.
const MOST_CHUNKS: usize = 100_000;
/// Sums of sizes and offsets below this cannot overflow.
const LARGEST_NUMBER: u64 = 1 << 46;
const PAGE_BYTES: u64 = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mode {
    Prefill,
    Decode,
}

impl Mode {
    pub const ALL: [Self; 2] = [Self::Prefill, Self::Decode];

    pub fn name(self) -> &'static str {
        ["PREFILL", "DECODE"][self as usize]
    }

    pub(super) fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name.trim()))
    }
}

#[derive(Debug, Clone, Default, PartialEq, serde::Serialize)]
pub struct Chunk {
    #[serde(rename = "chunk_index")]
    pub index: u64,
    pub origin_offset: u64,
    pub origin_size: u64,
    pub aligned_offset: u64,
    pub aligned_size: u64,
    pub offset_adjust: u64,
    pub weights_id: u64,
    /// From its first use to that of the next chunk.
    #[serde(skip)]
    pub compute_ms: Option<f64>,
}

impl Chunk {
    /// For bytes of a file that has no header before its offsets begin.
    pub fn of_range(index: u64, weights_id: u64, offset: u64, size: u64) -> Self {
        let offset_adjust = offset % PAGE_BYTES;
        Self {
            index,
            origin_offset: offset,
            origin_size: size,
            aligned_offset: offset - offset_adjust,
            aligned_size: (offset_adjust + size).next_multiple_of(PAGE_BYTES),
            offset_adjust,
            weights_id,
            compute_ms: None,
        }
    }

    /// Whether one read of both sizes, from this chunk's start, holds `next` too.
    pub(super) fn adjoins(&self, next: &Self) -> bool {
        next.origin_offset >= self.origin_offset + self.origin_size
            && (self.aligned_offset..=self.aligned_offset + self.aligned_size)
                .contains(&next.aligned_offset)
            && next.origin_offset - (self.origin_offset + self.origin_size) < PAGE_BYTES
    }

    /// Whether a plan may join them. The runtime's own planner allows no padding between them.
    pub(super) fn touches(&self, next: &Self) -> bool {
        self.adjoins(next) && next.origin_offset == self.origin_offset + self.origin_size
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ChunkTable {
    /// Carried over into a plan.
    pub metadata: Map<String, Value>,
    /// By [`Mode`], in order of use.
    pub modes: [Vec<Chunk>; 2],
}

impl ChunkTable {
    /// A plan is a table too, and may bring compute times.
    pub fn parse(text: &str) -> Result<Self, PlanError> {
        Self::from_json(&parse_json(text)?)
    }

    pub(super) fn from_json(root: &Value) -> Result<Self, PlanError> {
        // The oldest plans have their chunks where the groups are now.
        let has_lists =
            |lists: &&Value| lists.as_object().is_some_and(|it| it.values().any(Value::is_array));
        let lists = root.get("weight_chunks").or(root.get("prefetch_plan").filter(has_lists));
        let missing =
            || PlanError("it is no chunk table: it lacks the object `weight_chunks`".into());
        let mut table = Self {
            metadata: root.get("metadata").and_then(Value::as_object).cloned().unwrap_or_default(),
            ..Self::default()
        };
        for (name, list) in lists.and_then(Value::as_object).ok_or_else(missing)? {
            let unknown = || {
                PlanError(format!(
                    "`weight_chunks` has the mode `{name}`; expected PREFILL or DECODE"
                ))
            };
            let mode = Mode::parse(name).ok_or_else(unknown)?;
            let list = list
                .as_array()
                .ok_or_else(|| PlanError(format!("{name} is not a list of chunks")))?;
            if list.len() > MOST_CHUNKS {
                return Err(PlanError(format!(
                    "{name} has {} chunks; the limit is {MOST_CHUNKS}",
                    list.len()
                )));
            }
            let chunks = list.iter().enumerate().map(|(position, it)| chunk(mode, position, it));
            let mut chunks = chunks.collect::<Result<Vec<_>, _>>()?;
            // Old plans list them by offset. They are numbered in order of use.
            let has_groups = root["prefetch_plan"][name].is_object();
            if !has_groups && list.iter().all(|chunk| chunk.get("io_order").is_some()) {
                chunks.sort_by_key(|chunk| chunk.index);
            }
            refuse_repeats(mode, &chunks)?;
            table.modes[mode as usize] = chunks;
        }
        if table.modes.iter().all(Vec::is_empty) {
            Err(PlanError("the table has no chunks".into()))
        } else {
            Ok(table)
        }
    }

    pub fn chunks(&self, mode: Mode) -> &[Chunk] {
        &self.modes[mode as usize]
    }

    pub fn buffer_bytes(&self) -> Option<u64> {
        self.metadata
            .get("weight_chunk_buffer_size")
            .and_then(whole_number)
            .filter(|&bytes| bytes > 0)
    }

    /// The path of the model, on the machine that made the table.
    pub fn model(&self) -> Option<&str> {
        self.metadata.get("model")?.as_str()
    }

    /// All chunks in order of first use, each with its mode.
    pub(super) fn all(&self) -> impl Iterator<Item = (Mode, &Chunk)> {
        Mode::ALL.into_iter().flat_map(|mode| self.chunks(mode).iter().map(move |it| (mode, it)))
    }

    /// The first chunk that has no compute time.
    pub fn untimed(&self) -> Option<String> {
        self.all().find(|(_, it)| it.compute_ms.is_none()).map(|(mode, chunk)| label(mode, chunk))
    }

    /// The two chunks in a row that need the most buffer: their names, and the bytes.
    pub fn largest_pair(&self) -> (String, u64) {
        let again = self.all().find_or_first(|&(mode, _)| mode == Mode::Decode);
        let sized = self
            .all()
            .chain(again)
            .tuple_windows()
            .map(|(a, b)| (a, b, a.1.aligned_size + if a == b { 0 } else { b.1.aligned_size }));
        let Some((a, b, bytes)) = sized.min_by_key(|pair| Reverse(pair.2)) else {
            return Default::default();
        };
        (format!("{} and {}", label(a.0, a.1), label(b.0, b.1)), bytes)
    }
}

/// `DECODE chunk 140 (offset 2827862016)`
pub(super) fn label(mode: Mode, chunk: &Chunk) -> String {
    format!("{} chunk {} (offset {})", mode.name(), chunk.index, chunk.origin_offset)
}

pub(super) fn parse_json(text: &str) -> Result<Value, PlanError> {
    serde_json::from_str(text).map_err(|cause| {
        if cause.is_eof() {
            PlanError(format!("it is cut off at offset {}: {cause}", text.len()))
        } else {
            PlanError(format!("it is not JSON: {cause}"))
        }
    })
}

/// Tools that pass JSON through floats or spreadsheets write `4096.0` or `"4096"`.
pub(super) fn whole_number(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0 && number < LARGEST_NUMBER as f64)
        .then_some(number as u64)
}

fn chunk(mode: Mode, position: usize, value: &Value) -> Result<Chunk, PlanError> {
    let index = value.get("chunk_index").and_then(whole_number).unwrap_or(position as u64);
    let wrong = |problem: String| PlanError(format!("{} chunk {index} {problem}", mode.name()));
    let number = |name: &str| match value.get(name) {
        None => Err(wrong(format!("lacks `{name}`"))),
        Some(found) => whole_number(found).ok_or_else(|| {
            wrong(format!("has `{name}` {found}; expected a whole number below 2^46"))
        }),
    };
    let optional = |name: &str| value.get(name).map_or(Ok(0), |_| number(name));
    let time = value.get("avg_compute_time").filter(|time| !time.is_null()).map(|time| {
        time.as_f64()
            .filter(|ms| (0.0..1e12).contains(ms))
            .ok_or_else(|| wrong(format!("has the compute time {time}")))
    });
    let chunk = Chunk {
        index: number("chunk_index")?,
        origin_offset: number("origin_offset")?,
        origin_size: number("origin_size")?,
        aligned_offset: number("aligned_offset")?,
        aligned_size: number("aligned_size")?,
        offset_adjust: optional("offset_adjust")?,
        weights_id: value.get("weights_id").and_then(Value::as_u64).unwrap_or(0),
        compute_ms: time.transpose()?,
    };
    if chunk.aligned_size >= (chunk.offset_adjust + chunk.origin_size).max(1) {
        Ok(chunk)
    } else {
        Err(wrong(format!(
            "has an `aligned_size` of {}, too small for its data",
            chunk.aligned_size
        )))
    }
}

/// The runtime finds a chunk by its offset, and gives it one group in each mode.
fn refuse_repeats(mode: Mode, chunks: &[Chunk]) -> Result<(), PlanError> {
    let mut seen = FxHashMap::default();
    for chunk in chunks {
        for (key, what) in [((0, chunk.origin_offset), "offset"), ((1, chunk.index), "index")] {
            if let Some(earlier) = seen.insert(key, chunk) {
                let (chunk, earlier) = (label(mode, chunk), label(mode, earlier));
                return Err(PlanError(format!("{chunk} has the same {what} as {earlier}")));
            }
        }
    }
    Ok(())
}
