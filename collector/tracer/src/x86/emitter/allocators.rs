//! Emits the code with which a thread notes its own allocations, without asking the server.
//!
//! At an allocator's entry the thread walks a few frames of its stack through a table that the
//! server has taught it, which ends in a number for that call stack. At the return address it
//! appends the block to its ring. An allocator that another one calls is passed over.

use super::Emitter;
use crate::layout::allocations::*;
use crate::layout::slot;
use crate::x86::abi::ARGUMENTS;
use crate::x86::assembler::{Condition, Gpr, R8, R11, RAX, RBX, RCX, RDI, RDX, RSI, RSP, at, own};
use crate::x86::links::Purpose;
use crate::x86::marks::owes;
use crate::x86::thread_block::saved;
use crate::{Allocator, BlockKind, Size, Style};

// In: the size in rdx, where the result will be stored in rsi, the root in rdi, the table in r8.
// Out: the zero flag is clear if the server must be asked.
std::arch::global_asm!(
    ".pushsection .rodata",
    ".globl memlens_walk, memlens_walk_end",
    ".hidden memlens_walk, memlens_walk_end",
    "memlens_walk:",
    "    lea r11, [rsp + 8]",
    "    cmp dword ptr gs:[{key}], 0",
    "    je 2f",
    // An allocation further out is still under way, unless an exception has ended it.
    "    mov rcx, gs:[{pending_sp}]",
    "    cmp rcx, r11",
    "    jbe 2f",
    "    mov rax, [rcx - 8]",
    "    cmp rax, gs:[{pending_return}]",
    "    je 9f",
    "2:  mov dword ptr gs:[{key}], 0",
    "    mov gs:[{pending_size}], rdx",
    "    mov gs:[{pending_out}], rsi",
    "    mov gs:[{pending_sp}], r11",
    "    mov gs:[{pending_node}], rdi",
    "    mov rax, [rsp]",
    "    mov gs:[{pending_return}], rax",
    "    mov eax, gs:[{cursor}]",
    "    mov gs:[{pending_cursor}], eax",
    "    mov eax, gs:[{head}]",
    "    cmp eax, gs:[{limit}]",
    "    jae 8f",
    "    mov rsi, r11",
    "    mov r10, rbp",
    // One frame: rsi and r10 are its sp and bp, and rdi is the node of the frame inside it.
    "3:  shl rdi, 48",
    "    xor rdi, [rsi - 8]",
    "    mov rdx, rdi",
    "    imul edi, edx, {multiplier}",
    "    shld rax, rdx, 16",
    "    movzx eax, ax",
    "    shr edi, 32 - {bits}",
    "    sub edi, eax",
    "    dec edi",
    "4:  inc edi",
    "    and edi, (1 << {bits}) - 1",
    "    lea ecx, [rdi + rdi]",
    "    mov rax, [r8 + rcx * 8]",
    "    test rax, rax",
    "    jz 7f",
    "    cmp rax, rdx",
    "    jne 4b",
    "    mov eax, [r8 + rcx * 8 + 8]",
    "    test eax, eax",
    "    jz 5f",
    "    test byte ptr [r8 + rcx * 8 + 14], 1",
    "    cmovnz rsi, r10",
    "    add rsi, rax",
    "    movsx rax, word ptr [r8 + rcx * 8 + 12]",
    "    test eax, eax",
    "    jz 3b",
    "    mov r10, [rsi + rax]",
    "    jmp 3b",
    "5:  mov gs:[{pending_node}], rdi",
    "    not r11d",
    "    mov gs:[{key}], r11d",
    "    xor eax, eax",
    "    jmp 9f",
    "7:  mov rdi, rdx",
    "    shr rdi, 48",
    "    cmp edi, 1 << {bits}",
    "    jae 8f",
    "    cmp dword ptr [r8 - {closed_before}], 0",
    "    jne 5b",
    "8:  or eax, 1",
    "9:",
    "memlens_walk_end:",
    ".popsection",
    key = const slot::PENDING_KEY,
    pending_sp = const slot::PENDING_SP,
    pending_return = const slot::PENDING_RETURN,
    pending_size = const slot::PENDING_SIZE,
    pending_out = const slot::PENDING_OUT,
    pending_node = const slot::PENDING_NODE,
    pending_cursor = const slot::PENDING_CURSOR,
    cursor = const slot::CURSOR,
    closed_before = const TABLE - IS_CLOSED,
    head = const slot::RING_HEAD,
    limit = const slot::RING_LIMIT,
    multiplier = const MULTIPLIER,
    bits = const NODE_BITS,
);

