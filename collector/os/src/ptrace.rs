//! Safe wrappers for ptrace and `waitpid`.
//!
//! Any request can fail because the thread was just killed. Its exit is reported in due course, so
//! callers mostly drop such errors.
//!
//! `nix` has no value for a real-time signal, so it can neither report nor pass on one.

use crate::process::{checked, shell_status};
use std::io;
use std::mem::MaybeUninit;

pub type Registers = libc::user_regs_struct;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    /// With the shell's status: 128 + the signal, if one ended it.
    Ended(i32),
    Signal(i32),
    /// Stopped at our request, at birth, or on being continued.
    Interrupted,
    GroupStop(i32),
    Syscall,
    Birth,
    Exec,
    Exiting,
}

fn event(status: i32) -> Event {
    if !libc::WIFSTOPPED(status) {
        return Event::Ended(shell_status(status));
    }
    match (status >> 16, libc::WSTOPSIG(status)) {
        (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => Event::Interrupted,
        (libc::PTRACE_EVENT_STOP, signal) => Event::GroupStop(signal),
        (libc::PTRACE_EVENT_EXEC, _) => Event::Exec,
        (libc::PTRACE_EVENT_EXIT, _) => Event::Exiting,
        (0, signal) if signal == libc::SIGTRAP | 0x80 => Event::Syscall,
        (0, signal) => Event::Signal(signal),
        _ => Event::Birth,
    }
}

fn wait_with(thread: i32, flags: i32) -> Option<(u32, Event)> {
    let mut status = 0;
    loop {
        // SAFETY: `status` is valid for the call.
        match unsafe {
            libc::waitpid(thread, &mut status, flags | libc::__WALL | libc::__WNOTHREAD)
        } {
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            ..=0 => return None,
            found => return Some((found as u32, event(status))),
        }
    }
}

/// A signal that has been waited for is lost if the tracer dies before it is passed on. So a stop
/// for a signal is only looked at, and is reported again until the thread is resumed.
pub fn poll_any() -> Option<(u32, Event)> {
    let flags = libc::WEXITED
        | libc::WSTOPPED
        | libc::WNOHANG
        | libc::WNOWAIT
        | libc::__WALL
        | libc::__WNOTHREAD;
    // SAFETY: `info` is valid for the call, which fills in these fields or leaves them zero.
    let (thread, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, flags);
        (info.si_pid(), info.si_code, info.si_status())
    };
    match (thread, code, status) {
        (0, ..) => None,
        (_, libc::CLD_TRAPPED, 1..=64) => Some((thread as u32, Event::Signal(status))),
        _ => wait_with(thread, libc::WNOHANG | libc::WUNTRACED),
    }
}

pub fn wait(thread: u32) -> Option<Event> {
    wait_with(thread as i32, 0).map(|(_, event)| event)
}

/// # Safety
/// `address` and `data` must be what `request` expects.
unsafe fn request(request: u32, thread: u32, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: the caller's promise.
    checked(unsafe {
        libc::syscall(libc::SYS_ptrace, u64::from(request), u64::from(thread), address, data)
    })
    .map(drop)
}

/// Requests whose data is a plain number.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Order {
    Continue = 7,
    Step = 9,
    Detach = 17,
    ToSyscall = 24,
    Seize = 0x4206,
    Interrupt = 0x4207,
    Listen = 0x4208,
}

/// A thread that was killed while it was stopped is not resumed, so that its exit is still reported.
pub fn order(order: Order, thread: u32, data: i32) -> io::Result<()> {
    let resumes = matches!(order, Order::Continue | Order::Step | Order::ToSyscall);
    if resumes && is_exiting(thread) {
        return Err(io::Error::from_raw_os_error(libc::ESRCH));
    }
    // SAFETY: none of these requests takes a pointer.
    unsafe { request(order as u32, thread, 0, data as usize) }
}

pub fn seize(thread: u32) -> io::Result<()> {
    use libc::*;
    let births = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    let others = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
    order(Order::Seize, thread, births | others)
}

/// # Safety
/// The request must write a `T`, for which all zeroes must be valid, through its data argument.
unsafe fn get<T>(number: u32, thread: u32, address: usize) -> io::Result<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        request(number, thread, address, value.as_mut_ptr() as usize).map(|()| value.assume_init())
    }
}

