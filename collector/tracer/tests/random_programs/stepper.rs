//! The independent oracle: single-steps the native program and works out each access from the
//! registers that the kernel reports.

use crate::Seen;
use crate::program::Program;
use iced_x86::{Decoder, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register};
use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;

#[derive(Default)]
pub struct Expected {
    /// Executions, loads and stores by instruction.
    pub counts: BTreeMap<u64, [u64; 3]>,
    pub accesses: Vec<Seen>,
}

struct State {
    general: libc::user_regs_struct,
    xsave: [u8; 1024],
}

impl State {
    fn of(pid: i32) -> Self {
        // SAFETY: zeroes are valid here, and each request gets a buffer of the size that it is told.
        unsafe {
            let mut state: Self = std::mem::zeroed();
            libc::ptrace(libc::PTRACE_GETREGS, pid, 0, &mut state.general);
            let mut buffer =
                libc::iovec { iov_base: state.xsave.as_mut_ptr().cast(), iov_len: 1024 };
            libc::ptrace(libc::PTRACE_GETREGSET, pid, 0x202, &mut buffer);
            state
        }
    }

    fn value(&self, register: Register, lane: usize, bytes: usize) -> u64 {
        let r = &self.general;
        let general = [
            r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11,
            r.r12, r.r13, r.r14, r.r15,
        ];
        if register.is_vector_register() {
            let half = if lane * bytes < 16 { 160 } else { 576 };
            let mut value = [0; 8];
            value[..bytes].copy_from_slice(
                &self.xsave[half + register.number() * 16 + lane * bytes % 16..][..bytes],
            );
            return u64::from_le_bytes(value);
        }
        match register {
            Register::FS => r.fs_base,
            _ if register.is_gpr() => general[register.full_register().number()],
            _ => 0,
        }
    }
}

/// `(address, bytes, is a store)` for one step, which is one element of a repeated instruction.
fn accesses(instruction: &Instruction, state: &State) -> Vec<(u64, u64, bool)> {
    let size = instruction.memory_size();
    let (lanes, element, mask) = match instruction.mnemonic() {
        Mnemonic::Vpmaskmovd | Mnemonic::Vmaskmovpd => {
            (size.element_count(), size.element_size(), instruction.op1_register())
        }
        _ if instruction.is_vsib() => {
            let mask = instruction.op2_register();
            (mask.size() / size.size(), size.size(), mask)
        }
        _ if instruction.is_string_instruction() => (1, size.size(), Register::None),
        _ => (1, 0, Register::None),
    };
    let mut seen = Vec::new();
    for used in InstructionInfoFactory::new().info(instruction).used_memory() {
        let bytes = if element > 0 { element } else { used.memory_size().size() } as u64;
        let is_active = |&lane: &usize| {
            mask == Register::None || state.value(mask, lane, element) >> (element * 8 - 1) == 1
        };
        for lane in (0..lanes).filter(is_active) {
            let address = used
                .virtual_address(lane, |register, lane, bytes| {
                    Some(state.value(register, lane, bytes))
                })
                .unwrap();
            let address = address + if instruction.is_vsib() { 0 } else { lane as u64 * bytes };
            let reads = !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite);
            let writes = !matches!(used.access(), OpAccess::Read | OpAccess::CondRead);
            seen.extend(
                [(reads, false), (writes, true)]
                    .iter()
                    .filter(|each| each.0)
                    .map(|each| (address, bytes, each.1)),
            );
        }
    }
    seen
}

fn decode(program: &Program, rip: u64) -> Instruction {
    Decoder::with_ip(64, &program.image[(rip - program.base) as usize..], rip, 0).decode()
}

/// Returns false once the program has ended.
fn step(pid: i32, program: &Program) -> bool {
    let at = || decode(program, State::of(pid).general.rip);
    let mut status = 0;
    // SAFETY: the only pointer is to a local.
    unsafe {
        libc::ptrace(libc::PTRACE_SINGLESTEP, pid, 0, 0);
        libc::waitpid(pid, &mut status, 0);
    }
    assert!(
        status == 0 || libc::WSTOPSIG(status) == libc::SIGTRAP,
        "the native run stopped with status {status:#x} at {}",
        at()
    );
    status != 0
}

pub fn run(program: &Program) -> Expected {
    let mut command = std::process::Command::new(&program.path);
    // SAFETY: the hook makes one system call, and `waitpid` gets no pointer.
    let pid = unsafe {
        command.pre_exec(|| match libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        });
        let pid = command.spawn().map(|child| child.id() as i32).unwrap();
        libc::waitpid(pid, std::ptr::null_mut(), 0);
        pid
    };
    let mut expected = Expected::default();
    let mut state = State::of(pid);
    while step(pid, program) {
        let (rip, at) = (state.general.rip, state.general.rip - program.base);
        let instruction = decode(program, rip);
        let repeats = instruction.is_string_instruction()
            && (instruction.has_rep_prefix() || instruction.has_repne_prefix());
        let mut seen = accesses(&instruction, &state);
        let (before, mut after) = (state.general.rcx, State::of(pid));
        while repeats && after.general.rip == rip && step(pid, program) {
            after = State::of(pid);
        }
        let elements = if repeats { before - after.general.rcx } else { 1 };
        let backwards = state.general.eflags & 0x400 != 0;
        state = after;
        if !program.body.contains(&at) {
            continue;
        }
        // Loads come before stores, whatever the order of the operands.
        seen.sort_by_key(|access| access.2);
        let counts = expected.counts.entry(at).or_default();
        counts[0] += 1;
        for (address, bytes, is_store) in seen.into_iter().filter(|_| elements > 0) {
            counts[1 + usize::from(is_store)] += elements;
            let lowest = if backwards { address - (elements - 1) * bytes } else { address };
            expected.accesses.push((at, lowest, bytes * elements, is_store));
        }
    }
    expected
}
