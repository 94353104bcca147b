//! The part of the time axis that was asked for.

use crate::error::{Error, Result};
use std::ops::Range;
use std::time::Duration;

#[derive(Debug, Clone, Copy, Default)]
pub struct Window {
    pub from: Option<Duration>,
    pub to: Option<Duration>,
}

impl Window {
    /// In seconds.
    pub(super) fn of(self, whole: Range<f64>) -> Result<Range<f64>> {
        let start = self.from.map_or(whole.start, |from| from.as_secs_f64());
        let end = self.to.map_or(whole.end, |to| to.as_secs_f64().min(whole.end));
        (start < end || self.is_whole()).then_some(start..end).ok_or(Error::EmptyWindow(whole.end))
    }

    pub(super) fn is_whole(self) -> bool {
        self.from.or(self.to).is_none()
    }
}
