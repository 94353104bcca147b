//! The memory that the recorder shares with a traced process.
//!
//! One sparse file holds the code cache, then the data: a control page, the look-up tables and a
//! block for each thread. In the process the data lies just below the code, and each thread's GS
//! base points at its own block.

/// A position in the code cache, as opposed to an address of the program.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CodeOffset(pub u32);

const MIB: u64 = 1 << 20;

/// Translated code comes first; stubs, which are cold, have the end to themselves.
pub const CODE_BYTES: u64 = 640 * MIB;
pub const STUBS_START: u32 = 512 * MIB as u32;
pub const STUB_BYTES: u32 = 32;
/// Where a stub keeps the program address that it stands for.
pub const STUB_TARGET: u32 = 24;

/// Offsets in the data.
pub mod control {
    /// Bumped for each request.
    pub const REQUESTS: u64 = 0;
    /// Non-zero while the server polls, so that a request needs no system call.
    pub const POLLING: u64 = 4;
    /// A robust futex that the server holds; the kernel flags it when the server is gone.
    pub const LIVENESS: u64 = 64;
    /// A `timespec`: how long a thread sleeps between looks at `LIVENESS`.
    pub const WAIT_TIMEOUT: u64 = 192;
}

/// The tables that map a program address to translated code are indexed by its low 16 bits.
const TABLE_BYTES: u32 = 8 << 16;
/// A return cache is indexed by its low 13.
const RETURN_CACHE_BYTES: u32 = 8 << 13;
const TABLES_START: u64 = MIB;
pub const THREADS_START: u64 = 2 * MIB;
pub const THREAD_BYTES: u64 = 32 * MIB;
pub const MAX_THREADS: u32 = 2048;

/// Offsets in a thread's block.
pub mod slot {
    /// The futex word of the mailbox: one of [`super::mailbox`].
    pub const MAILBOX: u32 = 0;
    pub const REQUEST: u32 = 4;
    /// The program address that an indirect transfer goes to, or at which an asking thread stands.
    pub const TARGET: u32 = 8;
    /// Where it goes on.
    pub const ANSWER: u32 = 16;
    /// The address of this block.
    pub const SELF: u32 = 24;
    /// How often to poll for an answer after waking the server.
    pub const SPINS: u32 = 32;
    pub const RCX: u32 = 64;
    /// The second borrowed register, which is nearly always r11.
    pub const SCRATCH: u32 = 72;
    /// Counts down to the next burst.
    pub const BUDGET: u32 = 80;
    /// The address of the next free word of the log.
    pub const CURSOR: u32 = 88;
    /// A repeat count or a number of lanes, held across its instruction.
    pub const AMOUNT: u32 = 96;
    pub const MASK: u32 = 104;
    /// The register that is borrowed for the cursor.
    pub const CURSOR_REGISTER: u32 = 112;
    /// The flags of an asking thread, as `lahf` and `seto` leave them in rax.
    pub const FLAGS: u32 = 128;
    /// Its registers, by their number in machine code.
    pub const SAVED: u32 = 192;
    /// Minus the stack pointer at which the innermost call of a hooked function returns.
    pub const CALL_ENDS_AT: u32 = 320;
    /// Four bytes: the offset of the next free record in the ring of allocations.
    pub const RING_HEAD: u32 = 328;
    /// The four bytes after it: the complement of the stack pointer at which the pending
    /// allocation returns, or zero.
    pub const PENDING_KEY: u32 = 332;
    pub const RING_LIMIT: u32 = 336;
    pub const PENDING_SP: u32 = 344;
    pub const PENDING_RETURN: u32 = 352;
    pub const PENDING_SIZE: u32 = 360;
    /// Where the allocator stores the block's address; zero if it returns it.
    pub const PENDING_OUT: u32 = 368;
    pub const PENDING_NODE: u32 = 376;
    /// The low half of the cursor at its entry, or all ones if that was in an earlier log.
    pub const PENDING_CURSOR: u32 = 384;
    /// One if the process has had other threads.
    pub const HAS_SIBLINGS: u32 = 392;
    /// The time stamp counter when the thread last made a system call.
    pub const CALL_BEGAN: u32 = 400;
    /// The signals that the recorder has blocked for a moment, as a mask.
    pub const POSTPONED: u32 = 408;
    /// The elements of the string instructions that the tracing copy has run.
    pub const LOGGED_ELEMENTS: u32 = 416;
    /// One byte for each low byte of a system call number: non-zero if the server must look.
    pub const HOOKS: u32 = 512;
    /// Three tables of the set bits in the low 2, 4 and 8 bits of a byte. `popcnt` would change flags.
    pub const BIT_COUNTS: u32 = 768;
    /// One byte for each third byte of the cursor: non-zero if the thread must hand in its log.
    pub const LOG_IS_FULL: u32 = 1536;
    /// Two halves, so that one fills while the other is read.
    pub const LOG: u32 = super::LOG_STRIDE;
    /// For each flavor, the landing of the latest call with each return address. It is only a guess.
    pub const RETURN_CACHES: u32 = LOG + 2 * super::LOG_STRIDE;
    pub const RING: u32 = RETURN_CACHES + 2 * super::RETURN_CACHE_BYTES;
    pub const COUNTERS: u32 = RING + 2 * super::allocations::HALF_BYTES;
}

