//! The numbers by which rows name each other.

use crate::table::{Datum, scalars};

macro_rules! row_id {
    ($(#[$doc:meta] $name:ident),* $(,)?) => {$(
        #[$doc]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// Ids count up from zero within a run, so they can index a vector. Some go unused.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        scalars! {
            $name: Integer, |id| Datum::Integer(id.0.into()), |datum| Self(datum.integer()?);
        }
    )*};
}

row_id! {
    /// Names a [`Module`](crate::Module).
    ModuleId,
    /// Names a [`SourceFile`](crate::SourceFile).
    FileId,
    /// Names a [`Location`](crate::Location).
    LocationId,
    /// Names a [`Site`](crate::Site).
    SiteId,
    /// Names an [`Object`](crate::Object).
    ObjectId,
    /// Names a [`Call`](crate::Call).
    CallId,
    /// Names a [`Context`](crate::Context).
    ContextId,
}
