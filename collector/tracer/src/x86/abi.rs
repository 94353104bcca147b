//! How Linux and its compilers lay out calls and signals on x86-64.

/// The numbers of the registers that hold a function's integer arguments.
pub const ARGUMENTS: [u8; 6] = [7, 6, 2, 1, 8, 9];

pub const SYSCALL: [u8; 2] = [0x0f, 0x05];
/// What a seccomp filter sees as the architecture.
pub const AUDIT_ARCH: u32 = 0xc000_003e;
/// Requests of `arch_prctl`.
pub const ARCH_SET_GS: u64 = 0x1001;
pub const ARCH_SET_FS: u64 = 0x1002;
pub const ARCH_GET_GS: u64 = 0x1004;
pub const ARCH_SHSTK_ENABLE: u64 = 0x5001;

/// `mov rax, 15; syscall`, to which signal handlers return.
pub const SIGRETURN: u64 = 0x0f00_0000_0fc0_c748;
/// Where a `ucontext_t` keeps bp, sp and ip.
pub const SIGNAL_FRAME: [u64; 3] = [120, 160, SIGNAL_FRAME_IP];
pub const SIGNAL_FRAME_IP: u64 = 168;
/// Where it keeps the flags.
pub const SIGNAL_FRAME_FLAGS: u64 = 176;
/// bp and sp, in that order, as perf_event numbers them.
pub const SAMPLED_FRAME_REGISTERS: u64 = 1 << 6 | 1 << 7;
/// It comes after those.
pub const SAMPLED_POSITION: u64 = 1 << 8;
pub const TRAP_FLAG: u64 = 1 << 8;
pub const ZERO_FLAG: u64 = 1 << 6;
pub const USER_CODE_SEGMENT: u16 = 0x33;

/// Translated code compares addresses with `crc32`.
pub fn has_needed_instructions() -> bool {
    std::is_x86_feature_detected!("sse4.2")
}
