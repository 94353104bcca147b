//! Divides a stretch's measured time among the groups of callers that it ran for.

use super::balance::Balance;
use crate::evidence::Evidence;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The model counts for as much as four timer samples with stacks.
const MODEL_WEIGHT_NS: f64 = 4e6;

/// A pool is a stretch under one group of callers. The first of each has the stretch's number.
pub struct Pools {
    pub balances: Vec<Balance>,
    /// By pool.
    pub events: Vec<f64>,
    pub of_site: Vec<Option<u32>>,
}

/// Shares of a stretch's `time`, given each caller's time by the model and by the timer samples
/// that have stacks. The model shares out what those leave.
pub fn shares_of_time(time: f64, callers: &[(f64, f64)]) -> Vec<f64> {
    let (modelled, seen) = callers.iter().fold((0.0, 0.0), |all, it| (all.0 + it.0, all.1 + it.1));
    let rest = if modelled > 0.0 { (time - seen).max(0.0) + MODEL_WEIGHT_NS } else { 0.0 };
    let by_model = |own: f64| if own > 0.0 { rest * own / modelled } else { 0.0 };
    callers
        .iter()
        .map(|it| (it.1 + by_model(it.0)) / (seen + rest).max(f64::MIN_POSITIVE))
        .collect()
}

impl Pools {
    /// `stretches` have their time and their work.
    pub fn new(
        evidence: &Evidence,
        stretches: Vec<Balance>,
        stretch_at: impl Fn(u32) -> u32,
        stalls: &[Option<f64>],
    ) -> Self {
        let run = evidence.run;
        let mut pools =
            Self { events: vec![0.0; stretches.len()], balances: stretches, of_site: Vec::new() };
        // By stretch: its groups, each with its pool.
        let mut groups = FxHashMap::<u32, Vec<(u32, u32)>>::default();
        let mut bursts = FxHashMap::<u32, usize>::default();
        for (site, at) in run.instruction_of.iter().enumerate() {
            let pool = at.map(&stretch_at).map(|stretch| {
                let Some(group) = run.split.group(site) else { return stretch };
                let pool = pools.find_or_add(stretch, group, groups.entry(stretch).or_default());
                let most = bursts.entry(pool).or_default();
                *most =
                    evidence.samples.of_site(site).map(|it| it.burst).dedup().count().max(*most);
                pool
            });
            if let Some(pool) = pool {
                pools.balances[pool as usize].stall += stalls[site].unwrap_or(0.0);
                pools.events[pool as usize] += run.events(site) as f64;
            }
            pools.of_site.push(pool);
        }
        let mut seen = FxHashMap::<(u32, u32), f64>::default();
        for timed in &run.timed {
            *seen.entry((stretch_at(timed.instruction), timed.group)).or_default() += timed.cpu_ns;
        }
        for (stretch, groups) in groups.into_iter().filter(|(_, groups)| groups.len() > 1) {
            let seen = |group| seen.get(&(stretch, group)).copied().unwrap_or(0.0);
            let members =
                groups.iter().map(|&(group, pool)| (pool as usize, seen(group), bursts[&pool]));
            pools.divide(pools.balances[stretch as usize], &members.collect_vec());
        }
        pools
    }

    fn find_or_add(&mut self, stretch: u32, group: u32, known: &mut Vec<(u32, u32)>) -> u32 {
        if let Some(&(_, pool)) = known.iter().find(|it| it.0 == group) {
            return pool;
        }
        let pool = if known.is_empty() { stretch } else { self.balances.len() as u32 };
        if pool != stretch {
            self.balances.push(Balance::default());
            self.events.push(0.0);
        }
        known.push((group, pool));
        pool
    }

    /// Each member is a pool, the time that was seen in it, and the bursts that have sampled it.
    fn divide(&mut self, whole: Balance, members: &[(usize, f64, usize)]) {
        let events = members.iter().map(|it| self.events[it.0]).sum::<f64>().max(1.0);
        for &(pool, _, bursts) in members {
            let (share, balance) = (self.events[pool] / events, &mut self.balances[pool]);
            (balance.work, balance.count_variance) =
                (whole.work * share, (1.0 - share) / bursts.max(1) as f64);
        }
        let times = members
            .iter()
            .map(|&(pool, seen, _)| (self.balances[pool].work + self.balances[pool].stall, seen));
        for (&(pool, ..), share) in
            members.iter().zip(shares_of_time(whole.time, &times.collect_vec()))
        {
            (self.balances[pool].time, self.balances[pool].samples) =
                (whole.time * share, whole.samples * share);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::shares_of_time;

    #[test]
    fn the_timer_overrules_the_model_as_far_as_it_has_stacks() {
        assert_eq!(shares_of_time(1e9, &[(3.0, 0.0), (1.0, 0.0)]), [0.75, 0.25]);
        let first = |callers: &[(f64, f64)]| shares_of_time(1e9, callers)[0];
        assert!((first(&[(3.0, 1e8), (1.0, 9e8)]) - 0.1).abs() < 0.01);
        assert!((first(&[(3.0, 0.0), (1.0, 5e8)]) - 0.375).abs() < 0.01);
        assert!(
            (first(&[(0.0, 2e8), (1.0, 8e8)]) - 0.2).abs() < 0.01,
            "a caller that no burst saw"
        );
    }
}
