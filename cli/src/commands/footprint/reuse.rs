//! `--view reuse`

use super::sheet::Figure::{self, Address, Bytes, Count, Real, Share};
use super::sheet::{Cell, Sheet, real};
use super::{Answer, By, LINE_BITS, Request};
use memlens_model::locality::{BlockReuse, Distances, Label, MissRatio, Reuse};
use memlens_report::wording::{bytes, count};

pub fn answer(request: &Request) -> Answer {
    let contexts = if request.wants(By::Context) { request.limit } else { 0 };
    let profile = request.locality.reuse(request.bits, contexts);
    let parts = |by, caption, parts: &[(Label, Reuse)]| {
        let cells = |(label, reuse): &(Label, Reuse)| {
            request.label(by, label).into_iter().chain(figures(reuse)).collect()
        };
        Sheet::new(by, caption, parts, &Default::default(), request.limit, cells)
    };
    let bin = |bin: &Distances| {
        vec![
            ("distance_from", "from", Figure::count(bin.least)),
            ("distance_to", "to", Figure::count(bin.most)),
            ("reuses", "reuses", Figure::count(bin.reuse.reuses)),
            ("share", "share", Share(Some(bin.reuse.reuses as f64 / profile.run.reuses as f64))),
            ("mean_interval", "interval", Real(bin.reuse.mean_interval())),
        ]
    };
    let block = |block: &BlockReuse| {
        vec![
            ("pid", "", Figure::count(block.pid.into())),
            ("addr", "block", Address(Some(block.address))),
            ("sampled_accesses", "sampled", Figure::count(block.reuse.accesses)),
            ("reuses", "reuses", Figure::count(block.reuse.reuses)),
            ("mean_distance", "distance", Real(block.distance)),
            ("mean_interval", "interval", Real(block.reuse.mean_interval())),
        ]
    };
    let sheets = vec![
        curve(request),
        Sheet::new(
            By::Distance,
            "Reuses by distance",
            &profile.distances,
            &Distances::default(),
            usize::MAX,
            bin,
        ),
        parts(By::Function, "Functions, without their callees", &profile.functions),
        Sheet {
            count: profile.context_count,
            ..parts(By::Context, "Calling contexts, with their callees", &profile.contexts)
        },
        Sheet::new(
            By::Block,
            "The most sampled blocks",
            &profile.blocks,
            &BlockReuse::default(),
            request.limit,
            block,
        ),
        parts(By::Run, "The whole run", &[(Label::default(), profile.run)]),
    ];
    (vec![summary(request, &profile.run)], sheets)
}

fn summary(request: &Request, reuse: &Reuse) -> String {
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

fn figures(reuse: &Reuse) -> [Cell; 7] {
    [
        ("sampled_accesses", "sampled", Figure::count(reuse.accesses)),
        ("reuses", "reuses", Figure::count(reuse.reuses)),
        ("mean_distance", "distance", Real(reuse.mean_distance())),
        ("mean_interval", "interval", Real(reuse.mean_interval())),
        ("max_distance", "longest", Count((reuse.reuses > 0).then_some(reuse.distance_max.into()))),
        ("distance_sum", "", Figure::count(reuse.distance_sum)),
        ("interval_sum", "", Figure::count(reuse.interval_sum)),
    ]
}

fn curve(request: &Request) -> Sheet {
    const BAR: f64 = 24.0;
    let bits = request.bits.max(LINE_BITS);
    let is_wanted = request.wants(By::Size) && !request.locality.has_single_samples();
    let points = if is_wanted { request.locality.miss_ratios(bits) } else { Vec::new() };
    let highest = points.first().map_or(1.0, |point| point.modelled.max(1e-9));
    let caption = format!(
        "Miss ratio of a fully associative LRU cache of {} blocks. It is modelled; the samples alone put it between the bounds.",
        bytes(1 << bits)
    );
    let cells = |point: &MissRatio| {
        vec![
            ("cache_blocks", "", Figure::count(point.cache_blocks)),
            ("cache_bytes", "cache", Bytes(Some((point.cache_blocks << bits) as f64))),
            ("miss_ratio", "misses", Share(Some(point.modelled))),
            ("miss_ratio_low", "at least", Share(Some(point.least))),
            ("miss_ratio_high", "at most", Share(Some(point.most))),
            (
                "",
                "curve",
                Figure::Text(Some("█".repeat((BAR * point.modelled / highest).round() as usize))),
            ),
        ]
    };
    Sheet::new(By::Size, &caption, &points, &MissRatio::default(), usize::MAX, cells)
}
