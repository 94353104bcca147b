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
pub fn scaled(text: &str, digits: u32) -> Option<i64> {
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
    whole.checked_mul(10i64.pow(digits))?.checked_add(if text.starts_with('-') {
        -part
    } else {
        part
    })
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
    }
}