pub fn registers(thread: u32) -> io::Result<Registers> {
    // SAFETY: the request fills in this type.
    unsafe { get(libc::PTRACE_GETREGS as _, thread, 0) }
}

pub fn set_registers(thread: u32, registers: &Registers) -> io::Result<()> {
    // SAFETY: the request reads this type.
    unsafe { request(libc::PTRACE_SETREGS as _, thread, 0, std::ptr::from_ref(registers) as usize) }
}

pub fn update_registers(thread: u32, before: &Registers, after: &Registers) {
    // SAFETY: the type is a row of 27 words.
    let words =
        |registers: &Registers| unsafe { std::mem::transmute::<Registers, [u64; 27]>(*registers) };
    if words(before) != words(after) {
        let _ = set_registers(thread, after);
    }
}

pub fn event_message(thread: u32) -> io::Result<u64> {
    // SAFETY: the request fills in an unsigned long.
    unsafe { get(libc::PTRACE_GETEVENTMSG as _, thread, 0) }
}

pub fn peek(thread: u32, address: u64) -> io::Result<u64> {
    // SAFETY: the raw request stores the word through its data argument.
    unsafe { get(libc::PTRACE_PEEKDATA as _, thread, address as usize) }
}

/// The kernel's `siginfo_t`, as a fault fills it in.
#[repr(C)]
pub struct SignalInfo {
    number: i32,
    errno: i32,
    pub code: i32,
    pub address: u64,
    rest: [u64; 13],
}

pub fn signal_info(thread: u32) -> io::Result<SignalInfo> {
    // SAFETY: the request fills in 128 bytes, the size of the type.
    unsafe { get(libc::PTRACE_GETSIGINFO as _, thread, 0) }
}

/// SIGKILL moves a stopped thread on to the stop at its exit.
fn is_exiting(thread: u32) -> bool {
    signal_info(thread).is_ok_and(|info| {
        (info.number, info.code) == (libc::SIGTRAP, libc::PTRACE_EVENT_EXIT << 8 | libc::SIGTRAP)
    })
}

pub fn set_signal_info(thread: u32, info: &SignalInfo) -> io::Result<()> {
    // SAFETY: the request reads 128 bytes, the size of the type.
    unsafe { request(libc::PTRACE_SETSIGINFO as _, thread, 0, std::ptr::from_ref(info) as usize) }
}

pub fn signal_mask(thread: u32) -> io::Result<u64> {
    // SAFETY: PTRACE_GETSIGMASK fills in as many bytes as its address argument says.
    unsafe { get(0x420a, thread, 8) }
}

pub fn set_signal_mask(thread: u32, mask: u64) -> io::Result<()> {
    // SAFETY: PTRACE_SETSIGMASK reads as many bytes as its address argument says.
    unsafe { request(0x420b, thread, 8, std::ptr::from_ref(&mask) as usize) }
}

/// Whether the thread has armed a critical section of a restartable sequence.
pub fn may_be_in_critical_section(thread: u32) -> bool {
    // SAFETY: PTRACE_GET_RSEQ_CONFIGURATION fills in as many bytes as its address argument says.
    let configuration: io::Result<[u64; 3]> = unsafe { get(0x420f, thread, 24) };
    configuration.is_ok_and(|[area, ..]| {
        area != 0 && peek(thread, area + 8).is_ok_and(|section| section != 0)
    })
}

/// Whether the thread has turned on syscall user dispatch. Before Linux 6.4 that does not show.
pub fn dispatches_calls(thread: u32) -> bool {
    // SAFETY: PTRACE_GET_SYSCALL_USER_DISPATCH_CONFIG fills in as many bytes as its address says.
    let configuration: io::Result<[u64; 4]> = unsafe { get(0x4211, thread, 32) };
    configuration.is_ok_and(|[mode, ..]| mode != 0)
}

/// The instructions of one of a thread's filters. It needs `CAP_SYS_ADMIN`, and no filter of ours.
pub fn seccomp_filter(thread: u32, index: u32) -> io::Result<Vec<u64>> {
    let mut code = vec![0u64; libc::BPF_MAXINSNS as usize];
    // SAFETY: PTRACE_SECCOMP_GET_FILTER writes one filter, and none is longer than this.
    unsafe { request(0x420c, thread, index as usize, code.as_mut_ptr() as usize) }.map(|()| code)
}
