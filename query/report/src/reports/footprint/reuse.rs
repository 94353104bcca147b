//! `--view reuse`

use super::request::{CONTEXTS, FUNCTIONS, Question, REAL, RowKind, ViewTables, finished, tidy};
use crate::sheet::Kind::{Address, Bytes, Count, Share, Text};
use crate::sheet::{Table, both, data, people};
use crate::wording::{bytes, count, real};
use memlens_model::locality::{Label, Reuse};
use memlens_rows::LINE_BYTES;

/// The characters of the longest bar of the curve.
const BAR: f64 = 24.0;

pub fn answer(request: Question<'_>) -> ViewTables<'_> {
    let profile = request.locality.reuse(request.bits, request.contexts());
    let run = profile.run;
    let distances = Table::of(profile.distances)
        .with(both("distance_from", "from", Count), |bin| bin.least)
        .with(both("distance_to", "to", Count), |bin| bin.most)
        .with(both("reuses", "reuses", Count), |bin| bin.reuse.reuses)
        .with(both("share", "share", Share), move |it| {
            tidy(it.reuse.reuses as f64 / run.reuses as f64)
        })
        .with(both("mean_interval", "interval", REAL), |bin| tidy(bin.reuse.mean_interval()));
    let blocks = Table::of(profile.blocks)
        .with(data("pid"), |block| block.pid)
        .with(both("addr", "block", Address), |block| block.address.cast_signed())
        .with(both("sampled_accesses", "sampled", Count), |block| block.reuse.accesses)
        .with(both("reuses", "reuses", Count), |block| block.reuse.reuses)
        .with(both("mean_distance", "distance", REAL), |block| tidy(block.distance))
        .with(both("mean_interval", "interval", REAL), |block| tidy(block.reuse.mean_interval()));
    let mut contexts = parts(request, RowKind::Context, CONTEXTS, profile.contexts);
    contexts.left_out = profile.context_count.saturating_sub(contexts.row_count);
    let tables = vec![
        (RowKind::Size, curve(request)),
        (RowKind::Distance, finished(distances, "Reuses by distance")),
        (RowKind::Function, parts(request, RowKind::Function, FUNCTIONS, profile.functions)),
        (RowKind::Context, contexts),
        (RowKind::Block, finished(blocks, "The most sampled blocks").limited(request.limit)),
        (
            RowKind::Run,
            parts(request, RowKind::Run, "The whole run", vec![(Label::default(), run)]),
        ),
    ];
    (vec![summary(request, &run)], tables)
}

fn summary(request: Question<'_>, reuse: &Reuse) -> String {
    match reuse.mean_distance().zip(reuse.mean_interval()) {
        Some((distance, interval)) => format!(
            "{} reuses of {} inside samples · distance (other blocks in between) {} on average, {} at most · interval (accesses apart) {} on average",
            count(reuse.reuses),
            request.blocks(),
            real(distance),
            count(reuse.distance_max.into()),
            real(interval)
        ),
        None if request.locality.has_single_samples() => {
            "Each sample is a single access, so none can show a reuse.".into()
        }
        None => "No sample touches a block twice.".into(),
    }
}

fn parts<'a>(
    request: Question<'a>,
    by: RowKind,
    caption: &str,
    rows: Vec<(Label, Reuse)>,
) -> Table<'a> {
    let table = request
        .labelled(by, rows, |(label, _)| label)
        .with(both("sampled_accesses", "sampled", Count), |(_, it)| it.accesses)
        .with(both("reuses", "reuses", Count), |(_, it)| it.reuses)
        .with(both("mean_distance", "distance", REAL), |(_, it)| tidy(it.mean_distance()))
        .with(both("mean_interval", "interval", REAL), |(_, it)| tidy(it.mean_interval()))
        .with(both("max_distance", "longest", Count), |(_, it)| {
            (it.reuses > 0).then_some(it.distance_max)
        })
        .with(data("distance_sum"), |(_, it)| it.distance_sum)
        .with(data("interval_sum"), |(_, it)| it.interval_sum);
    finished(table, caption).limited(request.limit)
}

fn curve(request: Question<'_>) -> Table<'static> {
    let bits = request.bits.max(LINE_BYTES.ilog2());
    let is_wanted = request.wants(RowKind::Size) && !request.locality.has_single_samples();
    let points = if is_wanted { request.locality.miss_ratios(bits) } else { Vec::new() };
    let highest = points.first().map_or(1.0, |point| point.modelled.max(1e-9));
    let table = Table::of(points)
        .with(data("cache_blocks"), |point| point.cache_blocks)
        .with(both("cache_bytes", "cache", Bytes), move |point| point.cache_blocks << bits)
        .with(both("miss_ratio", "misses", Share), |point| tidy(point.modelled))
        .with(both("miss_ratio_low", "at least", Share), |point| tidy(point.least))
        .with(both("miss_ratio_high", "at most", Share), |point| tidy(point.most))
        .with(people("curve", Text), move |it| {
            "█".repeat((BAR * it.modelled / highest).round() as usize)
        });
    let caption = format!(
        "Miss ratio of a fully associative LRU cache of {} blocks. It is modelled; the samples alone put it between the bounds.",
        bytes(1 << bits)
    );
    finished(table, caption)
}
