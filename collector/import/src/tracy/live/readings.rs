//! Plots and memory events.

use super::client::{Client, MAX_OPEN, too_many};
use super::protocol::{Event, Kind, Queue};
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
    blocks: FxHashMap<u64, LiveBlock>,
}

struct LiveBlock {
    bytes: u64,
    start_ns: i64,
    thread: u64,
}

impl Readings {
    pub fn event(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let value = match event.kind {
            Kind::PlotInt => event.i64(16) as f64,
            Kind::PlotFloat => event.f32(16),
            Kind::PlotDouble => f64::from_bits(event.uint::<8>(16)),
            Kind::CpuLoad => {
                let time = client.time(event.i64(0));
                return client.out.plot(CPU_LOAD.into(), Some("%".into()), time, event.f32(8));
            }
            Kind::Power => return self.power(event, client),
            Kind::Alloc | Kind::Free | Kind::Discard => return self.memory(event, client),
            Kind::PoolName => {
                self.next_pool = event.uint::<8>(0);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let (plot, time) = (event.uint::<8>(0), client.step(Queue::Thread, event.i64(8)));
        let unit = client.names.plot_formats.get(&plot).and_then(|&format| plot_unit(format));
        client.out.plot(client.names.string_or_address(plot), unit, time, value)
    }

    /// The event has the microjoules since the last.
    fn power(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let (time, domain) = (client.time(event.i64(0)), event.uint::<8>(16));
        let Some(before) = self.power_times.insert(domain, time) else {
            let has_room = self.power_times.len() < MAX_OPEN;
            return if has_room { Ok(()) } else { Err(too_many("power domains")) };
        };
        let watts = event.uint::<8>(8) as f64 * 1e3 / time.saturating_sub(before) as f64;
        client.out.plot(client.names.string_or_address(domain), Some("W".into()), time, watts)
    }

    fn memory(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let (time, address) = (client.step(Queue::Serial, event.i64(0)), event.uint::<8>(12));
        let named = std::mem::take(&mut self.next_pool);
        let key = if event.kind == Kind::Discard { address } else { named };
        if self.pools.len() > MAX_OPEN {
            return Err(too_many("memory pools"));
        }
        let (name, pool) = (pool_name(key, client), self.pools.entry(key).or_default());
        let (before, mut any) = (pool.blocks.len(), false);
        let all = (event.kind == Kind::Discard).then(|| std::mem::take(&mut pool.blocks));
        for (address, block) in
            pool.blocks.remove_entry(&address).into_iter().chain(all.unwrap_or_default())
        {
            (pool.in_use, any) = (pool.in_use.saturating_sub(block.bytes), true);
            block.send(&name, address, Some(time), client)?;
        }
        if event.kind == Kind::Alloc {
            let block = LiveBlock {
                bytes: event.uint::<6>(20),
                start_ns: time,
                thread: event.uint::<4>(8),
            };
            (pool.in_use, any) = (pool.in_use.saturating_add(block.bytes), true);
            if self.live_blocks < MAX_LIVE_BLOCKS {
                pool.blocks.insert(address, block);
            } else {
                client.out.rows.count(Stat::UnendedZones, 1);
                block.send(&name, address, None, client)?;
            }
        }
        self.live_blocks = self.live_blocks + pool.blocks.len() - before;
        client.out.rows.count(Stat::EndsWithoutBegin, (!any && address != 0).into());
        if any { client.out.memory_in_use(&name, time, pool.in_use) } else { Ok(()) }
    }

    pub fn finish(self, client: &mut Client) -> Result<()> {
        for (key, pool) in self.pools {
            let name = pool_name(key, client);
            for (address, block) in pool.blocks {
                block.send(&name, address, None, client)?;
            }
        }
        Ok(())
    }
}

fn pool_name(address: u64, client: &mut Client) -> Text {
    match address {
        0 => client.out.rows.text(DEFAULT_POOL),
        _ => client.names.string_or_address(address),
    }
}

impl LiveBlock {
    fn send(
        self,
        pool: &Text,
        address: u64,
        freed: Option<i64>,
        client: &mut Client,
    ) -> Result<()> {
        let Self { bytes, start_ns, thread } = self;
        let (pool, track) = (pool.clone(), Some(client.names.track(thread)));
        client.out.allocation(Allocation { pool, track, address, bytes, start_ns }, freed)
    }
}
