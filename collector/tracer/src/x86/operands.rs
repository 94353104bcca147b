//! Which memory an instruction touches.

use super::assembler::{Gpr, Mem, RSP};
use iced_x86::{
    CodeSize, Instruction, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess,
    OpKind, Register,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Address {
    Fixed(u64),
    /// Without its segment, and without the index of a gather.
    Computed(Mem),
    /// `xlat`: a base plus al.
    ByteIndexed(Mem),
}

impl Address {
    /// Whether it is a global, or at a constant distance from the stack pointer.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Fixed(_) | Self::Computed(Mem { base: Some(RSP), index: None, .. }))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Operand {
    pub address: Address,
    /// Relative to the FS base.
    pub thread_local: bool,
    /// Of one element, if the instruction repeats or has lanes.
    pub size: u32,
    /// Neither a load nor a store is a prefetch.
    pub loads: bool,
    pub stores: bool,
}

/// How many accesses each operand stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Once,
    /// One for each step of a `rep` prefix.
    Repeated,
    /// One for each active lane.
    Lanes(Lanes),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lanes {
    /// An opmask register, or a vector whose elements' sign bits are the mask.
    pub mask: Register,
    pub count: u8,
    pub element_bytes: u8,
    pub spread: Spread,
}

/// Where the lanes lie in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spread {
    InPlace,
    /// Compress and expand: the active lanes lie side by side.
    Packed,
    /// Gather and scatter.
    Indexed {
        indices: Register,
        index_bytes: u8,
        scale: u8,
    },
}

pub fn is_prefetch(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(
        instruction.mnemonic(),
        Prefetch | Prefetchnta | Prefetcht0 | Prefetcht1 | Prefetcht2 | Prefetchw | Prefetchwt1
    )
}

/// `rep stos` or `rep movs`, whose count is known before it runs.
pub fn is_bulk_write(instruction: &Instruction) -> bool {
    instruction.has_rep_prefix() && instruction.op0_kind() == OpKind::MemoryESRDI
}

pub fn has_memory_operand(instruction: &Instruction) -> bool {
    (0..instruction.op_count()).any(|operand| instruction.op_kind(operand) == OpKind::Memory)
}

/// A quick guess at whether an instruction accesses memory, for pacing bursts.
pub fn probably_accesses_memory(instruction: &Instruction) -> bool {
    instruction.is_stack_instruction()
        || instruction.is_string_instruction()
        || has_memory_operand(instruction)
            && !matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop)
}

/// The operand as it is written in the instruction.
pub fn explicit_address(instruction: &Instruction) -> Address {
    if instruction.is_ip_rel_memory_operand() {
        return Address::Fixed(instruction.ip_rel_memory_address());
    }
    let (base, index) = (instruction.memory_base(), instruction.memory_index());
    let narrow = base.is_gpr32() || index.is_gpr32();
    address(
        base,
        index,
        instruction.memory_index_scale(),
        instruction.memory_displacement64(),
        narrow,
    )
}

fn address(
    base: Register,
    index: Register,
    scale: u32,
    displacement: u64,
    narrow: bool,
) -> Address {
    let mem = Mem {
        segment: 0,
        narrow,
        base: Gpr::of(base),
        index: Gpr::of(index).map(|index| (index, scale as u8)),
        displacement: displacement as i32,
    };
    match mem {
        _ if index == Register::AL => Address::ByteIndexed(Mem { index: None, ..mem }),
        Mem { base: None, index: None, .. } => Address::Fixed(displacement),
        _ => Address::Computed(mem),
    }
}

/// In the order in which they are accessed: loads first.
pub fn operands(instruction: &Instruction, factory: &mut InstructionInfoFactory) -> Vec<Operand> {
    if is_prefetch(instruction) {
        let thread_local = instruction.memory_segment() == Register::FS;
        let address = explicit_address(instruction);
        return vec![Operand { address, thread_local, size: 1, loads: false, stores: false }];
    }
    // Most instructions touch no memory, and the full answer is slow.
    let is_implicit =
        matches!(instruction.mnemonic(), Mnemonic::Leave | Mnemonic::Clzero | Mnemonic::Monitor);
    let has_operand = instruction.op_kinds().any(|kind| kind >= OpKind::MemorySegSI);
    if !has_operand && !is_implicit && !instruction.is_stack_instruction() {
        return Vec::new();
    }
    let element = match extent(instruction) {
        Extent::Once => None,
        Extent::Repeated => Some(instruction.memory_size().size()),
        Extent::Lanes(lanes) => Some(lanes.element_bytes.into()),
    };
    let info = factory.info_options(instruction, InstructionInfoOptions::NO_REGISTER_USAGE);
    let mut operands: Vec<Operand> = (info.used_memory().iter())
        .filter_map(|used| {
            let (loads, stores) = match used.access() {
                OpAccess::Read | OpAccess::CondRead => (true, false),
                OpAccess::Write | OpAccess::CondWrite => (false, true),
                OpAccess::ReadWrite | OpAccess::ReadCondWrite => (true, true),
                _ => return None,
            };
            let narrow = used.address_size() == CodeSize::Code32;
            Some(Operand {
                address: address(
                    used.base(),
                    used.index(),
                    used.scale(),
                    used.displacement(),
                    narrow,
                ),
                thread_local: used.segment() == Register::FS,
                // The size of an xsave area depends on the machine; its fixed part is known.
                size: match element.unwrap_or(used.memory_size().size()) {
                    0 => 576,
                    size => size as u32,
                },
                loads: loads && !is_state_save(instruction),
                stores,
            })
        })
        .collect();
    operands.sort_by_key(|operand| !operand.loads);
    operands
}

/// These read one header word of the area that they write.
fn is_state_save(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    matches!(instruction.mnemonic(), Xsave | Xsave64 | Xsaveopt | Xsaveopt64)
}

