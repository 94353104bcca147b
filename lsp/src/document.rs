//! A source file as the editor has it, with the figures that apply to it.

use crate::{
    figures::Figures,
    stores::State,
    text::{Encoding, Text},
};
use memlens_store::Store;
use std::path::PathBuf;
use tower_lsp_server::ls_types::{Diagnostic, TextDocumentContentChangeEvent, Uri};

pub struct Document {
    pub uri: Uri,
    pub path: PathBuf,
    pub text: Text,
    pub version: Option<i32>,
    /// Edits came out of order, so the text is not the editor's.
    pub is_garbled: bool,
    pub figures: Option<Figures>,
    /// The stores that the figures were sought in, as they were then.
    pub sought_in: Vec<(Store, State)>,
    /// What the client was last sent.
    pub diagnostics: Vec<Diagnostic>,
}

impl Document {
    pub fn new(uri: Uri, path: PathBuf, text: &str, version: Option<i32>) -> Self {
        let (text, sought_in, diagnostics) = (Text::new(text), Vec::new(), Vec::new());
        Self { uri, path, text, version, is_garbled: false, figures: None, sought_in, diagnostics }
    }

    pub fn edit(
        &mut self,
        changes: &[TextDocumentContentChangeEvent],
        version: i32,
        encoding: Encoding,
    ) {
        self.is_garbled |= self.version.replace(version) > Some(version);
        let mut tracker = self.figures.as_mut().map(|figures| &mut figures.tracker);
        for change in changes {
            if let Some(range) = change.range {
                let splice = self.text.replace(range, &change.text, encoding);
                if let Some(tracker) = &mut tracker {
                    tracker.splice(splice);
                }
            } else {
                (self.text, self.is_garbled) = (Text::new(&change.text), false);
                if let Some(tracker) = &mut tracker {
                    tracker.restart(&self.text);
                }
            }
        }
        if let Some(tracker) = tracker {
            tracker.settle(&self.text);
        }
    }
}

/// `None` for what is not a file, such as an old revision that an editor shows under `git:`.
pub fn path_of(uri: &Uri) -> Option<PathBuf> {
    uri.scheme().as_str().eq_ignore_ascii_case("file").then(|| uri.to_file_path())?.map(Into::into)
}
