//! Finds where a function ends. The kernel's return probes replace the return address, which
//! breaks C++ exceptions and Go's stacks, so probes go on the return instructions where they can.

use super::argument::Argument;
use super::probe::{Exits, Function, Probe};
use super::usdt;
use crate::timeline::Meaning;
use iced_x86::{Decoder, DecoderOptions, FlowControl};
use memlens_rows::{Text, ZoneKind};
use memlens_symbols::section_table::part;
use object::{Architecture, Object, ObjectKind, ObjectSymbol, SymbolKind};
use std::fs::File;
use std::io::Read;
use std::ops::Range;

/// How many functions are followed through tail calls.
const MAX_FOLLOWED: usize = 16;

/// `None` for a piece that the compiler split off a function, which is never called.
pub fn function(
    elf: &object::File<'_>,
    file: &File,
    range: Range<u64>,
    kind: ZoneKind,
    name: Text,
) -> Option<Function> {
    let cold: Vec<u64> = (elf.symbols())
        .filter(|symbol| symbol.name().is_ok_and(|name| name.contains(".cold")))
        .filter_map(|symbol| usdt::file_offset(elf, symbol.address()))
        .collect();
    if cold.contains(&range.start) {
        return None;
    }
    let is_arm = elf.architecture() == Architecture::Aarch64;
    let is_go =
        elf.section_by_name(".gopclntab").or(elf.section_by_name(".go.buildinfo")).is_some();
    let (mut returns, mut is_known) = (Vec::new(), true);
    let (mut pieces, mut next) = (vec![range.clone()], 0);
    while let Some(piece) = pieces.get(next).cloned() {
        let mut code = Vec::new();
        part(file, &piece).and_then(|mut piece| piece.read_to_end(&mut code)).ok()?;
        let (own, targets) = if is_arm { arm(&code, &piece) } else { x86(&code, &piece) };
        returns.extend(own);
        // Go's stacks move, so nothing would tell its callee's other returns from this one.
        for target in targets.into_iter().filter(|_| !is_go) {
            if !pieces.iter().any(|piece| piece.contains(&target)) {
                let callee = function_at(elf, target).filter(|_| pieces.len() < MAX_FOLLOWED);
                is_known &= callee.is_some();
                pieces.extend(callee);
            }
        }
        next += 1;
    }
    let stack = if is_go { Argument::ZERO } else { Argument::stack_pointer(is_arm) };
    let entry = Probe {
        offset: range.start,
        semaphore: None,
        arguments: [stack, Argument::ZERO, Argument::ZERO],
        meaning: Meaning::Enter(kind, name),
    };
    // An unknown end is better than a program that dies of its own exception.
    let needs_return_probe = !is_known && !may_throw(elf);
    let exits = if needs_return_probe { Exits::TailCall } else { Exits::Returns(returns) };
    Some(Function { entry, exits })
}

/// The offsets of the function that has the code at `offset`.
fn function_at(elf: &object::File<'_>, offset: u64) -> Option<Range<u64>> {
    let symbols = elf.symbols().chain(elf.dynamic_symbols());
    symbols.filter(|symbol| symbol.kind() == SymbolKind::Text).find_map(|symbol| {
        let start = usdt::file_offset(elf, symbol.address())?;
        Some(start..start.checked_add(symbol.size())?).filter(|code| code.contains(&offset))
    })
}

/// Whether the file has C++ or Rust code, or is a library that such code may call back through.
fn may_throw(elf: &object::File<'_>) -> bool {
    let is_library = elf.kind() == ObjectKind::Dynamic && elf.section_by_name(".interp").is_none();
    let is_cpp = |name: &str| name.starts_with("_Z") || name == "__cxa_throw";
    is_library
        || elf.section_by_name(".gcc_except_table").is_some()
        || elf.dynamic_symbols().any(|symbol| symbol.name().is_ok_and(is_cpp))
}

/// The returns, and the targets of jumps out of the function. An indirect jump may be either a
/// tail call or a `switch`, and counts as leaving.
fn x86(code: &[u8], range: &Range<u64>) -> (Vec<u64>, Vec<u64>) {
    let (mut returns, mut leaves) = (Vec::new(), Vec::new());
    for instruction in Decoder::with_ip(64, code, range.start, DecoderOptions::NONE) {
        match instruction.flow_control() {
            FlowControl::Return => returns.push(instruction.ip()),
            FlowControl::UnconditionalBranch | FlowControl::ConditionalBranch => {
                leaves.push(instruction.near_branch_target())
            }
            FlowControl::IndirectBranch => leaves.push(0),
            _ => {}
        }
    }
    leaves.retain(|target| !range.contains(target));
    (returns, leaves)
}

fn arm(code: &[u8], range: &Range<u64>) -> (Vec<u64>, Vec<u64>) {
    let (mut returns, mut leaves) = (Vec::new(), Vec::new());
    for (word, at) in code.as_chunks().0.iter().zip(range.clone().step_by(4)) {
        match u32::from_le_bytes(*word) {
            word if word >> 16 == 0xd65f => returns.push(at),
            word if word >> 16 == 0xd61f => leaves.push(0),
            word if word >> 26 == 0b101 => {
                leaves.push(at.wrapping_add_signed(((word << 6) as i32 >> 4).into()))
            }
            _ => {}
        }
    }
    leaves.retain(|target| !range.contains(target));
    (returns, leaves)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_and_jumps_out_are_told_apart() {
        // je +1; ret; jmp +0x10
        assert_eq!(x86(&[0x74, 1, 0xc3, 0xeb, 0x10], &(100..105)), (vec![102], vec![121]));
        // b +4; ret; b -16; bl +0
        let code = [0x1400_0001u32, 0xd65f_03c0, 0x17ff_fffc, 0x9400_0000].map(u32::to_le_bytes);
        assert_eq!(arm(code.as_flattened(), &(100..116)), (vec![104], vec![92]));
    }
}
