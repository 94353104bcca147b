//! `profile_log_device.csv`: the markers of every processor of every core, in cycles.

use super::executions::{Executions, Extent, SeriesFigures};
use super::operators::Operators;
use crate::text::{Column, Csv, Record, integer};
use crate::timeline::{Key, Label, MAX_TRACKS, Origin, Sorter, Timeline, Track};
use crate::{BadRow, Input, Result, RowError, Rows};
use memlens_rows::{Stat, ZoneKind};
use rustc_hash::FxHashMap;

const CYCLES: &str = "time[cycles since reset]";
const PROCESSOR: &str = "RISC processor type";
pub const REQUIRED: [&str; 3] = ["core_x", PROCESSOR, CYCLES];
/// The key of every series is kept, so this bounds their memory.
const MAX_SERIES_KEY_BYTES: usize = 200;

/// The zones of one name on one processor, whose markers pair up in order of time.
struct Series {
    track: Track,
    adds_to: Option<SeriesFigures>,
    name: String,
    file: String,
    line: Option<u32>,
}

#[derive(Default)]
struct DeviceLog {
    megahertz: f64,
    /// Keeps nanoseconds small enough to be exact.
    first_cycle: Option<i64>,
    timeline: Timeline,
    markers: Sorter,
    series: Vec<Series>,
    /// By the fields that tell series apart.
    numbers: FxHashMap<Vec<u8>, u32>,
    executions: Executions,
    scratch: Vec<u8>,
}

pub fn read(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    let mut csv = Csv::open(input, &REQUIRED)?;
    let megahertz = csv.titles.iter().find_map(|title| {
        let rest = title.to_uppercase().split_once("CHIP_FREQ[MHZ]:")?.1.trim_start().to_owned();
        let digits = rest.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        digits.parse().ok().filter(|&frequency: &f64| frequency > 0.0)
    });
    let missing = "the line `ARCH: ..., CHIP_FREQ[MHz]: N` is missing, so cycles give no times";
    let mut log = DeviceLog {
        megahertz: megahertz.ok_or_else(|| input.error(missing))?,
        ..DeviceLog::default()
    };
    rows.metric("device_clock_mhz", log.megahertz, Some("MHz"))?;
    let header = &csv.header;
    let columns = Columns {
        place: ["PCIe slot", "core_x", "core_y", PROCESSOR].map(|name| header.column(name)),
        cycles: header.column(CYCLES),
        program: header.any_column(&["run host ID", "run ID"]),
        name: header.column("zone name"),
        kind: header.any_column(&["type", "zone phase"]),
        source: ["source file", "source line"].map(|name| header.column(name)),
        data: [header.any_column(&["data", "stat value"]), header.column("meta data")],
    };
    csv.each_record(rows, |record, _| log.marker(record, &columns))?;
    log.pair(rows)?;
    for (key, figures) in log.executions.figures(|cycles| log.nanoseconds(cycles)) {
        ops.execution(key, figures, rows);
    }
    log.timeline.finish(Origin::FirstEvent, rows)
}

