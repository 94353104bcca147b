//! Runs side by side, each with its results and its plot.

use crate::figures::RunFigures;
use crate::measures::{COST, ENERGY, FOOTPRINT, LOADS};
use crate::sheet::Kind::{Bytes, Link, Nanoseconds, Number, Real, Text, Word};
use crate::sheet::{Cell, Column, Kind, Sheet, Table, both, data, people};
use crate::text::trim_end;
use crate::wording::UNKNOWN;
use memlens_store::Run;
use memlens_store::sql::timestamp;

const TENTHS: Kind = Real(|value| format!("{value:.1}"));

pub struct Row {
    pub run: Run,
    pub figures: RunFigures,
    /// Relative to the file that the table is for.
    pub plot: Option<String>,
}

impl Row {
    /// One of llm_rs2's settings, if the run was imported from it.
    fn setting(&self, key: &str) -> Option<String> {
        let value = &self.run.info.machine["llm_rs2"][key];
        value.as_str().map(Into::into).or(value.as_u64().map(|it| it.to_string()))
    }

    fn command(&self) -> Cell {
        let is_telling = self.setting("model").is_none() && !self.run.info.command.is_empty();
        let line = self.run.info.command_line();
        Cell::worded(&*line, if is_telling { trim_end(&line, 60) } else { UNKNOWN.into() })
    }
}

pub fn sheet(rows: Vec<Row>) -> Sheet<'static> {
    let none = rows.is_empty().then_some("There are no runs.");
    let kept = |column: Column, title| Column { priority: None, ..column.titled(title) };
    let table = Table::of(rows)
        .with(both("id", "Run", Number), |row| row.run.id.0)
        .with(both("name", "Name", Text), |row| row.run.info.name.clone())
        .with(both("started_at", "Date (UTC)", Word), |row| {
            let time = timestamp(row.run.info.started_unix_ns)?;
            Some(Cell::worded(&*time, time.get(..16)?.replace('T', " ")))
        })
        .with(both("command", "Command", Text), Row::command)
        .with(data("exit_code"), |row| row.run.info.exit_code)
        .with(people("Model", Text), |row| row.setting("model"))
        .with(people("Backend", Word), |row| row.setting("backend"))
        .with(people("Eviction", Word), |it| {
            it.setting("eviction_policy").filter(|it| it != "none")
        })
        .with(people("Input", Text), |row| row.setting("prefill_type"))
        .with(people("Tokens", Number), |row| row.setting("num_tokens"))
        .with(people("Foreground", Text), |row| row.setting("foreground_app"))
        .with(both("ttft_ms", "TTFT (ms)", TENTHS), |row| row.figures.ttft_ms)
        .with(both("tbt_ms", "TBT (ms)", Real(|ms| format!("{ms:.2}"))), |row| row.figures.tbt_ms)
        .with(both("tokens_per_s", "Tokens/s", TENTHS), |row| row.figures.tokens_per_s)
        .with(data("start_temp_c"), |row| row.figures.temperature_c.map(|it| it[0]))
        .with(data("last_temp_c"), |row| row.figures.temperature_c.map(|it| it[1]))
        .with(data("max_temp_c"), |row| row.figures.temperature_c.map(|it| it[2]))
        .with(people("Temp (°C)", Word), |row| {
            let [start, last, highest] = row.figures.temperature_c?;
            Some(format!("{start:.1} → {last:.1} (max {highest:.1})"))
        })
        .with(both("peak_system_bytes", "System peak", Bytes), |row| row.figures.peak_system_bytes)
        .with(both("peak_process_bytes", "Process peak", Bytes), |it| it.figures.peak_process_bytes)
        .with(Column { kind: TENTHS, ..kept(ENERGY, "Energy (J)") }, |row| row.figures.energy_j)
        .with(data("wall_ns"), |row| row.run.info.wall_ns)
        .with(people("Wall time", Nanoseconds), |row| row.figures.wall_ns)
        .with(kept(LOADS, "Loads"), |row| row.figures.loads)
        .with(kept(COST, "Memory cost (modelled)"), |row| row.figures.cost_ns)
        .with(kept(FOOTPRINT, "Footprint"), |row| row.figures.footprint_bytes)
        .with(people("Exit", Number), |row| row.run.info.exit_code.filter(|&code| code != 0))
        .with(both("plot", "Plot", Link), |row| row.plot.clone())
        .hide_empty_columns(true);
    Sheet::new(Vec::new(), table.finish()).remarks(none)
}
