//! Parsers for the values of options.

use std::time::Duration;

/// A smaller limit kills the program before it has been executed.
const LEAST_MEMORY: u64 = 1 << 20;

/// Why a text is no value of its option.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("it must {0}")]
    Must(&'static str),
    #[error("{0}, or `none`")]
    Budget(Box<Self>),
    #[error("a name cannot be empty")]
    EmptyName,
    #[error("it would be taken for a run's id; try n{0}")]
    NumberAsName(String),
    #[error("a port is a number from 1 to 65535")]
    Port,
    #[error("there is no such option")]
    NoOption,
}

use Invalid::{Expected, Must};

type Result<T> = std::result::Result<T, Invalid>;

/// A number, times the `scale` of the letters that follow it.
fn quantity(text: &str, scale: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    Some(number.trim().parse::<f64>().ok()? * scale(&text.trim()[number.len()..])?)
}

/// `None` unless the store can hold it.
fn rounded(value: f64) -> Option<u64> {
    (0.0..i64::MAX as f64).contains(&value).then(|| value.round() as u64)
}

/// Seconds, or a number with a unit.
pub fn duration(text: &str) -> Result<Duration> {
    let nanoseconds = quantity(text, |unit| match unit {
        "ns" => Some(1.0),
        "us" | "µs" => Some(1e3),
        "ms" => Some(1e6),
        "s" | "" => Some(1e9),
        "min" => Some(60e9),
        "h" => Some(3600e9),
        _ => None,
    });
    let expected = Expected("seconds, such as 1.5, or a number with ns, us, ms, s, min or h");
    nanoseconds.and_then(rounded).map(Duration::from_nanos).ok_or(expected)
}

pub fn positive_duration(text: &str) -> Result<Duration> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or(Must("be more than 0"))
}

/// The time between two samples.
pub fn interval(text: &str) -> Result<Duration> {
    Some(duration(text)?).filter(|time| time.as_millis() >= 1).ok_or(Must("be at least 1ms"))
}

/// A number with a unit. A bare 30 could be days or seconds, and the wrong guess would remove runs.
pub fn age(text: &str) -> Result<Duration> {
    let seconds = quantity(text, |unit| match unit {
        "" if text.trim() == "0" => Some(0.0),
        "ms" => Some(0.001),
        "s" | "sec" | "second" | "seconds" => Some(1.0),
        "m" | "min" | "minute" | "minutes" => Some(60.0),
        "h" | "hour" | "hours" => Some(3600.0),
        "d" | "day" | "days" => Some(86_400.0),
        "w" | "week" | "weeks" => Some(7.0 * 86_400.0),
        "y" | "year" | "years" => Some(365.0 * 86_400.0),
        _ => None,
    });
    let age = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    age.ok_or(Expected("a number with s, min, h, d, w or y, such as 30d"))
}

/// Bytes, or a number with a unit. `GB` is 10^9; `GiB` is 2^30, and so is `G`, as in cgroups.
pub fn size(text: &str) -> Result<u64> {
    let power = |prefix: &u8| Some(b"kmgt".iter().position(|known| known == prefix)? as i32 + 1);
    let bytes = quantity(&text.to_ascii_lowercase(), |unit| match unit.as_bytes() {
        [] | [b'b'] => Some(1.0),
        [prefix, b'b'] => Some(1000f64.powi(power(prefix)?)),
        [prefix] | [prefix, b'i'] | [prefix, b'i', b'b'] => Some(1024f64.powi(power(prefix)?)),
        _ => None,
    });
    let expected = Expected("bytes, or a number with a unit, such as 400MiB or 1.5GB");
    bytes.and_then(rounded).ok_or(expected)
}

pub fn bandwidth(text: &str) -> Result<u64> {
    let bytes = size(text.strip_suffix("/s").unwrap_or(text))?;
    Some(bytes).filter(|&bytes| bytes > 0).ok_or(Must("be more than 0"))
}

pub fn memory_limit(text: &str) -> Result<u64> {
    let too_small = Must("be at least 1MiB; a number without a unit is bytes");
    Some(size(text)?).filter(|&bytes| bytes >= LEAST_MEMORY).ok_or(too_small)
}

/// A size, or 0 for `none` and its like.
pub fn budget(text: &str) -> Result<u64> {
    match text {
        "none" | "off" | "unlimited" => Ok(0),
        _ => size(text).map_err(|expected| Invalid::Budget(expected.into())),
    }
}

/// A percentage, as a share of 1.
pub fn share(text: &str) -> Result<f64> {
    let number = text.trim().trim_end_matches('%').trim_end().parse::<f64>().ok();
    let number = number.filter(|number| (0.0..f64::INFINITY).contains(number));
    number.map(|percent| percent / 100.0).ok_or(Expected("a percentage, such as 5%"))
}

pub fn run_name(text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Invalid::EmptyName);
    }
    if text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Invalid::NumberAsName(text.into()));
    }
    Ok(text.into())
}

pub fn absolute_path(text: &str) -> Result<String> {
    text.starts_with('/').then(|| text.into()).ok_or(Must("begin with /"))
}

/// A provider of USDT probes, perhaps with the two probes that begin and end a phase.
pub fn provider(text: &str) -> Result<String> {
    let names: Vec<_> = match text.split_once(':') {
        Some((provider, pair)) => [provider].into_iter().chain(pair.split(',')).collect(),
        None => vec![text],
    };
    let is_whole = [1, 3].contains(&names.len()) && !names.contains(&"");
    is_whole.then(|| text.into()).ok_or(Expected("such as my_app or my_app:query_start,query_done"))
}

/// SQL may begin with a `--` comment, but a lone word that does is a mistyped option.
pub fn query(text: &str) -> Result<String> {
    let is_option = text.starts_with('-') && !text.contains('\n');
    if is_option { Err(Invalid::NoOption) } else { Ok(text.into()) }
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
