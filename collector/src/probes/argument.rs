//! Where a probe's argument is, from the assembler's operand in its note.

/// The value is `base + index * scale + displacement`, or what lies at that address. The eBPF
/// program reads this same structure.
#[repr(C)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Argument {
    pub displacement: i64,
    /// Offsets in the kernel's `struct pt_regs`, or negative for none.
    pub base: i16,
    pub index: i16,
    pub scale: u8,
    pub is_memory: u8,
    pub size: u8,
    pub is_text: u8,
}

/// In the order of `struct pt_regs`.
const X86_REGISTERS: [&str; 20] = [
    "r15", "r14", "r13", "r12", "bp", "bx", "r11", "r10", "r9", "r8", "ax", "cx", "dx", "si", "di",
    "", "ip", "", "", "sp",
];
const ARM_STACK: i16 = 31 * 8;

fn x86_register(name: &str) -> Option<i16> {
    let name = name.trim().strip_prefix('%')?;
    let numbered = name.trim_end_matches(['d', 'w', 'b']);
    let is_it = |known: &&str| match known.as_bytes() {
        [] => false,
        [b'r', ..] => *known == numbered,
        [letter, b'x'] if name.as_bytes() == [*letter, b'l'] => true,
        _ => *known == name.trim_start_matches(['r', 'e']).trim_end_matches('l'),
    };
    X86_REGISTERS.iter().position(is_it).map(|index| index as i16 * 8)
}

fn arm_register(name: &str) -> Option<i16> {
    match name.trim() {
        "sp" => Some(ARM_STACK),
        name => name
            .strip_prefix(['x', 'w'])?
            .parse()
            .ok()
            .filter(|n| (0..31).contains(n))
            .map(|n: i16| n * 8),
    }
}

fn number(text: &str) -> Option<i64> {
    let text = text.trim().trim_start_matches(['#', '+']);
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let value = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some((value.ok()? as i64).wrapping_mul(sign))
}

impl Argument {
    pub const ZERO: Self =
        Self { displacement: 0, base: -1, index: -1, scale: 1, is_memory: 0, size: 8, is_text: 0 };

    pub fn stack_pointer(is_arm: bool) -> Self {
        Self { base: if is_arm { ARM_STACK } else { 19 * 8 }, ..Self::ZERO }
    }

    /// `text` is such as `-4@8(%rbp)` or `8@[sp, 16]`. `distance` gives how far a symbol lies from
    /// the probe.
    pub fn parse(text: &str, is_arm: bool, distance: &dyn Fn(&str) -> Option<i64>) -> Option<Self> {
        let (size, operand) = text.split_once('@').unwrap_or(("8", text));
        let size =
            size.trim_matches(['-', 'f']).parse().ok().filter(|size| (1..=8).contains(size))?;
        let plain = Self { size, ..Self::ZERO };
        if is_arm { plain.arm(operand) } else { plain.x86(operand, distance) }
    }

    fn arm(self, operand: &str) -> Option<Self> {
        let Some(inside) = operand.strip_prefix('[') else {
            let constant = || Some(Self { displacement: number(operand)?, ..self });
            return arm_register(operand).map(|base| Self { base, ..self }).or_else(constant);
        };
        let inside = inside.strip_suffix(']')?;
        let (base, offset) = inside.split_once(',').unwrap_or((inside, "0"));
        let memory = Self { base: arm_register(base)?, is_memory: 1, ..self };
        let indexed = arm_register(offset).map(|index| Self { index, ..memory });
        indexed.or_else(|| Some(Self { displacement: number(offset)?, ..memory }))
    }

    fn x86(self, operand: &str, distance: &dyn Fn(&str) -> Option<i64>) -> Option<Self> {
        if operand.starts_with('%') {
            return Some(Self { base: x86_register(operand)?, ..self });
        }
        let (offset, registers) = operand.split_once('(').unwrap_or((operand, ")"));
        let (is_memory, offset) = offset.strip_prefix('$').map_or((1, offset), |value| (0, value));
        let mut parts = registers.strip_suffix(')')?.split(',');
        let mut register = || match parts.next() {
            None | Some("") => Some(-1),
            Some(name) => x86_register(name),
        };
        let (mut base, mut index) = (register()?, register()?);
        let scale = parts.next().map_or(Some(1), |scale| scale.trim().parse().ok())?;
        let mut displacement = 0i64;
        for term in offset.split('+').filter(|term| !term.is_empty()) {
            let value = number(term).or_else(|| {
                // A symbol is reached from the probe's own address, wherever the module lies.
                let ip = x86_register("%rip")?;
                match (base, index) {
                    _ if base == ip || base < 0 => base = ip,
                    (_, ..0) => index = ip,
                    _ => return None,
                }
                distance(term)
            });
            displacement = displacement.wrapping_add(value?);
        }
        Some(Self { displacement, base, index, scale, is_memory, ..self })
    }

    /// Drops what a register holds beyond the argument's size.
    pub fn narrow(&self, value: u64) -> u64 {
        value & u64::MAX >> (64 - 8 * u32::from(self.size))
    }

    /// `register` takes an offset in `struct pt_regs`, and `read` an address and a size.
    #[cfg(any(test, target_arch = "x86_64"))]
    pub fn evaluate(&self, register: impl Fn(i16) -> u64, read: impl Fn(u64, u8) -> u64) -> u64 {
        let value_of = |offset: i16| if offset < 0 { 0 } else { register(offset) };
        let value = (value_of(self.base).wrapping_add_signed(self.displacement))
            .wrapping_add(value_of(self.index).wrapping_mul(self.scale.into()));
        if self.is_memory != 0 { read(value, self.size) } else { value }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Each register holds 1000 times its place, and memory holds the negative of its address.
    fn value(text: &str, is_arm: bool) -> Option<i64> {
        let argument = Argument::parse(text, is_arm, &|name| (name == "table").then_some(50))?;
        Some(argument.evaluate(|offset| offset as u64 * 125, |address, _| address.wrapping_neg())
            as i64)
    }

    #[test]
    fn operands_of_both_processors_are_understood() {
        for (text, expected) in [
            ("8@%rax", 10_000),
            ("-4@%r13d", 2000),
            ("1@%sil", 13_000),
            ("1@%dl", 12_000),
            ("-4@$-5", -5),
            ("8@-24(%rbp)", -3976),
            ("8@(%rsp)", -19_000),
            ("8@0x10(%rbx,%r14,8)", -13_016),
            ("8@8+table(%rip)", -16_058),
            ("8@$table", 16_050),
            ("8@table(,%r14,8)", -24_050),
        ] {
            assert_eq!(value(text, false), Some(expected), "{text}");
        }
        for (text, expected) in
            [("8@x3", 3000), ("-4@7", 7), ("8@[sp, 16]", -31_016), ("4@[x1]", -1000)]
        {
            assert_eq!(value(text, true), Some(expected), "{text}");
        }
        for text in ["8@%xmm0", "8@$.LC0", "16@%rax", "8@%fs:8", "8@(%rax"] {
            assert_eq!(value(text, false), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_operand_is_read_or_refused(text in "-?[0-9]@[-%$(),+\\[\\] a-z0-9é]{0,12}", is_arm: bool) {
            if let Some(argument) = Argument::parse(&text, is_arm, &|_| Some(i64::MAX)) {
                prop_assert_eq!(argument.narrow(u64::MAX).count_ones(), 8 * u32::from(argument.size));
                prop_assert!(argument.base <= ARM_STACK && argument.index <= ARM_STACK);
            }
        }
    }
}
