//! The heap profiles of Valgrind's DHAT and of Rust's `dhat` crate.

use super::command;
use super::dhat_frame::{StackFrame, short};
use crate::profile::{MAX_DEPTH, add};
use crate::text::Json;
use crate::{BATCH_ROWS, BadRow, Format, ImportError, Input, Reader, Result, Rows};
use memlens_rows::*;
use memlens_symbols::{Contents, ModuleSymbols, SourceMap};
use serde::Deserialize;

pub static FORMAT: Format = Format {
    name: "dhat",
    title: "DHAT JSON, from Valgrind or the dhat crate",
    detect: |head| ["dhatFileVersion", "ftbl", "tbk"].iter().any(|key| head.has_json_key(key)),
    reader: Reader::Alone(read),
};

const MAX_POINTS: usize = 1 << 19;
const MAX_FRAMES: usize = 1 << 20;
/// For the frames' text, and for the stacks.
const MAX_KEPT_BYTES: usize = 128 << 20;
const MODULE: ModuleId = ModuleId(0);

/// What one call stack allocated.
#[derive(Deserialize)]
struct Point {
    #[serde(rename = "tb")]
    bytes: u64,
    #[serde(rename = "tbk")]
    blocks: u64,
    #[serde(rename = "gb")]
    peak_bytes: Option<u64>,
    #[serde(rename = "eb", alias = "fb")]
    end_bytes: Option<u64>,
    #[serde(rename = "rb")]
    read_bytes: Option<u64>,
    #[serde(rename = "wb")]
    written_bytes: Option<u64>,
    /// Innermost first.
    #[serde(rename = "fs")]
    stack: Vec<u32>,
}

#[derive(Default)]
struct Document {
    points: Vec<Point>,
    frames: Vec<String>,
    kept_bytes: usize,
}

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let (mut json, mut document) = (Json::open(input)?, Document::default());
    if !json.each_member(|key, json| document.member(key, json, rows))? {
        rows.cut_off(json.place());
    }
    if document.points.is_empty() {
        return Ok(());
    }
    document.send_objects(rows)?;
    document.send_totals(rows)
}

impl Document {
    /// False if the file is cut off.
    fn member(&mut self, key: &str, json: &mut Json, rows: &mut Rows<'_>) -> Result<bool> {
        // Version 1 has `aps` where version 2 has `pps`.
        if matches!(key, "pps" | "aps" | "ftbl") && json.eat(b'[')? {
            return self.list(key == "ftbl", json, rows);
        }
        let Some(value) = json.value()? else { return Ok(false) };
        let text = || serde_json::from_slice::<String>(value).unwrap_or_default();
        if key == "cmd" {
            rows.info.command = command(text().split(' '));
        }
        let cause = match key {
            "dhatFileVersion" if !matches!(value, b"1" | b"2" | b"2.0" | b"\"2\"") => {
                "its dhatFileVersion is neither 1 nor 2"
            }
            "mode" if !text().ends_with("heap") => {
                "it is no heap profile. Run DHAT with --mode=heap"
            }
            _ => return Ok(true),
        };
        Err(ImportError::at(&json.name, cause))
    }

    fn list(&mut self, is_frames: bool, json: &mut Json, rows: &mut Rows<'_>) -> Result<bool> {
        while !json.eat(b']')? {
            if !is_frames && let Some(point) = json.buffered_object()? {
                self.add_point(point);
            } else {
                let Some(text) = json.value()? else { return Ok(false) };
                if let Err(cause) = self.add(is_frames, &String::from_utf8_lossy(text)) {
                    rows.bad_row(json.place(), cause);
                }
            }
            if self.points.len() > MAX_POINTS
                || self.frames.len() > MAX_FRAMES
                || self.kept_bytes > MAX_KEPT_BYTES
            {
                let mebibytes = MAX_KEPT_BYTES >> 20;
                let limits = format!("{MAX_POINTS} stacks, {MAX_FRAMES} frames or {mebibytes} MiB");
                return Err(ImportError::at(
                    &json.name,
                    format!("it has more than {limits} of them"),
                ));
            }
        }
        Ok(true)
    }

    fn add(&mut self, is_frame: bool, text: &str) -> Result<(), BadRow> {
        if is_frame {
            // Stacks go by position, so a bad frame keeps its place.
            let frame = serde_json::from_str::<String>(text).ok();
            self.kept_bytes += text.len();
            self.frames.push(frame.clone().unwrap_or_default());
            return frame.map(drop).ok_or(BadRow::other("a frame must be a string"));
        }
        let point = serde_json::from_str(text).map(|point| self.add_point(point));
        point.map_err(|_| BadRow::other("an allocation site needs the numbers tb, tbk and fs"))
    }

    fn add_point(&mut self, mut point: Point) {
        point.stack.truncate(MAX_DEPTH);
        point.stack.shrink_to_fit();
        self.kept_bytes += 4 * point.stack.len();
        self.points.push(point);
    }

