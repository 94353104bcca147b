//! An allocator of the program's own, as the user names it.

use std::str::FromStr;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AllocatorName {
    pub function: String,
    pub size: BlockSize,
}

/// Where a block's size comes from. Arguments are numbered from zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockSize {
    /// The first argument that is no address.
    Guess,
    Argument(u8),
    Product(u8, u8),
    Fixed(u64),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "expected FUNCTION, FUNCTION:N or FUNCTION:N*M for a size in arguments 1 to 6, or \
    FUNCTION:64B for a fixed size"
)]
pub struct AllocatorNameError;

/// `F`, `F:2`, `F:2*3` or `F:64B`, with arguments counted from one.
impl FromStr for AllocatorName {
    type Err = AllocatorNameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let split = text.rsplit_once(':').filter(|(function, _)| !function.ends_with(':'));
        let argument =
            |text: &str| text.trim().parse::<u8>().ok()?.checked_sub(1).filter(|&n| n < 6);
        let size = match split.map(|(_, size)| size.trim()) {
            None => Some(BlockSize::Guess),
            Some(size) => match (size.strip_suffix('B'), size.split_once('*')) {
                (Some(bytes), _) => {
                    bytes.trim().parse().ok().filter(|&n| n > 0).map(BlockSize::Fixed)
                }
                (_, Some((a, b))) => {
                    argument(a).zip(argument(b)).map(|(a, b)| BlockSize::Product(a, b))
                }
                _ => argument(size).map(BlockSize::Argument),
            },
        };
        let function = split.map_or(text, |(function, _)| function).trim().to_owned();
        Ok(Self {
            size: size.filter(|_| !function.is_empty()).ok_or(AllocatorNameError)?,
            function,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_is_told_from_a_scope() {
        for (text, function, size) in [
            ("Arena::get", "Arena::get", BlockSize::Guess),
            ("Arena::get:2", "Arena::get", BlockSize::Argument(1)),
            ("take:2*3", "take", BlockSize::Product(1, 2)),
            ("pool_get:64B", "pool_get", BlockSize::Fixed(64)),
        ] {
            assert_eq!(text.parse(), Ok(AllocatorName { function: function.into(), size }));
        }
        for text in ["", ":1", "f:", "f:0", "f:7", "f:1*", "f:0B", "f:size"] {
            assert!(text.parse::<AllocatorName>().is_err(), "{text}");
        }
    }
}
