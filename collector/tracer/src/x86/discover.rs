//! Finds the blocks that direct branches reach from an address: roughly, the rest of a function.

use super::assembler::Condition;
use super::operands::{has_memory_operand, is_bulk_write, probably_accesses_memory};
use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register,
};
use rustc_hash::FxHashMap;
use std::ops::Range;

pub const MAX_BLOCK_INSTRUCTIONS: usize = 100;

/// A stretch of the program's executable memory.
pub trait Text {
    fn span(&self) -> Range<u64>;
    /// Whether the bytes can change without a system call.
    fn is_volatile(&self) -> bool;
    /// At least one instruction's worth of bytes, unless memory ends first.
    fn bytes(&mut self, address: u64) -> &[u8];
    /// The word at `address`, if it cannot change without a system call.
    fn constant(&mut self, address: u64) -> Option<u64>;
    /// Four words of data.
    fn peek(&mut self, address: u64) -> Option<[u64; 4]>;
    /// Whether accesses made at this address are wanted.
    fn is_recorded(&self, address: u64) -> bool;
}

/// Why code cannot run from the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// Not an instruction: running it in place gives the right fault.
    Undecodable,
    UsesGs,
    FarTransfer,
    RestartableSequence,
    CacheFull,
}

/// How an instruction passes control on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Next,
    /// Traps, so that what follows is probably not code.
    Trap,
    Jump(u64),
    Branch(Condition, u64),
    /// `loop` and `jrcxz`, which have only a short form.
    CountBranch(u64),
    /// `xbegin`, which is always allowed to abort.
    Transaction(u64),
    Call(u64),
    IndirectJump,
    IndirectCall,
    Return,
    Syscall,
}

impl Flow {
    pub fn is_indirect(self) -> bool {
        matches!(self, Self::IndirectJump | Self::IndirectCall | Self::Return)
    }
}

#[derive(Clone, Copy)]
pub struct Decoded {
    pub instruction: Instruction,
    pub flow: Flow,
    encoding: [u8; 15],
    /// Where the displacement of a RIP-relative operand starts.
    pub displacement_at: u8,
    starts_block: bool,
    /// It ends a block, and the code that it leads to overwrites the flags before reading any.
    pub flags_die_after: bool,
}

impl Decoded {
    pub fn bytes(&self) -> &[u8] {
        &self.encoding[..self.instruction.len()]
    }
}

pub struct Discovery {
    pub instructions: Vec<Decoded>,
    /// Ranges of `instructions`, in order of address.
    pub blocks: Vec<Range<usize>>,
    /// The addresses of the words and the other code that were taken to be constant.
    pub constants: Vec<u64>,
}

/// How much to translate before it is needed.
#[derive(Clone, Copy)]
pub struct Reach {
    pub instructions: usize,
    /// Compilers put cold code far ahead of the branch to it.
    pub bytes_ahead: u64,
}

pub fn discover(
    root: u64,
    text: &mut dyn Text,
    reach: Reach,
    is_translated: impl Fn(u64) -> bool,
) -> Result<Discovery, Obstacle> {
    let (span, volatile) = (text.span(), text.is_volatile());
    let mut instructions: Vec<Decoded> = Vec::with_capacity(64);
    let mut seen = FxHashMap::<u64, usize>::with_capacity_and_hasher(64, Default::default());
    let (mut pending, mut constants) = (vec![root], Vec::new());
    while let Some(mut address) = pending.pop() {
        let first = instructions.len();
        loop {
            if let Some(&index) = seen.get(&address) {
                instructions[index].starts_block = true;
                break;
            }
            let length = instructions.len() - first;
            let unwanted = || instructions.len() >= reach.instructions || is_translated(address);
            if !span.contains(&address) || length == 0 && address != root && unwanted() {
                break;
            }
            let mut decoded = match decode(address, text) {
                Ok(decoded) => {
                    let starts_block = length == 0
                        || is_bulk_write(&decoded.instruction)
                            // Its direction is known only from a `std` in the same block.
                            && !instructions[first..].iter().any(|d| d.instruction.code() == Code::Std);
                    Decoded { starts_block, ..decoded }
                }
                Err(obstacle) if instructions.is_empty() => return Err(obstacle),
                Err(_) => break,
            };
            let indirect = matches!(decoded.flow, Flow::IndirectCall | Flow::IndirectJump);
            if indirect && decoded.instruction.is_ip_rel_memory_operand() && !volatile {
                // Calls through a read-only GOT are as good as direct.
                let word = decoded.instruction.ip_rel_memory_address();
                if let Some(target) = text.constant(word) {
                    constants.push(word);
                    decoded.flow = if decoded.flow == Flow::IndirectCall {
                        Flow::Call(target)
                    } else {
                        Flow::Jump(target)
                    };
                }
            }
            seen.insert(address, instructions.len());
            instructions.push(decoded);
            address = decoded.instruction.next_ip();
            let near = |target: u64| {
                Some(target).filter(|target| target.abs_diff(address) <= reach.bytes_ahead)
            };
            match decoded.flow {
                Flow::Next => {
                    // A store may change the very next instruction, which must be checked afresh.
                    let may_rewrite = volatile && may_store_to_code(&decoded.instruction);
                    if length + 1 < MAX_BLOCK_INSTRUCTIONS && !may_rewrite {
                        continue;
                    }
                    pending.push(address);
                }
                Flow::Jump(target) | Flow::Transaction(target) => pending.extend(near(target)),
                Flow::Branch(_, target) | Flow::CountBranch(target) => {
                    pending.extend(near(target).into_iter().chain([address]))
                }
                Flow::Call(_) | Flow::IndirectCall | Flow::Syscall => pending.push(address),
                Flow::Trap | Flow::IndirectJump | Flow::Return => {}
            }
            break;
        }
    }
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for (index, decoded) in instructions.iter().enumerate() {
        match blocks.last_mut() {
            Some(block) if !decoded.starts_block => block.end = index + 1,
            _ => blocks.push(index..index + 1),
        }
    }
    blocks.sort_unstable_by_key(|block| instructions[block.start].instruction.ip());
    Ok(Discovery { instructions, blocks, constants })
}

