//! Has a stopped thread make system calls for us, to map and unmap the shared memory.

use super::procfs::{self, Mapping};
use super::ptrace::{self, Event, Order, Registers};
use super::way_back::WayBack;
use crate::layout::{CODE_BYTES, MAX_THREADS, Placement};
use crate::shared_memory::SharedMemory;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Where the cache goes if the program is at a fixed, low address.
const FAR_FROM_EVERYTHING: u64 = 0x5500_0000_0000;
/// For a process whose address space is limited.
const FEW_THREADS: [u32; 2] = [64, 4];

/// Puts a thread that stopped inside a system call just before that call, as the kernel would.
pub fn rewind_syscall(registers: &mut Registers) {
    if registers.orig_rax as i64 >= 0 {
        // ERESTARTSYS to ERESTARTNOHAND, and ERESTART_RESTARTBLOCK.
        let again = match (registers.rax as i64).wrapping_neg() {
            512..=514 => Some(registers.orig_rax),
            516 => Some(libc::SYS_restart_syscall as u64),
            _ => None,
        };
        if let Some(number) = again {
            (registers.rax, registers.rip) = (number, registers.rip - 2);
        }
    }
    registers.orig_rax = u64::MAX;
}

/// Runs `action` with a process's soft limit on descriptors raised to its hard one.
fn with_more_descriptors<T>(pid: u32, action: impl FnOnce() -> T) -> T {
    let before = set_descriptor_limit(pid, None);
    let result = action();
    set_descriptor_limit(pid, before);
    result
}

/// `None` asks for the hard limit. Returns the soft limit from before.
pub fn set_descriptor_limit(pid: u32, soft: Option<u64>) -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get valid or null pointers.
    unsafe {
        if libc::prlimit(pid as i32, libc::RLIMIT_NOFILE, std::ptr::null(), &mut limit) != 0 {
            return None;
        }
        let wanted = libc::rlimit { rlim_cur: soft.unwrap_or(limit.rlim_max), ..limit };
        libc::prlimit(pid as i32, libc::RLIMIT_NOFILE, &wanted, std::ptr::null_mut());
    }
    Some(limit.rlim_cur)
}

/// Restores the thread's registers and signal mask when dropped.
pub struct Injector<'a> {
    thread: u32,
    registers: Registers,
    mask: u64,
    mappings: Vec<Mapping>,
    /// The address of a `syscall` instruction, and of a zero byte.
    gadget: u64,
    empty_string: u64,
    /// Takes events that are not ours to handle, such as the thread's death.
    backlog: &'a mut Vec<(u32, Event)>,
    _way_back: Option<WayBack>,
    missed_stop: bool,
    missed_sigstop: bool,
}

impl<'a> Injector<'a> {
    /// `registers` must not be inside a system call; see [`rewind_syscall`].
    pub fn new(
        thread: u32,
        registers: Registers,
        attached: bool,
        backlog: &'a mut Vec<(u32, Event)>,
    ) -> io::Result<Self> {
        let memory = File::open(format!("/proc/{thread}/mem"))?;
        let mappings = procfs::mappings(thread);
        // The vDSO, which comes late, nearly always has both.
        let found = mappings
            .iter()
            .rev()
            .filter(|mapping| mapping.executable && !mapping.writable)
            .find_map(|mapping| {
                let mut bytes =
                    vec![0; (mapping.range.end - mapping.range.start).min(1 << 20) as usize];
                memory.read_exact_at(&mut bytes, mapping.range.start).ok()?;
                let gadget = bytes.windows(2).position(|pair| pair == [0x0f, 0x05])?;
                Some(
                    [gadget, bytes.iter().position(|&byte| byte == 0)?]
                        .map(|at| mapping.range.start + at as u64),
                )
            });
        let [gadget, empty_string] =
            found.ok_or_else(|| io::Error::other("it has no system call instruction"))?;
        let mask = ptrace::signal_mask(thread)?;
        let _way_back =
            attached.then(|| WayBack::install(thread, &mappings, &registers, mask)).flatten();
        let gadget = _way_back.as_ref().map_or(gadget, |way_back| way_back.start);
        ptrace::set_registers(
            thread,
            &Registers { rip: gadget, rax: libc::SYS_getpid as u64, ..registers },
        )?;
        ptrace::set_signal_mask(thread, u64::MAX)?;
        Ok(Self {
            thread,
            registers,
            mask,
            mappings,
            gadget,
            empty_string,
            backlog,
            _way_back,
            missed_stop: false,
            missed_sigstop: false,
        })
    }

