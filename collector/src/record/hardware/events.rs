//! Opens the chosen events on every processor, for some threads and their future children.

use super::units::{Choice, Role};
use memlens_import::perf::{CapturedEvent, Meaning};
use memlens_os::perf::{Attr, Descriptor, Ring, flag, has, pmu, software};
use memlens_rows::AccessKind;
use std::collections::BTreeMap;
use std::io;

const CLOCK_PERIOD_NS: u64 = 500_000;
/// For each processor. Half of what anyone may lock there, and a quarter of a second of samples.
const BUFFER_BYTES: usize = 256 << 10;
const LEAST_BUFFER_BYTES: usize = 16 << 10;

struct Opened {
    choice: Choice,
    attr: Attr,
    /// With their processors.
    descriptors: Vec<(usize, Descriptor)>,
    ids: Vec<[u8; 8]>,
}

pub struct OpenEvents {
    events: Vec<Opened>,
    pub rings: BTreeMap<usize, Ring>,
}

pub fn software(role: Role) -> Choice {
    let (config, period) = if role == Role::Clock {
        (software::CPU_CLOCK, CLOCK_PERIOD_NS)
    } else {
        (software::DUMMY, 1)
    };
    Choice {
        role,
        pmu: pmu::SOFTWARE,
        config: [config, 0, 0],
        period,
        cpus: None,
        can_skip_kernel: true,
    }
}

fn attr(choice: &Choice, at_exec: bool) -> Attr {
    let memory = has::ADDR | has::WEIGHT | has::DATA_SRC;
    let (fields, flags) = match choice.role {
        Role::Loads | Role::Stores => (memory, 0),
        // Older kernels decode nothing, and give only the registers.
        Role::Operations => (memory | has::RAW, 0),
        Role::Notices => (0, flag::NOTICES),
        _ => (0, 0),
    };
    let Choice { pmu, config: [config, config1, config2], period, .. } = *choice;
    let sample_type = has::IDENTIFIER | has::IP | has::TID | has::TIME | has::CPU | fields;
    let flags = flags | flag::DISABLED | flag::INHERIT | flag::TRAILERS;
    let attr =
        Attr { pmu, config, config1, config2, period, sample_type, flags, ..Attr::default() };
    attr.monotonic()
        .with(flag::USER_ONLY, choice.can_skip_kernel)
        .with(flag::ENABLE_ON_EXEC, at_exec)
}

impl Opened {
    /// Takes the best form of the event that this kernel and processor accept.
    fn open(
        &mut self,
        thread: u32,
        cpu: usize,
        leader: Option<&Descriptor>,
    ) -> io::Result<Descriptor> {
        let extras: &[u64] = match self.choice.role {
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
        let opened = |choice: &Choice| Opened {
            attr: attr(choice, at_exec && (choice.role == Role::Notices || !is_delayed)),
            choice: choice.clone(),
            descriptors: Vec::new(),
            ids: Vec::new(),
        };
        let mut events =
            Self { events: choices.iter().map(opened).collect(), rings: BTreeMap::new() };
        let cpus = memlens_os::processors::online();
        for &thread in threads {
            match cpus.iter().try_for_each(|&cpu| events.watch(thread, cpu)) {
                // It has ended meanwhile.
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                outcome => outcome?,
            }
        }
        if !at_exec {
            events
                .descriptors(|choice| choice.role == Role::Notices)
                .try_for_each(|(_, each)| each.set_enabled(true))?;
        }
        Ok(events)
    }

    fn watch(&mut self, thread: u32, cpu: usize) -> io::Result<()> {
        for index in 0..self.events.len() {
            let (earlier, [event, ..]) = self.events.split_at_mut(index) else { break };
            let Choice { role, period, cpus, .. } = event.choice.clone();
            if cpus.is_some_and(|cpus| !cpus.contains(&cpu)) {
                continue;
            }
            let leader = earlier.last().filter(|earlier| earlier.choice.role == Role::Leader);
            let descriptor = match event.open(
                thread,
                cpu,
                leader.and_then(|leader| Some(&leader.descriptors.last()?.1)),
            ) {
                // Loads are worth having without these.
                Err(_) if matches!(role, Role::Stores | Role::AllLoads) => continue,
                outcome => outcome?,
            };
            if period > 0 {
                match self.rings.get(&cpu) {
                    Some(ring) => descriptor.write_to(ring)?,
                    None => {
                        _ = self.rings.insert(cpu, largest_ring(&descriptor, role == Role::Trace)?)
                    }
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
        is_chosen: impl Fn(&Choice) -> bool,
    ) -> impl Iterator<Item = &(usize, Descriptor)> {
        self.events
            .iter()
            .filter(move |event| is_chosen(&event.choice))
            .flat_map(|event| &event.descriptors)
    }

    pub fn set_sampling(&self, is_on: bool) {
        let sampling = self.descriptors(|choice| choice.role != Role::Notices);
        sampling.for_each(|(_, each)| drop(each.set_enabled(is_on)));
    }

    /// The kernel disables an event whose trace finds its buffer full.
    pub fn resume_trace(&self, cpu: usize) {
        let traces = self.descriptors(|choice| choice.role == Role::Trace);
        traces.filter(|(own, _)| *own == cpu).for_each(|(_, each)| drop(each.set_enabled(true)));
    }

    pub fn trace_period(&self) -> Option<u64> {
        self.events
            .iter()
            .find(|event| event.choice.role == Role::Trace)
            .map(|event| event.choice.period)
    }

    /// For the decoder. A sampled load's period becomes the number of all loads that it stands for.
    pub fn describe(&self) -> Vec<CapturedEvent> {
        let count = |role, pmu| -> u64 {
            let events = self.descriptors(|choice| (choice.role, choice.pmu) == (role, pmu));
            events.map(|(_, each)| each.count()).sum()
        };
        let describe = |Opened { choice, attr, ids, .. }: &Opened| {
            let mut attr = *attr;
            let meaning = match choice.role {
                Role::Loads => {
                    let (all, followed) =
                        (count(Role::AllLoads, choice.pmu), count(Role::Loads, choice.pmu));
                    let scale = (all as f64 / followed.max(1) as f64).max(1.0);
                    attr.period = (choice.period as f64 * scale) as u64;
                    Meaning::Access { kind: AccessKind::Load, is_selective: all == 0 }
                }
                Role::Stores => Meaning::Access { kind: AccessKind::Store, is_selective: false },
                Role::Operations => Meaning::of_ibs(choice.config[0], 0),
                Role::Clock => Meaning::Clock,
                _ => Meaning::Other,
            };
            CapturedEvent { attr, ids: ids.clone(), meaning }
        };
        self.events.iter().map(describe).collect()
    }
}
