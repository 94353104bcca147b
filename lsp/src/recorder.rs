//! The one recording that may run, and the one that was offered.

use crate::recipe::Recipe;
use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};
use tokio::sync::oneshot;

#[derive(Default)]
pub struct Recorder(Mutex<Recording>);

#[derive(Default)]
pub struct Recording {
    /// Its receiver lives as long as the recording does.
    pub cancel: Option<oneshot::Sender<()>>,
    pub offered: Option<(Recipe, Instant)>,
}

impl Recorder {
    /// Returns whether there was a recording.
    pub fn cancel(&self) -> bool {
        self.state().cancel.take().is_some_and(|cancel| cancel.send(()).is_ok())
    }

    pub fn is_busy(&self) -> bool {
        self.state().cancel.as_ref().is_some_and(|cancel| !cancel.is_closed())
    }

    pub fn state(&self) -> MutexGuard<'_, Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
