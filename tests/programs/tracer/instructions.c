// Every general-purpose way to touch memory, and some that only look like one.
#include "cases.h"

enum { TIMES = 3000 };

USED static _Alignas(64) long cell[64];
USED static char from[256], to[256];
USED static __thread long local = 41;

NAKED static long run_operands(void) {
    asm("push %rbx; lea cell(%rip), %rdi; mov $3, %esi");
    asm("mov 8(%rdi,%rsi,8), %rax"); // @load
    asm("mov %rsi, 8(%rdi)"); // @store
    asm("add %rsi, 16(%rdi)"); // @modify
    asm("cmp %rsi, 16(%rdi)"); // @compare
    asm("xchg %rax, 24(%rdi)"); // @exchange
    asm("lock xadd %rax, 40(%rdi)"); // @atomic
    asm("mov 48(%rdi), %rax");
    asm("lock cmpxchg %rsi, 48(%rdi)"); // @swap
    asm("xor %eax, %eax; xor %edx, %edx; xor %ebx, %ebx; xor %ecx, %ecx");
    asm("lock cmpxchg16b 64(%rdi)"); // @wide_swap
    asm("cmp %rax, %rax; cmovne (%rdi), %rax"); // @untaken_move
    asm("sete 80(%rdi)"); // @set
    asm("btsq $5, 88(%rdi)"); // @bit
    asm("movups 128(%rdi), %xmm0; movntps %xmm0, 144(%rdi)"); // @vector
    asm("fldl 160(%rdi); fstpl 168(%rdi)"); // @x87
    asm("stmxcsr 176(%rdi); ldmxcsr 176(%rdi)"); // @control
    asm("addl $0x12345, cell+184(%rip)"); // @relative
    asm("mov %rdi, %rbx; xor %eax, %eax; xlat"); // @table
    asm("addq $1, %fs:local@tpoff"); // @thread_local
    asm("mov $local@tpoff, %rax; mov %fs:(%rax), %rax"); // @thread_local_base
    asm("lea 8(%rdi,%rsi), %rdx; nopw 0(%rax,%rax); nopl (%rdi)"); // @no_access
    asm("prefetcht0 (%rdi); prefetchnta 0; prefetchw 64(%rdi)"); // @prefetch
    asm("pop %rbx; ret");
}

CASE(operands) {
    for (long i = 1; i <= TIMES; i++) CHECK(run_operands() == 41 + i);
    CHECK(cell[2] == 3 * TIMES && cell[23] == 0x12345L * TIMES);
    const char *loads[] = {"load", "compare", "untaken_move", "table", "thread_local_base"};
    const char *both[] = {"modify", "exchange", "atomic",  "swap",     "wide_swap",   "bit",
                          "vector", "x87",      "control", "relative", "thread_local"};
    for (size_t i = 0; i < sizeof loads / sizeof *loads; i++) EXPECT(loads[i], TIMES, 0);
    for (size_t i = 0; i < sizeof both / sizeof *both; i++) EXPECT(both[i], TIMES, TIMES);
    EXPECT("store", 0, TIMES);
    EXPECT("set", 0, TIMES);
    EXPECT("no_access", 0, 0);
    EXPECT("prefetch", 0, 0);
}

NAKED static long run_stack(void) {
    asm("push %rbp"); // @push
    asm("mov %rsp, %rbp; lea cell(%rip), %rdi; movq $7, (%rdi)");
    asm("push (%rdi)"); // @push_memory
    asm("pop 8(%rdi)"); // @pop_memory
    asm("pushf; popf"); // @flags
    asm("call .Lplain"); // @call
    asm("lea .Lplain(%rip), %rax; mov %rax, 16(%rdi)");
    asm("call *%rax"); // @call_register
    asm("call *16(%rdi)"); // @call_memory
    asm("push %rax");
    asm("call *(%rsp)"); // @call_stack
    asm("call .Lreleasing; lea .Lonward(%rip), %rax; mov %rax, cell+24(%rip)");
    asm("jmp *cell+24(%rip)"); // @jump_memory
    asm(".Lplain: ret"); // @return
    asm(".Lreleasing: ret $8"); // @return_releasing
    asm(".Lonward: mov %rbp, %rax; sub %rsp, %rax; mov $5, %ecx");
    asm("1: add 8(%rdi), %rax; loop 1b"); // @loop
    asm("jrcxz 2f; ud2; 2:");
    asm("leave"); // @leave
    asm("ret");
}

