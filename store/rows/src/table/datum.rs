//! One value of one column.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::borrow::Cow;
use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    Flag,
    /// Unsigned, of 8 bits.
    Byte,
    /// Signed, of 64 bits.
    Integer,
    Real,
    Text,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Datum<'a> {
    Null,
    /// Also a flag, as 0 or 1.
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
    /// Of a type that no row has.
    Other,
}

/// A datum that is not of the type, or not in the range, that its field has.
#[derive(Debug, Clone, Copy)]
pub struct WrongType;

impl<'a> Datum<'a> {
    #[inline]
    pub fn integer<T: TryFrom<i64>>(self) -> Result<T, WrongType> {
        let Self::Integer(value) = self else { return Err(WrongType) };
        T::try_from(value).map_err(|_| WrongType)
    }

    #[inline]
    pub fn real(self) -> Result<f64, WrongType> {
        if let Self::Real(value) = self { Ok(value) } else { Ok(self.integer::<i64>()? as f64) }
    }

    #[inline]
    pub fn text(self) -> Result<Cow<'a, str>, WrongType> {
        if let Self::Text(text) = self { Ok(text) } else { Err(WrongType) }
    }
}

pub trait ToDatum {
    const TYPE: ColumnType;

    fn to_datum(&self) -> Datum<'_>;
}

pub trait FromDatum: Sized {
    /// What NULL is read as, if it is allowed.
    const UNKNOWN: Option<Self> = None;

    /// `datum` is not NULL. `None` is a value that this release does not know.
    fn from_datum(datum: Datum<'_>) -> Result<Option<Self>, WrongType>;
}

/// For each type: its column's type, how a value is written and read, and what NULL is read as.
#[macro_export]
macro_rules! scalars {
    ($($type:ty: $column:ident, |$value:ident| $write:expr, |$datum:ident| $read:expr $(, $unknown:expr)?;)*) => {$(
        impl $crate::table::ToDatum for $type {
            const TYPE: $crate::table::ColumnType = $crate::table::ColumnType::$column;

            #[inline]
            fn to_datum(&self) -> Datum<'_> {
                let $value = self;
                $write
            }
        }

        impl $crate::table::FromDatum for $type {
            $(const UNKNOWN: Option<Self> = Some($unknown);)?

            #[inline]
            fn from_datum($datum: Datum<'_>) -> Result<Option<Self>, $crate::table::WrongType> {
                Ok(Some($read))
            }
        }
    )*};
}

scalars! {
    bool: Flag, |flag| Datum::Integer((*flag).into()), |datum| datum.integer::<i64>()? != 0;
    u8: Byte, |value| Datum::Integer((*value).into()), |datum| datum.integer()?;
    u16: Integer, |value| Datum::Integer((*value).into()), |datum| datum.integer()?;
    u32: Integer, |value| Datum::Integer((*value).into()), |datum| datum.integer()?;
    i64: Integer, |value| Datum::Integer(*value), |datum| datum.integer()?;
    // Signed, so that users can subtract in SQL. The rare value above 2^63 wraps. A count that an
    // outer join or an older file lacks is zero.
    u64: Integer, |value| Datum::Integer(value.cast_signed()),
        |datum| datum.integer::<i64>()?.cast_unsigned(), 0;
    f64: Real, |value| Datum::Real(*value), |datum| datum.real()?;
    String: Text, |text| Datum::Text(Cow::Borrowed(text)), |datum| datum.text()?.into();
    Arc<str>: Text, |text| Datum::Text(Cow::Borrowed(text)), |datum| datum.text()?.into();
    Vec<i64>: Text, |list| Datum::json(list), |datum| datum.parsed()?;
}

impl<T: ToDatum> ToDatum for &T {
    const TYPE: ColumnType = T::TYPE;

    fn to_datum(&self) -> Datum<'_> {
        (**self).to_datum()
    }
}

impl<T: ToDatum> ToDatum for Option<T> {
    const TYPE: ColumnType = T::TYPE;

    fn to_datum(&self) -> Datum<'_> {
        self.as_ref().map_or(Datum::Null, T::to_datum)
    }
}

impl<T: FromDatum> FromDatum for Option<T> {
    const UNKNOWN: Option<Self> = Some(None);

    fn from_datum(datum: Datum<'_>) -> Result<Option<Self>, WrongType> {
        T::from_datum(datum).map(Some)
    }
}

impl Datum<'_> {
    pub fn json(value: &impl Serialize) -> Self {
        serde_json::to_string(value).map_or(Self::Null, |text| Self::Text(text.into()))
    }

    pub fn parsed<T: DeserializeOwned>(self) -> Result<T, WrongType> {
        serde_json::from_str(&self.text()?).map_err(|_| WrongType)
    }
}

/// A value that is written as JSON text.
pub struct Json<T>(pub T);

impl<T: Serialize> ToDatum for Json<T> {
    const TYPE: ColumnType = ColumnType::Text;

    fn to_datum(&self) -> Datum<'_> {
        Datum::json(&self.0)
    }
}
