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

pub fn run_name(text: &str) -> Result<String, String> {
    if text.trim().is_empty() {
        return Err("a name cannot be empty".into());
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(format!("it would be taken for a run's id; try n{text}"));
    }
    Ok(text.into())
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
    fn impossible_durations_are_refused() {
        for text in ["", "-1", "NaN", "inf", "1e30", "ms", "3 weeks"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
