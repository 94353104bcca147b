//! Plots and memory events.

use super::protocol::{Event, Kind, Queue};
use super::replay::{MAX_OPEN, Replay, too_many};
use crate::Result;
use crate::tracy::output::{Allocation, CPU_LOAD, DEFAULT_POOL, plot_unit};
use memlens_rows::{Stat, Text};
use rustc_hash::FxHashMap;

/// Further allocations are sent at once, with no lifetime, and stay in use.
const MAX_LIVE_BLOCKS: usize = 1 << 22;

#[derive(Default)]
pub(super) struct Readings {
    /// The address of the name of the next memory event's pool, or 0.
    next_pool: u64,
    pools: FxHashMap<u64, Pool>,
    live_blocks: usize,
    /// When each domain last reported its energy.
    power_times: FxHashMap<u64, i64>,
}

#[derive(Default)]
struct Pool {
    in_use: u64,
    blocks: FxHashMap<u64, Block>,
}

struct Block {
    bytes: u64,
    start_ns: i64,
    thread: u64,
}

impl Replay<'_, '_> {
    pub(super) fn reading(&mut self, event: &Event<'_>) -> Result<()> {
        let value = match event.kind {
            Kind::PlotInt => event.i64(16) as f64,
            Kind::PlotFloat => event.f32(16),
            Kind::PlotDouble => f64::from_bits(event.uint::<8>(16)),
            Kind::CpuLoad => {
                let time = self.time(event.i64(0));
                return self.out.plot(CPU_LOAD.into(), Some("%".into()), time, event.f32(8));
            }
            Kind::Power => return self.power(event),
            Kind::Alloc | Kind::Free | Kind::Discard => return self.memory(event),
            Kind::PoolName => {
                self.readings.next_pool = event.uint::<8>(0);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let (plot, time) = (event.uint::<8>(0), self.step(Queue::Thread, event.i64(8)));
        let unit = self.names.plot_formats.get(&plot).and_then(|&format| plot_unit(format));
        self.out.plot(self.names.string_or_address(plot), unit, time, value)
    }

    /// The event has the microjoules since the last.
    fn power(&mut self, event: &Event<'_>) -> Result<()> {
        let (time, domain) = (self.time(event.i64(0)), event.uint::<8>(16));
        let Some(before) = self.readings.power_times.insert(domain, time) else {
            let has_room = self.readings.power_times.len() < MAX_OPEN;
            return if has_room { Ok(()) } else { Err(too_many("power domains")) };
        };
        let watts = event.uint::<8>(8) as f64 * 1e3 / time.saturating_sub(before) as f64;
        self.out.plot(self.names.string_or_address(domain), Some("W".into()), time, watts)
    }

    fn pool_name(&mut self, address: u64) -> Text {
        match address {
            0 => self.out.rows.text(DEFAULT_POOL),
            _ => self.names.string_or_address(address),
        }
    }

    fn memory(&mut self, event: &Event<'_>) -> Result<()> {
        let (time, address) = (self.step(Queue::Serial, event.i64(0)), event.uint::<8>(12));
        let named = std::mem::take(&mut self.readings.next_pool);
        let key = if event.kind == Kind::Discard { address } else { named };
        if self.readings.pools.len() > MAX_OPEN {
            return Err(too_many("memory pools"));
        }
        let name = self.pool_name(key);
        let mut pool = self.readings.pools.remove(&key).unwrap_or_default();
        let (before, mut any) = (pool.blocks.len(), false);
        let all = if event.kind == Kind::Discard {
            std::mem::take(&mut pool.blocks)
        } else {
            FxHashMap::default()
        };
        for (address, block) in pool.blocks.remove_entry(&address).into_iter().chain(all) {
            (pool.in_use, any) = (pool.in_use.saturating_sub(block.bytes), true);
            self.send_block(&name, address, &block, Some(time))?;
        }
        if event.kind == Kind::Alloc {
            let block =
                Block { bytes: event.uint::<6>(20), start_ns: time, thread: event.uint::<4>(8) };
            (pool.in_use, any) = (pool.in_use.saturating_add(block.bytes), true);
            if self.readings.live_blocks < MAX_LIVE_BLOCKS {
                pool.blocks.insert(address, block);
            } else {
                self.out.rows.count(Stat::UnendedZones, 1);
                self.send_block(&name, address, &block, None)?;
            }
        }
        self.readings.live_blocks = self.readings.live_blocks + pool.blocks.len() - before;
        let in_use = pool.in_use;
        self.readings.pools.insert(key, pool);
        self.out.rows.count(Stat::EndsWithoutBegin, (!any && address != 0).into());
        if any { self.out.memory_in_use(&name, time, in_use) } else { Ok(()) }
    }

    fn send_block(
        &mut self,
        pool: &Text,
        address: u64,
        block: &Block,
        freed: Option<i64>,
    ) -> Result<()> {
        let &Block { bytes, start_ns, thread } = block;
        let track = Some(self.names.track(thread));
        self.out
            .allocation(Allocation { pool: pool.clone(), track, address, bytes, start_ns }, freed)
    }

    pub(super) fn finish_readings(&mut self) -> Result<()> {
        for (key, pool) in std::mem::take(&mut self.readings.pools) {
            let name = self.pool_name(key);
            for (address, block) in pool.blocks {
                self.send_block(&name, address, &block, None)?;
            }
        }
        Ok(())
    }
}