fn may_store_to_code(instruction: &Instruction) -> bool {
    instruction.op_count() > 0
        && instruction.op0_kind() != OpKind::Register
        && probably_accesses_memory(instruction)
        && !instruction.is_stack_instruction()
        && instruction.memory_base() != Register::RSP
        && !matches!(instruction.mnemonic(), Mnemonic::Cmp | Mnemonic::Test)
}

fn decode(address: u64, text: &mut dyn Text) -> Result<Decoded, Obstacle> {
    let bytes = text.bytes(address);
    let mut decoder = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE);
    let instruction = decoder.decode();
    if instruction.is_invalid() {
        return Err(Obstacle::Undecodable);
    }
    if uses_gs(&instruction) {
        return Err(Obstacle::UsesGs);
    }
    let mut encoding = [0; 15];
    encoding[..instruction.len()].copy_from_slice(&bytes[..instruction.len()]);
    let displacement_at = if instruction.is_ip_rel_memory_operand() {
        decoder.get_constant_offsets(&instruction).displacement_offset() as u8
    } else {
        0
    };
    Ok(Decoded {
        instruction,
        flow: flow(&instruction)?,
        encoding,
        displacement_at,
        starts_block: false,
        flags_die_after: false,
    })
}

fn uses_gs(instruction: &Instruction) -> bool {
    instruction.segment_prefix() == Register::GS
        && (has_memory_operand(instruction) || instruction.is_string_instruction())
        && instruction.mnemonic() != Mnemonic::Nop
        || matches!(instruction.mnemonic(), Mnemonic::Rdgsbase | Mnemonic::Wrgsbase | Mnemonic::Lgs)
        || instruction.op0_register() == Register::GS && instruction.mnemonic() != Mnemonic::Push
}

fn flow(instruction: &Instruction) -> Result<Flow, Obstacle> {
    let target = instruction.near_branch_target();
    Ok(match (instruction.flow_control(), instruction.code()) {
        (_, Code::Hlt) => Flow::Trap,
        (FlowControl::Next, _) => Flow::Next,
        (_, Code::Syscall) => Flow::Syscall,
        (_, Code::Xbegin_rel32 | Code::Xbegin_rel16) => Flow::Transaction(target),
        (FlowControl::XbeginXabortXend, _) => Flow::Next,
        (FlowControl::Interrupt | FlowControl::Exception, _) => Flow::Trap,
        (FlowControl::UnconditionalBranch, _) => Flow::Jump(target),
        (FlowControl::ConditionalBranch, _) if instruction.is_jcc_short_or_near() => {
            // iced numbers the conditions in opcode order, from one.
            Flow::Branch(Condition(instruction.condition_code() as u8 - 1), target)
        }
        (FlowControl::ConditionalBranch, _) => Flow::CountBranch(target),
        (_, Code::Call_rel32_64) => Flow::Call(target),
        (_, Code::Call_rm64) => Flow::IndirectCall,
        (_, Code::Jmp_rm64) => Flow::IndirectJump,
        (_, Code::Retnq | Code::Retnq_imm16) => Flow::Return,
        (_, Code::Vmcall | Code::Vmmcall) => Flow::Next,
        _ => return Err(Obstacle::FarTransfer),
    })
}
