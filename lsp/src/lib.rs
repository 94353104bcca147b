//! The language server. It reads the store's catalog, and knows neither SQL nor collectors.

mod arguments;
mod commands;
mod definitions;
mod document;
mod expressions;
mod features;
mod figures;
mod handlers;
mod hotspots;
mod matching;
mod outbox;
mod overview;
mod places;
mod recipe;
mod recorder;
mod server;
mod settings;
mod stdio;
mod stores;
#[cfg(test)]
mod tests;
mod text;
mod tracking;
mod transport;
mod watcher;
mod workspace;
mod zones;

use server::Server;
use std::{future::ready, io, path::PathBuf};
use stdio::PIPE_BYTES;
use tokio::io::{BufReader, duplex};
use tower_lsp_server::{LspService, jsonrpc::Error};

/// Handlers start in order and only queries wait, so this bounds the queries that run at once.
const CONCURRENT_REQUESTS: usize = 16;

/// Serves one editor on the standard streams until it says to exit or goes away. Without `store`,
/// each document's figures come from the store nearest to it or to a workspace folder.
pub fn serve(store: Option<PathBuf>) -> io::Result<()> {
    commands::find_own_program();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let stdin = stdio::input(runtime.handle().clone())?;
    let (stdout, writer) = stdio::output(runtime.handle().clone())?;
    let result = runtime.block_on(async {
        let (checked, input) = duplex(PIPE_BYTES);
        let initialized = tokio::sync::watch::Sender::new(false);
        let (connected, connection) = tokio::sync::watch::channel(());
        let relay = transport::relay(BufReader::new(stdin), checked, initialized.subscribe());
        let relay = tokio::spawn(async move {
            let _until_the_input_ends = connected;
            relay.await
        });
        let refuse = |error: fn() -> Error| move |_: &Server| ready(Err::<(), _>(error()));
        let (service, socket) =
            LspService::build(|client| Server::start(client, store, initialized, connection))
                .custom_method("memlens/overview", Server::overview)
                .custom_method("window/workDoneProgress/cancel", Server::cancel_progress)
                .custom_method(transport::NOT_JSON, refuse(Error::parse_error))
                .custom_method(transport::NOT_A_MESSAGE, refuse(Error::invalid_request))
                .finish();
        let server = tower_lsp_server::Server::new(input, stdout, socket);
        server.concurrency_level(CONCURRENT_REQUESTS).serve(service).await;
        relay.abort();
        match relay.await {
            Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    });
    // An editor that has gone away needs no last answer.
    let _ = writer.join();
    result
}
