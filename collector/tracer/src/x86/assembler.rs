//! Encodes the few instructions that the translator adds. Unless a name says otherwise, none
//! changes the flags.

use crate::layout::CodeOffset;

/// A general register, by its number in machine code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Gpr(pub u8);

pub const RAX: Gpr = Gpr(0);
pub const RCX: Gpr = Gpr(1);
pub const RDX: Gpr = Gpr(2);
pub const RBX: Gpr = Gpr(3);
pub const RSP: Gpr = Gpr(4);
pub const RBP: Gpr = Gpr(5);
pub const RSI: Gpr = Gpr(6);
pub const RDI: Gpr = Gpr(7);
pub const R8: Gpr = Gpr(8);
pub const R10: Gpr = Gpr(10);
pub const R11: Gpr = Gpr(11);

impl Gpr {
    pub fn of(register: iced_x86::Register) -> Option<Self> {
        register.is_gpr().then(|| Self(register.full_register().number() as u8))
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Mem {
    /// A segment prefix, or zero.
    pub segment: u8,
    /// The address is computed in 32 bits.
    pub narrow: bool,
    pub base: Option<Gpr>,
    pub index: Option<(Gpr, u8)>,
    pub displacement: i32,
}

pub const FS: u8 = 0x64;
const GS: u8 = 0x65;

/// A slot of the running thread's block.
pub fn own(slot: u32) -> Mem {
    Mem { segment: GS, displacement: slot as i32, ..Mem::default() }
}

pub fn at(base: Gpr, displacement: i32) -> Mem {
    Mem { base: Some(base), displacement, ..Mem::default() }
}

impl Mem {
    pub fn plus(self, index: Gpr, scale: u8) -> Self {
        Self { index: Some((index, scale)), ..self }
    }

    pub fn uses(self, register: Gpr) -> bool {
        self.base == Some(register) || self.index.is_some_and(|(index, _)| index == register)
    }
}

/// The low nibble of a conditional jump's opcode.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Condition(pub u8);

impl Condition {
    pub const CARRY: Self = Self(2);
    pub const EQUAL: Self = Self(4);
    pub const NOT_EQUAL: Self = Self(5);
    pub const SIGN: Self = Self(8);
    pub const GREATER: Self = Self(15);

    pub fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// A short forward jump that awaits its target.
#[must_use]
pub struct Skip(usize);

#[derive(Default)]
pub struct Assembler {
    pub origin: u32,
    pub bytes: Vec<u8>,
}

impl Assembler {
    pub fn here(&self) -> CodeOffset {
        CodeOffset(self.origin + self.bytes.len() as u32)
    }

    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// An instruction with a memory operand; `register` may also be an opcode extension.
    #[inline(always)]
    pub fn op(&mut self, wide: bool, opcode: &[u8], register: u8, mem: Mem) {
        if mem.segment != 0 {
            self.bytes.push(mem.segment);
        }
        if mem.narrow {
            self.bytes.push(0x67);
        }
        let (index, scale) = mem.index.map_or((4, 0), |(r, scale)| (r.0, scale.ilog2() as u8));
        let base = mem.base.map_or(5, |r| r.0);
        let rex = u8::from(wide) << 3 | (register >> 3) << 2 | (index >> 3) << 1 | base >> 3;
        if rex != 0 {
            self.bytes.push(0x40 | rex);
        }
        self.raw(opcode);
        let (mode, width) = match mem.displacement {
            _ if mem.base.is_none() => (0, 4),
            0 if base & 7 != 5 => (0, 0),
            -128..=127 => (1, 1),
            _ => (2, 4),
        };
        let modrm = mode << 6 | (register & 7) << 3;
        if mem.base.is_none() || mem.index.is_some() || base & 7 == 4 {
            self.raw(&[modrm | 4, scale << 6 | (index & 7) << 3 | base & 7]);
        } else {
            self.bytes.push(modrm | base & 7);
        }
        match width {
            4 => self.raw(&mem.displacement.to_le_bytes()),
            1 => self.bytes.push(mem.displacement as u8),
            _ => {}
        }
    }

    pub fn load(&mut self, to: Gpr, from: Mem) {
        self.op(true, &[0x8b], to.0, from);
    }

    pub fn load_byte(&mut self, to: Gpr, from: Mem) {
        self.op(false, &[0x0f, 0xb6], to.0, from);
    }

    pub fn store(&mut self, to: Mem, from: Gpr) {
        self.op(true, &[0x89], from.0, to);
    }

    pub fn store_constant(&mut self, wide: bool, to: Mem, value: u32) {
        self.op(wide, &[0xc7], 0, to);
        self.raw(&value.to_le_bytes());
    }

    pub fn pop(&mut self, to: Mem) {
        self.op(false, &[0x8f], 0, to);
    }

    pub fn lea(&mut self, to: Gpr, address: Mem) {
        self.op(true, &[0x8d], to.0, address);
    }

    pub fn constant(&mut self, to: Gpr, value: u64) {
        if let Ok(small) = u32::try_from(value) {
            if to.0 >= 8 {
                self.bytes.push(0x41);
            }
            self.bytes.push(0xb8 | to.0 & 7);
            self.raw(&small.to_le_bytes());
        } else {
            self.raw(&[0x48 | to.0 >> 3, 0xb8 | to.0 & 7]);
            self.raw(&value.to_le_bytes());
        }
    }

    pub fn increment_changing_flags(&mut self, counter: Mem) {
        self.op(true, &[0xff], 0, counter);
    }

    pub fn subtract_changing_flags(&mut self, from: Mem, amount: u32) {
        if amount < 128 {
            self.op(true, &[0x83], 5, from);
            self.bytes.push(amount as u8);
        } else {
            self.op(true, &[0x81], 5, from);
            self.raw(&amount.to_le_bytes());
        }
    }

    /// A near jump whose target is still to be set; returns the place of its displacement.
    pub fn open_jump(&mut self, condition: Option<Condition>) -> CodeOffset {
        match condition {
            Some(condition) => self.raw(&[0x0f, 0x80 | condition.0]),
            None => self.raw(&[0xe9]),
        }
        self.open_field()
    }

    /// An instruction that ends in a displacement which is still to be set.
    pub fn open_rip_relative(&mut self, opcode: &[u8]) -> CodeOffset {
        self.raw(opcode);
        self.open_field()
    }

    fn open_field(&mut self) -> CodeOffset {
        let field = self.here();
        self.raw(&[0; 4]);
        field
    }

    /// Like `open_jump`, but padded so that the processor fetches the displacement in one piece,
    /// which lets it be changed while other threads run it.
    pub fn patchable_jump(&mut self, condition: Option<Condition>) -> CodeOffset {
        let field = self.here().0 + if condition.is_some() { 2 } else { 1 };
        if field % 32 > 28 {
            self.pad(32 - field % 32);
        }
        self.open_jump(condition)
    }

    pub fn close(&mut self, field: CodeOffset, target: CodeOffset) {
        let index = (field.0 - self.origin) as usize;
        self.bytes[index..index + 4]
            .copy_from_slice(&target.0.wrapping_sub(field.0 + 4).to_le_bytes());
    }

    pub fn jump(&mut self, condition: Option<Condition>, target: CodeOffset) {
        match i8::try_from(i64::from(target.0) - i64::from(self.here().0 + 2)) {
            Ok(short) => self.raw(&[condition.map_or(0xeb, |c| 0x70 | c.0), short as u8]),
            Err(_) => {
                let field = self.open_jump(condition);
                self.close(field, target);
            }
        }
    }

    pub fn skip(&mut self, opcode: &[u8]) -> Skip {
        self.raw(opcode);
        self.bytes.push(0);
        Skip(self.bytes.len())
    }

    pub fn skip_if(&mut self, condition: Condition) -> Skip {
        self.skip(&[0x70 | condition.0])
    }

    /// The one conditional jump that needs no flags.
    pub fn skip_if_rcx_is_zero(&mut self) -> Skip {
        self.skip(&[0xe3])
    }

    pub fn land(&mut self, skip: Skip) {
        let distance =
            i8::try_from(self.bytes.len() - skip.0).expect("skips span a few instructions");
        self.bytes[skip.0 - 1] = distance as u8;
    }

    pub fn align(&mut self, boundary: u32) {
        self.pad(self.here().0.next_multiple_of(boundary) - self.here().0);
    }

    fn pad(&mut self, mut bytes: u32) {
        const NOPS: [&[u8]; 8] = [
            &[0x90],
            &[0x66, 0x90],
            &[0x0f, 0x1f, 0],
            &[0x0f, 0x1f, 0x40, 0],
            &[0x0f, 0x1f, 0x44, 0, 0],
            &[0x66, 0x0f, 0x1f, 0x44, 0, 0],
            &[0x0f, 0x1f, 0x80, 0, 0, 0, 0],
            &[0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0],
        ];
        while bytes > 0 {
            let step = bytes.min(8);
            self.raw(NOPS[step as usize - 1]);
            bytes -= step;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::{Decoder, Mnemonic};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]
        #[test]
        fn memory_operands_decode_to_what_was_asked(
            to in 0..16u8,
            base in proptest::option::of(0..16u8),
            index in proptest::option::of((0..16u8).prop_filter("rsp cannot index", |r| *r != 4)),
            shift in 0..4u8,
            displacement in prop_oneof![Just(0), -200..200, any::<i32>()],
        ) {
            let index = index.map(|index| (Gpr(index), 1 << shift));
            let mem = Mem { base: base.map(Gpr), index, displacement, ..Mem::default() };
            let mut assembler = Assembler::default();
            assembler.load(Gpr(to), mem);
            let decoded = Decoder::new(64, &assembler.bytes, 0).decode();
            prop_assert_eq!((decoded.mnemonic(), decoded.len()), (Mnemonic::Mov, assembler.bytes.len()));
            prop_assert_eq!(Gpr::of(decoded.op0_register()), Some(Gpr(to)));
            prop_assert_eq!(Gpr::of(decoded.memory_base()), mem.base);
            let scale = decoded.memory_index_scale() as u8;
            prop_assert_eq!(Gpr::of(decoded.memory_index()).map(|r| (r, scale)), index);
            prop_assert_eq!(decoded.memory_displacement64() as i64, i64::from(displacement));
        }
    }
}
