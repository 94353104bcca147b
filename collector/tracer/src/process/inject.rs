//! Has a stopped thread make system calls for us, to map and unmap the shared memory.

use crate::layout::{CODE_BYTES, MAX_THREADS, Placement};
use crate::shared_memory::SharedMemory;
use crate::x86::abi::SYSCALL;
use crate::x86::registers::Registers;
use crate::x86::restore_code::RestoreCode;
use memlens_os::procfs::{self, Mapping};
use memlens_os::ptrace::{self, Event, Order};
use memlens_os::{limits, signals};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// Where the cache goes if the program is at a fixed, low address.
const FAR_FROM_EVERYTHING: u64 = 0x5500_0000_0000;
/// For a process whose address space is limited.
const FEW_THREADS: [u32; 2] = [64, 4];

/// Runs `action` with a process's soft limit on descriptors raised to its hard one.
fn with_more_descriptors<T>(pid: u32, action: impl FnOnce() -> T) -> T {
    let before = limits::set_descriptors(pid, None);
    let result = action();
    limits::set_descriptors(pid, before);
    result
}

/// Restores the thread's registers and signal mask when dropped.
pub struct Injector<'a> {
    thread: u32,
    registers: Registers,
    mask: u64,
    mappings: Vec<Mapping>,
    /// The address of a `syscall` instruction, and of a zero byte.
    syscall_address: u64,
    empty_string: u64,
    /// Takes events that are not ours to handle, such as the thread's death.
    backlog: &'a mut Vec<(u32, Event)>,
    restore_code: Option<RestoreCode>,
    missed_stop: bool,
    missed_sigstop: bool,
}

impl<'a> Injector<'a> {
    pub fn new(
        thread: u32,
        registers: Registers,
        backlog: &'a mut Vec<(u32, Event)>,
    ) -> io::Result<Self> {
        let memory = procfs::memory(thread)?;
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
                let syscall_address = bytes.windows(2).position(|pair| pair == SYSCALL)?;
                Some(
                    [syscall_address, bytes.iter().position(|&byte| byte == 0)?]
                        .map(|at| mapping.range.start + at as u64),
                )
            });
        let [syscall_address, empty_string] =
            found.ok_or_else(|| io::Error::other("it has no system call instruction"))?;
        let mask = ptrace::signal_mask(thread)?;
        let rewound = registers.rewound();
        let restore_code = RestoreCode::install(thread, &mappings, &rewound, mask);
        let syscall_address =
            restore_code.as_ref().map_or(syscall_address, |restore_code| restore_code.start);
        rewound.about_to_call(syscall_address, libc::SYS_getpid, &[]).store(thread)?;
        ptrace::set_signal_mask(thread, u64::MAX)?;
        Ok(Self {
            thread,
            registers,
            mask,
            mappings,
            syscall_address,
            empty_string,
            backlog,
            restore_code,
            missed_stop: false,
            missed_sigstop: false,
        })
    }

    /// Leaves the thread about to make a call by itself. If that returns, it goes on where it was.
    pub fn leave_with(mut self, number: i64, arguments: &[u64]) -> Option<()> {
        self.restore_code.as_mut()?.keep();
        self.registers = self.registers.about_to_call(self.syscall_address, number, arguments);
        Some(())
    }

    fn syscall(&mut self, number: i64, arguments: &[u64]) -> io::Result<u64> {
        self.registers.about_to_call(self.syscall_address, number, arguments).store(self.thread)?;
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
        match Registers::of(self.thread)?.result() {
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
            .open(procfs::path(self.thread, format!("fd/{descriptor}")))?;
        // Just below a position-independent executable, its RIP-relative operands stay in reach.
        let lowest = self.mappings.first().map_or(0, |mapping| mapping.range.start);
        let top =
            if lowest > 1 << 40 { (lowest - (64 << 20)) & !0x1f_ffff } else { FAR_FROM_EVERYTHING };
        let shared = (libc::MAP_SHARED | libc::MAP_NORESERVE) as u64;
        let fixed = shared | libc::MAP_FIXED as u64;
        let size = |threads| Placement { data: 0, threads }.bytes();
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
        self.advise(placement, libc::MADV_DONTDUMP);
        SharedMemory::map(file, placement)
    }

    /// Advice that is not taken does no harm.
    pub fn advise(&mut self, placement: Placement, advice: i32) {
        let _ =
            self.syscall(libc::SYS_madvise, &[placement.data, placement.bytes(), advice as u64]);
    }

    pub fn unmap(&mut self, placement: Placement) -> io::Result<()> {
        self.syscall(libc::SYS_munmap, &[placement.data, placement.bytes()])?;
        self.mappings.retain(|mapping| !placement.contains(mapping.range.start));
        Ok(())
    }
}

impl Drop for Injector<'_> {
    fn drop(&mut self) {
        let _ = ptrace::set_signal_mask(self.thread, self.mask);
        let _ = self.registers.store(self.thread);
        if self.missed_sigstop {
            signals::send(self.thread, libc::SIGSTOP);
        }
        // The thread then reports its group's stop again, if that still lasts, and passes the place
        // where the kernel restarts calls.
        if self.missed_stop || self.registers.is_unfinished() {
            let _ = ptrace::order(Order::Interrupt, self.thread, 0);
        }
    }
}
