//! Numbers for people: three significant digits and a unit.

/// Stands for an unknown figure in a table.
pub const UNKNOWN: &str = "-";

/// `842`, `41,000`, `4.19 M`.
pub fn count(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        1000..1_000_000 => format!("{},{:03}", value / 1000, value % 1000),
        _ => scaled(value as f64 / 1e6, 1000.0, &["M", "G", "T", "P", "E"]),
    }
}

/// `64 B`, `16 KiB`, `1.5 GiB`.
pub fn bytes(value: u64) -> String {
    scaled(value as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"])
}

/// Nanoseconds as `186 ns`, `780 ms`, `1.25 s`.
pub fn duration(ns: u64) -> String {
    fractional_duration(ns as f64)
}

pub fn fractional_duration(ns: f64) -> String {
    scaled(ns, 1000.0, &["ns", "µs", "ms", "s"])
}

/// `58 %`. A part that is not nothing never reads as `0 %`.
pub fn percent(part: u64, whole: u64) -> String {
    let share = if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 };
    if share > 0.0 && share < 0.5 { "<1 %".to_owned() } else { format!("{share:.0} %") }
}

/// Like [`percent`], with two digits of a small share.
pub fn fine_percent(share: f64) -> String {
    match share * 100.0 {
        percent @ (0.0 | 9.95..) => format!("{percent:.0} %"),
        ..0.005 => "<0.01 %".into(),
        percent @ 0.995.. => format!("{percent:.1} %"),
        percent => format!("{percent:.2} %"),
    }
}

/// `1 load`, `4.19 M loads`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

pub fn seconds_text(seconds: f64) -> String {
    duration((seconds * 1e9).round() as u64)
}

pub fn joules(energy: f64) -> String {
    if energy < 1.0 { format!("{:.1} mJ", energy * 1e3) } else { format!("{energy:.2} J") }
}

/// Three significant digits, or all of a whole part that has more.
pub fn real(value: f64) -> String {
    if value >= 99.95 || value == 0.0 {
        return count(value.round() as u64);
    }
    if value < 0.001 {
        return format!("{value:.1e}");
    }
    let decimals = (2.0 - value.log10().floor()).clamp(1.0, 9.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').into()
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step - 0.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let digits = match value {
        99.95.. => return format!("{value:.0} {}", units[unit]),
        9.995.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    };
    format!("{} {}", digits.trim_end_matches('0').trim_end_matches('.'), units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_round_into_the_next_unit() {
        assert_eq!([count(0), count(41_000), count(4_194_304)], ["0", "41,000", "4.19 M"]);
        assert_eq!([bytes(0), bytes(100), bytes(256 << 20)], ["0 B", "100 B", "256 MiB"]);
        assert_eq!([duration(999_999), duration(10_000_000)], ["1 ms", "10 ms"]);
        assert_eq!(duration(4_000_000_000_000), "4000 s");
        assert_eq!([percent(1, 1000), percent(0, 0), percent(58, 100)], ["<1 %", "0 %", "58 %"]);
    }
}