pub fn extent(instruction: &Instruction) -> Extent {
    if instruction.is_string_instruction() {
        let repeats = instruction.has_rep_prefix() || instruction.has_repne_prefix();
        return if repeats { Extent::Repeated } else { Extent::Once };
    }
    lanes(instruction).map_or(Extent::Once, Extent::Lanes)
}

fn lanes(instruction: &Instruction) -> Option<Lanes> {
    use Mnemonic::*;
    let opmask = instruction.op_mask();
    let vector_mask = |element_bytes: u8| {
        let mask = instruction.op_register(
            if instruction.op_count() == 3 && instruction.op1_kind() == OpKind::Register {
                1
            } else {
                2
            },
        );
        let count = mask.size() as u8 / element_bytes;
        Some(Lanes { mask, count, element_bytes, spread: Spread::InPlace })
    };
    match instruction.mnemonic() {
        Vmaskmovps | Vpmaskmovd => return vector_mask(4),
        Vmaskmovpd | Vpmaskmovq => return vector_mask(8),
        Maskmovdqu | Vmaskmovdqu | Maskmovq => {
            let mask = instruction.op2_register();
            return Some(Lanes {
                mask,
                count: mask.size() as u8,
                element_bytes: 1,
                spread: Spread::InPlace,
            });
        }
        _ => {}
    }
    let memory = instruction.memory_size();
    if instruction.is_vsib() {
        let data = (0..instruction.op_count())
            .find(|&operand| instruction.op_kind(operand) == OpKind::Register)
            .map(|operand| instruction.op_register(operand))?;
        let indices = instruction.memory_index();
        let index_bytes = if instruction.is_vsib64() { 8 } else { 4 };
        let scale = instruction.memory_index_scale() as u8;
        return Some(Lanes {
            mask: if opmask == Register::None { instruction.op2_register() } else { opmask },
            count: (data.size() / memory.size()).min(indices.size() / usize::from(index_bytes))
                as u8,
            element_bytes: memory.size() as u8,
            spread: Spread::Indexed { indices, index_bytes, scale },
        });
    }
    if opmask == Register::None || !has_memory_operand(instruction) {
        return None;
    }
    let spread = match instruction.mnemonic() {
        Vcompressps | Vcompresspd | Vpcompressb | Vpcompressw | Vpcompressd | Vpcompressq
        | Vexpandps | Vexpandpd | Vpexpandb | Vpexpandw | Vpexpandd | Vpexpandq => Spread::Packed,
        Vmovups | Vmovupd | Vmovaps | Vmovapd | Vmovdqa32 | Vmovdqa64 | Vmovdqu8 | Vmovdqu16
        | Vmovdqu32 | Vmovdqu64 | Vmovss | Vmovsd | Vmovsh => Spread::InPlace,
        // Narrowing stores have a lane of memory for each bit of the mask; extracts fault on all.
        Vextractf32x4 | Vextractf64x2 | Vextractf32x8 | Vextractf64x4 | Vextracti32x4
        | Vextracti64x2 | Vextracti32x8 | Vextracti64x4 => return None,
        _ if instruction.op0_kind() == OpKind::Memory => Spread::InPlace,
        // Elsewhere the mask selects results, whose lanes need not be those of the operand.
        _ => return None,
    };
    let (count, element_bytes) = (memory.element_count() as u8, memory.element_size() as u8);
    Some(Lanes { mask: opmask, count, element_bytes, spread })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> Instruction {
        iced_x86::Decoder::with_ip(64, bytes, 0x1000, 0).decode()
    }

    fn directions(bytes: &[u8]) -> Vec<(bool, bool, u32)> {
        let operands = operands(&decode(bytes), &mut InstructionInfoFactory::new());
        operands.iter().map(|operand| (operand.loads, operand.stores, operand.size)).collect()
    }

    #[test]
    fn counts_follow_the_manual() {
        assert_eq!(directions(&[0x48, 0x01, 0x07]), [(true, true, 8)], "add [rdi], rax");
        assert_eq!(directions(&[0xff, 0x17]), [(true, false, 8), (false, true, 8)], "call [rdi]");
        assert_eq!(directions(&[0xf3, 0xa5]), [(true, false, 4), (false, true, 4)], "rep movsd");
        assert_eq!(directions(&[0x0f, 0x18, 0x0f]), [(false, false, 1)], "prefetcht0 [rdi]");
        assert_eq!(directions(&[0x0f, 0x1f, 0x00]), [], "nop [rax]");
        assert_eq!(directions(&[0x48, 0x8d, 0x07]), [], "lea rax, [rdi]");
    }

    #[test]
    fn avx512_lanes_follow_the_manual() {
        let shape =
            |bytes: &[u8]| lanes(&decode(bytes)).map(|l| (l.mask, l.count, l.element_bytes));
        // vmovdqu8 zmm0{k1}, [rdi]
        assert_eq!(shape(&[0x62, 0xf1, 0x7f, 0x49, 0x6f, 0x07]), Some((Register::K1, 64, 1)));
        // vpgatherqd ymm0{k1}, [rdi+zmm1*4]
        assert_eq!(shape(&[0x62, 0xf2, 0x7d, 0x49, 0x91, 0x04, 0x8f]), Some((Register::K1, 8, 4)));
        // vpscatterdd [rdi+zmm1*4]{k2}, zmm0
        assert_eq!(shape(&[0x62, 0xf2, 0x7d, 0x4a, 0xa0, 0x04, 0x8f]), Some((Register::K2, 16, 4)));
        // vmovdqu8 zmm0, [rdi]
        assert_eq!(shape(&[0x62, 0xf1, 0x7f, 0x48, 0x6f, 0x07]), None);
    }
}
