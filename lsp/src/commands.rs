//! The commands of `workspace/executeCommand`. They only read; none starts a program.

use crate::{
    features::{Hotspot, hotspots, next_hotspot},
    workspace::Workspace,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tower_lsp_server::{
    jsonrpc::{Error, Result},
    ls_types::{Location, TextDocumentPositionParams},
};

pub const HOTSPOTS: &str = "memlens.hotspots";
pub const NEXT_HOTSPOT: &str = "memlens.nextHotspot";
pub const SHOW: &str = "memlens.show";
pub const ALL: [&str; 3] = [HOTSPOTS, NEXT_HOTSPOT, SHOW];

/// The command's result, and the place that the editor should show.
pub fn execute(
    workspace: &mut Workspace,
    command: &str,
    arguments: &[Value],
) -> Result<(Value, Option<Location>)> {
    match command {
        HOTSPOTS | NEXT_HOTSPOT => {
            let cursor: Option<TextDocumentPositionParams> = argument(command, arguments)?;
            let cursor = cursor.as_ref().map(|at| (&at.text_document.uri, at.position.line));
            let all = hotspots(workspace, cursor.map(|(uri, _)| uri));
            if command == HOTSPOTS {
                return Ok((json!(all), None));
            }
            let next = next_hotspot(&all, cursor);
            Ok((json!(next), next.map(|Hotspot { uri, range, .. }| Location { uri, range })))
        }
        SHOW => Ok((Value::Null, Some(argument(command, arguments)?))),
        _ => Err(Error::invalid_params(format!(
            "no command `{command}`; there are {}",
            ALL.join(", ")
        ))),
    }
}

fn argument<T: DeserializeOwned>(command: &str, arguments: &[Value]) -> Result<T> {
    T::deserialize(arguments.first().unwrap_or(&Value::Null))
        .map_err(|cause| Error::invalid_params(format!("wrong argument for `{command}`: {cause}")))
}
