//! Runs a recipe's programs, with a progress report that can cancel them.

use crate::{
    commands::child::{MEMLENS, Owned},
    recipe::Recipe,
    server::Server,
};
use itertools::Itertools;
use std::{
    io,
    process::{ExitStatus, Stdio},
    time::{Duration, Instant},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    sync::oneshot,
    time::{interval, timeout},
};
use tower_lsp_server::{Cancellable, OngoingProgress, Unbounded, ls_types::*};

/// How much of the end of each output stream goes to the editor's log.
const LOGGED_BYTES: usize = 16 << 10;
/// How many of the last lines of errors go into the message of a failure.
const QUOTED_LINES: usize = 4;
/// A descendant that outlives the program can hold its output open for ever.
const OUTPUT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("{doing} failed: {cause}")]
    Io { doing: &'static str, cause: io::Error },
    #[error("{doing} failed ({status}): {said:.600}")]
    Status { doing: &'static str, status: ExitStatus, said: String },
}

/// `None` if it was cancelled.
pub async fn run(
    server: &Server,
    recipe: &Recipe,
    cancelled: oneshot::Receiver<()>,
) -> Option<Result<(), Failure>> {
    let mut progress = None;
    let work = async {
        if let Some(token) = progress_token(server).await {
            progress =
                Some(server.client.progress(token, "memlens").with_cancel_button().begin().await);
        }
        let progress = progress.as_ref();
        if let Some((script, directory)) = &recipe.build {
            let mut build = Command::new("sh");
            build.args(["-c", script]).current_dir(directory);
            step(server, progress, "building", &mut build).await?;
        }
        let mut record = Command::new(&*MEMLENS);
        record.arg("record").args(&recipe.arguments).env("MEMLENS_STORE", recipe.store.path());
        step(server, progress, "recording", record.current_dir(&recipe.directory)).await
    };
    let outcome = tokio::select! {
        outcome = work => Some(outcome),
        _ = cancelled => None,
    };
    if let Some(progress) = progress {
        progress.finish().await;
    }
    outcome
}

async fn step(
    server: &Server,
    progress: Option<&OngoingProgress<Unbounded, Cancellable>>,
    doing: &'static str,
    command: &mut Command,
) -> Result<(), Failure> {
    let failed = |cause| Failure::Io { doing, cause };
    let Owned(child) = &mut Owned::spawn(command, Stdio::null()).map_err(failed)?;
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    let status = {
        let streams = (child.stdout.take(), child.stderr.take());
        let read =
            async { tokio::join!(tail(streams.0, &mut output), tail(streams.1, &mut errors)) };
        let (mut read, mut is_read) = (std::pin::pin!(read), false);
        let (started, mut seconds) = (Instant::now(), interval(Duration::from_secs(1)));
        let status = loop {
            tokio::select! {
                status = child.wait() => break status.map_err(failed)?,
                _ = &mut read, if !is_read => is_read = true,
                _ = seconds.tick() => if let Some(progress) = progress {
                    let message = format!("{doing}, {} s", started.elapsed().as_secs());
                    progress.report_with_message(message, Some(true)).await;
                },
            }
        };
        if !is_read {
            let _ = timeout(OUTPUT_PATIENCE, read).await;
        }
        status
    };
    let [output, errors] = [&output, &errors].map(|bytes| String::from_utf8_lossy(bytes));
    server.client.log_message(MessageType::LOG, format!("{output}{errors}")).await;
    if status.success() {
        return Ok(());
    }
    let lines = Vec::from_iter(if errors.trim().is_empty() { &output } else { &errors }.lines());
    // A compiler's first error says more than the last words of `make`.
    let first_error = lines.iter().position(|line| line.contains("error"));
    let from = first_error.unwrap_or(lines.len().saturating_sub(QUOTED_LINES));
    let quoted = lines[from..].iter().take(QUOTED_LINES).map(|line| line.trim()).join(" ");
    let said = quoted.trim_start_matches("memlens: ").into();
    Err(Failure::Status { doing, status, said })
}

async fn tail(stream: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut stream) = stream else { return };
    let mut chunk = vec![0; LOGGED_BYTES];
    while let Ok(length @ 1..) = stream.read(&mut chunk).await {
        kept.extend_from_slice(&chunk[..length]);
        kept.drain(..kept.len().saturating_sub(LOGGED_BYTES));
    }
}

/// `None` if the editor shows no progress.
async fn progress_token(server: &Server) -> Option<ProgressToken> {
    if !server.with(|workspace| workspace.abilities.shows_progress) {
        return None;
    }
    let token =
        ProgressToken::String(format!("memlens/record/{}", server.client.next_request_id()));
    server.client.create_work_done_progress(token.clone()).await.ok().map(|()| token)
}
