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
        let footprints = &self.evidence.footprints;
        let Some((lines, has_all_parts)) = self.by_windows(group) else {
            return self.by_bursts.lines(group);
        };
        // Windows do not tell a site's callers apart.
        if !has_all_parts {
            return self.by_bursts.lines(group).map(|own| own.min(lines));
        }
        // A sweep's loops tell how far it goes.
        let is_told =
            |site: &u32| footprints[*site as usize].is_swept_whole() || self.is_unseen_sweep(*site);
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
        Some(
            by_windows.map_or(by_bursts, |(lines, _)| {
                (lines * WINDOWS_SHORTFALL).clamp(resident, by_bursts)
            }),
        )
    }

    /// For all callers of the group's sites. Also says whether the group has all of those.
    fn by_windows(&self, group: &[u32]) -> Option<(f64, bool)> {
        let Evidence { run, samples, windows, .. } = self.evidence;
        let (windows, wholes) = (windows.as_ref()?, run.split.wholes_of(group));
        let parts: usize = wholes.iter().map(|site| run.split.parts_of(site).len()).sum();
        Some((windows.lines(run, &wholes, &samples.occupied)?, parts == group.len()))
    }

    fn is_unseen_sweep(&self, site: u32) -> bool {
        let Evidence { run, footprints, windows, .. } = self.evidence;
        footprints[site as usize].sweep.is_some()
            && windows.as_ref().is_none_or(|it| !it.have_met(run.split.whole(site)))
    }
}
