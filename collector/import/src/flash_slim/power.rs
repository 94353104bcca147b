//! Readings of power, and the energy under them.

use crate::text::Csv;
use crate::{BadRow, Input, Result, Rows};
use memlens_rows::{Counter, Stat};

pub(super) const TIME: &str = "t_mono_ns";
/// Each spelling of the column, and its unit in watts.
pub(super) const UNITS: [(&str, f64); 2] = [("power_mW", 1e-3), ("power_W", 1.0)];

pub(super) fn import(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, &[TIME])?;
    let (name, scale) = UNITS.into_iter().find(|unit| csv.header.has(unit.0)).unwrap_or(UNITS[0]);
    let [time, power, valid] = [TIME, name, "valid"].map(|name| csv.header.column(name));
    let (name, unit) = (rows.text("power"), Some(rows.text("W")));
    let (mut origin, mut last) = (None, None::<(i64, f64)>);
    let (mut joules, mut seconds, mut peak) = (0.0, 0.0, f64::MIN);
    csv.each_record(rows, |record, rows| {
        record.require_whole()?;
        let finite = |text: &str| text.parse().ok().filter(|value: &f64| value.is_finite());
        let (reading, time) = (record.optional(power, finite)?, record.integer(time)?);
        let is_valid = !matches!(&*record.text(valid).to_lowercase(), "0" | "false");
        let Some(value) = reading.filter(|_| is_valid).map(|reading| reading * scale) else {
            rows.count(Stat::InvalidReadings, 1);
            return Ok(());
        };
        if last.is_some_and(|last| time < last.0) {
            return Err(BadRow::other("its time is before that of the row above").into());
        }
        if let Some((before, earlier)) = last.replace((time, value)) {
            let step = time.abs_diff(before) as f64 / 1e9;
            joules += step * earlier.midpoint(value);
            seconds += step;
        }
        peak = peak.max(value);
        let time_ns = time.saturating_sub(*origin.get_or_insert(time));
        rows.extend_run(time_ns);
        Ok(rows.counter(Counter { name: name.clone(), time_ns, value, unit: unit.clone() })?)
    })?;
    if seconds > 0.0 {
        rows.metric("energy_j", joules, Some("J"))?;
        rows.metric("mean_power_w", joules / seconds, Some("W"))?;
        rows.metric("peak_power_w", peak, Some("W"))?;
    }
    Ok(())
}