    fn send_objects(&self, rows: &mut Rows<'_>) -> Result<()> {
        // Sources are looked for near the program.
        let path = rows.options.binary.as_ref().map(|path| path.to_string_lossy().into_owned());
        let path = path.or(rows.info.command.first().cloned()).unwrap_or_default();
        let program = ModuleSymbols::at(path, Contents::Generated { perf_map: None });
        let frames: Vec<_> = self.frames.iter().map(|text| StackFrame::parse(text)).collect();
        let (mut sources, mut sites) = (SourceMap::default(), Vec::new());
        for point in &self.points {
            let stack: Vec<_> =
                point.stack.iter().filter_map(|&index| frames.get(index as usize)).collect();
            let own = stack.iter().position(|frame| !frame.is_library);
            let own =
                own.or_else(|| stack.iter().position(|frame| !frame.is_allocator)).unwrap_or(0);
            let (function, line) =
                stack.get(own).map_or((None, None), |frame| (frame.function, frame.line));
            let location =
                sources.locate_or_name(MODULE, &program, None, function.map(short), line);
            sites.push((location, stack.get(own + 1).copied()));
        }
        let (files, locations, stats) = sources.finish();
        let module = Module { has_lines: !files.is_empty(), ..program.row(MODULE) };
        [Batch::Modules(&[module]), Batch::Files(&files), Batch::Stats(&stats)]
            .into_iter()
            .try_for_each(|batch| rows.store_only(batch))?;
        let place = |id: u32| {
            let Location { function, frames, .. } = &locations[sites[id as usize].0.index()];
            let frame = frames.first();
            (frame.and_then(|it| it.file), frame.and_then(|it| it.line), function.as_deref())
        };
        let object = |&id: &u32| {
            let (file, line, function) = place(id);
            Object {
                id: ObjectId(id),
                name: function.unwrap_or("?").into(),
                function: function.map(String::from),
                file: file.map(|file| files[file.index()].path.clone()),
                line,
                caller: sites[id as usize].1.map(StackFrame::describe),
                ..self.points[id as usize].object()
            }
        };
        let mut ids = Vec::from_iter(0..self.points.len() as u32);
        for ids in ids.chunks(BATCH_ROWS) {
            rows.store_only(Batch::Objects(&Vec::from_iter(ids.iter().map(object))))?;
        }

        // Code without lines has a row for each function.
        let key = |&id: &u32| {
            let (file, line, function) = place(id);
            (file, line, function.filter(|_| line.is_none()))
        };
        let line = |ids: &&[u32]| {
            let ((file, line, function), mut measures) = (place(ids[0]), Measures::default());
            ids.iter().for_each(|&id| self.points[id as usize].charge(&mut measures));
            let function = function.map(String::from);
            LineMeasures { file, line, function, module: MODULE, measures }
        };
        ids.sort_by_key(key);
        for groups in Vec::from_iter(ids.chunk_by(|a, b| key(a) == key(b))).chunks(BATCH_ROWS) {
            let lines = Vec::from_iter(groups.iter().map(line));
            rows.store_only(Batch::Lines(&lines))?;
            rows.store_only(Batch::ProjectLines(&lines))?;
        }
        Ok(())
    }

    fn send_totals(&self, rows: &mut Rows<'_>) -> Result<()> {
        let mut total = |name: &str, of: fn(&Point) -> Option<u64>| {
            let sum = self.points.iter().filter_map(of).reduce(u64::saturating_add);
            let unit = name.ends_with("bytes").then_some("B");
            sum.map_or(Ok(()), |sum| rows.metric(name, sum as f64, unit))
        };
        total("allocated_bytes", |point| Some(point.bytes))?;
        total("allocated_blocks", |point| Some(point.blocks))?;
        total("peak_bytes", |point| point.peak_bytes)?;
        total("end_bytes", |point| point.end_bytes)?;
        total("read_bytes", |point| point.read_bytes)?;
        total("written_bytes", |point| point.written_bytes)
    }
}

impl Point {
    fn object(&self) -> Object {
        let Self { bytes, blocks, peak_bytes, end_bytes, read_bytes, written_bytes, .. } = *self;
        Object {
            kind: ObjectKind::Heap,
            bytes: Some(bytes),
            blocks: Some(blocks),
            largest_bytes: (blocks == 1).then_some(bytes),
            usage: HeapUsage { peak_bytes, end_bytes, read_bytes, written_bytes },
            ..Object::default()
        }
    }

    /// Adds it to its line, for the editor.
    fn charge(&self, Measures { basis, detail, .. }: &mut Measures) {
        let allocation = detail.allocation.get_or_insert_default();
        add(&mut allocation.bytes, self.bytes);
        add(&mut allocation.blocks, self.blocks);
        detail.event = Some(("bytes allocated".into(), allocation.bytes));
        (*basis, detail.observer) = (Basis::Exact, Some(Observer::HeapProfiler));
    }
}