    fn syscall(&mut self, number: i64, arguments: &[u64]) -> io::Result<u64> {
        let mut r = Registers { rip: self.gadget, rax: number as u64, ..self.registers };
        for (register, &value) in
            [&mut r.rdi, &mut r.rsi, &mut r.rdx, &mut r.r10, &mut r.r8, &mut r.r9]
                .into_iter()
                .zip(arguments)
        {
            *register = value;
        }
        ptrace::set_registers(self.thread, &r)?;
        let mut stops = 0;
        while stops < 2 {
            ptrace::order(Order::ToSyscall, self.thread, 0)?;
            match ptrace::wait(self.thread) {
                Some(Event::Syscall) => stops += 1,
                Some(Event::Signal(libc::SIGSTOP)) => self.missed_sigstop = true,
                Some(Event::Interrupted | Event::GroupStop(_)) => self.missed_stop = true,
                Some(Event::Signal(_)) => {
                    return Err(io::Error::other("its seccomp filter forbids a system call"));
                }
                other => {
                    self.backlog.extend(other.map(|event| (self.thread, event)));
                    return Err(io::Error::from_raw_os_error(libc::ESRCH));
                }
            }
        }
        match ptrace::registers(self.thread)?.rax as i64 {
            error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32)),
            value => Ok(value as u64),
        }
    }

    /// `inherited` is the parent's shared memory, which a forked child must not go on using.
    pub fn map(&mut self, inherited: Option<Placement>) -> io::Result<SharedMemory> {
        let (thread, arguments) = (self.thread, [self.empty_string, libc::MFD_CLOEXEC.into()]);
        let mut create = || self.syscall(libc::SYS_memfd_create, &arguments);
        let descriptor = match create() {
            Err(cause) if cause.raw_os_error() == Some(libc::EMFILE) => {
                with_more_descriptors(thread, create)?
            }
            other => other?,
        };
        let mapped = self.map_descriptor(descriptor, inherited);
        self.syscall(libc::SYS_close, &[descriptor])?;
        mapped
    }

    fn map_descriptor(
        &mut self,
        descriptor: u64,
        inherited: Option<Placement>,
    ) -> io::Result<SharedMemory> {
        let file = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{}/fd/{descriptor}", self.thread))?;
        // Just below a position-independent executable, its RIP-relative operands stay in reach.
        let lowest = self.mappings.first().map_or(0, |mapping| mapping.range.start);
        let top =
            if lowest > 1 << 40 { (lowest - (64 << 20)) & !0x1f_ffff } else { FAR_FROM_EVERYTHING };
        let shared = (libc::MAP_SHARED | libc::MAP_NORESERVE) as u64;
        let fixed = shared | libc::MAP_FIXED as u64;
        let size = |threads| Placement::data_bytes(threads) + CODE_BYTES;
        let mut map_data = |hint: u64, threads: u32, flags: u64| {
            let protection = (libc::PROT_READ | libc::PROT_WRITE) as u64;
            let data = self.syscall(
                libc::SYS_mmap,
                &[hint, size(threads), protection, flags, descriptor, CODE_BYTES],
            )?;
            io::Result::Ok(Placement { data, threads })
        };
        let mut placed = match inherited {
            Some(Placement { data, threads }) => map_data(data, threads, fixed),
            None => map_data(top - size(MAX_THREADS), MAX_THREADS, shared),
        };
        for threads in FEW_THREADS {
            placed = placed.or_else(|_| map_data(top - size(threads), threads, shared));
        }
        // The look-up tables must be aligned, and the kernel may have ignored the hint.
        let mut placement = placed?;
        if !placement.data.is_multiple_of(1 << 20) {
            let aligned = placement.data.next_multiple_of(1 << 20);
            placement = map_data(aligned, placement.threads - 1, fixed)?;
        }
        let protection = (libc::PROT_READ | libc::PROT_EXEC) as u64;
        self.syscall(
            libc::SYS_mmap,
            &[placement.code(), CODE_BYTES, protection, fixed, descriptor, 0],
        )?;
        let _ = self.syscall(
            libc::SYS_madvise,
            &[placement.data, size(placement.threads), libc::MADV_DONTDUMP as u64],
        );
        SharedMemory::map(file, placement)
    }

    pub fn unmap(&mut self, placement: Placement) -> io::Result<()> {
        let size = Placement::data_bytes(placement.threads) + CODE_BYTES;
        self.syscall(libc::SYS_munmap, &[placement.data, size]).map(drop)
    }
}

impl Drop for Injector<'_> {
    fn drop(&mut self) {
        let _ = ptrace::set_signal_mask(self.thread, self.mask);
        let _ = ptrace::set_registers(self.thread, &self.registers);
        if self.missed_sigstop {
            ptrace::send_signal(self.thread, libc::SIGSTOP);
        }
        if self.missed_stop {
            // The thread reports its group's stop again, if that still lasts.
            let _ = ptrace::order(Order::Interrupt, self.thread, 0);
        }
    }
}
