//! Runs a recipe's programs, with a progress report that can cancel them.

use crate::{
    commands::child::{MEMLENS, Owned},
    recipe::Recipe,
    server::Server,
};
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
use tower_lsp_server::ls_types::{notification::Progress, *};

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
    let mut reporter = Reporter { server, token: None };
    let work = async {
        reporter.begin().await;
        if let Some((script, directory)) = &recipe.build {
            let mut build = Command::new("sh");
            step(&reporter, "building", build.args(["-c", script]).current_dir(directory)).await?;
        }
        let mut record = Command::new(&*MEMLENS);
        record.arg("record").args(&recipe.arguments).env("MEMLENS_STORE", recipe.store.path());
        step(&reporter, "recording", record.current_dir(&recipe.directory)).await
    };
    let outcome = tokio::select! {
        outcome = work => Some(outcome),
        _ = cancelled => None,
    };
    reporter.send(WorkDoneProgress::End(WorkDoneProgressEnd::default())).await;
    outcome
}

async fn step(
    reporter: &Reporter<'_>,
    doing: &'static str,
    command: &mut Command,
) -> Result<(), Failure> {
    let failed = |cause| Failure::Io { doing, cause };
    let streams = [Stdio::null(), Stdio::piped(), Stdio::piped()];
    let Owned(child) = &mut Owned::spawn(command, streams).map_err(failed)?;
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
                _ = seconds.tick() => reporter.report(format!("{doing}, {} s", started.elapsed().as_secs())).await,
            }
        };
        if !is_read {
            let _ = timeout(OUTPUT_PATIENCE, read).await;
        }
        status
    };
    let [output, errors] = [&output, &errors].map(|bytes| String::from_utf8_lossy(bytes));
    reporter.server.client.log_message(MessageType::LOG, format!("{output}{errors}")).await;
    if status.success() {
        return Ok(());
    }
    let lines = Vec::from_iter(if errors.trim().is_empty() { &output } else { &errors }.lines());
    // A compiler's first error says more than the last words of `make`.
    let first_error = lines.iter().position(|line| line.contains("error"));
    let from = first_error.unwrap_or(lines.len().saturating_sub(QUOTED_LINES));
    let quoted = Vec::from_iter(lines[from..].iter().take(QUOTED_LINES).map(|line| line.trim()));
    let said = quoted.join(" ").trim_start_matches("memlens: ").into();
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

/// Silent if the editor shows no progress.
struct Reporter<'a> {
    server: &'a Server,
    token: Option<ProgressToken>,
}

impl Reporter<'_> {
    async fn begin(&mut self) {
        let client = &self.server.client;
        let token = ProgressToken::String(format!("memlens/record/{}", client.next_request_id()));
        if self.server.with(|workspace| workspace.abilities.shows_progress)
            && client.create_work_done_progress(token.clone()).await.is_ok()
        {
            self.token = Some(token);
        }
        let (title, cancellable) = ("memlens".into(), Some(true));
        let begin = WorkDoneProgressBegin { title, cancellable, ..Default::default() };
        self.send(WorkDoneProgress::Begin(begin)).await;
    }

    async fn report(&self, message: String) {
        let (message, cancellable) = (Some(message), Some(true));
        let report = WorkDoneProgressReport { message, cancellable, percentage: None };
        self.send(WorkDoneProgress::Report(report)).await;
    }

    async fn send(&self, progress: WorkDoneProgress) {
        if let Some(token) = self.token.clone() {
            let params = ProgressParams { token, value: ProgressParamsValue::WorkDone(progress) };
            self.server.client.send_notification::<Progress>(params).await;
        }
    }
}
