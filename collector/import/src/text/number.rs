//! Numbers, read without losing digits.

/// A whole number, also as a spreadsheet writes it: `12.0`, `1.2e3`.
#[inline]
pub fn integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| {
        let value = text.trim().parse::<f64>().ok()?;
        scaled(text, 0).filter(|_| value.fract() == 0.0)
    })
}

/// A decimal number times 10^`digits`, rounded. An `f64` could not hold the nanoseconds of a
/// timestamp in microseconds since 1970.
#[inline]
pub fn scaled(text: &str, digits: u32) -> Option<i64> {
    plainly_scaled(text.as_bytes(), digits).or_else(|| any_scaled(text, digits))
}

/// Only digits and a point, with nothing to round.
#[inline]
fn plainly_scaled(text: &[u8], digits: u32) -> Option<i64> {
    let (mut value, mut point) = (0u64, None);
    for (at, &byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' if at < 19 => value = value * 10 + u64::from(byte - b'0'),
            b'.' if at > 0 && point.is_none() => point = Some(at + 1),
            _ => return None,
        }
    }
    let missing = digits.checked_sub(point.map_or(0, |at| text.len() - at) as u32)?;
    let value = value.checked_mul(10u64.checked_pow(missing)?)?;
    value.try_into().ok().filter(|_| !text.is_empty())
}

fn any_scaled(text: &str, digits: u32) -> Option<i64> {
    let text = text.trim();
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (Ok(whole), true) = (whole.parse::<i64>(), fraction.bytes().all(|c| c.is_ascii_digit()))
    else {
        let value = text.parse::<f64>().ok()? * 10f64.powi(digits as i32);
        return (value.abs() < i64::MAX as f64).then(|| value.round() as i64);
    };
    let digit = |place| fraction.as_bytes().get(place).map_or(0, |c| i64::from(c - b'0'));
    let part = (0..digits as usize).fold(0, |sum, place| sum * 10 + digit(place))
        + i64::from(digit(digits as usize) >= 5);
    let part = if text.starts_with('-') { -part } else { part };
    whole.checked_mul(10i64.pow(digits))?.checked_add(part)
}

/// A number as a spreadsheet formats it, without the marks between thousands and with a decimal
/// point. Those that separate fields with semicolons write decimal commas.
#[cold]
pub fn unformatted(text: &str, separator: u8) -> Option<String> {
    let (point, mark) = if separator == b';' { (',', '.') } else { ('.', ',') };
    let (whole, fraction) = text.split_once(point).map_or((text, None), |(a, b)| (a, Some(b)));
    let groups: Vec<_> = whole.split([mark, ' ', '\u{a0}', '\u{202f}', '\'']).collect();
    let is_grouped = (1..=3).contains(&groups[0].trim_start_matches('-').len())
        && groups[1..].iter().all(|group| group.len() == 3);
    let fraction = fraction.map(|digits| format!(".{digits}")).unwrap_or_default();
    (groups.len() == 1 || is_grouped).then(|| groups.concat() + &fraction)
}

/// An [`integer`] in a table. Between semicolons, `4.000` is four thousand.
#[inline]
pub fn integer_field(text: &str, separator: u8) -> Option<i64> {
    text.parse().ok().or_else(|| {
        let text = text.trim_matches([' ', '"']);
        unformatted(text, separator).and_then(|plain| integer(&plain)).or_else(|| integer(text))
    })
}

/// Up to 16 digits, with or without `0x`.
#[inline]
pub fn hex<T: AsRef<[u8]> + ?Sized>(text: &T) -> Option<u64> {
    let ([b'0', b'x' | b'X', digits @ ..] | digits) = text.as_ref();
    let add = |sum: u64, &c: &u8| Some(sum << 4 | u64::from(char::from(c).to_digit(16)?));
    (1..=16).contains(&digits.len()).then(|| digits.iter().try_fold(0, add))?
}

/// A number for `args`, which stays whole if it is written so.
pub fn json_number(text: &str) -> Option<serde_json::Value> {
    serde_json::from_str(text).ok().filter(serde_json::Value::is_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_keeps_every_digit() {
        assert_eq!(scaled("1621401187223005.123", 3), Some(1_621_401_187_223_005_123));
        assert_eq!(scaled("-0.0015", 3), Some(-2));
        assert_eq!(scaled("1.5e3", 3), Some(1_500_000));
        assert_eq!([scaled("NaN", 3), scaled("1e30", 3), scaled("", 3)], [None; 3]);
        assert_eq!([integer(" 12.0"), integer("12.5")], [Some(12), None]);
        assert_eq!(
            [scaled("7.25", 3), scaled("7.", 3), scaled(".5", 1)],
            [7250, 7000, 5].map(Some)
        );
    }

    #[test]
    fn the_separator_tells_how_thousands_are_marked() {
        for (text, separator, value) in [
            ("\"2,446,869\"", b',', Some(2_446_869)),
            ("4.000", b',', Some(4)),
            ("4.000", b';', Some(4000)),
            ("4.0", b';', Some(4)),
            ("-4\u{a0}000,0", b';', Some(-4000)),
            ("12,34", b',', None),
        ] {
            assert_eq!(integer_field(text, separator), value, "{text}");
        }
    }
}
