//! Lifts x86-64 instructions into the processor-neutral [`Semantics`] that the analyses read.

use super::operands::{Extent, extent, has_memory_operand, is_prefetch};
use iced_x86::{
    FlowControl, Instruction, InstructionInfo, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register as X86,
};
use memlens_rows::{
    Flow, Input, Linear, MemoryHint, MemoryOperand, ModuleAddress, Register, Registers, Semantics,
};
use std::cell::RefCell;

thread_local! {
    // A factory owns two vectors, which would otherwise be allocated for every instruction.
    static FACTORY: RefCell<InstructionInfoFactory> = RefCell::new(InstructionInfoFactory::new());
}

/// Describes an instruction that was decoded at its address in its module.
pub fn describe(instruction: &Instruction) -> Semantics {
    FACTORY.with_borrow_mut(|factory| {
        let info = factory.info(instruction);
        let hint = hint(instruction);
        let operands = operands(instruction, info, hint);
        let (reads, writes) = data_registers(instruction, info, &operands);
        Semantics {
            reads,
            writes,
            operands,
            flow: flow(instruction),
            linear: linear(instruction),
            latency: if hint == MemoryHint::Atomic { 10 } else { latency(instruction.mnemonic()) },
            hint,
        }
    })
}

fn register(register: X86) -> Option<Register> {
    let full = register.full_register();
    match full {
        X86::RSP => Some(Register::STACK),
        X86::RBP => Some(Register::FRAME),
        _ if full.is_gpr64() => Some(Register(full.number() as u8)),
        _ if full.is_zmm() => Some(Register(16 + full.number() as u8)),
        _ if full.is_k() => Some(Register(48 + full.number() as u8)),
        // The x87 registers are a stack, so their numbers do not name values.
        _ if full.is_st() || full.is_mm() => Some(Register(56)),
        _ => None,
    }
}

fn registers(list: &[X86]) -> Registers {
    list.iter().copied().filter_map(register).collect()
}

fn is_read(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Read | CondRead | ReadWrite | ReadCondWrite)
}

