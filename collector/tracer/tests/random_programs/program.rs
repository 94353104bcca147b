//! Wraps random code in a static executable that writes its final registers and memory to a file.

use crate::generator::{DATA_BYTES, Generator};
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

const CODE_AT: u64 = 0x1000;
const DATA_AT: u64 = 0x20000;
/// After the data come the final registers, the arguments of system calls, and the stack.
const REGISTERS: u64 = DATA_BYTES;
const ARGUMENTS: u64 = REGISTERS + 512;
const STACK_TOP: u64 = 0x20000;

pub struct Program {
    seed: u64,
    directory: tempfile::TempDir,
    pub path: PathBuf,
    pub image: Vec<u8>,
    pub base: u64,
    /// Offsets in the file.
    pub body: Range<u64>,
    pub handler: u64,
}

impl std::fmt::Display for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "seed {}", self.seed)
    }
}

fn syscall(generator: &mut Generator, number: i64, arguments: &[u64]) {
    generator.set(Register::RAX, number as u64);
    for (&register, &value) in
        [Register::RDI, Register::RSI, Register::RDX, Register::R10].iter().zip(arguments)
    {
        generator.set(register, value);
    }
    generator.raw(&[0x0f, 0x05]);
}

impl Program {
    /// A signal comes every so many `microseconds`, or never if that is zero.
    pub fn new(seed: u64, rounds: u64, microseconds: u64) -> Self {
        // Low, near the cache, far from it (a low page pushes the cache away), and writable.
        let (base, has_low_page, code_flags) = [
            (0x40_0000, false, 5),
            (0x6000 << 32, false, 5),
            (0x6000 << 32, true, 5),
            (0x40_0000, false, 7),
        ][seed as usize % 4];
        let (directory, data) = (tempfile::tempdir().unwrap(), base + DATA_AT);
        let (action, timer, path) =
            (data + ARGUMENTS, data + ARGUMENTS + 32, data + ARGUMENTS + 64);
        let mut g = Generator { code: Vec::new(), origin: base + CODE_AT, data, seed };
        let handler = g.here();
        g.raw(&[0x31, 0xc9, 0x45, 0x31, 0xdb, 0xc3]); // xor ecx, ecx; xor r11d, r11d; ret
        let restorer = g.here();
        syscall(&mut g, libc::SYS_rt_sigreturn, &[]);

        let entry = g.here();
        g.set(Register::RSP, data + STACK_TOP);
        syscall(&mut g, libc::SYS_arch_prctl, &[0x1002, data]);
        syscall(&mut g, libc::SYS_rt_sigaction, &[libc::SIGALRM as u64, action, 0, 8]);
        syscall(&mut g, libc::SYS_setitimer, &[0, timer, 0]);
        for number in (0..14).filter(|&number| number != 4) {
            let value = g.random(u64::MAX);
            g.set(Register::RAX + number, value);
        }
        g.set(Register::R14, rounds);
        g.set(Register::R15, data);
        let top = g.code.len();
        g.sequence(40, 2);
        // The flags of the last round go on the stack; the dump ends with them.
        g.raw(&[0x9c, 0x41, 0x8f, 0x87]); // pushf; pop [r15+displacement]
        g.raw(&(REGISTERS as u32 + 504).to_le_bytes());
        g.raw(&[0x49, 0xff, 0xce]); // dec r14
        let back = g.leap(&[0x0f, 0x85]);
        g.land(back, top);
        let body = CODE_AT + top as u64..g.here() - base;
        for number in 0..16 {
            let at = |offset: u32| {
                MemoryOperand::with_base_displ(Register::R15, REGISTERS as i64 + i64::from(offset))
            };
            g.emit(
                Instruction::with2(Code::Mov_rm64_r64, at(number * 8), Register::RAX + number)
                    .unwrap(),
            );
            g.emit(
                Instruction::with2(
                    Code::Movups_xmmm128_xmm,
                    at(128 + number * 16),
                    Register::XMM0 + number,
                )
                .unwrap(),
            );
        }
        syscall(&mut g, libc::SYS_creat, &[path, 0o600]);
        g.raw(&[0x48, 0x89, 0xc7]); // mov rdi, rax
        g.set(Register::RSI, data);
        g.set(Register::RDX, ARGUMENTS);
        syscall(&mut g, libc::SYS_write, &[]);
        syscall(&mut g, libc::SYS_exit_group, &[0]);

        let mut segments = vec![
            (code_flags, 0, base, DATA_AT, DATA_AT),
            (6, DATA_AT, data, ARGUMENTS + 4096, STACK_TOP),
        ];
        segments.splice(..0, has_low_page.then_some((4, 0, 0x1_0000, 4096, 4096)));
        let mut image = elf_header(entry, &segments);
        image.resize(CODE_AT as usize, 0);
        image.extend(&g.code);
        image.resize(DATA_AT as usize, 0);
        image.extend((0..ARGUMENTS).map(|_| g.random(256) as u8));
        const SA_RESTORER: u64 = 0x0400_0000;
        image.extend(
            [handler, SA_RESTORER, restorer, 0, 0, microseconds, 0, microseconds]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        image.extend(directory.path().join("state").as_os_str().as_encoded_bytes());
        image.resize((DATA_AT + ARGUMENTS + 4096) as usize, 0);
        let path = directory.path().join("program");
        std::fs::write(&path, &image).unwrap();
        std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o700)).unwrap();
        Self { seed, directory, path, image, base, body, handler: handler - base }
    }

    pub fn take_final_state(&self) -> Vec<u8> {
        let path = self.directory.path().join("state");
        let mut state = std::fs::read(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        // Single-stepping shows in the pushed flags as the trap flag.
        state[REGISTERS as usize + 505] &= !1;
        state
    }
}

/// A segment is `(flags, offset, address, bytes in the file, bytes in memory)`.
fn elf_header(entry: u64, segments: &[(u64, u64, u64, u64, u64)]) -> Vec<u8> {
    let count = segments.len() as u64;
    let header = [0x0001_0102_464c_457f, 0, 0x1_003e_0002, entry, 64, 0, 0x0038_0040 << 32, count];
    let loads = segments.iter().flat_map(|&(flags, offset, address, file, memory)| {
        [flags << 32 | 1, offset, address, address, file, memory, 4096]
    });
    header.into_iter().chain(loads).flat_map(u64::to_le_bytes).collect()
}
