//! What the tracer tells of the data and the calling context of sampled accesses.

use memlens_os::lock;
use memlens_rows::{FileOffset, ModuleId, RuntimeAddress};
use rustc_hash::FxHashMap;
use std::sync::{Arc, Mutex};

/// How a hooked function hands out memory. Arguments are numbered from 0 to 5.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allocator {
    pub size: Size,
    pub style: Style,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Size {
    Argument(u8),
    /// Go has its own convention. Only the first two arguments are known.
    GoArgument(u8),
    Product(u8, u8),
    Fixed(u64),
    /// The first argument that is no address, at the first call.
    Guess,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Returns,
    /// Through its first argument, as `posix_memalign` does.
    Stores,
    /// Takes the flags of `mmap` as its fourth argument.
    Maps,
    Remaps,
    /// Returns one of Go's spans, which holds the block's address.
    ReturnsSpan,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CodePlace {
    pub module: ModuleId,
    pub offset: FileOffset,
}

impl CodePlace {
    pub fn plus(self, bytes: u64) -> Self {
        Self { offset: self.offset.plus(bytes), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameRegisters {
    pub ip: u64,
    pub sp: u64,
    pub bp: u64,
}

/// How to get from a call to its caller's, in the few forms that translated code can follow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FrameRule {
    pub from_bp: bool,
    /// Added to sp or bp, gives the caller's sp, below which the return address lies.
    pub bytes: u32,
    /// Where the caller's bp is kept, from the caller's sp; zero if it is still in its register.
    pub bp_at: i16,
}

pub const ENOUGH_TO_NAME: u8 = 12;

/// Knows the modules' unwind tables and names.
pub trait Unwinder: Sync {
    /// The caller's registers. `place` is where `frame.ip` lies, which is a return address unless
    /// the frame `is_innermost`.
    fn caller(
        &self,
        place: CodePlace,
        frame: FrameRegisters,
        is_innermost: bool,
        read_stack: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters>;

    /// The rule for a frame whose call instruction covers `call`.
    fn rule(&self, call: CodePlace) -> Option<FrameRule>;

    /// How much this frame helps to name the blocks that it allocates. A stack is followed until
    /// its frames add up to [`ENOUGH_TO_NAME`].
    fn worth(&self, call: CodePlace) -> u8;
}

/// An index into [`Data::calls`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallId(pub u32);

/// One frame of a call stack. Its caller has a lower id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Call {
    pub caller: Callers,
    /// In the call instruction, or at the one that a signal interrupted.
    pub place: CodePlace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callers {
    /// Unwinding ended here.
    None,
    /// The stack was not to be had, or was too deep.
    Unknown,
    Some(CallId),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BlockKind {
    Heap,
    Anonymous,
    File,
    Stack,
}

/// The blocks that one call stack allocated.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allocation {
    pub kind: BlockKind,
    /// Its innermost frames.
    pub call: CallId,
    pub blocks: u64,
    pub bytes: u64,
    pub largest_bytes: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Region {
    /// Part of a module, or the zeroed memory that follows one, and where some of its code lies.
    Image {
        code: CodePlace,
        code_address: RuntimeAddress,
    },
    File {
        path: String,
        bytes: u64,
        /// Where the file's first byte would be. It may wrap.
        base: RuntimeAddress,
        mapped_by: Option<u32>,
    },
    Stack,
    /// Of the `brk` heap, but in no known block.
    Heap,
    Anonymous,
    /// Such as `[vvar]`.
    Special(String),
}

/// What an address belonged to at the time of an access.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    /// An index into [`Data::allocations`].
    Allocation(u32),
    /// An index into [`Data::regions`].
    Region(u32),
    Unknown,
}

/// The tables that attributions refer to.
#[derive(Debug, Default)]
pub struct Data {
    pub calls: Vec<Call>,
    pub allocations: Vec<Allocation>,
    pub regions: Vec<Region>,
    call_ids: FxHashMap<Call, CallId>,
    allocation_ids: FxHashMap<(BlockKind, CallId), u16>,
    region_ids: FxHashMap<Region, u32>,
}

impl Data {
    pub(crate) fn call(&mut self, call: Call) -> CallId {
        *self.call_ids.entry(call).or_insert_with(|| {
            self.calls.push(call);
            CallId(self.calls.len() as u32 - 1)
        })
    }

    /// `None` once there are as many as a block map can tell apart.
    pub(crate) fn allocation(&mut self, kind: BlockKind, call: CallId) -> Option<u16> {
        if let Some(&id) = self.allocation_ids.get(&(kind, call)) {
            return Some(id);
        }
        let id = u16::try_from(self.allocations.len()).ok().filter(|&id| id < u16::MAX)?;
        self.allocations.push(Allocation { kind, call, blocks: 0, bytes: 0, largest_bytes: 0 });
        self.allocation_ids.insert((kind, call), id);
        Some(id)
    }

    pub(crate) fn region(&mut self, region: Region) -> u32 {
        *self.region_ids.entry(region).or_insert_with_key(|region| {
            self.regions.push(region.clone());
            self.regions.len() as u32 - 1
        })
    }
}

/// The owner and the callers of each access of a burst. It is filled in after the burst has ended,
/// so that the thread need not wait, and is empty without an [`Unwinder`].
#[derive(Debug, Clone, Default)]
pub(crate) struct Attribution {
    all: Arc<Mutex<Vec<(Owner, Callers)>>>,
    skipped: usize,
}

impl Attribution {
    /// Those of the burst's first `accesses`.
    pub fn read(&self, accesses: usize) -> Vec<(Owner, Callers)> {
        lock(&self.all).iter().skip(self.skipped).take(accesses).copied().collect()
    }

    pub(crate) fn extend(&self, more: &[(Owner, Callers)]) {
        lock(&self.all).extend_from_slice(more);
    }

    pub(crate) fn skip(&self, accesses: usize) -> Self {
        Self { all: self.all.clone(), skipped: self.skipped + accesses }
    }
}
