//! Records again: asks, builds, runs `memlens record`, and shows the progress.

mod steps;

use super::{failure, show_as_file};
use crate::{arguments::Arguments, overview::RunSummary, recipe::Recipe, server::Server};
use memlens_rows::Stat;
use memlens_store::Run;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tower_lsp_server::{jsonrpc::Result, ls_types::MessageType};

const AGREE: &str = "Record";
/// Where an editor cannot ask, a second request for the same recipe within this time agrees to it.
/// One that comes sooner than a person can read is a key that was pressed twice.
const AGREEMENT_TIME: std::ops::Range<Duration> =
    Duration::from_millis(300)..Duration::from_secs(120);

/// An editor without prompts may cut a longer message off.
const STATUS_LINE_CHARACTERS: usize = 70;

/// Returns at once, because editors give up on a request long before a person or a program does.
pub fn start(server: &Server, arguments: &Arguments) -> Result<()> {
    if server.recorder.is_busy() {
        return Err(failure("a recording is running. `memlens.cancel` ends it"));
    }
    let recipe = server.with(|workspace| Recipe::of(workspace, arguments)).map_err(failure)?;
    let server = server.clone();
    tokio::spawn(async move {
        if is_agreed(&server, &recipe).await && !server.recorder.is_busy() {
            record(&server, &recipe).await;
        }
    });
    Ok(())
}

async fn is_agreed(server: &Server, recipe: &Recipe) -> bool {
    let question = format!("Run {}?", recipe.shown());
    let answer = server.ask(MessageType::INFO, &question, &[AGREE.into(), "Cancel".into()]).await;
    if let Ok(answer) = answer {
        return answer == Some(0);
    }
    let offered = server.recorder.state().offered.take();
    if offered.is_some_and(|(offer, at)| offer == *recipe && AGREEMENT_TIME.contains(&at.elapsed()))
    {
        return true;
    }
    server.recorder.state().offered = Some((recipe.clone(), Instant::now()));
    let offer = format!("ask again to run {}", recipe.shown());
    let characters = Vec::from_iter(offer.chars());
    if characters.len() > STATUS_LINE_CHARACTERS {
        let lines =
            characters.chunks(STATUS_LINE_CHARACTERS).map(|line| String::from_iter(line) + "\n");
        if show_as_file(server, &lines.collect::<String>()).is_err() {
            server.recorder.state().offered = None;
        }
    }
    server.tell(MessageType::WARNING, offer);
    false
}

async fn record(server: &Server, recipe: &Recipe) {
    let (cancel, cancelled) = oneshot::channel();
    server.recorder.state().cancel = Some(cancel);
    let latest = || server.with(|workspace| workspace.latest_run(&recipe.store));
    let before = latest();
    let Some(outcome) = steps::run(server, recipe, cancelled).await else {
        return server.tell(MessageType::INFO, "the recording was cancelled".into());
    };
    let (level, message) = match (outcome, latest().filter(|run| Some(run) != before.as_ref())) {
        (Err(problem), None) => (MessageType::ERROR, problem.to_string()),
        (Ok(()), None) => (MessageType::INFO, "the command recorded no run".into()),
        (outcome, Some(run)) => {
            server.with(|workspace| workspace.choose(&recipe.store, |choice| choice.run = None));
            let RunSummary { label, description, .. } = RunSummary::of(&run);
            match outcome {
                Ok(()) if is_unbuilt(server, recipe, &run) => {
                    let advice = "sources are newer than the program, so lines may be wrong. \
                                  Build it and record again; the `build` setting does both";
                    (MessageType::WARNING, format!("recorded {label}, but {advice}"))
                }
                Ok(()) => (MessageType::INFO, format!("recorded {label}, {description}")),
                Err(_) => {
                    let status = run.info.exit_code.map(|code| format!("status {code}"));
                    let ending = format!("ended with {}", status.unwrap_or("a failure".into()));
                    (MessageType::WARNING, format!("recorded {label}, but the program {ending}"))
                }
            }
        }
    };
    server.tell(level, message);
}

fn is_unbuilt(server: &Server, recipe: &Recipe, run: &Run) -> bool {
    let stats = server
        .with(|workspace| workspace.stores.read(&recipe.store, |catalog| catalog.stats(run.id)));
    stats.iter().flatten().any(|stat| stat.name == Stat::SourcesNewerThanBinary && stat.value > 0)
}
