//! The commands of `workspace/executeCommand`.

mod child;
mod record;
mod runs;
mod sql;

use crate::{
    arguments::*,
    hotspots::{Hotspot, hotspots, next_hotspot},
    server::Server,
    workspace::Workspace,
};
use serde_json::{Value, json};
use std::io::Write;
use tower_lsp_server::{
    jsonrpc::{Error, ErrorCode, Result},
    ls_types::{Location, Range, Uri},
};

/// The protocol's code for a request that was understood but could not be done.
const REQUEST_FAILED: i64 = -32803;

/// Call it at the start, before an update can replace the file.
pub fn find_own_program() {
    std::sync::LazyLock::force(&child::MEMLENS);
}

pub async fn execute(server: &Server, command: &str, arguments: &[Value]) -> Result<Value> {
    if command == SHOW {
        server.show(parse(command, arguments.first().unwrap_or(&Value::Null))?);
        return Ok(Value::Null);
    }
    let arguments = Arguments::parse(command, arguments)?;
    match command {
        RECORD => record::start(server, &arguments).map(|()| Value::Null),
        CANCEL => Ok(server.recorder.cancel().into()),
        HOTSPOTS => {
            let all = server.with(|workspace| hotspots(workspace, arguments.uri()));
            show_result(server, &all.iter().map(listed).collect::<String>())?;
            Ok(json!(all))
        }
        NEXT_HOTSPOT => {
            let next = server.with(|workspace| advance(workspace, &arguments));
            if let Some(Hotspot { uri, range, .. }) = next.clone() {
                server.show(Location { uri, range });
            }
            Ok(json!(next))
        }
        RUNS => runs::list(server, &arguments),
        SELECT_RUN => runs::select(server, &arguments, runs::Role::Shown),
        SELECT_BASELINE => runs::select(server, &arguments, runs::Role::Baseline),
        SQL => sql::run(server, &arguments).await,
        _ => Err(Error::invalid_params(format!(
            "no command `{command}`; there are {}",
            ALL.join(", ")
        ))),
    }
}

/// Without a cursor, it goes on from the hotspot that it gave last.
pub fn advance(workspace: &mut Workspace, arguments: &Arguments) -> Option<Hotspot> {
    let last = workspace.last_hotspot.take();
    let cursor = arguments.uri().zip(arguments.position.map(|position| position.line));
    let cursor = cursor.or(last.as_ref().map(|last| (&last.0, last.1)));
    let next = next_hotspot(&hotspots(workspace, arguments.uri()), cursor);
    workspace.last_hotspot = next.as_ref().map(|spot| (spot.uri.clone(), spot.range.start.line));
    next
}

fn listed(spot: &Hotspot) -> String {
    let path = crate::document::path_of(&spot.uri).unwrap_or_default();
    format!("{}:{}: {}\n", path.display(), spot.range.start.line + 1, spot.message)
}

/// For editors that throw a command's result away.
fn show_result(server: &Server, text: &str) -> Result<()> {
    let is_wanted = server.with(|workspace| workspace.settings.show_results);
    if is_wanted { show_as_file(server, text) } else { Ok(()) }
}

fn show_as_file(server: &Server, text: &str) -> Result<()> {
    // A new name each time, because an editor need not reload a file that it has open.
    let file = tempfile::Builder::new().prefix("memlens-").suffix(".txt").tempfile();
    let file = file.and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    let file = file.map_err(|cause| failure(format!("cannot write the result: {cause}")))?;
    if let Some(uri) = Uri::from_file_path(file.path()) {
        server.show(Location::new(uri, Range::default()));
    }
    server.with(|workspace| workspace.results.push(file.into_temp_path()));
    Ok(())
}

fn failure(message: impl ToString) -> Error {
    let message = message.to_string().into();
    Error { code: ErrorCode::ServerError(REQUEST_FAILED), message, data: None }
}
