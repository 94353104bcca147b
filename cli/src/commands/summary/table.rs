//! The summary's columns.

use crate::commands::plot::figures::{Figures, count_text, size_text, time_text};
use crate::describe::{UNKNOWN, or_unknown};
use crate::render::{Fit, Heading, Table, number, string, text};
use memlens_store::Run;
use memlens_store::sql::{Value, timestamp};

pub struct Row {
    pub run: Run,
    pub figures: Figures,
    /// Relative to the file that the table is for.
    pub plot: Option<String>,
}

impl Row {
    /// One of llm_rs2's settings, if the run was imported from it.
    fn setting(&self, key: &str) -> Option<String> {
        let value = &self.run.info.machine["llm_rs2"][key];
        value.as_str().map(Into::into).or(value.as_u64().map(|it| it.to_string()))
    }
}

type Column = (&'static str, Fit, fn(&Row) -> Option<String>);

const COLUMNS: [Column; 22] = [
    ("Run", Fit::Number, |row| Some(row.run.id.to_string())),
    ("Name", Fit::TrimEnd, |row| row.run.info.name.clone()),
    ("Date (UTC)", Fit::Whole, |row| {
        Some(timestamp(row.run.info.started_unix_ns)?.get(..16)?.replace('T', " "))
    }),
    ("Command", Fit::TrimEnd, |row| {
        let is_telling = row.setting("model").is_none() && !row.run.info.command.is_empty();
        is_telling.then(|| text::trim_end(&row.run.info.command_line(), 60))
    }),
    ("Model", Fit::TrimEnd, |row| row.setting("model")),
    ("Backend", Fit::Whole, |row| row.setting("backend")),
    ("Eviction", Fit::Whole, |row| row.setting("eviction_policy").filter(|it| it != "none")),
    ("Input", Fit::TrimEnd, |row| row.setting("prefill_type")),
    ("Tokens", Fit::Number, |row| row.setting("num_tokens")),
    ("Foreground", Fit::TrimEnd, |row| row.setting("foreground_app")),
    ("TTFT (ms)", Fit::Number, |row| row.figures.ttft_ms.map(|ms| format!("{ms:.1}"))),
    ("TBT (ms)", Fit::Number, |row| row.figures.tbt_ms.map(|ms| format!("{ms:.2}"))),
    ("Tokens/s", Fit::Number, |row| row.figures.tokens_per_s.map(|rate| format!("{rate:.1}"))),
    ("Temp (°C)", Fit::Whole, |row| {
        let [start, last, highest] = row.figures.temperature_c?;
        Some(format!("{start:.1} → {last:.1} (max {highest:.1})"))
    }),
    ("System peak", Fit::Number, |row| row.figures.peak_system_bytes.map(size_text)),
    ("Process peak", Fit::Number, |row| row.figures.peak_process_bytes.map(size_text)),
    ("Energy (J)", Fit::Number, |row| row.figures.energy_j.map(|joules| format!("{joules:.1}"))),
    ("Wall time", Fit::Number, |row| row.figures.wall_ns.map(time_text)),
    ("Loads", Fit::Number, |row| row.figures.loads.map(count_text)),
    ("Memory cost (modelled)", Fit::Number, |row| row.figures.cost_ns.map(time_text)),
    ("Footprint", Fit::Number, |row| row.figures.footprint_bytes.map(size_text)),
    ("Exit", Fit::Number, |row| {
        row.run.info.exit_code.filter(|&it| it != 0).map(|it| it.to_string())
    }),
];

/// Without the plots, and without the columns that no run has.
pub fn table(rows: &[Row]) -> Table {
    let cells = |row| COLUMNS.iter().map(|it| or_unknown(it.2(row), |text| text)).collect();
    let headings = COLUMNS.iter().map(|it| Heading::new(it.0, it.1)).collect();
    Table { headings, rows: rows.iter().map(cells).collect() }.without_columns_of(UNKNOWN)
}

pub fn markdown(rows: &[Row]) -> std::io::Result<String> {
    if rows.is_empty() {
        return Ok("There are no runs.\n".into());
    }
    let mut plain = Vec::new();
    table(rows).write_markdown(&mut plain)?;
    // A table escapes all that is in its cells, so the links are added afterwards.
    let link =
        |row: &Row| or_unknown(row.plot.as_deref(), |path| format!("[plot]({})", address(path)));
    let links = rows.iter().map(|row| format!(" {} |", link(row)));
    let ends = [" Plot |".to_owned(), "---|".into()].into_iter().chain(links);
    let plain = String::from_utf8_lossy(&plain);
    Ok(plain.lines().zip(ends).map(|(line, end)| format!("{line}{end}\n")).collect())
}

fn address(path: &str) -> String {
    let encoded = |byte: u8| match byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.bytes().map(encoded).collect()
}

type Field = (&'static str, fn(&Row) -> Value);

/// For CSV and JSON.
pub const DATA: [Field; 19] = [
    ("id", |row| number(Some(row.run.id))),
    ("name", |row| string(row.run.info.name.as_ref())),
    ("started_at", |row| string(timestamp(row.run.info.started_unix_ns))),
    ("command", |row| string(Some(row.run.info.command_line()))),
    ("exit_code", |row| number(row.run.info.exit_code)),
    ("ttft_ms", |row| number(row.figures.ttft_ms)),
    ("tbt_ms", |row| number(row.figures.tbt_ms)),
    ("tokens_per_s", |row| number(row.figures.tokens_per_s)),
    ("start_temp_c", |row| number(row.figures.temperature_c.map(|it| it[0]))),
    ("last_temp_c", |row| number(row.figures.temperature_c.map(|it| it[1]))),
    ("max_temp_c", |row| number(row.figures.temperature_c.map(|it| it[2]))),
    ("peak_system_bytes", |row| number(row.figures.peak_system_bytes.map(f64::round))),
    ("peak_process_bytes", |row| number(row.figures.peak_process_bytes.map(f64::round))),
    ("energy_j", |row| number(row.figures.energy_j)),
    ("wall_ns", |row| number(row.run.info.wall_ns)),
    ("loads", |row| number(row.figures.loads)),
    ("cost_ns", |row| number(row.run.totals.cost_ns)),
    ("footprint_bytes", |row| number(row.figures.footprint_bytes)),
    ("plot", |row| string(row.plot.as_ref())),
];