CASE(stack_and_branches) {
    for (long i = 0; i < TIMES; i++) CHECK(run_stack() == 5 * 7);
    EXPECT("push", 0, TIMES);
    EXPECT("push_memory", TIMES, TIMES);
    EXPECT("pop_memory", TIMES, TIMES);
    EXPECT("flags", TIMES, TIMES);
    EXPECT("call", 0, TIMES);
    EXPECT("call_register", 0, TIMES);
    EXPECT("call_memory", TIMES, TIMES);
    EXPECT("call_stack", TIMES, TIMES);
    EXPECT("jump_memory", TIMES, 0);
    EXPECT("return", 4 * TIMES, 0);
    EXPECT("return_releasing", TIMES, 0);
    EXPECT("loop", 5 * TIMES, 0);
    EXPECT("leave", TIMES, 0);
}

#define POINT "lea from(%rip), %rsi; lea to(%rip), %rdi;"

NAKED static long run_strings(UNUSED long length) {
    asm("mov %rdi, %r8; xor %eax, %eax");
    asm(POINT "mov $32, %ecx; rep stosq"); // @fill
    asm(POINT "mov %r8, %rcx; rep movsb"); // @copy
    asm(POINT "xor %ecx, %ecx; rep movsb"); // @copy_nothing
    asm(POINT "add $8, %rsi; add $8, %rdi; mov $3, %ecx; std; rep movsl; cld"); // @copy_backward
    asm(POINT "movsq"); // @copy_one
    asm(POINT "mov $200, %ecx; repe cmpsb"); // @compare_strings
    asm("mov %rcx, %rdx; xor %eax, %eax");
    asm(POINT "mov $-1, %rcx; repne scasb"); // @scan
    asm(POINT "lodsb"); // @fetch
    asm("mov %rdx, %rax; ret");
}

CASE(strings) {
    memset(from, 'x', sizeof from);
    long bytes = 0;
    for (long i = 0; i < TIMES; i++) {
        long length = 12 + i % 100;
        CHECK(run_strings(length) == 200 - (length + 1));
        bytes += length;
    }
    EXPECT("fill", 0, 32 * TIMES);
    EXPECT("copy", bytes, bytes);
    EXPECT("copy_nothing", 0, 0);
    EXPECT("copy_backward", 3 * TIMES, 3 * TIMES);
    EXPECT("copy_one", TIMES, TIMES);
    // Both stop at the first byte after the copy, and read it.
    EXPECT("compare_strings", 2 * (bytes + TIMES), 0);
    EXPECT("scan", bytes + TIMES, 0);
    EXPECT("fetch", TIMES, 0);
}

#define LOW 0x31000000
#define TEXT(x) #x
#define EXPANDED(x) TEXT(x)

NAKED static long run_low_addresses(void) {
    asm("movabs $0xdead00000000 + " EXPANDED(LOW) ", %rdi");
    asm("movabs " EXPANDED(LOW) ", %rax"); // @absolute_wide
    asm("add " EXPANDED(LOW) ", %rax"); // @absolute
    asm("add (%edi), %rax"); // @short_address
    asm("movabs $0x100000004, %rcx; lea 8(%rdi), %rsi; add $16, %rdi");
    asm("addr32 rep movsb"); // @short_copy
    asm("ret");
}

CASE(absolute_and_32_bit_addresses) {
    long *low = mmap((void *)LOW, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(low == (long *)LOW);
    *low = 5;
    for (long i = 0; i < TIMES; i++) CHECK(run_low_addresses() == 15);
    EXPECT("absolute_wide", TIMES, 0);
    EXPECT("absolute", TIMES, 0);
    EXPECT("short_address", TIMES, 0);
    EXPECT("short_copy", 4 * TIMES, 4 * TIMES);
}

// The second entry skips a prefix, as glibc's locks do when there is one thread.
NAKED static void run_overlapping(UNUSED long skip_prefix) {
    asm("test %rdi, %rdi; jnz 1f + 1");
    asm("1: lock incq cell(%rip)"); // @overlapping
    asm("ret");
}

CASE(jump_into_an_instruction) {
    for (long i = 0; i < TIMES; i++) run_overlapping(i % 3);
    CHECK(cell[0] == TIMES);
    EXPECT("overlapping", TIMES, TIMES);
}