fn is_write(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn operands(
    instruction: &Instruction,
    info: &InstructionInfo,
    hint: MemoryHint,
) -> [Option<MemoryOperand>; 2] {
    if hint == MemoryHint::Prefetch {
        let operand = MemoryOperand {
            base: register(instruction.memory_base()),
            index: register(instruction.memory_index()),
            scale: instruction.memory_index_scale() as u8,
            displacement: instruction.memory_displacement64() as i64,
            loads: false,
            stores: false,
        };
        return [Some(operand), None];
    }
    let mut used = info
        .used_memory()
        .iter()
        .map(|memory| MemoryOperand {
            base: register(memory.base()),
            index: register(memory.index()),
            scale: match hint {
                MemoryHint::Repeated => instruction.memory_size().size() as u8,
                _ => memory.scale() as u8,
            },
            displacement: memory.displacement() as i64,
            loads: is_read(memory.access()),
            stores: is_write(memory.access()),
        })
        .filter(|operand| operand.loads || operand.stores);
    [used.next(), used.next()]
}

fn data_registers(
    instruction: &Instruction,
    info: &InstructionInfo,
    operands: &[Option<MemoryOperand>; 2],
) -> (Registers, Registers) {
    if matches!(flow(instruction), Flow::Call(_) | Flow::IndirectCall) {
        // Compilers keep values in the other scratch registers across calls that they can see into.
        return (registers(&[X86::RDI, X86::RSI]), registers(&[X86::RAX]));
    }
    let (mut reads, mut writes) = (Registers::default(), Registers::default());
    for used in info.used_registers() {
        let Some(register) = register(used.register()) else { continue };
        // A conditional write may leave the old value, so the result depends on it.
        if is_read(used.access()) || used.access() == OpAccess::CondWrite {
            reads.insert(register);
        }
        if is_write(used.access()) {
            writes.insert(register);
        }
    }
    let named: Registers = (0..instruction.op_count())
        .filter(|&n| instruction.op_kind(n) == OpKind::Register)
        .filter(|&n| !matches!(info.op_access(n), OpAccess::Write | OpAccess::None))
        .filter_map(|n| register(instruction.op_register(n)))
        .collect();
    for operand in operands.iter().flatten() {
        reads.0 &= !operand.registers().0 | named.0;
    }
    if instruction.is_stack_instruction() {
        writes.remove(Register::STACK);
    }
    if instruction.is_string_instruction() {
        writes.0 &= !registers(&[X86::RSI, X86::RDI, X86::RCX]).0;
    }
    if instruction.is_vsib() && instruction.op0_kind() == OpKind::Register {
        // A gather merges into its target and clears its mask, and neither carries data on.
        writes = registers(&[instruction.op0_register()]);
        reads = Registers::default();
    }
    if instruction.rflags_read() != 0 && !instruction.is_string_instruction() {
        reads.insert(Register::FLAGS);
    }
    if instruction.rflags_modified() != 0 {
        writes.insert(Register::FLAGS);
    }
    (reads, writes)
}

fn flow(instruction: &Instruction) -> Flow {
    let target =
        (instruction.op0_kind() == OpKind::NearBranch64).then(|| instruction.near_branch_target());
    match (instruction.flow_control(), target) {
        (FlowControl::UnconditionalBranch, Some(target)) => Flow::Jump(ModuleAddress(target)),
        (FlowControl::ConditionalBranch, Some(target)) => Flow::Branch(ModuleAddress(target)),
        (FlowControl::Call, Some(target)) => Flow::Call(ModuleAddress(target)),
        (FlowControl::IndirectBranch, _) => Flow::IndirectJump,
        (FlowControl::IndirectCall, _) => Flow::IndirectCall,
        (FlowControl::Return, _) => Flow::Return,
        (FlowControl::Exception, _) => Flow::Trap,
        _ => Flow::Next,
    }
}

fn hint(instruction: &Instruction) -> MemoryHint {
    use Mnemonic::*;
    let exchanges_memory = instruction.mnemonic() == Xchg && has_memory_operand(instruction);
    match instruction.mnemonic() {
        _ if is_prefetch(instruction) => MemoryHint::Prefetch,
        Movnti | Movntq | Movntdq | Movntps | Movntpd | Movntss | Movntsd | Vmovntdq | Vmovntps
        | Vmovntpd => MemoryHint::NonTemporal,
        Pause => MemoryHint::Pause,
        Syscall => MemoryHint::SystemCall,
        _ if instruction.has_lock_prefix() || exchanges_memory => MemoryHint::Atomic,
        _ if extent(instruction) == Extent::Repeated => MemoryHint::Repeated,
        _ => MemoryHint::None,
    }
}

/// Widening and truncation count as copies: counters and pointers do not overflow in practice.
fn linear(instruction: &Instruction) -> Option<Linear> {
    use Mnemonic::*;
    let input = |n: u32| match instruction.op_kind(n) {
        OpKind::Register => register(instruction.op_register(n)).map(Input::Register),
        OpKind::Memory => Some(Input::Memory),
        _ => None,
    };
    let immediate = |n: u32| instruction.try_immediate(n).ok().map(|value| value as i64);
    // A 32-bit immediate of a 32-bit operation comes zero-extended.
    let small = |n: u32| immediate(n).map(|value| value as i32);
    let one = |input: Input, factor: i32, constant: i64| {
        Some(Linear { terms: [Some((input, factor)), None], constant })
    };
    match instruction.mnemonic() {
        Mov | Movsx | Movsxd | Movzx => match immediate(1) {
            Some(constant) => Some(Linear { terms: [None, None], constant }),
            None => one(input(1)?, 1, 0),
        },
        Cdqe | Cwde => one(Input::Register(register(X86::RAX)?), 1, 0),
        Inc => one(input(0)?, 1, 1),
        Dec => one(input(0)?, 1, -1),
        Neg => one(input(0)?, -1, 0),
        mnemonic @ (Add | Sub) => {
            let sign = if mnemonic == Add { 1 } else { -1 };
            match small(1) {
                Some(value) => one(input(0)?, 1, i64::from(sign) * i64::from(value)),
                None => Some(Linear {
                    terms: [Some((input(0)?, 1)), Some((input(1)?, sign))],
                    constant: 0,
                }),
            }
        }
        Shl | Sal => one(input(0)?, 1 << small(1).filter(|bits| (0..31).contains(bits))?, 0),
        Imul if instruction.op_count() == 3 => one(input(1)?, small(2)?, 0),
        Lea => {
            let term = |x86, factor| register(x86).map(|found| (Input::Register(found), factor));
            let scale = instruction.memory_index_scale() as i32;
            Some(Linear {
                terms: [
                    term(instruction.memory_base(), 1),
                    term(instruction.memory_index(), scale),
                ],
                constant: instruction.memory_displacement64() as i64,
            })
        }
        _ => None,
    }
}

/// Round figures that hold within a cycle or two for the cores of the last ten years.
fn latency(mnemonic: Mnemonic) -> u8 {
    use Mnemonic::*;
    match mnemonic {
        Mov | Movzx | Movsx | Movsxd | Movaps | Movapd | Movups | Movupd | Movdqa | Movdqu
        | Movss | Movsd | Vmovaps | Vmovapd | Vmovups | Vmovupd | Vmovdqa | Vmovdqu | Vmovss
        | Vmovsd | Push | Pop | Nop => 0,
        Imul | Mul | Mulx | Crc32 | Pdep | Pext | Bsf | Bsr | Movd | Movq | Vmovd | Vmovq
        | Pmovmskb | Vpmovmskb | Addss | Addsd | Addps | Addpd | Subss | Subsd | Subps | Subpd
        | Vaddss | Vaddsd | Vaddps | Vaddpd | Vsubss | Vsubsd | Vsubps | Vsubpd | Comiss
        | Comisd | Ucomiss | Ucomisd => 3,
        Mulss | Mulsd | Mulps | Mulpd | Vmulss | Vmulsd | Vmulps | Vmulpd | Pmulld | Vpmulld
        | Pmuludq | Vpmuludq | Pmaddwd | Vpmaddwd | Vfmadd132ss | Vfmadd213ss | Vfmadd231ss
        | Vfmadd132sd | Vfmadd213sd | Vfmadd231sd | Vfmadd132ps | Vfmadd213ps | Vfmadd231ps
        | Vfmadd132pd | Vfmadd213pd | Vfmadd231pd | Cvtsi2ss | Cvtsi2sd | Cvttss2si | Cvttsd2si
        | Cvtss2sd | Cvtsd2ss | Aesenc | Pclmulqdq | Fadd | Faddp | Fmul | Fmulp => 4,
        Div | Idiv | Divss | Divsd | Divps | Divpd | Vdivss | Vdivsd | Vdivps | Vdivpd | Sqrtss
        | Sqrtsd | Sqrtps | Sqrtpd | Vsqrtss | Vsqrtsd | Vsqrtps | Vsqrtpd | Fdiv | Fdivp
        | Fsqrt => 14,
        Pause | Mfence | Rdtsc | Rdtscp => 40,
        Syscall | Cpuid => 100,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use iced_x86::{Decoder, DecoderOptions};

    fn lift(bytes: &[u8]) -> Semantics {
        describe(&Decoder::with_ip(64, bytes, 0x1000, DecoderOptions::NONE).decode())
    }

    #[test]
    fn a_load_reads_its_base_only_as_an_address() {
        let load = lift(&[0x48, 0x8b, 0x7f, 0x08]); // mov rdi, [rdi+8]
        assert_eq!((load.reads, load.writes), (Registers(0), registers(&[X86::RDI])));
        let operand = load.operands[0].unwrap();
        assert_eq!((operand.base, operand.displacement), (register(X86::RDI), 8));

        let add = lift(&[0x48, 0x03, 0x00]); // add rax, [rax]
        assert_eq!(add.reads, registers(&[X86::RAX]));
    }

    #[test]
    fn a_counter_in_a_frame_slot_is_linear() {
        let step = lift(&[0x83, 0x6d, 0xfc, 0x02]); // sub dword [rbp-4], 2
        let operand = step.operands[0].unwrap();
        assert_eq!((operand.base, operand.displacement), (Some(Register::FRAME), -4));
        assert!(operand.loads && operand.stores);
        let expected = Linear { terms: [Some((Input::Memory, 1)), None], constant: -2 };
        assert_eq!(step.linear, Some(expected));
    }

    #[test]
    fn a_global_has_no_registers_and_a_module_address() {
        let operand = lift(&[0x8b, 0x05, 0x10, 0, 0, 0]).operands[0].unwrap(); // mov eax, [rip+16]
        assert_eq!((operand.registers(), operand.displacement), (Registers(0), 0x1016));
    }

    #[test]
    fn zeroing_reads_nothing_and_a_conditional_move_reads_its_target() {
        assert_eq!(lift(&[0x31, 0xc0]).reads, Registers(0)); // xor eax, eax
        let mut expected = registers(&[X86::RAX, X86::RDX]);
        expected.insert(Register::FLAGS);
        assert_eq!(lift(&[0x48, 0x0f, 0x44, 0xc2]).reads, expected); // cmove rax, rdx
    }

    #[test]
    fn flow_and_hints() {
        assert_eq!(lift(&[0x75, 0xfe]).flow, Flow::Branch(ModuleAddress(0x1000)));
        assert_eq!(lift(&[0xe8, 1, 0, 0, 0]).flow, Flow::Call(ModuleAddress(0x1006)));
        assert_eq!(lift(&[0x0f, 0x05]).flow, Flow::Next); // syscall
        assert_eq!(lift(&[0x0f, 0x18, 0x08]).hint, MemoryHint::Prefetch);
        assert_eq!(lift(&[0x48, 0x0f, 0xc3, 0x07]).hint, MemoryHint::NonTemporal);
        let copy = lift(&[0xf3, 0xa4]); // rep movsb
        assert_eq!((copy.hint, copy.writes), (MemoryHint::Repeated, Registers(0)));
    }
}
