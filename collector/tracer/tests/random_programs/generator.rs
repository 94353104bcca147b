//! Makes random code that stays within its data and always ends.
//!
//! r14 counts rounds and r15 points at the data; everything else is fair game.

use iced_x86::{
    Code, CpuidFeature, Decoder, Encoder, EncodingKind, FlowControl, Instruction,
    InstructionInfoFactory, MemoryOperand, Mnemonic, OpKind, Register,
};

pub const DATA_BYTES: u64 = 8192;

pub struct Generator {
    pub code: Vec<u8>,
    /// Where the code and the data will lie. The FS base is the data's address too.
    pub origin: u64,
    pub data: u64,
    pub seed: u64,
}

impl Generator {
    pub fn random(&mut self, below: u64) -> u64 {
        // SplitMix64.
        self.seed = self.seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.seed ^ self.seed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % below
    }

    pub fn here(&self) -> u64 {
        self.origin + self.code.len() as u64
    }

    pub fn raw(&mut self, bytes: &[u8]) {
        self.code.extend_from_slice(bytes);
    }

    pub fn emit(&mut self, instruction: Instruction) -> bool {
        let mut encoder = Encoder::new(64);
        let fits = encoder.encode(&instruction, self.here()).is_ok();
        self.code.extend(encoder.take_buffer().into_iter().filter(|_| fits));
        fits
    }

    pub fn set(&mut self, register: Register, value: u64) {
        self.emit(Instruction::with2(Code::Mov_r64_imm64, register, value).unwrap());
    }

    /// Emits `opcode` and a displacement that `land` fills in.
    pub fn leap(&mut self, opcode: &[u8]) -> usize {
        self.raw(opcode);
        self.raw(&[0; 4]);
        self.code.len()
    }

    pub fn land(&mut self, leap: usize, target: usize) {
        self.code[leap - 4..leap]
            .copy_from_slice(&(target.wrapping_sub(leap) as u32).to_le_bytes());
    }

    fn register(&mut self) -> Register {
        // rcx and r11, which the translator borrows most, come up most.
        Register::RAX
            + [0, 1, 1, 1, 2, 3, 5, 6, 7, 8, 9, 10, 11, 11, 11, 12][self.random(16) as usize] as u32
    }

    pub fn sequence(&mut self, length: u64, depth: u32) {
        for _ in 0..length {
            match self.random(if depth > 0 { 26 } else { 18 }) {
                0..=14 => self.plain(),
                15 => self.string(),
                16 | 17 => self.masked(),
                18..=20 => self.branch(depth - 1),
                21 | 22 => self.call(depth - 1),
                23 => self.tight_loop(),
                24 => {
                    let (saved, restored) = (self.register(), self.register());
                    self.emit(Instruction::with1(Code::Push_r64, saved).unwrap());
                    self.sequence(2, depth - 1);
                    self.emit(Instruction::with1(Code::Pop_r64, restored).unwrap());
                }
                _ => {
                    let over = self.leap(&[0x4c, 0x8d, 0x1d]); // lea r11, [rip+over]
                    self.raw(&[0x41, 0xff, 0xe3, 0xcc]); // jmp r11; int3
                    self.land(over, self.code.len());
                }
            }
        }
    }

    fn branch(&mut self, depth: u32) {
        let condition = self.random(19) as u8;
        let over = match condition {
            0..16 => self.leap(&[0x0f, 0x80 | condition]),
            // loope, loop or jrcxz over a jump.
            _ => self.leap(&[0xe1 + condition - 16, 5, 0xe9]),
        };
        let length = self.random(4);
        self.sequence(length, depth);
        self.land(over, self.code.len());
    }

    fn call(&mut self, depth: u32) {
        let over = self.leap(&[0xe9]);
        let (function, pops) = (self.code.len(), self.random(2) == 0);
        let length = self.random(4);
        self.sequence(length, depth);
        self.raw(if pops { &[0xc2, 8, 0] } else { &[0xc3] });
        self.land(over, self.code.len());
        if pops {
            self.raw(&[0x50]); // push rax
        }
        let (first, then): (&[u8], &[u8]) = match self.random(3) {
            0 => (&[0xe8], &[]),
            1 => (&[0x48, 0x8d, 0x0d], &[0xff, 0xd1]), // lea rcx, [rip+f]; call rcx
            _ => (&[0x48, 0x8d, 0x05], &[0x49, 0x89, 0x07, 0x41, 0xff, 0x17]), // ...; call [r15]
        };
        let leap = self.leap(first);
        self.land(leap, function);
        self.raw(then);
    }

