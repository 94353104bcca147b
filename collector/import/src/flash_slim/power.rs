//! Readings of power, and the energy under them.

use crate::text::{Csv, Record};
use crate::{BadRow, Input, Result, Rows};
use memlens_rows::{Counter, Stat};

pub(super) const TIME: &str = "t_mono_ns";
/// Each spelling of the column, and its unit in watts.
pub(super) const UNITS: [(&str, f64); 2] = [("power_mW", 1e-3), ("power_W", 1.0)];

pub(super) fn import(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, &[TIME])?;
    let (name, scale) = UNITS.into_iter().find(|unit| csv.header.has(unit.0)).unwrap_or(UNITS[0]);
    let [time, power, valid] = [TIME, name, "valid"].map(|name| csv.header.column(name));
    let reading = |record: &Record<'_>| {
        record.require_whole()?;
        let flag = record.text(valid).to_lowercase();
        let watts = record.real(power)?.filter(|_| flag != "0" && flag != "false");
        Ok::<_, BadRow>((record.integer(time)?, watts.map(|value| value * scale)))
    };

    let (name, unit) = (rows.text("power"), Some(rows.text("W")));
    let (mut origin, mut last) = (None, None::<(i64, f64)>);
    let (mut joules, mut seconds, mut peak) = (0.0, 0.0, f64::MIN);
    while let Some(record) = csv.read()? {
        match reading(&record) {
            Err(cause) => record.line.reject(rows, cause),
            Ok((_, None)) => rows.count(Stat::InvalidReadings, 1),
            Ok((time, Some(_))) if last.is_some_and(|last| time < last.0) => {
                record.line.reject(rows, "its time is before that of the row above");
            }
            Ok((time, Some(value))) => {
                if let Some((before, earlier)) = last.replace((time, value)) {
                    let step = time.abs_diff(before) as f64 / 1e9;
                    joules += step * earlier.midpoint(value);
                    seconds += step;
                }
                peak = peak.max(value);
                let time_ns = time.saturating_sub(*origin.get_or_insert(time));
                rows.extend_run(time_ns);
                rows.counter(Counter { name: name.clone(), time_ns, value, unit: unit.clone() })?;
            }
        }
    }
    if seconds > 0.0 {
        rows.metric("energy_j", joules, Some("J"))?;
        rows.metric("mean_power_w", joules / seconds, Some("W"))?;
        rows.metric("peak_power_w", peak, Some("W"))?;
    }
    Ok(())
}
