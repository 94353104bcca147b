//! The three numbers that a byte of a program goes by. Each has its type, so that they cannot be mixed.

use crate::table::{Datum, scalars};
use std::fmt;

macro_rules! address {
    ($(#[$doc:meta] $name:ident),* $(,)?) => {$(
        #[$doc]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u64);

        impl $name {
            /// It wraps, as a processor's arithmetic does.
            pub fn plus(self, bytes: u64) -> Self {
                Self(self.0.wrapping_add(bytes))
            }

            pub fn minus(self, bytes: u64) -> Self {
                Self(self.0.wrapping_sub(bytes))
            }

            pub fn bytes_since(self, earlier: Self) -> u64 {
                self.0.wrapping_sub(earlier.0)
            }
        }

        impl fmt::LowerHex for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(formatter)
            }
        }

        scalars! {
            $name: Integer, |address| Datum::Integer(address.0.cast_signed()),
                |datum| Self(datum.integer::<i64>()?.cast_unsigned()), Self(0);
        }
    )*};
}

address! {
    /// In the running process.
    RuntimeAddress,
    /// In a module, as `objdump` and debug info give it.
    ModuleAddress,
    /// From the start of a file. For generated code, which has none, from address zero.
    FileOffset,
}