unsafe extern "C" {
    static memlens_walk: u8;
    static memlens_walk_end: u8;
}

fn walk() -> &'static [u8] {
    let (start, end) = (&raw const memlens_walk, &raw const memlens_walk_end);
    // SAFETY: the two labels enclose read-only bytes of one section.
    unsafe { std::slice::from_raw_parts(start, end.addr() - start.addr()) }
}

/// Where the walk first looks for a key.
pub fn first_node(key: u64) -> u32 {
    let spread = (key as u32).wrapping_mul(MULTIPLIER) >> (32 - NODE_BITS);
    spread.wrapping_sub((key >> 48) as u32) % NODES
}

/// Those of an allocator's entry, with a walk of three frames.
const ENTRY_INSTRUCTIONS: f32 = 130.0;

/// The kinds of block, by the number of their root less `NODES`.
pub const ROOTS: [BlockKind; 5] =
    [BlockKind::Heap, BlockKind::Anonymous, BlockKind::File, BlockKind::Stack, BlockKind::Heap];
/// The last of them is for allocators that return a span.
pub const SPAN_ROOT: u32 = NODES + 4;
/// Where Go's `mspan` has its `startAddr`.
const SPAN_START: i32 = 24;

fn root(kind: BlockKind) -> u64 {
    u64::from(NODES) + kind as u64
}

