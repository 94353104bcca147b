//! Parsers for the values of options.

use std::time::Duration;

/// Seconds, or a number with a unit.
pub fn duration(text: &str) -> Result<Duration, String> {
    const UNITS: [(&str, f64); 8] = [
        ("ns", 1.0),
        ("us", 1e3),
        ("µs", 1e3),
        ("ms", 1e6),
        ("s", 1e9),
        ("min", 60e9),
        ("h", 3600e9),
        ("", 1e9),
    ];
    let parse = |(unit, scale): &(&str, f64)| {
        let nanoseconds = text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * scale;
        (0.0..i64::MAX as f64).contains(&nanoseconds).then(|| nanoseconds.round() as u64)
    };
    let expected = "expected seconds, such as 1.5, or a number with ns, us, ms, s, min or h";
    UNITS.iter().find_map(parse).map(Duration::from_nanos).ok_or_else(|| expected.into())
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be more than 0".into())
}

/// A number with a unit. A bare 30 could be days or seconds, and the wrong guess would remove runs.
pub fn age(text: &str) -> Result<Duration, String> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let seconds = match &text.trim()[number.len()..] {
        "" if number == "0" => Some(0.0),
        "ms" => Some(0.001),
        "s" | "sec" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(86_400.0),
        "w" | "week" | "weeks" => Some(7.0 * 86_400.0),
        "y" | "year" | "years" => Some(365.0 * 86_400.0),
        _ => None,
    };
    (number.trim().parse::<f64>().ok().zip(seconds))
        .and_then(|(number, seconds)| Duration::try_from_secs_f64(number * seconds).ok())
        .ok_or_else(|| "expected a number with s, min, h, d, w or y, such as 30d".into())
}

/// Bytes, or a number with a unit. `GB` is 10^9; `GiB` is 2^30, and so is `G`, as in cgroups.
pub fn size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let scale = match lower.as_bytes()[number.len()..] {
        [] | [b'b'] => Some(1.0),
        [prefix, ref rest @ ..] => {
            b"kmgt".iter().position(|&known| known == prefix).and_then(|power| {
                let base: f64 = match rest {
                    b"b" => 1000.0,
                    b"" | b"i" | b"ib" => 1024.0,
                    _ => return None,
                };
                Some(base.powi(power as i32 + 1))
            })
        }
    };
    let bytes = number.trim().parse::<f64>().ok().zip(scale).map(|(number, scale)| number * scale);
    let bytes = bytes.filter(|bytes| (0.0..i64::MAX as f64).contains(bytes));
    let expected = "expected bytes, or a number with a unit, such as 400MiB or 1.5GB";
    bytes.map(|bytes| bytes.round() as u64).ok_or_else(|| expected.into())
}

pub fn run_name(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("a name cannot be empty".into());
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("it would be taken for a run's id; try n{text}"));
    }
    Ok(text.into())
}

pub fn bandwidth(text: &str) -> Result<u64, String> {
    let bytes = size(text.strip_suffix("/s").unwrap_or(text))?;
    Some(bytes).filter(|&bytes| bytes > 0).ok_or("it must be more than 0".into())
}

/// Exits as clap does for the mistakes that it finds itself.
pub fn refuse(mistake: impl std::fmt::Display) -> ! {
    clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, format!("{mistake}\n")).exit()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_seconds_unless_they_say_otherwise() {
        for (text, nanoseconds) in
            [("1.5", 1_500_000_000), ("250ms", 250_000_000), ("7 ns", 7), ("2min", 120_000_000_000)]
        {
            assert_eq!(duration(text), Ok(Duration::from_nanos(nanoseconds)));
        }
    }

    #[test]
    fn sizes_are_decimal_only_with_a_plain_b() {
        let sizes = ["7", "1.5GB", "2 GiB", "400m", "1kB"].map(|text| size(text).ok());
        assert_eq!(sizes, [7, 1_500_000_000, 2 << 30, 400 << 20, 1000].map(Some));
        assert!(
            ["", "GB", "-1M", "1e30", "nan", "3 MBs", "1é"].iter().all(|text| size(text).is_err())
        );
    }

    #[test]
    fn impossible_durations_are_refused() {
        for text in ["", "-1", "NaN", "inf", "1e30", "ms", "3 weeks"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
