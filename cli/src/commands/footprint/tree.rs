//! `--view tree`

use super::sheet::Figure::{self, Bytes, Count, Real, Share, Text};
use super::sheet::{Cell, Sheet, real};
use super::{Answer, By, Request};
use memlens_model::locality::{ByClass, Footprint, Level};
use memlens_report::wording::{bytes, count};

pub fn answer(request: &Request) -> Answer {
    let contexts = if request.wants(By::Context) { request.limit } else { 0 };
    let tree = request.locality.tree(request.bits, contexts);
    let parts = |by, caption, parts: &[Footprint]| {
        Sheet::new(by, caption, parts, &Footprint::default(), request.limit, |p| {
            part(request, by, p)
        })
    };
    let caption =
        "Mean footprint of a window, by its length. Windows that span samples are estimates.";
    let sheets = vec![
        Sheet::new(By::Window, caption, &tree.levels, &Level::default(), usize::MAX, |l| {
            level(request, l)
        }),
        parts(By::Function, "Functions, without their callees", &tree.functions),
        Sheet {
            count: tree.context_count,
            ..parts(By::Context, "Calling contexts, with their callees", &tree.contexts)
        },
        parts(By::Run, "The whole run", std::slice::from_ref(&tree.run)),
    ];
    (summary(request, &tree.run), sheets)
}

fn summary(request: &Request, run: &Footprint) -> Vec<String> {
    let window = run.moving + run.constant;
    let mut lines = vec![format!(
        "In the samples: {} distinct {} (F) in {} accesses (W), of which {} are constant (C) and left out of F",
        count(run.seen),
        request.blocks(),
        count(window),
        count(run.constant)
    )];
    lines.extend(request.scaled(run.whole.total()).map(|blocks| {
        let size = match request.bits {
            0 => format!("{} addresses", count(blocks.round() as u64)),
            _ => bytes(request.size(blocks.round()) as u64),
        };
        let basis = if run.is_exact { "counted" } else { "estimated" };
        let accesses = count(run.accesses.round() as u64);
        format!(
            "Whole run: footprint {size}, {basis} · about {accesses} accesses · growth {}",
            real(blocks / run.accesses)
        )
    }));
    lines
}

/// People are shown a number of addresses, or else the bytes of the blocks.
fn size(request: &Request, blocks: Option<f64>, is_mean: bool) -> [Cell; 2] {
    let [in_blocks, in_bytes] =
        if request.bits == 0 { ["addresses", ""] } else { ["", "footprint"] };
    let blocks = blocks.map(|blocks| if is_mean { blocks } else { blocks.round() });
    [
        ("footprint_blocks", in_blocks, Real(blocks)),
        ("footprint_bytes", in_bytes, Bytes(blocks.map(|blocks| request.size(blocks)))),
    ]
}

fn classes(blocks: ByClass) -> [Cell; 3] {
    let share = |part: f64| Share((blocks.total() > 0.0).then(|| part / blocks.total()));
    [
        ("strided_share", "strided", share(blocks.strided)),
        ("indirect_share", "indirect", share(blocks.indirect)),
        ("other_share", "other", share(blocks.other)),
    ]
}

fn level(request: &Request, level: &Level) -> Vec<Cell> {
    let multiplier = if level.spans_samples { request.locality.sampling.ratio } else { Some(1.0) };
    let (accesses, blocks) =
        multiplier.map(|by| (by * level.window, level.estimate.total())).unzip();
    let mut cells = vec![
        ("level", "level", Figure::count(level.level.into())),
        ("nodes", "windows", Figure::count(level.nodes)),
        ("accesses", "accesses", Real(accesses)),
    ];
    cells.extend(size(request, blocks, true));
    cells.push(("growth", "growth", Real(blocks.zip(accesses).map(|(blocks, all)| blocks / all))));
    cells.extend(classes(level.estimate));
    cells.extend([
        ("multiplier", "", Real(multiplier)),
        ("sampled_accesses", "W", Real(Some(level.window))),
        ("sampled_blocks", "F", Real(Some(level.seen.total()))),
        ("sampled_constant", "C", Real(Some(level.constant))),
        ("sampled_growth", "", Real(Some(level.seen.total() / level.window))),
    ]);
    cells
}

fn part(request: &Request, by: By, part: &Footprint) -> Vec<Cell> {
    let (window, blocks) = (part.moving + part.constant, request.scaled(part.whole.total()));
    let mut cells = request.label(by, &part.label);
    cells.push(("accesses", "accesses", Count(request.scaled(part.accesses))));
    cells.extend(size(request, blocks, false));
    cells.push(("growth", "growth", Real(blocks.map(|blocks| blocks / part.accesses))));
    cells.extend(classes(part.whole));
    cells.extend([
        ("basis", "", Text(Some(if part.is_exact { "exact" } else { "sampled" }.into()))),
        ("sampled_accesses", "W", Figure::count(window)),
        ("sampled_blocks", "F", Figure::count(part.seen)),
        ("sampled_constant", "C", Figure::count(part.constant)),
        ("sampled_growth", "", Real(Some(part.seen as f64 / window as f64))),
        ("kappa", "", Real((part.moving > 0).then(|| window as f64 / part.moving as f64))),
    ]);
    if by == By::Run {
        let sampling = request.locality.sampling;
        cells.push(("samples", "samples", Figure::count(sampling.samples)));
        cells.push(("rho", "rho", Real(sampling.ratio)));
        let names = ["constant_rows", "strided_rows", "indirect_rows", "other_rows"];
        cells.extend(
            names
                .into_iter()
                .zip(sampling.by_class)
                .map(|(name, rows)| (name, "", Figure::count(rows))),
        );
    }
    cells
}
