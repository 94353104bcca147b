//! `--view tree`

use super::request::{
    CONTEXTS, FUNCTIONS, Question, REAL, RowKind, ViewTables, finished, tidy, whole,
};
use crate::sheet::Kind::{Bytes, Count, Share};
use crate::sheet::{Builder, Table, both, data};
use crate::wording::{bytes, count, real};
use memlens_model::locality::{ByClass, Footprint, Level};

pub fn answer(request: Question<'_>) -> ViewTables<'_> {
    let tree = request.locality.tree(request.bits, request.contexts());
    let summary = summary(request, &tree.run);
    let mut contexts = parts(request, RowKind::Context, CONTEXTS, tree.contexts);
    contexts.left_out = tree.context_count.saturating_sub(contexts.row_count);
    let tables = vec![
        (RowKind::Window, windows(request, tree.levels)),
        (RowKind::Function, parts(request, RowKind::Function, FUNCTIONS, tree.functions)),
        (RowKind::Context, contexts),
        (RowKind::Run, parts(request, RowKind::Run, "The whole run", vec![tree.run])),
    ];
    (summary, tables)
}

fn summary(request: Question<'_>, run: &Footprint) -> Vec<String> {
    let mut lines = vec![format!(
        "In the samples: {} distinct {} (F) in {} accesses (W), of which {} are constant (C) and left out of F",
        count(run.seen),
        request.blocks(),
        count(window(run)),
        count(run.constant)
    )];
    lines.extend(request.scaled(run.whole.total()).map(|blocks| {
        let size = match request.bits {
            0 => format!("{} addresses", count(blocks.round() as u64)),
            _ => bytes(request.size(Some(blocks.round())).unwrap_or(0)),
        };
        let basis = if run.is_exact { "counted" } else { "estimated" };
        let (accesses, growth) = (count(run.accesses.round() as u64), real(blocks / run.accesses));
        format!(
            "Whole run: footprint {size}, {basis} · about {accesses} accesses · growth {growth}"
        )
    }));
    lines
}

fn window(part: &Footprint) -> u64 {
    part.moving + part.constant
}

/// Adds the footprint, its growth and its classes. People are shown a number of addresses, or else
/// the bytes of the blocks.
fn with_footprint<'a, R: 'a>(
    table: Builder<'a, R>,
    request: Question<'a>,
    blocks: impl Fn(&R) -> Option<f64> + Copy + 'a,
    growth: impl Fn(&R) -> Option<f64> + 'a,
    classes: fn(&R) -> ByClass,
) -> Builder<'a, R> {
    let share = move |class: fn(ByClass) -> f64| {
        move |row: &R| {
            let all = classes(row);
            tidy((all.total() > 0.0).then(|| class(all) / all.total()))
        }
    };
    let in_blocks = both("footprint_blocks", "addresses", REAL).shown_if(request.bits == 0);
    let in_bytes = both("footprint_bytes", "footprint", Bytes).shown_if(request.bits > 0);
    table
        .with(in_blocks, move |row| tidy(blocks(row)))
        .with(in_bytes, move |row| request.size(blocks(row)))
        .with(both("growth", "growth", REAL), move |row| tidy(growth(row)))
        .with(both("strided_share", "strided", Share), share(|it| it.strided))
        .with(both("indirect_share", "indirect", Share), share(|it| it.indirect))
        .with(both("other_share", "other", Share), share(|it| it.other))
}

fn windows(request: Question<'_>, levels: Vec<Level>) -> Table<'_> {
    let ratio = request.locality.sampling.ratio;
    let multiplier = move |level: &Level| if level.spans_samples { ratio } else { Some(1.0) };
    let accesses = move |level: &Level| Some(multiplier(level)? * level.window);
    let blocks = move |level: &Level| multiplier(level).map(|_| level.estimate.total());
    let table = Table::of(levels)
        .with(both("level", "level", Count), |level| u64::from(level.level))
        .with(both("nodes", "windows", Count), |level| level.nodes)
        .with(both("accesses", "accesses", REAL), move |level| tidy(accesses(level)));
    let growth = move |level: &Level| Some(blocks(level)? / accesses(level)?);
    let table = with_footprint(table, request, blocks, growth, |level| level.estimate)
        .with(data("multiplier"), move |level| tidy(multiplier(level)))
        .with(both("sampled_accesses", "W", REAL), |level| tidy(level.window))
        .with(both("sampled_blocks", "F", REAL), |level| tidy(level.seen.total()))
        .with(both("sampled_constant", "C", REAL), |level| tidy(level.constant))
        .with(data("sampled_growth"), |level| tidy(level.seen.total() / level.window));
    let caption =
        "Mean footprint of a window, by its length. Windows that span samples are estimates.";
    finished(table, caption)
}

fn parts<'a>(request: Question<'a>, by: RowKind, caption: &str, rows: Vec<Footprint>) -> Table<'a> {
    let table = request
        .labelled(by, rows, |part| &part.label)
        .with(both("accesses", "accesses", Count), move |it| whole(request.scaled(it.accesses)));
    let blocks = move |part: &Footprint| request.scaled(part.whole.total().round());
    let growth = move |part: &Footprint| request.scaled(part.whole.total() / part.accesses);
    let mut table = with_footprint(table, request, blocks, growth, |part| part.whole)
        .with(data("basis"), |part| if part.is_exact { "exact" } else { "sampled" })
        .with(both("sampled_accesses", "W", Count), window)
        .with(both("sampled_blocks", "F", Count), |part| part.seen)
        .with(both("sampled_constant", "C", Count), |part| part.constant)
        .with(data("sampled_growth"), |part| tidy(part.seen as f64 / window(part) as f64))
        .with(data("kappa"), |it| {
            tidy((it.moving > 0).then(|| window(it) as f64 / it.moving as f64))
        });
    if by == RowKind::Run {
        let sampling = request.locality.sampling;
        table = table
            .with(both("samples", "samples", Count), move |_| sampling.samples)
            .with(both("rho", "rho", REAL), move |_| tidy(sampling.ratio));
        let names = ["constant_rows", "strided_rows", "indirect_rows", "other_rows"];
        for (name, rows) in names.into_iter().zip(sampling.by_class) {
            table = table.with(data(name), move |_| rows);
        }
    }
    finished(table, caption).limited(request.limit)
}