/// The table of call stacks that allocate, and the records in a thread's ring.
pub mod allocations {
    /// An offset in the data. A node has two words: its key, and its frame's rule.
    pub const TABLE: u64 = 512 << 10;
    /// Non-zero once the table takes no more frames but the innermost: a walk ends where it can.
    pub const IS_CLOSED: u64 = TABLE - 8;
    pub const NODE_BITS: u32 = 15;
    pub const NODES: u32 = 1 << NODE_BITS;
    pub const MULTIPLIER: u32 = 0x61c8_8647;
    pub const HALF_BYTES: u32 = 256 << 10;
    pub const RECORD_BYTES: u32 = 32;
    /// The words of a record.
    pub const ADDRESS: u32 = 0;
    pub const SIZE: u32 = 1;
    pub const CURSOR_AND_NODE: u32 = 2;
    pub const TIME: u32 = 3;
}

pub mod mailbox {
    pub const IDLE: u32 = 0;
    pub const ASKED: u32 = 1;
    pub const SLEEPING: u32 = 2;
}

/// Polls for an answer that take about a tenth of a millisecond.
pub const SPINS: u64 = 4000;
/// The last chunk of a half is slack: a thread goes on to its next check once it is in there.
pub const LOG_CHUNK_BYTES: u32 = 64 << 10;
pub const LOG_ROOM_BYTES: u32 = 4 * LOG_CHUNK_BYTES;
/// Aligned so, the cursor is in the slack exactly if it has the bit for [`LOG_ROOM_BYTES`] set.
pub const LOG_STRIDE: u32 = 2 * LOG_ROOM_BYTES;
pub const MAX_COUNTERS: u32 = (THREAD_BYTES as u32 - slot::COUNTERS) / 8;

/// The two translations of a block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Flavor {
    Counting,
    /// Also logs addresses.
    Tracing,
}

impl Flavor {
    pub const ALL: [Self; 2] = [Self::Counting, Self::Tracing];

    /// The offset in the data of the table entry for `address`.
    pub fn bucket(self, address: u64) -> u64 {
        TABLES_START + self as u64 * u64::from(TABLE_BYTES) + (address & 0xffff) * 8
    }

    pub fn return_cache(self) -> u32 {
        slot::RETURN_CACHES + self as u32 * RETURN_CACHE_BYTES
    }
}

/// Where the shared memory lies in the traced process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placement {
    pub data: u64,
    pub threads: u32,
}

impl Placement {
    pub fn data_bytes(threads: u32) -> u64 {
        THREADS_START + u64::from(threads) * THREAD_BYTES
    }

    pub fn bytes(self) -> u64 {
        Self::data_bytes(self.threads) + CODE_BYTES
    }

    pub fn code(self) -> u64 {
        self.data + Self::data_bytes(self.threads)
    }

    pub fn address(self, offset: CodeOffset) -> u64 {
        self.code() + u64::from(offset.0)
    }

    pub fn offset_of(self, address: u64) -> Option<CodeOffset> {
        let offset = address.wrapping_sub(self.code());
        (offset < CODE_BYTES).then_some(CodeOffset(offset as u32))
    }

    pub fn contains(self, address: u64) -> bool {
        (self.data..self.code() + CODE_BYTES).contains(&address)
    }
}

/// The offset in the data of a thread's block.
pub fn thread_block(index: u32) -> u64 {
    THREADS_START + u64::from(index) * THREAD_BYTES
}
