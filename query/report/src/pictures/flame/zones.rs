//! Stacks of zones, as they nest in time.

use super::Stacks;
use super::tree::{ROOT, Tree};
use crate::pictures::spans::{Names, Placed, Tracks};
use memlens_rows::ZoneKind;
use memlens_store::{Result, RunFile, SpanSource, ZoneFilter};

/// With more tracks than this, a tower for each would be too thin to read, so they are merged.
const MOST_TRACKS: usize = 8;

pub fn nested(file: &RunFile, filter: &ZoneFilter) -> Result<(Stacks, Tree)> {
    let mut stacks = Stacks::Zones;
    let (mut tree, mut tracks, mut names) = (Tree::default(), Tracks::default(), Names::default());
    file.each_span(SpanSource::Zones(filter), |zone| {
        if !tracks.add(zone.track.unwrap_or(zone.kind), names.number(zone.name), &zone) {
            // A file of totals names at most the parent.
            if zone.self_ns.is_none() && zone.kind == ZoneKind::Zone.as_str() {
                stacks = Stacks::ZoneTotals;
            }
            let parent = zone.parent.map_or(ROOT, |parent| tree.child(ROOT, parent));
            let frame = tree.child(parent, zone.name);
            tree.add(frame, zone.self_ns.or(zone.duration_ns).unwrap_or(0));
        }
    })?;
    let tracks = tracks.sorted();
    let are_apart = (2..=MOST_TRACKS).contains(&tracks.len());
    for (title, zones) in &tracks {
        let base = if are_apart { tree.group(title) } else { ROOT };
        stack(&mut tree, base, zones, &names);
    }
    Ok((stacks, tree))
}

struct Open {
    frame: usize,
    end_ns: i64,
    /// Its time less that of the zones inside, for a file that gives no self time.
    rest_ns: u64,
}

fn stack(tree: &mut Tree, base: usize, zones: &[Placed], names: &Names) {
    let mut open: Vec<Open> = Vec::new();
    for zone in zones {
        let end_ns = zone.end_ns.unwrap_or(i64::MAX);
        while let Some(done) = open.pop_if(|it| it.end_ns < end_ns || it.end_ns <= zone.start_ns) {
            tree.add(done.frame, done.rest_ns);
        }
        let duration_ns = zone.end_ns.map_or(0, |end| end.abs_diff(zone.start_ns));
        let parent = open.last_mut().map_or(base, |parent| {
            parent.rest_ns = parent.rest_ns.saturating_sub(duration_ns);
            parent.frame
        });
        let frame = tree.child(parent, &names.0[zone.name as usize]);
        tree.add(frame, zone.self_ns.unwrap_or(0));
        let rest_ns = if zone.self_ns.is_some() { 0 } else { duration_ns };
        open.push(Open { frame, end_ns, rest_ns });
    }
    open.into_iter().for_each(|done| tree.add(done.frame, done.rest_ns));
}
