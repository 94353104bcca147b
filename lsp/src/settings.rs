//! What the user can configure, and what the client can do.

use crate::text::Encoding;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};
use tower_lsp_server::ls_types::{ClientCapabilities, MarkupKind, PositionEncodingKind};

pub const SECTION: &str = "memlens";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    pub store: Option<PathBuf>,
    pub run: Option<RunName>,
    pub baseline: Option<RunName>,
    pub metric: Metric,
    /// The percentage of the run's total from which a line or function counts as costly.
    pub threshold: f64,
    /// In place of `threshold`, for code lenses.
    pub function_threshold: Option<f64>,
    /// In place of `threshold`, for findings.
    pub finding_threshold: Option<f64>,
    pub diagnostics: Diagnostics,
    /// The arguments of `memlens record`, in place of those of the run that is shown.
    pub record: Option<String>,
    /// A shell command to run before each recording.
    pub build: Option<String>,
    /// Whether the results of commands are also opened as files.
    pub show_results: bool,
    /// From directories as they were recorded to directories on this machine.
    #[serde(deserialize_with = "table")]
    pub path_map: BTreeMap<PathBuf, PathBuf>,
}

/// Lua sends an empty table as an array.
fn table<'de, D: serde::Deserializer<'de>>(
    value: D,
) -> Result<BTreeMap<PathBuf, PathBuf>, D::Error> {
    match Value::deserialize(value)? {
        Value::Array(items) if items.is_empty() => Ok(BTreeMap::new()),
        value => BTreeMap::deserialize(value).map_err(serde::de::Error::custom),
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            store: None,
            run: None,
            baseline: None,
            metric: Metric::Cost,
            threshold: 1.0,
            function_threshold: None,
            finding_threshold: None,
            diagnostics: Diagnostics::Findings,
            record: None,
            build: None,
            show_results: false,
            path_map: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a string, or a run's id")]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    Cost,
    Accesses,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Diagnostics {
    Off,
    Findings,
    /// Every costly line, for editors that cannot show this server's inlay hints.
    Figures,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the memlens settings are not valid: {0}. Correct them; until then the last valid ones apply"
)]
pub struct InvalidSettings(#[from] serde_json::Error);

impl Settings {
    /// Takes the settings bare or under [`SECTION`]. Some editors send the settings of all their
    /// servers, or an empty table, and that gives `None`.
    pub fn parse(value: &Value) -> Result<Option<Self>, InvalidSettings> {
        let known = serde_json::to_value(Self::default())?;
        let is_bare =
            value.as_object().is_some_and(|it| it.keys().any(|name| known.get(name).is_some()));
        let Some(ours) = value.get(SECTION).or(is_bare.then_some(value)) else { return Ok(None) };
        let settings = Self::deserialize(ours)?;
        let thresholds =
            [Some(settings.threshold), settings.function_threshold, settings.finding_threshold];
        if !thresholds.iter().flatten().all(|threshold| (0.0..=100.0).contains(threshold)) {
            return Err(InvalidSettings(serde::de::Error::custom(
                "a threshold must be a percentage from 0 to 100",
            )));
        }
        Ok(Some(settings))
    }

    /// A recorded path after the longest matching entry of `path_map`.
    pub fn mapped(&self, recorded: &Path) -> PathBuf {
        let map =
            |(from, to): (&PathBuf, &PathBuf)| Some(to.join(recorded.strip_prefix(from).ok()?));
        self.path_map.iter().rev().find_map(map).unwrap_or_else(|| recorded.into())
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
    pub shows_progress: bool,
    /// Whether it wants `memlens/changed`.
    pub shows_overview: bool,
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
            shows_progress: client.window.as_ref().and_then(|all| all.work_done_progress)
                == Some(true),
            shows_overview: client
                .experimental
                .as_ref()
                .is_some_and(|all| all["memlensOverview"] == true),
        }
    }
}
