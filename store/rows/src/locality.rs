//! What footprint analyses need beyond a run's bursts.

use super::SiteId;
use serde::Deserialize;

/// How a binary analyser, such as MemGaze's, classed a memory instruction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LoadClass {
    Constant,
    Strided,
    Indirect,
    Store,
    #[default]
    Unknown,
}

impl LoadClass {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Constant => "constant",
            Self::Strided => "strided",
            Self::Indirect => "indirect",
            Self::Store => "store",
            Self::Unknown => "unknown",
        }
    }
}

/// A site of a trace that comes with classes in place of machine code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SiteClass {
    pub site: SiteId,
    pub class: LoadClass,
    /// The constant loads that were left untraced, and that each access here stands for.
    pub skipped: u32,
}
