//! Executed machine code, in terms that hold for any processor.

use super::{LocationId, ModuleAddress, ModuleId, SiteId};
use crate::row;

row! {
    /// An instruction that ran, whether or not it touches memory. They come sorted by module and `ip`.
    #[derive(Debug, Clone, PartialEq)]
    pub struct Instruction in "hot_code" {
        pub module: ModuleId => narrow,
        pub ip: ModuleAddress,
        pub length: u8 => narrow,
        pub executions: u64,
        /// The program's own CPU time, from the timer samples that landed here. `None` if the run has
        /// no timer samples.
        pub time_ns: Option<u64> => not_stored,
        pub time_samples: u32 => not_stored,
        /// Estimated from samples. `None` if the run has none.
        pub page_faults: Option<u32> => not_stored,
        /// How many instructions the tracer ran after each execution, while the time was measured.
        pub added: f32 => not_stored,
        pub site: Option<SiteId>,
        /// Set if the instruction is a site or has timer samples.
        pub location: Option<LocationId>,
        pub semantics: Semantics,
    }
}

/// What an instruction does to registers, to memory and to control flow.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Semantics {
    /// The registers that the results are computed from, apart from those that only form an
    /// address. For a call, the likely arguments.
    pub reads: Registers,
    /// For a call, the likely results. Pushes, pops and string instructions leave out the
    /// pointers that they step, which do not depend on the data.
    pub writes: Registers,
    pub operands: [Option<MemoryOperand>; 2],
    pub flow: Flow,
    /// The result, if it is a linear function of the inputs.
    pub linear: Option<Linear>,
    /// Typical cycles from inputs to result, without the time to load.
    pub latency: u8,
    pub hint: MemoryHint,
}

/// A whole architectural register, numbered below 64.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 64;
    /// Holds the frame's address in functions that keep one, and anything at all in the others.
    pub const FRAME: Self = Self(61);
    pub const STACK: Self = Self(62);
    pub const FLAGS: Self = Self(63);

    pub fn index(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers(pub u64);

impl Registers {
    pub fn contains(self, register: Register) -> bool {
        self.0 >> register.index() & 1 != 0
    }

    pub fn insert(&mut self, register: Register) {
        self.0 |= 1 << register.index();
    }

    pub fn remove(&mut self, register: Register) {
        self.0 &= !(1 << register.index());
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Register(rest.trailing_zeros() as u8));
            rest &= rest.wrapping_sub(1);
            lowest
        })
    }
}

impl FromIterator<Register> for Registers {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        Self(registers.into_iter().fold(0, |set, register| set | 1 << register.index()))
    }
}

/// The memory at `base + index * scale + displacement`. With neither register it is a global or a
/// thread-local variable.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct MemoryOperand {
    pub base: Option<Register>,
    pub index: Option<Register>,
    /// A string instruction has no index, and the size of its elements here.
    pub scale: u8,
    pub displacement: i64,
    /// A prefetch neither loads nor stores.
    pub loads: bool,
    pub stores: bool,
}

impl MemoryOperand {
    pub fn registers(&self) -> Registers {
        self.base.into_iter().chain(self.index).collect()
    }
}

/// Where execution goes next. Targets are addresses in the same module.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Flow {
    #[default]
    Next,
    Jump(ModuleAddress),
    /// To the target, or to the next instruction.
    Branch(ModuleAddress),
    IndirectJump,
    Call(ModuleAddress),
    IndirectCall,
    Return,
    Trap,
}

impl Flow {
    pub fn is_call(self) -> bool {
        matches!(self, Self::Call(_) | Self::IndirectCall)
    }
}

/// `constant` plus the sum of each input times its factor.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Linear {
    pub terms: [Option<(Input, i32)>; 2],
    pub constant: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Register(Register),
    /// The value that the instruction loads.
    Memory,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum MemoryHint {
    #[default]
    None,
    Prefetch,
    /// A store that goes round the caches.
    NonTemporal,
    Atomic,
    /// A string instruction, whose one access covers a whole range.
    Repeated,
    /// Says that the loop waits for another thread.
    Pause,
    /// Its time is the kernel's.
    SystemCall,
}
