//! What the later run did not see of its program, though the earlier one did. Its figures are then
//! too low, and would pass for an improvement.

use super::{Diff, Measure, Profile};
use crate::measures::Variation;
use crate::wording::{count, duration, percent};
use memlens_rows::{Harm, StatCount};
use memlens_rows::{Measures, RunInfo, Stat};
use std::time::Duration;

/// Repeats of one program differ by less than this share of their accesses.
const FEWER_BY_CHANCE: f64 = 0.1;

/// Which cold lines a burst reaches is chance, so a smaller share of the earlier run may be unknown.
const UNKNOWN_BY_CHANCE: f64 = 0.1;

/// The part of its program that a run was asked to record.
#[derive(Debug, Clone, Default)]
pub struct Extent {
    pub is_attached: bool,
    pub delay: Duration,
    /// `None` if the recording went on to the program's end.
    pub end: Option<Duration>,
    /// Empty for all.
    pub functions: Vec<String>,
}

impl Extent {
    /// A window that the program did not outlast cut nothing off.
    pub fn window_end(info: &RunInfo, delay: Duration, length: Duration) -> Option<Duration> {
        let end = delay.saturating_add(length);
        let ended_before = info.wall_ns.is_some_and(|ns| Duration::from_nanos(ns) < end);
        (info.exit_code.is_none() || !ended_before).then_some(end)
    }
}

impl Diff<'_> {
    /// Each loss is a clause about the runs A and B. `measure` is `None` for a metric.
    pub fn lost_coverage(&self, extents: &[Extent; 2], measure: Option<Measure>) -> Vec<String> {
        let mut losses = narrower_extent(extents);
        losses.extend(risen_stats(self.profiles, measure));
        losses.extend(fewer_accesses_with_shared_gap(self.profiles));
        losses.extend(self.lost_counts().or_else(|| self.lost_figures(measure)));
        losses
    }

    fn lost_counts(&self) -> Option<String> {
        let any = |test: fn(&Measures) -> bool| {
            self.profiles.map(|profile| profile.lines.iter().any(|line| test(&line.measures)))
        };
        let has_counts = any(|row| row.accesses() > 0);
        // A line that has only page faults has no counts in any run.
        let has_unknown = any(|row| row.counts.is_none() && row.detail.faults.is_none());
        let has_estimates = any(|row| row.detail.estimated_counts);
        let loss = match (has_counts, has_unknown, has_estimates) {
            ([false, _], ..) => return None,
            ([_, false], ..) => "B has no counts of loads and stores",
            (_, [false, true], _) => "the loads and stores of some lines are unknown in B",
            (.., [false, true]) => "loads and stores are counted in A, but only estimated in B",
            _ => return None,
        };
        Some(loss.into())
    }

    /// A sum passes over the figures that are unknown, as on the lines that no burst reached.
    fn lost_figures(&self, measure: Option<Measure>) -> Option<String> {
        // Timer samples are too few to say which lines should have had one.
        let is_steady = |measure: &Measure| measure.variation() != Variation::Clock;
        let measure = measure.filter(is_steady).unwrap_or(Measure::Work);
        // Without samples of them, only the line first seen to write a region knows its faults.
        let parts = || measure.parts().filter(|it| it.0.variation() != Variation::Faults);
        let (mut unknown, mut whole) = (0.0, 0.0);
        for pair in &self.lines {
            let [Some(before), after] = pair.measures() else { continue };
            let priced = |(part, price): (Measure, f64)| Some(price * part.of(before)?);
            whole += parts().filter_map(priced).sum::<f64>();
            // A line that became cold needs no samples.
            let is_still_busy = |after: &&Measures| {
                after.counts.is_none() || after.accesses() >= before.accesses() / 2
            };
            let Some(after) = after.filter(is_still_busy) else { continue };
            unknown +=
                parts().filter(|it| it.0.of(after).is_none()).filter_map(priced).sum::<f64>();
        }
        (unknown > UNKNOWN_BY_CHANCE * whole).then(|| {
            let share = percent(unknown as u64, whole as u64);
            format!("{share} of A's {} is unknown in B", measure.name())
        })
    }
}

fn narrower_extent([a, b]: &[Extent; 2]) -> Vec<String> {
    let time = |time: Duration| duration(time.as_nanos() as u64);
    let mut losses = Vec::new();
    if b.is_attached && !a.is_attached {
        losses.push("B attached to a program that was already running".into());
    }
    if b.delay > a.delay {
        losses.push(format!("B began only after {}", time(b.delay)));
    }
    if let Some(end) = b.end.filter(|&end| a.end.is_none_or(|other| end < other)) {
        losses.push(format!("B stopped after {}", time(end)));
    }
    let has_all_of_a =
        !a.functions.is_empty() && a.functions.iter().all(|name| b.functions.contains(name));
    if !b.functions.is_empty() && !has_all_of_a {
        losses.push(format!("B recorded only {}", b.functions.join(", ")));
    }
    losses
}

fn risen_stats([a, b]: [&Profile; 2], measure: Option<Measure>) -> Vec<String> {
    let is_timed = measure.is_some_and(|measure| measure.variation() == Variation::Clock);
    let loss = |(&name, &after): (&Stat, &u64)| {
        let before = a.stats.get(&name).copied().unwrap_or(0);
        let matters = match name.harm() {
            Harm::Nothing | Harm::Names => false,
            Harm::Times => is_timed,
            Harm::EverySample => before == 0,
            Harm::Counts | Harm::RestOfRun => true,
        };
        let text =
            StatCount { name, value: after }.warning().filter(|_| matters && after > before)?;
        Some(format!("{} {text} (A has {})", count(after), count(before)))
    };
    b.stats.iter().filter_map(loss).collect()
}

/// B may have gone unrecorded much sooner than A.
fn fewer_accesses_with_shared_gap(profiles: [&Profile; 2]) -> Option<String> {
    let is_in_both = |name| profiles.iter().all(|profile| profile.stats.get(name) > Some(&0));
    let mut stats = profiles[0].stats.keys();
    let gap = stats.rfind(|&name| name.harm() == Harm::RestOfRun && is_in_both(name))?.name();
    let [before, after] = profiles.map(|profile| {
        profile.lines.iter().map(|line| line.measures.accesses()).fold(0, u64::saturating_add)
    });
    let fewer = before.saturating_sub(after);
    (fewer as f64 > FEWER_BY_CHANCE * before as f64).then(|| {
        format!(
            "both runs went partly unrecorded ({gap}) and B counted {} fewer accesses, so a gain \
             cannot be told from a longer gap",
            percent(fewer, before)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stat_of_every_sample_is_a_loss_only_where_a_has_none() {
        let is_loss = |name: Stat, values: [u64; 2]| {
            let profiles =
                values.map(|value| Profile { stats: [(name, value)].into(), ..Profile::default() });
            !risen_stats(profiles.each_ref(), None).is_empty()
        };
        assert!(is_loss(Stat::StacksNotUnwound, [0, 1]));
        assert!(!is_loss(Stat::StacksNotUnwound, [100, 101]));
        assert!(is_loss(Stat::LostSamples, [100, 101]));
    }
}
