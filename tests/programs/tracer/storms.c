// Timer signals land on every kind of instruction, and so in all the code that a tracer adds.
#include "cases.h"
#include <setjmp.h>

enum { SIGNALS = 1000 };

extern char __executable_start[], etext[], loop_start[], loop_callee[], loop_end[], spin_start[], escape[];
USED static volatile long remaining = SIGNALS;
USED static long iterations, loop_stack, final_flags, final_registers[10];
USED static char copied[64];

// All the arithmetic flags, and the direction flag.
enum { FLAGS_MASK = 0xcd5, FLAGS = 0x895 };
static const int held[] = {REG_RBX, REG_RBP, REG_R8,  REG_R9,  REG_R10,
                           REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

// Nothing in the loop changes the flags or the held registers, and all are read after it.
NAKED static void run_loop(void) {
    asm("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15");
    asm(".set value, 100; .irp r, rbx, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "mov $value, %\\r; .set value, value + 1; .endr");
    asm("movq %rbx, %xmm5; xor %edx, %edx; mov %rsp, loop_stack(%rip); push $0xa97; popf");
    asm("loop_start: lea 1(%rdx), %rdx; movzbl %dl, %eax; lea words(%rip), %rsi");
    asm("mov (%rsi,%rax,8), %rax"); // @storm_load
    asm("mov %rdx, -64(%rsp); mov -64(%rsp), %rdx"); // @storm_red_zone
    asm("call loop_callee"); // @storm_call
    asm("lea loop_callee(%rip), %rax; call *%rax; lea 1f(%rip), %rax; jmp *%rax");
    asm("loop_callee: ret"); // @storm_return
    asm("1: jnc 2f; jno 2f; lea copied(%rip), %rdi; mov $3, %ecx");
    asm("rep movsq"); // @storm_copy
    asm("mov remaining(%rip), %rcx; jrcxz loop_end; jmp loop_start; 2: ud2");
    asm("loop_end: pushf; pop final_flags(%rip); mov %rdx, iterations(%rip)");
    asm(".set at, 0; .irp r, rbx, rbp, r8, r9, r10, r11, r12, r13, r14, r15\n"
        "mov %\\r, final_registers + at(%rip); .set at, at + 8; .endr");
    asm("pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx; ret");
}

static void inspect(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    static long deliveries;
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    char *at = (char *)REGISTER(context, RIP);
    if (at >= loop_start && at < loop_end) {
        for (int i = 0; i < 10; i++) CHECK(machine->gregs[held[i]] == 100 + i);
        CHECK((REGISTER(context, EFL) & FLAGS_MASK) == FLAGS);
        CHECK(REGISTER(context, RSP) == loop_stack - (at == loop_callee ? 8 : 0));
        CHECK(machine->fpregs->_xmm[5].element[0] == 100);
        remaining--;
    } else {
        // The first signals may come before the loop is reached, and then none can come after it.
        CHECK(remaining == SIGNALS);
    }
    LOADS(10); // @storm_handler
    if (remaining) alarm_soon(++deliveries);
    else EXPECT("storm_handler", 10 * (deliveries + 1), 0);
}

static void storm_the_loop(int flags) {
    handle(SIGALRM, inspect, flags);
    alarm_soon(7);
    run_loop();
    for (int i = 0; i < 10; i++) CHECK(final_registers[i] == 100 + i);
    CHECK((final_flags & FLAGS_MASK) == FLAGS);
    EXPECT("storm_load", iterations, 0);
    EXPECT("storm_red_zone", iterations, iterations);
    EXPECT("storm_call", 0, iterations);
    EXPECT("storm_return", 2 * iterations, 0);
    EXPECT("storm_copy", 3 * iterations, 3 * iterations);
}

CASE(registers_and_flags) {
    storm_the_loop(0);
}

CASE(alternate_stack) {
    stack_t spare = {.ss_sp = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE), .ss_size = 16 * PAGE};
    CHECK(sigaltstack(&spare, NULL) == 0);
    storm_the_loop(SA_ONSTACK);
}

APART static uint64_t rotate(uint64_t x) { return x << 7 | x >> 57; }
APART static uint64_t multiply(uint64_t x) { return (unsigned __int128)x * 0x9e3779b97f4a7c15 >> 37; }

APART static uint64_t tangle(uint64_t x, int depth) {
    static uint64_t (*const steps[])(uint64_t) = {rotate, multiply};
    if (depth == 0) return x;
    switch (x % 7) {
    case 0: x += steps[x >> 9 & 1](x); break;
    case 1: x ^= tangle(x + 1, depth / 2); break;
    case 2: x = x / (depth + 2) + ~x; break;
    case 3: x = x * 3 + (x * 3 < x); break;
    case 4: x = (uint64_t)((double)(x >> 20) * 1.25) ^ x << 3; break;
    case 5: x -= steps[depth & 1](x + depth); break;
    default: x = x * 5 + 3;
    }
    return tangle(x, depth - 1) + depth;
}

static volatile int computing;

static void check_place(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    char *at = (char *)REGISTER(context, RIP);
    CHECK(!computing || (at >= __executable_start && at < etext));
    if (--remaining) alarm_soon(remaining);
}

CASE(compiled_code) {
    uint64_t calm[64];
    for (int i = 0; i < 64; i++) calm[i] = tangle(i * 7919, 40);
    handle(SIGALRM, check_place, 0);
    alarm_soon(7);
    long rounds = 0;
    for (computing = 1; remaining; rounds++) {
        CHECK(tangle(rounds % 64 * 7919, 40) == calm[rounds % 64]);
        LOADS(3); // @between_tangles
    }
    EXPECT("between_tangles", 3 * rounds, 0);
}

NAKED static long spin(void) {
    asm("spin_start: incq iterations(%rip)"); // @spinning
    asm("jmp spin_start");
    asm("escape: ret");
}

static void redirect(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    char *at = (char *)REGISTER(context, RIP);
    if (at >= spin_start && at < escape) {
        REGISTER(context, RIP) = (greg_t)escape;
        REGISTER(context, RAX) = remaining;
    } else {
        ualarm(2000, 0);
    }
}

CASE(redirect) {
    handle(SIGALRM, redirect, 0);
    for (remaining = SIGNALS / 2; remaining; remaining--) {
        alarm_soon(remaining);
        CHECK(spin() == remaining);
    }
    EXPECT("spinning", iterations, iterations);
}

static sigjmp_buf again;

static void jump_out(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    siglongjmp(again, 1);
}

CASE(jump_out) {
    handle(SIGALRM, jump_out, 0);
    for (remaining = SIGNALS / 2; remaining; remaining--) {
        if (sigsetjmp(again, 1)) continue;
        alarm_soon(remaining);
        spin();
    }
    EXPECT("spinning", iterations, iterations);
}

static void count_down(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    if (--remaining) alarm_soon(remaining);
}

// A system call that ran twice or not at all would show in the pipe.
static void *make_system_calls(void *unused) {
    int ends[2];
    long rounds = 0;
    CHECK(pipe2(ends, O_NONBLOCK) == 0);
    mask(SIG_UNBLOCK, SIGALRM);
    for (long back[2]; remaining; rounds++) {
        CHECK(write(ends[1], &rounds, sizeof rounds) == sizeof rounds);
        CHECK(read(ends[0], back, sizeof back) == sizeof rounds && back[0] == rounds);
        if (rounds % 16 == 0) CHECK(munmap(map(PAGE, PROT_READ, MAP_PRIVATE), PAGE) == 0);
        LOADS(20); // @between_system_calls
    }
    EXPECT("between_system_calls", 20 * rounds, 0);
    return unused;
}

CASE(threads_in_system_calls) {
    handle(SIGALRM, count_down, 0);
    mask(SIG_BLOCK, SIGALRM);
    remaining = SIGNALS / 2;
    alarm_soon(7);
    pthread_t first = start(make_system_calls, NULL), second = start(make_system_calls, NULL);
    join(first);
    join(second);
}
