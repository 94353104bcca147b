//! The estimated footprint of a group of sites: from windows if they saw enough of it, else from bursts.

use crate::evidence::Evidence;
use crate::footprint::Union;
use itertools::Itertools;
use memlens_rows::LINE_BYTES;

/// Windows' estimate of a whole run is too low by about this factor, since they miss its brief phases.
const WINDOWS_SHORTFALL: f64 = 1.1;

pub struct GroupFootprints<'a> {
    evidence: &'a Evidence<'a>,
    by_bursts: Union<'a>,
}

impl<'a> GroupFootprints<'a> {
    pub fn new(evidence: &'a Evidence<'a>) -> Self {
        Self { evidence, by_bursts: Union::new(evidence.samples, &evidence.footprints) }
    }

    /// `None` if none of the sites has samples.
    pub fn lines(&mut self, group: &[u32]) -> Option<f64> {
        let Evidence { run, footprints, windows, .. } = self.evidence;
        let Some((lines, has_all_parts)) = self.by_windows(group) else {
            return self.by_bursts.lines(group);
        };
        // Windows do not tell a site's callers apart.
        if !has_all_parts {
            return self.by_bursts.lines(group).map(|own| own.min(lines));
        }
        // A sweep's loops tell how far it goes, and only bursts know the sites that windows passed by.
        let is_told = |&site: &u32| {
            let is_met = windows.as_ref().is_some_and(|it| it.have_met(run.split.whole(site)));
            footprints[site as usize].is_swept_whole() || !is_met
        };
        let told = group.iter().copied().filter(is_told).collect_vec();
        Some(lines.max(self.by_bursts.lines(&told).unwrap_or(0.0)))
    }

    /// Bursts reach more of the run's phases than windows do. But more than was ever resident at once
    /// takes memory that moves, and windows would have seen that.
    pub fn whole_lines(&mut self) -> Option<f64> {
        let run = self.evidence.run;
        let all = Vec::from_iter(0..run.sites.len() as u32);
        let by_bursts = self.by_bursts.lines(&all)?;
        let resident = run.resident_bytes.map_or(f64::MAX, |bytes| (bytes / LINE_BYTES) as f64);
        let by_windows = (by_bursts > resident).then(|| self.by_windows(&all)).flatten();
        let Some((by_windows, _)) = by_windows else { return Some(by_bursts) };
        // Windows leave string instructions out.
        let ranges = all.into_iter().filter(|&site| run.range_lines(site as usize).is_some());
        let in_ranges = self.by_bursts.lines(&ranges.collect_vec()).unwrap_or(0.0);
        Some((by_windows * WINDOWS_SHORTFALL).max(in_ranges).clamp(resident, by_bursts))
    }

    /// For all callers of the group's sites. Also says whether the group has all of those.
    fn by_windows(&self, group: &[u32]) -> Option<(f64, bool)> {
        let Evidence { run, samples, windows, .. } = self.evidence;
        let (windows, wholes) = (windows.as_ref()?, run.split.wholes_of(group));
        let parts: usize = wholes.iter().map(|site| run.split.parts_of(site).len()).sum();
        Some((windows.lines(run, &wholes, &samples.occupied)?, parts == group.len()))
    }
}
