//! The names of the commands, and what they take.

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tower_lsp_server::{
    jsonrpc::{Error, Result},
    ls_types::{Position, TextDocumentIdentifier, Uri},
};

pub const CANCEL: &str = "memlens.cancel";
pub const HOTSPOTS: &str = "memlens.hotspots";
pub const NEXT_HOTSPOT: &str = "memlens.nextHotspot";
pub const RECORD: &str = "memlens.record";
pub const RUNS: &str = "memlens.runs";
pub const SELECT_BASELINE: &str = "memlens.selectBaseline";
pub const SELECT_RUN: &str = "memlens.selectRun";
pub const SHOW: &str = "memlens.show";
pub const SQL: &str = "memlens.sql";
pub const ALL: [&str; 9] =
    [RECORD, CANCEL, HOTSPOTS, NEXT_HOTSPOT, RUNS, SELECT_RUN, SELECT_BASELINE, SQL, SHOW];

/// What all commands take. A bare string or number, which is easier to type, is the `value`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Arguments {
    text_document: Option<TextDocumentIdentifier>,
    pub position: Option<Position>,
    #[serde(alias = "command", alias = "query", alias = "run")]
    value: Option<crate::settings::RunName>,
    pub format: Option<String>,
}

impl Arguments {
    pub fn parse(command: &str, arguments: &[Value]) -> Result<Self> {
        match arguments.first() {
            None | Some(Value::Null) => Ok(Self::default()),
            Some(object @ Value::Object(_)) => parse(command, object),
            Some(bare) => Ok(Self { value: Some(parse(command, bare)?), ..Self::default() }),
        }
    }

    pub fn uri(&self) -> Option<&Uri> {
        self.text_document.as_ref().map(|document| &document.uri)
    }

    pub fn value(&self) -> Option<String> {
        self.value.as_ref().map(ToString::to_string).filter(|value| !value.trim().is_empty())
    }
}

pub fn parse<T: DeserializeOwned>(command: &str, argument: &Value) -> Result<T> {
    T::deserialize(argument)
        .map_err(|cause| Error::invalid_params(format!("wrong argument for `{command}`: {cause}")))
}
