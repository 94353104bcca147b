//! Splits a site that several callers use into *parts*, which the model takes for sites of their
//! own. One helper may sweep for one caller, and jump about for another.

mod groups;
mod weights;

pub use weights::{event_weights, share_counts};

use crate::chains::Chains;
use crate::run::SiteNumbers;
use crate::source::Source;
use groups::Groups;
use itertools::Itertools;
use memlens_rows::{Burst, BurstOrigins, CallId, Site, SiteId};
use rustc_hash::FxHashMap;

/// A site's first part keeps its number. The other parts follow all sites.
#[derive(Default)]
pub struct Split {
    groups: Groups,
    /// By site: the group of callers that it was sampled under. Empty if the run has no stacks.
    group_of: Vec<Option<u32>>,
    /// For each of the other parts, in order: its site.
    wholes: Vec<u32>,
    /// By site, if it has several.
    parts: FxHashMap<u32, Vec<u32>>,
}

impl Split {
    /// Adds the other parts to `sites`, with no counts yet, and makes the bursts name them.
    pub fn new(
        source: &Source,
        chains: &Chains,
        sites: &mut Vec<Site>,
        bursts: &mut [Burst],
        origins: &FxHashMap<u32, BurstOrigins>,
    ) -> Self {
        let mut split = Self::default();
        if chains.calls().iter().all(|call| chains.own_call(Some(call.id)).is_none()) {
            return split;
        }
        let numbers = SiteNumbers::new(sites);
        let calls_of = |burst: &Burst| origins.get(&burst.id).map_or(&[][..], |it| &it.calls);
        for burst in &*bursts {
            let mut latest = None;
            for (access, &call) in burst.accesses.iter().zip(calls_of(burst)) {
                let Some(site) = numbers.get(access.site) else { continue };
                let function = source.function_at(sites[site as usize].location);
                if latest.replace((function, call)) != Some((function, call)) {
                    split.groups.add(chains, function, call, burst.id);
                }
            }
        }
        split.group_of = vec![None; sites.len()];
        let (mut ids, mut unused) = (FxHashMap::default(), numbers.first_unused());
        for burst in bursts {
            let (mut latest, mut group, calls) = (None, 0, calls_of(burst));
            for (access, &call) in burst.accesses.iter_mut().zip(calls) {
                let Some(site) = numbers.get(access.site) else { continue };
                let function = source.function_at(sites[site as usize].location);
                if latest.replace((function, call)) != Some((function, call)) {
                    group = split.groups.of(chains, function, call);
                }
                if *split.group_of[site as usize].get_or_insert(group) != group {
                    access.site = *ids.entry((site, group)).or_insert_with(|| {
                        unused += 1;
                        split.add_part(sites, site, group, SiteId(unused - 1))
                    });
                }
            }
        }
        split
    }

    fn add_part(&mut self, sites: &mut Vec<Site>, whole: u32, group: u32, id: SiteId) -> SiteId {
        self.parts.entry(whole).or_insert_with(|| vec![whole]).push(sites.len() as u32);
        self.wholes.push(whole);
        self.group_of.push(Some(group));
        sites.push(Site { id, loads: 0, stores: 0, ..sites[whole as usize].clone() });
        id
    }

    /// For each part that follows the sites, in order: its site.
    pub fn wholes(&self) -> &[u32] {
        &self.wholes
    }

    /// The site that this is a part of, or itself.
    pub fn whole(&self, part: u32) -> u32 {
        let other = (part as usize).checked_sub(self.group_of.len() - self.wholes.len());
        other.and_then(|other| self.wholes.get(other)).map_or(part, |&whole| whole)
    }

    /// The sites that these are parts of, in order.
    pub fn wholes_of(&self, parts: &[u32]) -> Vec<u32> {
        parts.iter().map(|&part| self.whole(part)).sorted_unstable().dedup().collect()
    }

    pub fn parts_of<'a>(&'a self, site: &'a u32) -> &'a [u32] {
        self.parts.get(site).map_or(std::slice::from_ref(site), Vec::as_slice)
    }

    /// The parts of each site that has several, its own number first.
    pub fn all_parts(&self) -> impl Iterator<Item = &[u32]> {
        self.parts.values().map(Vec::as_slice)
    }

    /// Groups are numbered within a function. A site without samples has none.
    pub fn group(&self, site: usize) -> Option<u32> {
        *self.group_of.get(site)?
    }

    pub fn group_under(&self, chains: &Chains, function: Option<u32>, call: Option<CallId>) -> u32 {
        self.groups.of(chains, function, call)
    }

    /// For two sites of one function.
    pub fn have_same_callers(&self, a: usize, b: usize) -> bool {
        self.group(a).zip(self.group(b)).is_none_or(|(a, b)| a == b)
    }
}
