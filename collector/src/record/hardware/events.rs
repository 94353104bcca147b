//! Opens the chosen events on every processor, for some threads and their future children.

use super::units::{Choice, Role};
use memlens_import::perf::{CapturedEvent, Meaning};
use memlens_os::perf::{Attr, Descriptor, Ring, flag};
use memlens_rows::AccessKind;
use std::collections::BTreeMap;
use std::io;

/// For each processor. Half of what anyone may lock there, and a quarter of a second of samples.
const BUFFER_BYTES: usize = 256 << 10;
const LEAST_BUFFER_BYTES: usize = 16 << 10;

struct Opened {
    role: Role,
    attr: Attr,
    cpus: Option<Vec<usize>>,
    /// With their processors.
    descriptors: Vec<(usize, Descriptor)>,
    ids: Vec<[u8; 8]>,
}

pub struct OpenEvents {
    events: Vec<Opened>,
    pub rings: BTreeMap<usize, Ring>,
}

impl Opened {
    /// Takes the best form of the event that this kernel and processor accept.
    fn open(
        &mut self,
        thread: u32,
        cpu: usize,
        leader: Option<&Descriptor>,
    ) -> io::Result<Descriptor> {
        let extras: &[u64] = match self.role {
            _ if !self.descriptors.is_empty() => &[0],
            Role::Loads | Role::Stores => {
                &[3 * flag::PRECISION, 2 * flag::PRECISION, flag::PRECISION]
            }
            Role::Notices => &[flag::BUILD_IDS, 0],
            _ => &[0],
        };
        let mut failure = io::ErrorKind::Unsupported.into();
        for &extra in extras {
            let attr = self.attr.with(extra, true);
            match Descriptor::open(attr, thread, Some(cpu), leader) {
                Ok(descriptor) => {
                    self.attr = attr;
                    return Ok(descriptor);
                }
                Err(cause) => failure = cause,
            }
        }
        Err(failure)
    }
}

fn largest_ring(event: &Descriptor, has_trace: bool) -> io::Result<Ring> {
    let mut bytes = BUFFER_BYTES;
    loop {
        match Ring::map(Descriptor(event.0.try_clone()?), bytes, has_trace) {
            Err(_) if bytes > LEAST_BUFFER_BYTES => bytes /= 2,
            outcome => return outcome,
        }
    }
}

impl OpenEvents {
    /// They begin at the next `exec`, or else when they are enabled. Notices never wait for a delay.
    pub fn open(
        choices: &[Choice],
        threads: &[u32],
        at_exec: bool,
        is_delayed: bool,
    ) -> io::Result<Self> {
        let opened = |Choice { role, attr, cpus }| {
            let waits_for_exec = at_exec && (role == Role::Notices || !is_delayed);
            let attr = attr.with(flag::ENABLE_ON_EXEC, waits_for_exec);
            Opened { role, attr, cpus, descriptors: Vec::new(), ids: Vec::new() }
        };
        let mut events =
            Self { events: choices.iter().cloned().map(opened).collect(), rings: BTreeMap::new() };
        let cpus = memlens_os::processors::online();
        for &thread in threads {
            match cpus.iter().try_for_each(|&cpu| events.watch(thread, cpu)) {
                // It has ended meanwhile.
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                outcome => outcome?,
            }
        }
        if !at_exec {
            let mut notices = events.descriptors(|event| event.role == Role::Notices);
            notices.try_for_each(|(_, each)| each.set_enabled(true))?;
        }
        Ok(events)
    }

    fn watch(&mut self, thread: u32, cpu: usize) -> io::Result<()> {
        for index in 0..self.events.len() {
            let (earlier, [event, ..]) = self.events.split_at_mut(index) else { break };
            if event.cpus.as_ref().is_some_and(|cpus| !cpus.contains(&cpu)) {
                continue;
            }
            let leader = earlier.last().filter(|earlier| earlier.role == Role::Leader);
            let leader = leader.and_then(|leader| Some(&leader.descriptors.last()?.1));
            let descriptor = match event.open(thread, cpu, leader) {
                // Loads are worth having without these.
                Err(_) if matches!(event.role, Role::Stores | Role::AllLoads) => continue,
                outcome => outcome?,
            };
            if event.attr.period > 0 {
                if let Some(ring) = self.rings.get(&cpu) {
                    descriptor.write_to(ring)?;
                } else {
                    self.rings.insert(cpu, largest_ring(&descriptor, event.role == Role::Trace)?);
                }
            }
            event.ids.push(descriptor.id()?.to_le_bytes());
            event.descriptors.push((cpu, descriptor));
        }
        Ok(())
    }

    /// Those of the chosen events, with their processors.
    fn descriptors(
        &self,
        is_chosen: impl Fn(&&Opened) -> bool,
    ) -> impl Iterator<Item = &(usize, Descriptor)> {
        self.events.iter().filter(is_chosen).flat_map(|event| &event.descriptors)
    }

    pub fn set_sampling(&self, is_on: bool) {
        let sampling = self.descriptors(|event| event.role != Role::Notices);
        sampling.for_each(|(_, each)| drop(each.set_enabled(is_on)));
    }

    /// The kernel disables an event whose trace finds its buffer full.
    pub fn resume_trace(&self, cpu: usize) {
        let traces = self.descriptors(|event| event.role == Role::Trace);
        traces.filter(|(own, _)| *own == cpu).for_each(|(_, each)| drop(each.set_enabled(true)));
    }

    pub fn trace_period(&self) -> Option<u64> {
        Some(self.events.iter().find(|event| event.role == Role::Trace)?.attr.period)
    }

    /// For the decoder. A sampled load's period becomes the number of all loads that it stands for.
    pub fn describe(&self) -> Vec<CapturedEvent> {
        let count = |role, pmu| -> u64 {
            let events = self.descriptors(|event| (event.role, event.attr.pmu) == (role, pmu));
            events.map(|(_, each)| each.count()).sum()
        };
        let describe = |&Opened { role, mut attr, ref ids, .. }: &Opened| {
            let meaning = match role {
                Role::Loads => {
                    let (all, followed) =
                        (count(Role::AllLoads, attr.pmu), count(Role::Loads, attr.pmu));
                    let scale = (all as f64 / followed.max(1) as f64).max(1.0);
                    attr.period = (attr.period as f64 * scale) as u64;
                    Meaning::Access { kind: AccessKind::Load, is_selective: all == 0 }
                }
                Role::Stores => Meaning::Access { kind: AccessKind::Store, is_selective: false },
                Role::Operations => Meaning::of_ibs(attr.config, 0),
                Role::Clock => Meaning::Clock,
                _ => Meaning::Other,
            };
            CapturedEvent { attr, ids: ids.clone(), meaning }
        };
        self.events.iter().map(describe).collect()
    }
}