    fn tight_loop(&mut self) {
        let laps = 1 + self.random(20);
        self.set(Register::R13, laps);
        let top = self.code.len();
        (0..self.random(4)).for_each(|_| self.plain());
        self.raw(&[0x49, 0xff, 0xcd]); // dec r13
        let back = self.leap(&[0x0f, 0x85]);
        self.land(back, top);
    }

    fn string(&mut self) {
        for register in [Register::RSI, Register::RDI] {
            let offset = 1024 + self.random(4096);
            self.set(register, self.data + offset);
        }
        let (count, backwards) = (self.random(40), self.random(4) == 0);
        self.set(Register::RCX, count);
        let prefix = [0x90, 0xf3, 0xf3][self.random(3) as usize];
        let opcode = [0xa4, 0xa6, 0xaa, 0xac, 0xae][self.random(5) as usize] + self.random(2) as u8;
        let prefix =
            if prefix == 0xf3 && opcode & 6 == 6 && self.random(2) == 0 { 0xf2 } else { prefix };
        let width = [0x40, 0x48, 0x66][self.random(3) as usize];
        self.raw(&[if backwards { 0xfd } else { 0x90 }, prefix, width, opcode, 0xfc]);
    }

    fn masked(&mut self) {
        if !std::is_x86_feature_detected!("avx2") {
            return;
        }
        let (base, offset) = (self.register(), 2048 + self.random(2048));
        self.set(base, self.data + offset);
        let from_data = |code, to: Register, offset: u64| {
            Instruction::with2(
                code,
                to,
                MemoryOperand::with_base_displ(Register::R15, offset as i64),
            )
            .unwrap()
        };
        let offset = self.random(4096);
        self.emit(from_data(Code::VEX_Vmovdqu_ymm_ymmm256, Register::YMM1, offset));
        let (mask, value, plain) = (Register::YMM1, Register::YMM3, MemoryOperand::with_base(base));
        let indexed = |index| MemoryOperand::with_base_index_scale(base, index, 8);
        let instruction = match self.random(5) {
            0 => Instruction::with3(Code::VEX_Vpmaskmovd_ymm_ymm_m256, value, mask, plain),
            1 => Instruction::with3(
                Code::VEX_Vmaskmovpd_m128_xmm_xmm,
                plain,
                Register::XMM1,
                Register::XMM3,
            ),
            2 => {
                self.emit(from_data(Code::VEX_Vpmovsxbd_ymm_xmmm64, Register::YMM2, offset + 64));
                Instruction::with3(
                    Code::VEX_Vpgatherdd_ymm_vm32y_ymm,
                    value,
                    indexed(Register::YMM2),
                    mask,
                )
            }
            3 => {
                self.emit(from_data(Code::VEX_Vpmovsxbq_ymm_xmmm32, Register::YMM2, offset + 64));
                Instruction::with3(
                    Code::VEX_Vpgatherqd_xmm_vm64y_xmm,
                    Register::XMM3,
                    indexed(Register::YMM2),
                    Register::XMM1,
                )
            }
            _ => {
                self.emit(from_data(Code::VEX_Vpmovsxbd_xmm_xmmm32, Register::XMM2, offset + 64));
                Instruction::with3(
                    Code::VEX_Vgatherdpd_ymm_vm32x_ymm,
                    value,
                    indexed(Register::XMM2),
                    mask,
                )
            }
        };
        self.emit(instruction.unwrap());
    }

