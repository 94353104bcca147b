//! What an editor's own extension draws: the run in the status bar, and the heat of each line.

use crate::{features::View, figures::weight, workspace::Workspace};
use itertools::Itertools;
use memlens_report::wording::duration;
use memlens_store::Run;
use serde::Serialize;
use std::time::SystemTime;
use tower_lsp_server::ls_types::Uri;

#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub run: Option<RunSummary>,
    pub baseline: Option<RunSummary>,
    pub heat: Vec<Heat>,
}

#[derive(Debug, Serialize)]
pub struct RunSummary {
    pub id: u32,
    /// `run 7 (tiled)`
    pub label: String,
    /// `2 min ago · 1.3 s of memory cost`
    pub description: String,
    pub command: String,
}

#[derive(Debug, Serialize)]
pub struct Heat {
    pub line: usize,
    /// Of the run's total, from 0 to 1.
    pub share: f64,
    pub stale: bool,
}

pub fn overview(workspace: &mut Workspace, uri: Option<&Uri>) -> Overview {
    let of_view = |view: &View<'_>| {
        let figures = view.figures;
        let weigh = |totals| weight(totals, &figures.run, view.settings) as f64;
        let heat = figures.costly().map(|placed| Heat {
            line: placed.line,
            share: weigh(&placed.row.totals) / weigh(&figures.run.totals).max(1.0),
            stale: placed.is_stale,
        });
        Overview {
            run: Some(RunSummary::of(&figures.run)),
            baseline: figures.baseline.as_ref().map(|baseline| RunSummary::of(&baseline.run)),
            heat: heat.collect(),
        }
    };
    uri.and_then(|uri| workspace.view(uri, of_view)).unwrap_or_else(|| Overview {
        run: workspace.shown_run(uri).map(|(_, run)| RunSummary::of(&run)),
        ..Overview::default()
    })
}

impl RunSummary {
    pub fn of(run: &Run) -> Self {
        let cost = run.totals.cost_ns.map(|cost| format!("{} of memory cost", duration(cost)));
        let description = age(run).into_iter().chain(cost).join(" · ");
        Self { id: run.id.0, label: name(run), description, command: run.info.command_line() }
    }
}

pub fn name(run: &Run) -> String {
    match &run.info.name {
        Some(name) => format!("run {} ({name})", run.id),
        None => format!("run {}", run.id),
    }
}

/// `run 7, 2 min ago`
pub fn when(run: &Run) -> String {
    age(run).map_or_else(|| name(run), |age| format!("{}, {age}", name(run)))
}

fn age(run: &Run) -> Option<String> {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
    (run.info.started_unix_ns != 0).then(|| match now - run.info.started_unix_ns / 1_000_000_000 {
        ..60 => "just now".to_owned(),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..172_800 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    })
}
