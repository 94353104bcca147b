//! Follows values through a replayed burst, across calls and through memory, to see which loads
//! each address was computed from.

use super::{Step, slot_of};
use crate::run::Run;
use crate::samples::Event;
use memlens_rows::{Register, Registers};

/// What the executions of a site that have a predecessor in their burst depended on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Dependence {
    /// Those that went to another address than the one before.
    pub moves: u32,
    /// The moves whose address came from data loaded since the site last ran.
    pub loaded: u32,
    /// Of these, the ones to which the site's own result contributed.
    pub own: u32,
}

/// The loads that a value was computed from. Loads from a fixed address only pass values on.
#[derive(Clone, Copy, Default)]
struct Origin {
    /// One bit for each of the first sites to load in the burst.
    sites: u128,
    /// The clock at the latest of the loads.
    newest: u64,
}

impl Origin {
    fn with(self, other: Self) -> Self {
        Self { sites: self.sites | other.sites, newest: self.newest.max(other.newest) }
    }
}

#[derive(Clone, Copy, Default)]
struct Latest {
    clock: u64,
    address: u64,
    bit: Option<u8>,
}

pub struct Tracker<'a> {
    run: &'a Run,
    clock: u64,
    /// Recent stores: the address, the clock and the value's origin.
    stored: Vec<(u64, u64, Origin)>,
    /// By channel.
    latest: Vec<Latest>,
    /// By site.
    pub found: Vec<Dependence>,
}

impl<'a> Tracker<'a> {
    pub fn new(run: &'a Run) -> Self {
        Self {
            run,
            clock: 0,
            stored: vec![Default::default(); super::SLOTS],
            latest: vec![Latest::default(); run.sites.len() * 2],
            found: vec![Dependence::default(); run.sites.len()],
        }
    }

    /// Also marks the steps whose inputs come from loaded data.
    pub fn replay(&mut self, steps: &mut [Step], events: &[Event]) {
        let start = self.clock;
        let mut registers = [Origin::default(); Register::COUNT];
        let mut bits = 0..128u8;
        for step in steps {
            self.clock += 1;
            let semantics = &self.run.code.instructions[step.instruction as usize].semantics;
            let origin_of = |set: Registers| {
                set.iter().fold(Origin::default(), |origin, r| origin.with(registers[r.index()]))
            };
            let is_call = semantics.flow.is_call();
            let mut value = if is_call { Origin::default() } else { origin_of(semantics.reads) };
            for event in &events[step.events()] {
                let operand = semantics.operands[usize::from(event.is_second_operand)];
                let registers = operand.or(semantics.operands[0]).map(|o| o.registers());
                let address = origin_of(registers.unwrap_or_default());
                if event.loads {
                    let (stored_at, when, origin) = self.stored[slot_of(event.address)];
                    if stored_at == event.address && when > start {
                        value = value.with(origin);
                    }
                }
                if !self.run.code.is_fixed[step.instruction as usize] {
                    let loaded = self.note(event, address, start, &mut bits);
                    value = if event.loads { value.with(address).with(loaded) } else { value };
                }
                if event.stores {
                    self.stored[slot_of(event.address)] = (event.address, self.clock, value);
                }
            }
            step.uses_data = value.newest > start;
            if !is_call {
                for register in semantics.writes.iter() {
                    registers[register.index()] = value;
                }
            }
        }
    }

    /// Counts what the address depended on, and returns what the site's load adds to its value.
    fn note(
        &mut self,
        event: &Event,
        address: Origin,
        start: u64,
        bits: &mut std::ops::Range<u8>,
    ) -> Origin {
        let latest = &mut self.latest[event.channel()];
        let before = Some(*latest).filter(|before| before.clock > start);
        let bit =
            before.map_or_else(|| event.loads.then(|| bits.next()).flatten(), |before| before.bit);
        let own_bit = bit.map_or(0, |bit| 1u128 << bit);
        match before {
            // Lanes of one gather are no evidence about each other.
            Some(before) if before.clock == self.clock => {}
            Some(before) if before.address == event.address => {
                latest.clock = self.clock;
                return Origin::default();
            }
            Some(before) if event.counts => {
                let found = &mut self.found[event.site as usize];
                let is_loaded = address.newest >= before.clock;
                found.moves += 1;
                found.loaded += u32::from(is_loaded);
                found.own += u32::from(is_loaded && address.sites & own_bit != 0);
            }
            _ => {}
        }
        *latest = Latest { clock: self.clock, address: event.address, bit };
        Origin { sites: own_bit, newest: self.clock }
    }
}
