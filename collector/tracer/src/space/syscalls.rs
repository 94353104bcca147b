//! Looks at the few system calls that concern the tracer, just before a thread makes them.

use super::{
    DISPATCHES_CALLS, HAS_SHADOW_STACK, RUNS_SETUID, Refusal, Space, ThreadHandle, USES_GS,
};
use crate::Mode;
use crate::layout::CodeOffset;
use crate::recorder::Release;
use crate::seccomp::Filter;
use crate::setuid::gains_privileges;
use crate::x86::abi::{ARCH_GET_GS, ARCH_SET_FS, ARCH_SET_GS, ARCH_SHSTK_ENABLE, SIGNAL_FRAME_IP};
use memlens_os::lock;
use memlens_os::procfs::read_words;
use memlens_os::procfs::{self, Status};
use memlens_rows::Stat;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const PR_SET_SYSCALL_USER_DISPATCH: i32 = 59;

/// A signal frame whose saved `address` was replaced by that of its translation, `code`.
#[derive(Clone, Copy)]
pub struct HandlerReturn {
    frame: u64,
    address: u64,
    pub code: u64,
}

/// The table in which translated code looks up the low byte of a system call's number.
pub fn hooks(has_address_limit: bool) -> [u8; 256] {
    use libc::*;
    let memory = [SYS_mmap, SYS_munmap, SYS_mprotect, SYS_pkey_mprotect, SYS_mremap, SYS_shmdt];
    let control = [SYS_rt_sigreturn, SYS_arch_prctl, SYS_ptrace, SYS_execve, SYS_execveat];
    let limits = [SYS_madvise, SYS_setrlimit, SYS_prlimit64, SYS_mlockall, SYS_prctl, SYS_seccomp];
    let births = [SYS_clone, SYS_clone3, SYS_fork, SYS_vfork];
    let mut table = [0; 256];
    for number in memory.into_iter().chain(control).chain(limits).chain(births) {
        table[number as usize % 256] = 1;
    }
    table[SYS_brk as usize] = has_address_limit.into();
    table
}

