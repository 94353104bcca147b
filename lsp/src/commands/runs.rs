//! Lists a store's runs, and chooses the one to show and the one to compare it with.

use super::failure;
use crate::arguments::{Arguments, SELECT_BASELINE, SELECT_RUN};
use crate::{overview::RunSummary, server::Server, workspace::Workspace};
use itertools::Itertools;
use memlens_store::{Run, Store};
use serde_json::{Value, json};
use tower_lsp_server::{jsonrpc::Result, ls_types::MessageType};

/// As many as fit a prompt.
const OFFERED_RUNS: usize = 8;
/// In place of a run, it undoes the choice.
const AUTOMATIC: &str = "auto";

#[derive(Clone, Copy)]
pub enum Role {
    Shown,
    Baseline,
}

pub fn list(server: &Server, arguments: &Arguments) -> Result<Value> {
    let (_, runs) = server.with(|workspace| latest_first(workspace, arguments)).unzip();
    Ok(json!(Vec::from_iter(runs.iter().flatten().map(RunSummary::of))))
}

/// Without a run among the arguments, it asks for one.
pub fn select(server: &Server, arguments: &Arguments, role: Role) -> Result<Value> {
    let found = server.with(|workspace| latest_first(workspace, arguments));
    let (store, runs) = found.ok_or_else(|| failure("there is no run to choose"))?;
    match arguments.value() {
        Some(name) => server.with(|workspace| choose(workspace, &store, role, &name))?,
        None => _ = tokio::spawn(ask(server.clone(), store, role, runs)),
    }
    Ok(Value::Null)
}

fn latest_first(workspace: &mut Workspace, arguments: &Arguments) -> Option<(Store, Vec<Run>)> {
    let store = workspace.store_near(arguments.uri());
    let mut runs = workspace.stores.read(&store, |catalog| catalog.runs())?;
    runs.reverse();
    Some((store, runs))
}

fn choose(workspace: &mut Workspace, store: &Store, role: Role, name: &str) -> Result<()> {
    let catalog = workspace.stores.catalog(store).filter(|_| name != AUTOMATIC);
    let run = catalog.map(|catalog| catalog.run(Some(name))).transpose().map_err(failure)?;
    workspace.choose(store, |choice| match role {
        Role::Shown => choice.run = run.map(|run| run.id),
        Role::Baseline => choice.baseline = run.map(|run| run.id),
    });
    Ok(())
}

async fn ask(server: Server, store: Store, role: Role, runs: Vec<Run>) {
    let (question, automatic, command) = match role {
        Role::Shown => ("Show which run?", "The latest", SELECT_RUN),
        Role::Baseline => ("Compare with which run?", "The previous", SELECT_BASELINE),
    };
    let runs = Vec::from_iter(runs.iter().take(OFFERED_RUNS).map(RunSummary::of));
    let titles = runs.iter().map(|run| format!("{}: {}", run.label, run.description));
    let titles = Vec::from_iter(titles.chain([automatic.to_owned()]));
    match server.ask(MessageType::INFO, question, &titles).await {
        Ok(Some(answer)) => {
            let name = runs.get(answer).map_or(AUTOMATIC.into(), |run| run.id.to_string());
            if let Err(error) = server.with(|workspace| choose(workspace, &store, role, &name)) {
                server.tell(MessageType::WARNING, error.message.into());
            }
        }
        Ok(None) => {}
        Err(_) => {
            let labels = runs.iter().map(|run| &run.label).join(", ");
            let advice =
                format!("give {command} an id, a name or \"{AUTOMATIC}\". There are {labels}");
            server.tell(MessageType::INFO, advice);
        }
    }
}
