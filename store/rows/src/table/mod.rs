//! How a row becomes named columns and comes back from them, in terms that hold for any database.
//!
//! Files stay readable for ever. Tables and columns may be added, but never renamed, removed or
//! given another meaning.

mod columns;
mod datum;
mod record;

pub use crate::scalars;
pub use columns::{ColumnWriter, Columns, Layout, NotStored, TableRow};
pub use datum::{ColumnType, Datum, FromDatum, Json, ToDatum, WrongType};
pub use record::{ColumnError, Record};

/// Declares structs together with their [`Columns`], and with their table if they have one.
///
/// A field is a column of the same name. A field that is a row itself adds all its columns. After a
/// field's type may come:
///
/// - `as ["name"]`, for another name, or for the names of a range's or an array's columns;
/// - `=> narrow`, for an integer that is stored in 32 bits;
/// - `=> not_stored`, for a field that has no column and is read as its default.
#[macro_export]
macro_rules! row {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $row:ident $(in $table:literal)? {$(
            $(#[$field_attribute:meta])*
            $field_visibility:vis $field:ident: $type:ty $(as $names:expr)? $(=> $option:ident)?,
        )*}
    )*) => {$(
        $(#[$attribute])*
        $visibility struct $row {$(
            $(#[$field_attribute])*
            $field_visibility $field: $type,
        )*}

        impl $crate::table::Columns for $row {
            fn write<'a>(
                _: $crate::table::Layout,
                rows: impl Iterator<Item = &'a Self> + Clone,
                writer: &mut impl $crate::table::ColumnWriter,
            ) {$(
                $crate::table::Layout::of(&[stringify!($field)]) $(.renamed(&$names))? $(.$option())?
                    .write(rows.clone().map(|row| &row.$field), writer);
            )*}

            fn read(
                _: $crate::table::Layout,
                record: &$crate::table::Record<'_>,
            ) -> Result<Self, $crate::table::ColumnError> {
                Ok(Self {$(
                    $field: $crate::table::Layout::of(&[stringify!($field)])
                        $(.renamed(&$names))? $(.$option())?
                        .read(record)?,
                )*})
            }
        }

        $(impl $crate::table::TableRow for $row {
            const TABLE: &'static str = $table;
        })?
    )*};
}

/// Declares an enum together with the names that its variants have in the views.
macro_rules! named_enum {
    ($(
        $(#[$attribute:meta])*
        pub enum $enum:ident {$($(#[$variant_attribute:meta])* $variant:ident = $name:literal,)*}
    )*) => {$(
        $(#[$attribute])*
        pub enum $enum {$($(#[$variant_attribute])* $variant,)*}

        impl $enum {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn as_str(self) -> &'static str {
                match self {$(Self::$variant => $name,)*}
            }
        }
    )*};
}

/// Stores a [`named_enum`] as text. A name that a later release added is read as unknown, which is
/// the given variant where the field is no `Option`.
macro_rules! stored_by_name {
    ($enum:ident, $unknown:expr) => {
        impl $crate::table::ToDatum for $enum {
            const TYPE: $crate::table::ColumnType = $crate::table::ColumnType::Text;

            fn to_datum(&self) -> $crate::table::Datum<'_> {
                $crate::table::Datum::Text(self.as_str().into())
            }
        }

        impl $crate::table::FromDatum for $enum {
            const UNKNOWN: Option<Self> = $unknown;

            fn from_datum(
                datum: $crate::table::Datum<'_>,
            ) -> Result<Option<Self>, $crate::table::WrongType> {
                let name = datum.text()?;
                Ok(Self::ALL.iter().copied().find(|variant| variant.as_str() == name))
            }
        }
    };
}

pub(crate) use {named_enum, stored_by_name};