struct Columns {
    place: [Column<'static>; 4],
    cycles: Column<'static>,
    program: Column<'static>,
    name: Column<'static>,
    kind: Column<'static>,
    source: [Column<'static>; 2],
    data: [Column<'static>; 2],
}

fn unsigned<T: TryFrom<i64>>(text: &str) -> Option<T> {
    integer(text)?.try_into().ok()
}

impl DeviceLog {
    fn nanoseconds(&self, cycles: i64) -> i64 {
        (cycles as f64 * 1e3 / self.megahertz).round() as i64
    }

    fn marker(&mut self, record: &Record<'_>, columns: &Columns) -> Result<(), RowError> {
        record.require_whole()?;
        let program = match record.raw(columns.program).parse() {
            Ok(program) => program,
            Err(_) => record.optional(columns.program, unsigned::<u64>)?.unwrap_or(0),
        };
        let cycles = record.integer(columns.cycles)?;
        let series =
            self.find(record, columns).map_or_else(|| self.add_series(record, columns), Ok)?;
        let time = cycles.saturating_sub(*self.first_cycle.get_or_insert(cycles));
        let is_start = match &*record.text(columns.kind) {
            "ZONE_START" | "begin" => true,
            "ZONE_END" | "end" => false,
            kind => {
                let Series { track, name, .. } = &self.series[series as usize];
                let [data, meta] = columns.data.map(|column| record.text(column));
                let text = format!("{} {data} {meta}", if name.is_empty() { kind } else { name });
                let time = self.nanoseconds(time);
                return Ok(self.timeline.mark(*track, "device", text.trim_end(), time)?);
            }
        };
        let payload = [&[u8::from(is_start)][..], &program.to_le_bytes()];
        Ok(self.markers.push(Key { track: series, time, rank: 0 }, &payload)?)
    }

    fn find(&mut self, record: &Record<'_>, columns: &Columns) -> Option<u32> {
        self.scratch.clear();
        for column in columns.place.into_iter().chain([columns.name]) {
            // Most are a digit or two, for which a copy of unknown length is slow.
            record.raw(column).trim_ascii().bytes().for_each(|byte| self.scratch.push(byte));
            self.scratch.push(b'\n');
        }
        self.numbers.get(&self.scratch).copied()
    }

    fn add_series(&mut self, record: &Record<'_>, columns: &Columns) -> Result<u32, RowError> {
        let [chip, x, y, processor] = columns.place;
        let chip = record.optional(chip, unsigned)?.unwrap_or(0);
        let (x, y) = (record.integer(x)?, record.integer(y)?);
        if self.scratch.len() > MAX_SERIES_KEY_BYTES {
            return Err(BadRow::other("its names are too long").into());
        }
        if self.series.len() == MAX_TRACKS {
            let cause = "there are too many kinds of zones and processors";
            return Err(record.line.error(cause).into());
        }
        let (processor, number) = (record.text(processor), self.series.len() as u32);
        let name = record.text(columns.name);
        self.series.push(Series {
            track: self.timeline.track(&format!("chip {chip} core {x},{y} {processor:.64}"))?,
            adds_to: self.executions.adds_to(&name, chip, (x, y), &processor),
            name: name.into(),
            file: record.text(columns.source[0]).chars().take(1024).collect(),
            line: unsigned(&record.text(columns.source[1])).filter(|&line| line > 0),
        });
        self.numbers.insert(self.scratch.clone(), number);
        Ok(number)
    }

    fn pair(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        let mut open: Option<(Key, u64)> = None;
        std::mem::take(&mut self.markers).drain(|key, payload| {
            let program = u64::from_le_bytes(payload[1..].try_into().unwrap_or_default());
            let is_start = payload[0] == 1;
            let started = std::mem::replace(&mut open, is_start.then_some((key, program)));
            let ends = |(start, id): &(Key, u64)| (start.track, *id) == (key.track, program);
            let end = started.filter(ends).filter(|_| !is_start).map(|_| key.time);
            rows.count(Stat::EndsWithoutBegin, (!is_start && end.is_none()).into());
            started.map_or(Ok(()), |started| self.zone(started, end, rows))
        })?;
        open.map_or(Ok(()), |started| self.zone(started, None, rows))
    }

    fn zone(
        &mut self,
        (start, program): (Key, u64),
        end: Option<i64>,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let series = &self.series[start.track as usize];
        let file = Some(&*series.file).filter(|file| !file.is_empty());
        let label = Label { kind: ZoneKind::Device, name: &series.name, file, line: series.line };
        let duration = end.map(|end| self.nanoseconds(end.saturating_sub(start.time)) as u64);
        self.scratch.clear();
        self.scratch.extend(b"{\"id\":");
        let _ = serde_json::to_writer(&mut self.scratch, &program);
        self.scratch.push(b'}');
        let (start_ns, args) = (self.nanoseconds(start.time), str::from_utf8(&self.scratch));
        self.timeline.span(series.track, label, start_ns, duration, args.unwrap_or_default())?;
        if let Some(adds_to) = &series.adds_to {
            let is_kept =
                self.executions.add(start.track, adds_to, program, Extent(start.time, end));
            rows.count(Stat::OperatorsLeftOut, (!is_kept).into());
        }
        Ok(())
    }
}
