//! Finds bytes eight at a time. Fields are so short that a call of `memchr` costs more.

const ONES: u64 = u64::MAX / 255;
const LOW_BITS: u64 = 0x7f * ONES;

/// The top bit of each byte that is `wanted`.
#[inline]
fn marks(word: [u8; 8], wanted: u8) -> u64 {
    let rest = u64::from_le_bytes(word) ^ (ONES * u64::from(wanted));
    !(((rest & LOW_BITS) + LOW_BITS) | rest | LOW_BITS)
}

/// A bit for each of up to 64 bytes, set if it is `wanted`.
#[inline]
pub fn places(bytes: &[u8], wanted: u8) -> u64 {
    let gather = |word| (marks(word, wanted) >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    let (words, rest) = bytes.as_chunks::<8>();
    let tail = match bytes.last_chunk() {
        Some(&last) => gather(last) >> (8 - rest.len()),
        None => rest.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(byte == wanted)),
    };
    words.iter().rfold(tail, |bits, &word| bits << 8 | gather(word))
}

/// The first place of either byte.
#[inline]
pub fn find(bytes: &[u8], [one, other]: [u8; 2]) -> Option<usize> {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, &word) in words.iter().enumerate() {
        let found = marks(word, one) | marks(word, other);
        if found != 0 {
            return Some(8 * index + found.trailing_zeros() as usize / 8);
        }
    }
    Some(8 * words.len() + rest.iter().position(|&byte| byte == one || byte == other)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_agree_with_bytes() {
        let bytes: Vec<u8> = (0..200usize).map(|n| b",-\xac+a,\0b"[n * n / 7 % 8]).collect();
        for part in (1..=64).flat_map(|length| bytes.windows(length)) {
            let expected = (0..part.len()).map(|at| u64::from(part[at] == b',') << at).sum::<u64>();
            assert_eq!(places(part, b','), expected);
            assert_eq!(find(part, *b",b"), part.iter().position(|byte| b",b".contains(byte)));
        }
    }
}
