//! The language server. It reads the store's catalog, and knows neither SQL nor collectors.

mod commands;
mod definitions;
mod document;
mod features;
mod figures;
mod matching;
mod server;
mod settings;
mod stores;
#[cfg(test)]
mod tests;
mod text;
mod tracking;
mod transport;
mod workspace;

use server::Server;
use std::{future::ready, io, path::PathBuf};
use tokio::io::{BufReader, duplex, stdin, stdout};
use tower_lsp_server::{LspService, jsonrpc::Error};

const PIPE_BYTES: usize = 64 << 10;

/// Serves one editor on the standard streams until it says to exit or goes away. Without `store`,
/// each document's figures come from the store nearest to it or to a workspace folder.
pub fn serve(store: Option<PathBuf>) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let result = runtime.block_on(async {
        let (checked, input) = duplex(PIPE_BYTES);
        let initialized = tokio::sync::watch::Sender::new(false);
        let relay = tokio::spawn(transport::relay(
            BufReader::new(stdin()),
            checked,
            initialized.subscribe(),
        ));
        let refuse = |error: fn() -> Error| move |_: &Server| ready(Err::<(), _>(error()));
        let (service, socket) =
            LspService::build(|client| Server::start(client, store, initialized))
                .custom_method(transport::NOT_JSON, refuse(Error::parse_error))
                .custom_method(transport::NOT_A_MESSAGE, refuse(Error::invalid_request))
                .finish();
        // One message at a time keeps edits in order. No handler waits for the client.
        let server = tower_lsp_server::Server::new(input, stdout(), socket).concurrency_level(1);
        server.serve(service).await;
        relay.abort();
        match relay.await {
            Ok(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    });
    // A read of the standard input cannot be cancelled, and an editor need not close it.
    runtime.shutdown_background();
    result
}