impl Space<'_> {
    /// `address` is that of the program's instruction. The others are from `Purpose::Syscall`.
    pub(super) fn before_syscall(
        &mut self,
        handle: ThreadHandle,
        address: u64,
        position: CodeOffset,
        to_birth: u8,
    ) {
        let block = self.thread(handle).block.clone();
        let [number, first, second, third, fourth, fifth] = block.system_call();
        let number = i64::from(number as i32);
        if self.needs_our_addresses(handle, number, [first, second, third]) {
            return self
                .ask_release(handle, "it needs all the address space that `ulimit -v` allows");
        }
        let mut onward = self.memory.placement.address(position);
        // The start and length of each range whose mapping may change.
        let mut changing = Vec::new();
        match number {
            libc::SYS_mmap if fourth & libc::MAP_FIXED as u64 == 0 => {}
            libc::SYS_mmap | libc::SYS_munmap | libc::SYS_mprotect | libc::SYS_pkey_mprotect => {
                changing.push((first, second));
            }
            libc::SYS_mremap => {
                changing.push((first, second));
                changing
                    .extend((fourth & libc::MREMAP_FIXED as u64 != 0).then_some((fifth, third)));
            }
            libc::SYS_shmdt => {
                let attached = self.text.maps.at(first).filter(|it| it.range.start == first);
                changing.extend(attached.map(|mapping| (first, mapping.range.end - first)));
            }
            libc::SYS_madvise => self.advise(handle, first, second, third as i32),
            libc::SYS_rt_sigreturn => {
                if let Err(Refusal::Untraceable(reason)) =
                    self.before_sigreturn(handle, block.stack_pointer())
                {
                    return self.ask_release(handle, reason);
                }
            }
            libc::SYS_arch_prctl => match first {
                ARCH_SET_FS => {
                    self.close_log(handle);
                    self.thread_mut(handle).fs_base = second;
                }
                ARCH_SET_GS | ARCH_GET_GS => {
                    return self.ask_release(handle, USES_GS);
                }
                ARCH_SHSTK_ENABLE => return self.ask_release(handle, HAS_SHADOW_STACK),
                _ => {}
            },
            // The shared memory is sparse, but these would count or fill all of it.
            libc::SYS_setrlimit if self.limits_address_space(first, second) => {
                return self.ask_release(handle, "it limits its address space");
            }
            libc::SYS_prlimit64
                if first as u32 == 0 && self.limits_address_space(second, third) =>
            {
                return self.ask_release(handle, "it limits its address space");
            }
            libc::SYS_mlockall => return self.ask_release(handle, "it locks all its memory"),
            libc::SYS_ptrace => {
                let attaches = [libc::PTRACE_ATTACH, libc::PTRACE_SEIZE].contains(&(first as _));
                let release = self.park(handle, "it uses ptrace itself");
                let after = attaches.then_some(second as u32);
                return self.recorder.ask_release(Release { after, ..release });
            }
            libc::SYS_prctl => match (first as i32, second) {
                (PR_SET_SYSCALL_USER_DISPATCH, 1..) => {
                    return self.ask_release(handle, DISPATCHES_CALLS);
                }
                (libc::PR_SET_TSC, _) if second as i32 == libc::PR_TSC_SIGSEGV => {
                    return self.ask_release(handle, "it disables the time stamp counter");
                }
                (libc::PR_SET_SECCOMP, mode) => {
                    let is_strict = mode == u64::from(libc::SECCOMP_MODE_STRICT);
                    if is_strict || self.would_forbid_tracing(third) {
                        return self.leave_before_sandbox(handle);
                    }
                }
                _ => {}
            },
            libc::SYS_seccomp => match first as u32 {
                // With flags it fails, which is how libseccomp finds out that the call exists.
                libc::SECCOMP_SET_MODE_STRICT if second == 0 => {
                    return self.leave_before_sandbox(handle);
                }
                libc::SECCOMP_SET_MODE_FILTER if self.would_forbid_tracing(third) => {
                    return self.leave_before_sandbox(handle);
                }
                _ => {}
            },
            libc::SYS_execve | libc::SYS_execveat => {
                let (directory, path) = if number == libc::SYS_execve {
                    (libc::AT_FDCWD, first)
                } else {
                    (first as i32, second)
                };
                if self.resolve(handle, directory, path).is_some_and(|path| gains_privileges(&path))
                {
                    return self.ask_release(handle, RUNS_SETUID);
                }
            }
            libc::SYS_clone | libc::SYS_clone3 | libc::SYS_fork | libc::SYS_vfork => {
                // A visiting thread's children do not inherit the cache.
                let is_visit = self.recorder.options.mode == Mode::Light;
                onward = if is_visit { address } else { onward - u64::from(to_birth) };
            }
            _ => {}
        }
        if number == libc::SYS_munmap {
            self.advise(handle, first, second, libc::MADV_NOHUGEPAGE);
        }
        if ![libc::SYS_mprotect, libc::SYS_pkey_mprotect].contains(&number) {
            changing.iter().for_each(|&(start, length)| self.note_unmapping(handle, start, length));
        }
        if changing.into_iter().all(|(start, length)| self.remap(handle, start, length)) {
            block.answer(onward);
        }
    }

    /// `program` is the address of a `sock_fprog`. The kernel refuses one that cannot be read.
    fn would_forbid_tracing(&self, program: u64) -> bool {
        let read = |address, count| read_words(&self.text.memory, address, count);
        let code = read(program, 2).and_then(|head| read(head[1], (head[0] as u16).into()));
        code.is_some_and(|code| !Filter::new(&code).allows_tracing())
    }

    /// The filter may be for all threads, so the others must be out of the cache first.
    fn leave_before_sandbox(&mut self, handle: ThreadHandle) {
        let release = self.park(handle, "its seccomp filter forbids the tracer's system calls");
        self.recorder.ask_release(Release { goes_last: true, ..release });
    }

    fn advise(&self, handle: ThreadHandle, start: u64, length: u64, advice: i32) {
        const MADV_COLLAPSE: i32 = 25;
        let (pid, now) = (self.thread(handle).pid, self.recorder.start.elapsed().as_nanos() as u64);
        let notes = || lock(&self.recorder.notes);
        match advice {
            libc::MADV_HUGEPAGE | MADV_COLLAPSE => {
                let is_noted = notes().huge_pages.give(pid, start, length, now);
                self.recorder.count(Stat::UnnotedHugePageRanges, (!is_noted).into());
            }
            libc::MADV_NOHUGEPAGE => notes().huge_pages.withdraw(pid, start, length, now),
            _ => {}
        }
    }

    /// Whether a call comes near the limit on the address space, of which the cache takes a part.
    fn needs_our_addresses(&self, handle: ThreadHandle, number: i64, arguments: [u64; 3]) -> bool {
        /// For stacks, which grow without a call.
        const MARGIN: u64 = 32 << 20;
        let Some(limit) = self.address_limit else { return false };
        let thread = self.thread(handle).id;
        let more = match (number, arguments) {
            (libc::SYS_mmap, [_, length, _]) => length,
            (libc::SYS_mremap, [_, old, new]) => new.saturating_sub(old),
            (libc::SYS_brk, [end, ..]) => {
                end.saturating_sub(procfs::heap_start(thread).unwrap_or(end))
            }
            _ => return false,
        };
        let used = Status::of(thread).and_then(|status| status.bytes("VmSize")).unwrap_or(0);
        more.saturating_add(used + MARGIN) > limit
    }

    fn limits_address_space(&self, resource: u64, limit: u64) -> bool {
        resource as u32 == libc::RLIMIT_AS
            && self.text.read_word(limit).is_some_and(|soft| soft < 1 << 40)
    }

    /// Forgets the code in a range that is about to change. Returns false if the process is let go.
    fn remap(&mut self, handle: ThreadHandle, start: u64, length: u64) -> bool {
        let range = start..start.saturating_add(length).saturating_add(4095) & !4095;
        if length == 0 || range.is_empty() {
            return true;
        }
        let placement = self.memory.placement;
        if placement.contains(start) || range.contains(&placement.data) {
            self.ask_release(handle, "it maps or unmaps the addresses that the tracer uses");
            return false;
        }
        self.text.forget(&range);
        self.data.regions.forget(range.clone());
        self.cache.invalidate(range);
        true
    }

    /// Handlers see, and may edit, the program's own address; the return must lead into the cache.
    fn before_sigreturn(&mut self, handle: ThreadHandle, frame: u64) -> Result<(), Refusal> {
        let saved_ip = frame.wrapping_add(SIGNAL_FRAME_IP);
        let address = self.text.read_word(saved_ip).ok_or(Refusal::NotCode)?;
        let code = self.code_for(handle, address, self.current_flavor(handle), false);
        self.figures.escapes += u64::from(code == Err(Refusal::NotCode));
        let code = self.memory.placement.address(code?);
        let cached = self.thread_mut(handle);
        (cached.handler_return, cached.signalled) =
            (Some(HandlerReturn { frame, address, code }), false);
        self.text
            .write_word(saved_ip, code)
            .map_err(|_| Refusal::Untraceable("its signal frame cannot be written"))
    }

    /// Undoes `before_sigreturn` for a thread that leaves the cache before it has made the call.
    pub(super) fn restore_frame(&self, handle: ThreadHandle, stack_pointer: u64) {
        if let Some(HandlerReturn { frame, address, code }) = self.thread(handle).handler_return
            && frame == stack_pointer
            && self.text.read_word(frame + SIGNAL_FRAME_IP) == Some(code)
        {
            let _ = self.text.write_word(frame + SIGNAL_FRAME_IP, address);
        }
    }

    /// The recorder's path for what the thread calls `path`.
    fn resolve(&self, handle: ThreadHandle, directory: i32, path: u64) -> Option<PathBuf> {
        let (thread, path) = (self.thread(handle).id, self.text.read_path(path)?);
        let (start, path) = match path.strip_prefix(b"/") {
            Some(rest) => ("root".into(), rest),
            None if directory == libc::AT_FDCWD => ("cwd".into(), &path[..]),
            None => (format!("fd/{directory}"), &path[..]),
        };
        let mut resolved = procfs::path(thread, start);
        resolved.extend(
            Path::new(OsStr::from_bytes(path)).components().filter(|part| part.as_os_str() != "/"),
        );
        Some(resolved)
    }
}
