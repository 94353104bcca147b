//! The results at the end of the text generator's output.

use crate::text::Lines;
use crate::{Input, Result, Rows};

/// The label, the value and the unit of `[METRICS] Prefill Time : 5444.2 ms`.
pub(super) fn metric(line: &str) -> Option<(&str, f64, &str)> {
    let (label, reading) = line.split_once("[METRICS]")?.1.split_once(':')?;
    let mut words = reading.split_whitespace();
    let value = words.next()?.parse().ok().filter(|value: &f64| value.is_finite())?;
    Some((label.trim(), value, words.next()?))
}

pub(super) fn import(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut lines = Lines::open(input)?;
    while let Some(line) = lines.read()? {
        let Some((label, value, unit)) = metric(line.text) else {
            if line.text.contains("[METRICS]") && !line.text.contains("[NOTE]") {
                line.reject(rows, "expected `label : value unit`");
            }
            continue;
        };
        let name = match label {
            "Time to First Token" => "ttft_ms".into(),
            "Average Decoding Time per Token" => "tbt_ms".into(),
            "Total Number of Generated Tokens" => "tokens".into(),
            _ => format!("{} {unit}", label.replace(" Time", "")).to_lowercase().replace(' ', "_"),
        };
        rows.metric(&name, value, Some(unit))?;
        if name == "tbt_ms" && value > 0.0 {
            rows.metric("tokens_per_s", 1e3 / value, Some("tokens/s"))?;
        }
    }
    Ok(())
}
