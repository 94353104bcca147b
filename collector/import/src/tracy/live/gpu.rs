//! Zones of GPUs and other devices. The CPU marks each end with a query, and the device answers it
//! later, by its own clock.

use super::client::{Client, MAX_OPEN, too_many};
use super::protocol::{Event, Kind};
use crate::Result;
use crate::tracy::output::{ZoneSource, device_track};
use memlens_rows::{Stat, Text, ZoneKind};
use rustc_hash::FxHashMap;

/// A step back by more than this is a counter that wrapped, not an answer out of order.
const WRAP_TICKS: i64 = 1 << 31;

#[derive(Default)]
pub(super) struct Devices {
    contexts: FxHashMap<u16, DeviceContext>,
    /// The running time of the answers.
    ticks: i64,
    zones: FxHashMap<u64, UnansweredZone>,
    count: u64,
    /// By context and thread.
    stacks: FxHashMap<(u16, u64), Vec<u64>>,
    /// By context and query: the zone, and whether this is its end.
    queries: FxHashMap<(u16, u64), (u64, bool)>,
}

#[derive(Default)]
struct DeviceContext {
    name: Option<Text>,
    /// Its place among the contexts.
    number: u64,
    /// One thread owns it, so its zones do not tell threads apart.
    has_owner: bool,
    ns_per_tick: f64,
    /// One moment on the device and on the CPU, and the ratio of their rates.
    device_ns: f64,
    cpu_ns: i64,
    rate: f64,
    /// A narrow counter wraps.
    last_tick: i64,
    range: i64,
    wrapped: i64,
}

struct UnansweredZone {
    place: ZoneSource,
    context: u16,
    thread: u64,
    times: [Option<i64>; 2],
}

impl DeviceContext {
    fn synchronize(&mut self, device_tick: i64, cpu_ns: i64) {
        (self.device_ns, self.cpu_ns) = (device_tick as f64 * self.ns_per_tick, cpu_ns);
    }

    fn time(&mut self, tick: i64) -> i64 {
        if tick < self.last_tick.saturating_sub(WRAP_TICKS) {
            if self.range == 0 {
                self.range = 2i64.wrapping_shl(self.last_tick.max(1).ilog2());
            }
            self.wrapped = self.wrapped.wrapping_add(self.range);
        }
        self.last_tick = tick;
        let since = tick.wrapping_add(self.wrapped) as f64 * self.ns_per_tick - self.device_ns;
        self.cpu_ns.saturating_add((since * self.rate) as i64)
    }
}

impl Devices {
    pub fn event(&mut self, event: &Event<'_>, client: &mut Client) -> Result<()> {
        let at = match event.kind {
            Kind::GpuName => 0,
            Kind::GpuTime => 10,
            Kind::GpuSync => 16,
            Kind::GpuContext | Kind::GpuCalibration => 24,
            _ => 14,
        };
        let (id, after) = client.protocol.context(event, at);
        let number = self.contexts.len() as u64;
        let context =
            self.contexts.entry(id).or_insert(DeviceContext { number, ..DeviceContext::default() });
        let thread = if context.has_owner { 0 } else { event.uint::<4>(8) };
        match event.kind {
            Kind::GpuContext => {
                (context.has_owner, context.rate) = (event.uint::<4>(16) != 0, 1.0);
                context.ns_per_tick = event.f32(20);
                context.synchronize(event.i64(8), client.time(event.i64(0)));
            }
            Kind::GpuName => context.name = Some(client.text.clone()),
            Kind::GpuCalibration => {
                let before = context.device_ns;
                context.synchronize(event.i64(0), client.time(event.i64(8)));
                context.rate = event.i64(16) as f64 / (context.device_ns - before);
            }
            Kind::GpuSync => {
                context.synchronize(event.i64(0), client.time(event.i64(8)));
                (context.last_tick, context.range, context.wrapped) = (0, 0, 0);
            }
            Kind::GpuBegin(queue) | Kind::GpuBeginDynamic(queue) => {
                client.step(queue, event.i64(0));
                let place = match event.kind {
                    Kind::GpuBegin(_) => client.place(event.uint::<8>(after)),
                    _ => client.dynamic_place.clone(),
                };
                self.begin(UnansweredZone { place, context: id, thread, times: [None; 2] }, event)?;
            }
            Kind::GpuEnd(queue) => {
                client.step(queue, event.i64(0));
                match self.stacks.get_mut(&(id, thread)).and_then(Vec::pop) {
                    Some(zone) => _ = self.queries.insert((id, event.uint::<2>(12)), (zone, true)),
                    None => client.out.rows.count(Stat::EndsWithoutBegin, 1),
                }
            }
            _ => {
                self.ticks = self.ticks.wrapping_add(event.i64(0));
                let time = context.time(self.ticks);
                if let Some(zone) = self.answer((id, event.uint::<2>(8)), time) {
                    self.send(&zone, client)?;
                }
            }
        }
        Ok(())
    }

    fn send(&self, zone: &UnansweredZone, client: &mut Client) -> Result<()> {
        let ([Some(start), end], Some(context)) = (zone.times, self.contexts.get(&zone.context))
        else {
            client.out.rows.count(Stat::SkippedEvents, 1);
            return Ok(());
        };
        let track = device_track(context.name.as_deref(), context.number, zone.thread);
        client.out.span(ZoneKind::Device, &zone.place, &track, (start, end))
    }

    pub fn finish(self, client: &mut Client) -> Result<()> {
        self.zones.values().try_for_each(|zone| self.send(zone, client))
    }

    fn begin(&mut self, zone: UnansweredZone, event: &Event<'_>) -> Result<()> {
        if self.zones.len().max(self.stacks.len()) == MAX_OPEN {
            return Err(too_many("device zones"));
        }
        self.count += 1;
        self.stacks.entry((zone.context, zone.thread)).or_default().push(self.count);
        self.queries.insert((zone.context, event.uint::<2>(12)), (self.count, false));
        self.zones.insert(self.count, zone);
        Ok(())
    }

    /// Gives the zone once it has both its times.
    fn answer(&mut self, query: (u16, u64), time: i64) -> Option<UnansweredZone> {
        let (id, is_end) = self.queries.remove(&query)?;
        let times = &mut self.zones.get_mut(&id)?.times;
        times[usize::from(is_end)] = Some(time);
        times.iter().all(Option::is_some).then(|| self.zones.remove(&id))?
    }
}
