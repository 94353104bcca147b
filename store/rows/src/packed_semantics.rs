//! An instruction's semantics as a few words, which cost a recording far less than JSON would.
//! The layout is part of the file format.

use crate::ModuleAddress;
use crate::code::*;
use crate::table::{ColumnError, ColumnWriter, Columns, Layout, Record};

const WORDS: Layout = Layout::of(&[
    "reads", "writes", "form", "first", "second", "target", "factors", "inputs", "addend",
]);

const HINTS: [MemoryHint; 7] = [
    MemoryHint::None,
    MemoryHint::Prefetch,
    MemoryHint::NonTemporal,
    MemoryHint::Atomic,
    MemoryHint::Repeated,
    MemoryHint::Pause,
    MemoryHint::SystemCall,
];
/// Registers are stored plus one, so that zero is none.
const MEMORY_INPUT: u8 = 0xff;

impl Columns for Semantics {
    fn write<'a>(
        _: Layout,
        values: impl Iterator<Item = &'a Self> + Clone,
        writer: &mut impl ColumnWriter,
    ) {
        WORDS.write(Vec::from_iter(values.map(pack)).iter(), writer);
    }

    fn read(_: Layout, record: &Record<'_>) -> Result<Self, ColumnError> {
        WORDS.read(record).map(unpack)
    }
}

fn number(register: Option<Register>) -> u8 {
    register.map_or(0, |register| register.index() as u8 + 1)
}

fn register(number: u8) -> Option<Register> {
    number.checked_sub(1).map(Register)
}

fn pack(semantics: &Semantics) -> [u64; 9] {
    let [first, second] = semantics.operands.map(|operand| match operand {
        Some(MemoryOperand { base, index, scale, displacement, loads, stores }) => {
            let uses = 1 | u8::from(loads) << 1 | u8::from(stores) << 2;
            (u32::from_le_bytes([uses, number(base), number(index), scale]), displacement)
        }
        None => (0, 0),
    });
    let (flow, target) = match semantics.flow {
        Flow::Next => (0, 0),
        Flow::Jump(target) => (1, target.0),
        Flow::Branch(target) => (2, target.0),
        Flow::IndirectJump => (3, 0),
        Flow::Call(target) => (4, target.0),
        Flow::IndirectCall => (5, 0),
        Flow::Return => (6, 0),
        Flow::Trap => (7, 0),
    };
    let linear = semantics.linear.unwrap_or_default();
    let [a, b] = linear.terms.map(|term| match term {
        Some((Input::Register(input), factor)) => (number(Some(input)), factor),
        Some((Input::Memory, factor)) => (MEMORY_INPUT, factor),
        None => (0, 0),
    });
    let hint = HINTS.iter().position(|&hint| hint == semantics.hint).unwrap_or(0) as u8;
    let is_linear = u8::from(semantics.linear.is_some());
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    [
        semantics.reads.0,
        semantics.writes.0,
        pair(first.0, second.0),
        first.1.cast_unsigned(),
        second.1.cast_unsigned(),
        target,
        pair(a.1.cast_unsigned(), b.1.cast_unsigned()),
        u64::from_le_bytes([a.0, b.0, is_linear, flow, hint, semantics.latency, 0, 0]),
        linear.constant.cast_unsigned(),
    ]
}

fn unpack(words: [u64; 9]) -> Semantics {
    let [reads, writes, form, first, second, target, factors, inputs, constant] = words;
    let [a, b, is_linear, flow, hint, latency, ..] = inputs.to_le_bytes();
    let operand = |form: u64, displacement: u64| {
        let [uses, base, index, scale, ..] = form.to_le_bytes();
        (uses != 0).then(|| MemoryOperand {
            base: register(base),
            index: register(index),
            scale,
            displacement: displacement.cast_signed(),
            loads: uses & 2 != 0,
            stores: uses & 4 != 0,
        })
    };
    let term = |input: u8, factor: u64| match input {
        MEMORY_INPUT => Some((Input::Memory, factor as i32)),
        _ => Some((Input::Register(register(input)?), factor as i32)),
    };
    Semantics {
        reads: Registers(reads),
        writes: Registers(writes),
        operands: [operand(form, first), operand(form >> 32, second)],
        flow: match flow {
            0 => Flow::Next,
            1 => Flow::Jump(ModuleAddress(target)),
            2 => Flow::Branch(ModuleAddress(target)),
            3 => Flow::IndirectJump,
            4 => Flow::Call(ModuleAddress(target)),
            5 => Flow::IndirectCall,
            6 => Flow::Return,
            _ => Flow::Trap,
        },
        linear: (is_linear != 0).then(|| Linear {
            terms: [term(a, factors), term(b, factors >> 32)],
            constant: constant.cast_signed(),
        }),
        latency,
        hint: HINTS.get(usize::from(hint)).copied().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_comes_back() {
        let operand = MemoryOperand {
            base: Some(Register(0)),
            index: Some(Register::FLAGS),
            scale: 8,
            displacement: -24,
            loads: true,
            stores: false,
        };
        let terms = [Some((Input::Memory, -1)), Some((Input::Register(Register(0)), 5))];
        let flows = [
            Flow::Jump(ModuleAddress(1)),
            Flow::Branch(ModuleAddress(u64::MAX)),
            Flow::Call(ModuleAddress(3)),
            Flow::Return,
        ];
        for (flow, hint) in flows.into_iter().zip(&HINTS[1..]) {
            let full = Semantics {
                reads: Registers(u64::MAX),
                writes: Registers(6),
                operands: [Some(MemoryOperand::default()), Some(operand)],
                flow,
                linear: Some(Linear { terms, constant: i64::MIN }),
                latency: 200,
                hint: *hint,
            };
            assert_eq!(unpack(pack(&full)), full);
        }
        assert_eq!(unpack(pack(&Semantics::default())), Semantics::default());
    }
}
