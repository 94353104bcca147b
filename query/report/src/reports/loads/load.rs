//! A load, and whether to prefetch it.

use crate::wording::{file_and_line, verdict_text};
use memlens_plan::prefetch::{Prefetch, Verdict};
use memlens_rows::LineMeasures;
use memlens_rows::names::short_name;
use memlens_store::IndexedFile;

pub struct Load {
    pub(super) row: LineMeasures,
    pub(super) file: Option<IndexedFile>,
    pub(super) verdict: Verdict,
    /// Why the patch has nothing for a load that should be prefetched.
    pub obstacle: Option<String>,
}

impl Load {
    pub(super) fn advice(&self) -> Option<Prefetch> {
        if let Verdict::Prefetch(advice) = self.verdict { Some(advice) } else { None }
    }

    pub(super) fn is_patched(&self) -> bool {
        self.advice().is_some() && self.obstacle.is_none()
    }

    pub fn place(&self) -> String {
        let line = file_and_line(self.file.as_ref().map(|file| &*file.path), self.row.line);
        line.or(self.row.function.as_deref().map(short_name))
            .unwrap_or("code without symbols".into())
    }

    pub fn reason(&self) -> String {
        let verdict = verdict_text(&self.verdict, &self.row.measures);
        self.obstacle.iter().fold(verdict, |text, obstacle| format!("{text} {obstacle}"))
    }
}
