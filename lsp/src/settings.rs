//! What the user can configure, and what the client can do.

use crate::text::Encoding;
use serde::Deserialize;
use serde_json::Value;
use std::{collections::BTreeMap, path::PathBuf};
use tower_lsp_server::ls_types::{ClientCapabilities, MarkupKind, PositionEncodingKind};

pub const SECTION: &str = "memlens";

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub store: Option<PathBuf>,
    pub run: Option<RunName>,
    pub baseline: Option<RunName>,
    pub metric: Metric,
    /// The percentage of the run's total from which a line or function counts as costly.
    pub threshold: f64,
    pub diagnostics: Diagnostics,
    /// From directories as they were recorded to directories on this machine.
    pub path_map: BTreeMap<PathBuf, PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            store: None,
            run: None,
            baseline: None,
            metric: Metric::Cost,
            threshold: 1.0,
            diagnostics: Diagnostics::Findings,
            path_map: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a run's name or id")]
pub enum RunName {
    Id(u32),
    Name(String),
}

impl std::fmt::Display for RunName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id(id) => id.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Cost,
    Accesses,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Diagnostics {
    Off,
    Findings,
    /// Every costly line, for editors that cannot show this server's inlay hints.
    Figures,
}

impl Settings {
    /// Takes the settings bare or under [`SECTION`]. Some editors send the settings of all their
    /// servers, or an empty table, and that gives `None`.
    pub fn parse(value: &Value) -> Result<Option<Self>, String> {
        const NAMES: [&str; 7] =
            ["store", "run", "baseline", "metric", "threshold", "diagnostics", "pathMap"];
        let is_bare = NAMES.iter().any(|name| value.get(name).is_some());
        let Some(ours) = value.get(SECTION).or(is_bare.then_some(value)) else { return Ok(None) };
        let invalid = |cause: &dyn std::fmt::Display| {
            format!(
                "the memlens settings are not valid: {cause}. Correct them; until then the last valid ones apply"
            )
        };
        let settings = Self::deserialize(ours).map_err(|error| invalid(&error))?;
        if !(0.0..=100.0).contains(&settings.threshold) {
            return Err(invalid(&"`threshold` must be a percentage from 0 to 100"));
        }
        Ok(Some(settings))
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Abilities {
    pub encoding: Encoding,
    pub plain_text_only: bool,
    pub refreshes_hints: bool,
    pub refreshes_lenses: bool,
    pub serves_settings: bool,
    pub shows_documents: bool,
}

impl Abilities {
    pub fn of(client: &ClientCapabilities) -> Self {
        let workspace = client.workspace.clone().unwrap_or_default();
        let encodings = client.general.as_ref().and_then(|all| all.position_encodings.as_ref());
        let hover = client.text_document.as_ref().and_then(|all| all.hover.as_ref());
        let formats = hover.and_then(|hover| hover.content_format.as_ref());
        let show = client.window.as_ref().and_then(|window| window.show_document.as_ref());
        let known = [PositionEncodingKind::UTF8, PositionEncodingKind::UTF16];
        let preferred = encodings.into_iter().flatten().find(|encoding| known.contains(encoding));
        let prefers_utf8 = preferred == Some(&PositionEncodingKind::UTF8);
        Self {
            encoding: if prefers_utf8 { Encoding::Utf8 } else { Encoding::Utf16 },
            plain_text_only: formats
                .is_some_and(|formats| !formats.contains(&MarkupKind::Markdown)),
            refreshes_hints: workspace.inlay_hint.and_then(|all| all.refresh_support) == Some(true),
            refreshes_lenses: workspace.code_lens.and_then(|all| all.refresh_support) == Some(true),
            serves_settings: workspace.configuration == Some(true),
            shows_documents: show.is_some_and(|show| show.support),
        }
    }
}
