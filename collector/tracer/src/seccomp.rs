//! Whether a seccomp filter allows the system calls that the tracer has a program make.

use crate::x86::abi::AUDIT_ARCH;
use libc::*;
use rustc_hash::FxHashSet;

/// Enough for a filter of the greatest length whose paths differ in a few values.
const MAX_STATES: usize = 1 << 16;

/// A call's number, and the index and value of an argument that is always the same.
pub type OwnCall = (i64, Option<(usize, i32)>);

pub const OWN_CALLS: [OwnCall; 12] = [
    (SYS_memfd_create, Some((1, MFD_CLOEXEC as i32))),
    (SYS_mmap, Some((2, PROT_READ | PROT_WRITE))),
    (SYS_mmap, Some((2, PROT_READ | PROT_EXEC))),
    (SYS_madvise, Some((2, MADV_DONTDUMP))),
    (SYS_madvise, Some((2, MADV_DONTFORK))),
    (SYS_munmap, None),
    (SYS_close, None),
    (SYS_futex, Some((1, FUTEX_WAIT))),
    (SYS_futex, Some((1, FUTEX_WAKE))),
    // The kernel makes this one for a thread that was stopped in its sleep.
    (SYS_restart_syscall, None),
    // These two are made only if the recorder dies.
    (SYS_rt_sigprocmask, None),
    (SYS_getpid, None),
];

/// A `sock_filter`.
#[derive(Debug, Clone, Copy)]
struct Instruction {
    code: u32,
    if_true: usize,
    if_false: usize,
    constant: u32,
}

pub struct Filter(Vec<Instruction>);

impl Filter {
    pub fn new(words: &[u64]) -> Self {
        let instruction = |&word: &u64| Instruction {
            code: (word as u16).into(),
            if_true: ((word >> 16) as u8).into(),
            if_false: ((word >> 24) as u8).into(),
            constant: (word >> 32) as u32,
        };
        Self(words.iter().map(instruction).collect())
    }

    pub fn allows_tracing(&self) -> bool {
        // Every call of the program's comes from another address when it is translated.
        let reads_address = |instruction: &Instruction| {
            instruction.code == BPF_LD | BPF_W | BPF_ABS && (8..16).contains(&instruction.constant)
        };
        !self.0.iter().any(reads_address) && OWN_CALLS.iter().all(|&call| self.allows(call))
    }

    /// Follows both ways wherever a branch depends on what is not known.
    fn allows(&self, (number, argument): OwnCall) -> bool {
        // The words of `seccomp_data`.
        let mut data = [None; 16];
        (data[0], data[1]) = (Some(number as u32), Some(AUDIT_ARCH));
        if let Some((index, value)) = argument {
            (data[4 + 2 * index], data[5 + 2 * index]) = (Some(value as u32), Some(0));
        }
        let (mut pending, mut seen) = (vec![(0, Some(0u32))], FxHashSet::default());
        while let Some((position, accumulator)) = pending.pop() {
            if !seen.insert((position, accumulator)) {
                continue;
            }
            let Some(&Instruction { code, if_true, if_false, constant }) =
                self.0.get(position).filter(|_| seen.len() < MAX_STATES)
            else {
                return false;
            };
            // The second register and the scratch words are rarely used, and taken as unknown.
            let operands = accumulator.zip((code & BPF_X == 0).then_some(constant));
            let mut go = |skip: usize, value| pending.push((position + 1 + skip, value));
            match (code & 7, code & 0xf0) {
                (BPF_RET, _) => {
                    let result = if code == BPF_RET | BPF_K { Some(constant) } else { accumulator };
                    let action = result.map(|result| result & SECCOMP_RET_ACTION_FULL);
                    if !matches!(action, Some(SECCOMP_RET_ALLOW | SECCOMP_RET_LOG)) {
                        return false;
                    }
                }
                (BPF_JMP, BPF_JA) => go(constant as usize, accumulator),
                (BPF_JMP, test) => {
                    let holds = operands.map(|(left, right)| match test {
                        BPF_JEQ => left == right,
                        BPF_JGT => left > right,
                        BPF_JGE => left >= right,
                        _ => left & right != 0,
                    });
                    for (outcome, skip) in [(true, if_true), (false, if_false)] {
                        if holds != Some(!outcome) {
                            go(skip, accumulator);
                        }
                    }
                }
                (BPF_LD, BPF_ABS) => go(0, data.get(constant as usize / 4).copied().flatten()),
                (BPF_LD, BPF_IMM) => go(0, Some(constant)),
                (BPF_ALU, BPF_AND) => go(0, operands.map(|(left, right)| left & right)),
                (BPF_LDX | BPF_ST | BPF_STX, _) => go(0, accumulator),
                _ => go(0, None),
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn word(code: u32, if_true: u8, if_false: u8, constant: u32) -> u64 {
        u64::from(code)
            | u64::from(if_true) << 16
            | u64::from(if_false) << 24
            | u64::from(constant) << 32
    }

    fn load(offset: u32) -> u64 {
        word(BPF_LD | BPF_W | BPF_ABS, 0, 0, offset)
    }

    fn give(action: u32) -> u64 {
        word(BPF_RET | BPF_K, 0, 0, action)
    }

    /// Kills `number` if the word at `offset` has the bits of `mask`.
    fn forbidding(number: i64, offset: u32, mask: i32) -> Filter {
        Filter::new(&[
            load(0),
            word(BPF_JMP | BPF_JEQ, 0, 4, number as u32),
            load(offset),
            word(BPF_ALU | BPF_AND, 0, 0, mask as u32),
            word(BPF_JMP | BPF_JEQ, 0, 1, mask as u32),
            give(SECCOMP_RET_KILL_PROCESS),
            give(SECCOMP_RET_ALLOW),
        ])
    }

    #[test]
    fn arguments_count_where_they_are_known() {
        assert!(forbidding(SYS_mmap, 32, PROT_WRITE | PROT_EXEC).allows_tracing());
        assert!(!forbidding(SYS_mmap, 32, PROT_EXEC).allows_tracing());
        assert!(!forbidding(SYS_close, 16, 7).allows_tracing());
        assert!(!forbidding(SYS_reboot, 8, 7).allows_tracing());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_list_of_numbers_is_judged_by_whether_it_has_ours(
            denied in prop::collection::vec(0..340i64, 0..40),
        ) {
            let rule = |&number: &i64| [word(BPF_JMP | BPF_JEQ, 0, 1, number as u32), give(SECCOMP_RET_ERRNO)];
            let rules: Vec<u64> = denied.iter().flat_map(rule).collect();
            let filter = Filter::new(&[&[load(0)], &rules[..], &[give(SECCOMP_RET_ALLOW)]].concat());
            prop_assert_eq!(filter.allows_tracing(), OWN_CALLS.iter().all(|call| !denied.contains(&call.0)));
        }

        #[test]
        fn any_words_are_judged(words in prop::collection::vec(any::<u64>(), 0..50)) {
            let allows = words.iter().any(|&word| word as u32 & 7 == BPF_RET);
            prop_assert!(allows || !Filter::new(&words).allows_tracing());
        }
    }
}
