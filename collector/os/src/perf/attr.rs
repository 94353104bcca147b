//! How an event is set up, which decides how its records are laid out.

use super::fields::Fields;

/// The bits of `sample_type`, from `linux/perf_event.h`.
pub mod has {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// The bits of [`Attr::flags`].
pub mod flag {
    pub const DISABLED: u64 = 1;
    pub const INHERIT: u64 = 1 << 1;
    pub const EXCLUDE_KERNEL: u64 = 1 << 5;
    /// Neither the kernel nor the hypervisor.
    pub const USER_ONLY: u64 = EXCLUDE_KERNEL | 1 << 6;
    pub const CODE_MAPPINGS: u64 = 1 << 8;
    /// With `comm`, `task`, `mmap2` and `comm_exec`.
    pub const NOTICES: u64 = CODE_MAPPINGS | 1 << 9 | 1 << 13 | 1 << 23 | 1 << 24;
    /// The period is a frequency.
    pub const FREQUENCY: u64 = 1 << 10;
    pub const ENABLE_ON_EXEC: u64 = 1 << 12;
    pub const WATERMARK: u64 = 1 << 14;
    /// The unit of a level from 0 to 3.
    pub const PRECISION: u64 = 1 << 15;
    pub const DATA_MAPPINGS: u64 = 1 << 17;
    /// Records other than samples end in some of a sample's fields.
    pub const TRAILERS: u64 = 1 << 18;
    pub const OWN_CLOCK: u64 = 1 << 25;
    pub const SWITCHES: u64 = 1 << 26;
    pub const BUILD_IDS: u64 = 1 << 34;
}

/// The units that have the same number on every machine.
pub mod pmu {
    pub const HARDWARE: u32 = 0;
    pub const SOFTWARE: u32 = 1;
    pub const TRACEPOINT: u32 = 2;
    pub const RAW: u32 = 4;
    pub const FIRST_DYNAMIC: u32 = 6;
}

/// The events of [`pmu::SOFTWARE`].
pub mod software {
    pub const CPU_CLOCK: u64 = 0;
    pub const TASK_CLOCK: u64 = 1;
    pub const FAULTS: u64 = 2;
    pub const MINOR_FAULTS: u64 = 5;
    pub const MAJOR_FAULTS: u64 = 6;
    pub const DUMMY: u64 = 9;
}

/// The kernel's `perf_event_attr`.
#[repr(C)]
#[derive(Debug, Clone, Copy, Default)]
pub struct Attr {
    pub pmu: u32,
    /// Filled in when the event is opened.
    pub size: u32,
    pub config: u64,
    pub period: u64,
    pub sample_type: u64,
    pub read_format: u64,
    pub flags: u64,
    pub wakeup: u32,
    pub breakpoint_type: u32,
    pub config1: u64,
    pub config2: u64,
    pub branch_sample_type: u64,
    pub user_registers: u64,
    pub user_stack_bytes: u32,
    pub clock: i32,
    pub interrupt_registers: u64,
    pub unused: [u64; 3],
    pub config3: u64,
}

impl Attr {
    /// The structure has grown over the years, and what an older one lacks is zero.
    pub fn parse(bytes: &[u8]) -> Self {
        let padded = std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
        // SAFETY: any bytes are valid for the integers that it consists of.
        unsafe { std::mem::transmute::<[u8; size_of::<Self>()], Self>(padded) }
    }

    /// Disabled, and for user mode alone, which needs no privileges.
    pub fn software(config: u64) -> Self {
        Self {
            pmu: pmu::SOFTWARE,
            config,
            flags: flag::DISABLED | flag::USER_ONLY,
            ..Self::default()
        }
    }

    pub fn with(self, flags: u64, are_set: bool) -> Self {
        Self { flags: if are_set { self.flags | flags } else { self.flags & !flags }, ..self }
    }

    /// Its records are dated by the clock of [`crate::clock`].
    pub fn monotonic(self) -> Self {
        const CLOCK_MONOTONIC: i32 = 1;
        Self { clock: CLOCK_MONOTONIC, ..self.with(flag::OWN_CLOCK, true) }
    }

    /// `None` if the event is sampled at a frequency.
    pub fn fixed_period(&self) -> Option<u64> {
        (self.flags & flag::FREQUENCY == 0).then_some(self.period)
    }

    pub fn has(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    /// How many of these fields the event's records have.
    pub fn count(&self, fields: u64) -> usize {
        (self.sample_type & fields).count_ones() as usize
    }

    /// One of the fields `TID`, `TIME` and `CPU` at the end of a record that is no sample.
    pub fn trailer(&self, body: &[u8], field: u64) -> Option<u64> {
        let all = has::TID | has::TIME | has::ID | has::STREAM_ID | has::CPU | has::IDENTIFIER;
        let rest = match field {
            has::TID => all,
            has::TIME => all & !has::TID,
            _ => has::CPU | has::IDENTIFIER,
        };
        let word = Fields(body).word_at((body.len() / 8).checked_sub(self.count(rest))?);
        word.filter(|_| self.flags & flag::TRAILERS != 0 && self.has(field))
    }
}
