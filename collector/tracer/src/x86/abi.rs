//! How Linux and its compilers lay out calls and signals on x86-64.

/// The numbers of the registers that hold a function's integer arguments.
pub const ARGUMENTS: [u8; 6] = [7, 6, 2, 1, 8, 9];

/// `mov rax, 15; syscall`, to which signal handlers return.
pub const SIGRETURN: u64 = 0x0f00_0000_0fc0_c748;
/// Where a `ucontext_t` keeps bp, sp and ip.
pub const SIGNAL_FRAME: [u64; 3] = [120, 160, 168];
/// Where it keeps the flags.
pub const SIGNAL_FRAME_FLAGS: u64 = 176;
pub const TRAP_FLAG: u64 = 1 << 8;
pub const ZERO_FLAG: u64 = 1 << 6;