impl Emitter<'_> {
    pub(super) fn emit_allocator_entry(&mut self, address: u64, allocator: Allocator) {
        let (before, again) = (self.state, self.asm.here());
        self.borrow_both();
        self.asm.constant(R11, address);
        self.asm.store(own(slot::TARGET), R11);
        self.save_for_request();
        self.emit_arguments(allocator);
        self.asm.constant(R8, self.placement.data + TABLE);
        let start = self.asm.here();
        self.asm.raw(walk());
        self.cache.hooks.may_fault.push(start..self.asm.here());

        let (walked, is_done) = (self.state, self.asm.open_jump(Some(Condition::EQUAL)));
        self.restore_after_request();
        self.enter(before);
        let to_server = self.asm.open_jump(None);
        self.asm.close(is_done, self.asm.here());
        self.enter(walked);
        self.restore_after_request();
        self.enter(before);
        let length = (self.asm.here().0 - again.0) as u16;
        let stub = self.cache.links.add_stub(address, Purpose::Allocation(again, length));
        self.asm.close(to_server, stub);
        self.charge(ENTRY_INSTRUCTIONS);
    }

    fn emit_arguments(&mut self, Allocator { size, style }: Allocator) {
        let argument = |number: u8| Gpr(ARGUMENTS[usize::from(number) % ARGUMENTS.len()]);
        match size {
            Size::Argument(number) => self.asm.lea(RDX, at(argument(number), 0)),
            Size::GoArgument(number) => {
                if number == 0 {
                    self.asm.load(RDX, own(saved(RAX)))
                } else {
                    self.asm.lea(RDX, at(RBX, 0))
                }
                // One that seems to be under way was given up, when its stack was moved or its
                // goroutine set aside. Or it leaves the block to this one.
                self.asm.store_constant(false, own(slot::PENDING_KEY), 0);
            }
            Size::Product(first, second) => {
                self.asm.lea(RAX, at(argument(first), 0));
                let factor = argument(second).0;
                self.asm.raw(&[0x48 | factor >> 3, 0xf7, 0xe0 | factor & 7]); // mul
                self.asm.lea(RDX, at(RAX, 0));
            }
            Size::Fixed(bytes) => self.asm.constant(RDX, bytes),
            Size::Guess => self.asm.constant(RDX, 0),
        }
        match style {
            Style::Stores => self.asm.lea(RSI, at(RDI, 0)),
            _ => self.asm.constant(RSI, 0),
        }
        let kind = match style {
            Style::Returns | Style::Stores => root(BlockKind::Heap),
            Style::ReturnsSpan => SPAN_ROOT.into(),
            Style::Remaps => root(BlockKind::Anonymous),
            Style::Maps => root(BlockKind::File),
        };
        self.asm.constant(RDI, kind);
        let flags =
            [(libc::MAP_ANONYMOUS, BlockKind::Anonymous), (libc::MAP_STACK, BlockKind::Stack)];
        for (flag, kind) in flags.into_iter().filter(|_| style == Style::Maps) {
            self.asm.raw(&[0xf7, 0xc1]); // test ecx, imm32
            self.asm.raw(&flag.to_le_bytes());
            let absent = self.asm.skip_if(Condition::EQUAL);
            self.asm.constant(RDI, root(kind));
            self.asm.land(absent);
        }
    }

    /// Changes no flag. One store both appends the record and ends the pending allocation, so a
    /// signal can neither lose nor repeat it.
    pub(super) fn emit_allocator_return(&mut self, takes_span: bool) {
        let field = |word: u32| own(word * 8).plus(R11, 1);
        self.borrow_rcx();
        self.asm.op(false, &[0x8b], RCX.0, own(slot::PENDING_KEY));
        self.asm.op(false, &[0x8d], RCX.0, at(RSP, 1).plus(RCX, 1));
        let is_pending = self.asm.skip_if_rcx_is_zero();
        let (only_rcx, is_another_path) = (self.state, self.asm.open_jump(None));
        self.asm.land(is_pending);
        self.borrow(R11);
        self.asm.op(false, &[0x8b], R11.0, own(slot::RING_HEAD));
        self.asm.store(field(ADDRESS), RAX);
        if takes_span {
            self.emit_span_start()
        } else {
            self.emit_stored_result()
        }
        self.asm.load(RCX, own(slot::PENDING_SIZE));
        self.asm.store(field(SIZE), RCX);
        self.asm.op(false, &[0x8b], RCX.0, own(slot::PENDING_CURSOR));
        self.asm.store(field(CURSOR_AND_NODE), RCX);
        self.asm.load(RCX, own(slot::PENDING_NODE));
        self.asm.op(false, &[0x89], RCX.0, own(CURSOR_AND_NODE * 8 + 4).plus(R11, 1));
        self.emit_time();
        self.asm.lea(R11, at(R11, RECORD_BYTES as i32));
        self.asm.store(own(slot::RING_HEAD), R11);
        self.return_scratch();
        self.asm.close(is_another_path, self.asm.here());
        self.enter(only_rcx);
        self.return_rcx();
        self.charge(20.0);
    }

    fn emit_span_start(&mut self) {
        let start = self.asm.here();
        self.asm.load(RCX, at(RAX, SPAN_START));
        self.asm.store(own(ADDRESS * 8).plus(R11, 1), RCX);
        self.cache.hooks.may_fault.push(start..self.asm.here());
    }

    /// After a status of zero, replaces it by what the allocator stored, if it does that.
    fn emit_stored_result(&mut self) {
        self.asm.raw(&[0x89, 0xc1]); // mov ecx, eax
        let is_zero = self.asm.skip_if_rcx_is_zero();
        let is_not = self.asm.skip(&[0xeb]);
        self.asm.land(is_zero);
        self.asm.load(RCX, own(slot::PENDING_OUT));
        let returns = self.asm.skip_if_rcx_is_zero();
        let start = self.asm.here();
        self.asm.load(RCX, at(RCX, 0));
        self.asm.store(own(ADDRESS * 8).plus(R11, 1), RCX);
        self.cache.hooks.may_fault.push(start..self.asm.here());
        self.asm.land(returns);
        self.asm.land(is_not);
    }

    /// Only threads need their records put in order, and the clock is slow to read.
    fn emit_time(&mut self) {
        self.asm.load(RCX, own(slot::HAS_SIBLINGS));
        self.asm.store(own(TIME * 8).plus(R11, 1), RCX);
        let is_alone = self.asm.skip_if_rcx_is_zero();
        self.save_registers();
        self.owe(owes::REGISTERS);
        let start = self.asm.here();
        self.asm.raw(&[0x0f, 0x31]); // rdtsc
        self.cache.hooks.may_fault.push(start..self.asm.here());
        for (half, register) in [(0, RAX), (4, RDX)] {
            self.asm.op(false, &[0x89], register.0, own(TIME * 8 + half).plus(R11, 1));
            self.asm.load(register, own(saved(register)));
        }
        self.settle(owes::REGISTERS);
        self.asm.land(is_alone);
    }
}
