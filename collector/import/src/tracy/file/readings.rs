//! Plots and memory events.

use super::CaptureReader;
use super::blocks::Step;
use super::tables::ENTRY_BYTES;
use crate::tracy::output::{Allocation, CPU_LOAD, DEFAULT_POOL, plot_unit};
use memlens_rows::Text;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const SYSTEM_TIME_PLOT: u8 = 2;

impl CaptureReader<'_, '_> {
    pub(super) fn plots(&mut self) -> Step {
        for _ in 0..self.data.u64()? {
            // The rest says how to draw it.
            let [kind, formatting, ..] = self.data.array::<8>()?;
            let name = self.tables.at_address(self.data.u64()?).unwrap_or_default();
            let name = if kind == SYSTEM_TIME_PLOT { CPU_LOAD.into() } else { name };
            // The least value, the greatest and the sum.
            self.data.skip(24)?;
            let (unit, mut time) = (plot_unit(formatting), 0);
            for _ in 0..self.data.u64()? {
                let (time_ns, value) =
                    (self.data.time(&mut time)?, f64::from_bits(self.data.u64()?));
                self.out.plot(name.clone(), unit.clone(), time_ns, value)?;
            }
        }
        Ok(())
    }

    pub(super) fn memory(&mut self) -> Step {
        let (pools, _events) = (self.data.u64()?, self.data.u64()?);
        for _ in 0..pools {
            let name = self.tables.at_address(self.data.u64()?);
            self.pool(&name.unwrap_or_else(|| DEFAULT_POOL.into()))?;
            // The range of its addresses, its last use and its name.
            self.data.skip(32)?;
        }
        Ok(())
    }

    fn pool(&mut self, pool: &Text) -> Step {
        let count = self.data.u64()?;
        self.data.skip(16)?;
        let (mut time, mut in_use, mut frees, mut most_frees) = (0, 0u64, Frees::new(), 0);
        for _ in 0..count {
            let (address, bytes) = (self.data.u64()?, self.data.u64()?);
            // Two call stacks.
            self.data.skip(6)?;
            let (start_ns, lifetime) = (self.data.time(&mut time)?, self.data.time(&mut 0)?);
            let track = self.tables.short_track(self.data.uint::<4>()? & 0xffff);
            let freed_ns = (lifetime >= 0).then(|| start_ns.saturating_add(lifetime));

            self.free_until(start_ns, pool, &mut frees, &mut in_use)?;
            in_use = in_use.saturating_add(bytes);
            self.out.memory_in_use(pool, start_ns, in_use)?;
            frees.extend(freed_ns.map(|time| Reverse((time, bytes))));
            if frees.len() > most_frees {
                most_frees += 1;
                self.data.keep(ENTRY_BYTES)?;
            }
            let allocation = Allocation { pool: pool.clone(), track, address, bytes, start_ns };
            self.out.allocation(allocation, freed_ns)?;
        }
        self.free_until(i64::MAX, pool, &mut frees, &mut in_use)
    }

    fn free_until(&mut self, until: i64, pool: &Text, frees: &mut Frees, in_use: &mut u64) -> Step {
        while let Some(&Reverse((time, bytes))) = frees.peek().filter(|free| free.0.0 <= until) {
            frees.pop();
            *in_use = in_use.saturating_sub(bytes);
            self.out.memory_in_use(pool, time, *in_use)?;
        }
        Ok(())
    }
}

/// The time and size of each free that is still to come.
type Frees = BinaryHeap<Reverse<(i64, u64)>>;