    /// Any harmless instruction that random bytes decode to.
    fn plain(&mut self) {
        let lead: &[u8] =
            [&[][..], &[], &[0x48], &[0x4d], &[0x0f], &[0x66, 0x0f], &[0xc5], &[0xc4, 0xe2]]
                [self.random(8) as usize];
        loop {
            let bytes: Vec<u8> =
                lead.iter().copied().chain((0..15).map(|_| self.random(256) as u8)).collect();
            let mut instruction = Decoder::new(64, &bytes, 0).decode();
            let start = self.code.len();
            if instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
                self.aim(&mut instruction);
            }
            if is_harmless(&instruction) && self.emit(instruction) {
                return;
            }
            self.code.truncate(start);
        }
    }

    /// Gives the instruction one of the addressing forms, pointing into the data.
    fn aim(&mut self, instruction: &mut Instruction) {
        let offset = 32 * self.random(DATA_BYTES / 32 - 2);
        let (base, index, scale) = (self.register(), self.register(), 1 << self.random(4));
        let (low, step, displacement) = (self.data < 1 << 31, self.random(100), self.random(600));
        let (segment, base, index, displacement) = match self.random(6) {
            0 => (Register::None, Register::RIP, Register::None, self.data + offset),
            1 if low => (Register::None, Register::None, Register::None, self.data + offset),
            2 => {
                self.set(base, offset.wrapping_sub(displacement));
                (Register::FS, base, Register::None, displacement)
            }
            3 if low => {
                self.set(base, 0xdead << 32 | (self.data + offset - displacement));
                (Register::None, base.full_register32(), Register::None, displacement)
            }
            _ if base == index => (Register::None, Register::R15, Register::None, offset),
            _ => {
                self.set(index, step);
                self.set(base, self.data + offset - step * scale - displacement);
                (Register::None, base, index, displacement)
            }
        };
        instruction.set_segment_prefix(segment);
        instruction.set_memory_base(base);
        instruction.set_memory_index(index);
        instruction.set_memory_index_scale(if index == Register::None { 1 } else { scale as u32 });
        instruction.set_memory_displacement64(displacement);
        instruction.set_memory_displ_size(if base.is_gpr32() { 4 } else { 8 });
    }
}

fn is_harmless(instruction: &Instruction) -> bool {
    use CpuidFeature::*;
    use Mnemonic::*;
    let modern = std::is_x86_feature_detected!("avx2") && std::is_x86_feature_detected!("bmi2");
    let is_present = |feature: &CpuidFeature| {
        matches!(
            feature,
            INTEL8086
                | INTEL186
                | INTEL386
                | INTEL486
                | X64
                | CMOV
                | CX8
                | SSE
                | SSE2
                | SSE3
                | SSSE3
                | SSE4_1
                | MULTIBYTENOP
        ) || modern && matches!(feature, AVX | AVX2 | BMI1 | BMI2 | FMA)
    };
    let mut factory = InstructionInfoFactory::new();
    let is_reserved = |used: &iced_x86::UsedRegister| {
        let (register, read) =
            (used.register().full_register(), used.access() == iced_x86::OpAccess::Read);
        matches!(register, Register::RSP | Register::R13 | Register::R14)
            || register == Register::R15 && !read
    };
    let names_special = (0..instruction.op_count())
        .map(|operand| instruction.op_register(operand))
        .any(|r| r.is_segment_register() || r.is_mm());
    !instruction.is_invalid()
        && instruction.flow_control() == FlowControl::Next
        && instruction.encoding() != EncodingKind::EVEX
        && !(instruction.is_privileged()
            || instruction.is_string_instruction()
            || instruction.is_vsib()
            || names_special)
        && instruction.cpuid_features().iter().all(is_present)
        && !(instruction.has_lock_prefix()
            || instruction.has_rep_prefix()
            || instruction.has_repne_prefix())
        && !matches!(
            instruction.mnemonic(),
            // The kernel emulates the first five, and then steps over the next instruction too.
            Sgdt | Sidt
                | Sldt
                | Smsw
                | Str
                | Reservednop
                | Div
                | Idiv
                | Std
                | Xlatb
                | Bt
                | Bts
                | Btr
                | Btc
                | Ldmxcsr
                | Vldmxcsr
                | Lfs
                | Lgs
                | Lss
                | Wait
                | Maskmovdqu
                | Vmaskmovdqu
                | Vmaskmovps
                | Vmaskmovpd
                | Vpmaskmovd
                | Vpmaskmovq
                | Prefetchnta
                | Prefetcht0
                | Prefetcht1
                | Prefetcht2
        )
        && !factory.info(instruction).used_registers().iter().any(is_reserved)
}
