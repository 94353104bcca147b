//! The normalized rows. Times are nanoseconds from the run's start, and unknown is `None`.

mod access;
mod code;
mod contexts;
mod io;
mod locality;
mod machine;
mod measures;
mod objects;
mod observed;
mod pace;
mod ranges;
mod read_plan;
mod run;
mod sharing;
mod sink;
mod source;
mod stat;
mod tensor;
mod timeline;
mod totals;

pub use access::*;
pub use code::*;
pub use contexts::*;
pub use io::*;
pub use locality::*;
pub use machine::*;
pub use measures::*;
pub use objects::*;
pub use observed::*;
pub use pace::*;
pub use ranges::union;
pub use read_plan::*;
pub use run::*;
pub use sharing::program_in;
pub use sink::*;
pub use source::*;
pub use stat::*;
pub use tensor::*;
pub use timeline::*;
pub use totals::*;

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
    )*};
}

row_id! {
    /// Names a [`Module`].
    ModuleId,
    /// Names a [`SourceFile`].
    FileId,
    /// Names a [`Location`].
    LocationId,
    /// Names a [`Site`].
    SiteId,
    /// Names an [`Object`].
    ObjectId,
    /// Names a [`Context`].
    ContextId,
}
