// Handlers of synchronous signals see the state that they would see alone, and may change it.
// An instruction that faults has not run: it counts only when it is retried and completes.
#include "cases.h"
#include <setjmp.h>

enum { TIMES = 50 };

extern char at_load[], after_load[], at_divide[], after_divide[], at_illegal[], after_illegal[],
    after_breakpoint[], at_call[], at_copy[];
static char *page;
static volatile int faults;
static sigjmp_buf recovery;

NAKED static long load_with_flags(UNUSED char *address) {
    asm("mov $11, %eax; mov $12, %ecx; mov $13, %edx");
    asm("mov words(%rip), %rsi"); // @before_fault
    asm("stc");
    asm("at_load: mov 8(%rdi), %r8"); // @faulting
    asm("after_load: adc %r8, %rax; add %rcx, %rax; add %rdx, %rax");
    asm("mov words(%rip), %rsi"); // @after_fault
    asm("ret");
}

static void check_load_fault(siginfo_t *info, void *context) {
    CHECK(info->si_addr == page + 8 && info->si_code == SEGV_ACCERR);
    CHECK(REGISTER(context, RIP) == (greg_t)at_load && REGISTER(context, RDI) == (greg_t)page);
    CHECK(REGISTER(context, RAX) == 11 && REGISTER(context, RCX) == 12 && REGISTER(context, RDX) == 13);
    CHECK(REGISTER(context, EFL) & 1);
    faults++;
}

static void unprotect(UNUSED int number, siginfo_t *info, void *context) {
    check_load_fault(info, context);
    CHECK(mprotect(page, PAGE, PROT_READ) == 0);
}

CASE(unprotect_and_retry) {
    page = map(PAGE, PROT_NONE, MAP_PRIVATE);
    handle(SIGSEGV, unprotect, 0);
    for (int i = 0; i < TIMES; i++) {
        CHECK(load_with_flags(page) == 11 + 1 + 12 + 13);
        CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
    }
    CHECK(faults == TIMES);
    EXPECT("before_fault", TIMES, 0);
    EXPECT("faulting", TIMES, 0);
    EXPECT("after_fault", TIMES, 0);
}

static void emulate(UNUSED int number, siginfo_t *info, void *context) {
    check_load_fault(info, context);
    REGISTER(context, RIP) = (greg_t)after_load;
    REGISTER(context, R8) = 1000;
    REGISTER(context, RCX) = 20000;
    REGISTER(context, EFL) &= ~1;
}

CASE(edit_the_context) {
    page = map(PAGE, PROT_NONE, MAP_PRIVATE);
    handle(SIGSEGV, emulate, 0);
    for (int i = 0; i < TIMES; i++) CHECK(load_with_flags(page) == 11 + 1000 + 20000 + 13);
    EXPECT("before_fault", TIMES, 0);
    EXPECT("faulting", 0, 0);
    EXPECT("after_fault", TIMES, 0);
}

static void jump_out(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    siglongjmp(recovery, 1);
}

CASE(jump_out_of_the_handler) {
    page = map(PAGE, PROT_NONE, MAP_PRIVATE);
    handle(SIGSEGV, jump_out, 0);
    for (faults = 0; faults < TIMES; faults++)
        if (!sigsetjmp(recovery, 1)) CHECK(!load_with_flags(page));
    EXPECT("before_fault", TIMES, 0);
    EXPECT("faulting", 0, 0);
    EXPECT("after_fault", 0, 0);
}

NAKED static void run_traps(void) {
    asm("xor %ecx, %ecx; at_divide: div %rcx; after_divide:");
    asm("at_illegal: ud2; after_illegal:");
    asm("int3; after_breakpoint:");
    asm("mov words(%rip), %rax"); // @after_traps
    asm("ret");
}

static void skip_trap(int number, siginfo_t *info, void *context) {
    char *at = number == SIGFPE ? at_divide : number == SIGILL ? at_illegal : after_breakpoint;
    CHECK(REGISTER(context, RIP) == (greg_t)at && (number == SIGTRAP || info->si_addr == at));
    if (number != SIGTRAP) REGISTER(context, RIP) = (greg_t)(number == SIGFPE ? after_divide : after_illegal);
    faults++;
}

CASE(divide_illegal_and_breakpoint) {
    handle(SIGFPE, skip_trap, 0);
    handle(SIGILL, skip_trap, 0);
    handle(SIGTRAP, skip_trap, 0);
    for (int i = 0; i < TIMES; i++) run_traps();
    CHECK(faults == 3 * TIMES);
    EXPECT("after_traps", TIMES, 0);
}

NAKED static long call_through(UNUSED char *slot) {
    asm("mov %rsp, %rsi; mov $21, %eax; mov $22, %ecx");
    asm("at_call: call *(%rdi)"); // @faulting_call
    asm("ret");
}

NAKED static void callee(void) {
    asm("add %rcx, %rax; ret");
}

static void unprotect_slot(UNUSED int number, siginfo_t *info, void *context) {
    CHECK(info->si_addr == page && REGISTER(context, RIP) == (greg_t)at_call);
    CHECK(REGISTER(context, RSP) == REGISTER(context, RSI));
    CHECK(REGISTER(context, RAX) == 21 && REGISTER(context, RCX) == 22);
    CHECK(mprotect(page, PAGE, PROT_READ) == 0);
}

CASE(fault_within_an_indirect_call) {
    page = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    *(void (**)(void))page = callee;
    handle(SIGSEGV, unprotect_slot, 0);
    for (int i = 0; i < TIMES; i++) {
        CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
        CHECK(call_through(page) == 21 + 22);
    }
    EXPECT("faulting_call", TIMES, TIMES);
}

static void return_to_caller(UNUSED int number, siginfo_t *info, void *context) {
    CHECK(info->si_addr == page && REGISTER(context, RIP) == (greg_t)page);
    REGISTER(context, RIP) = *(greg_t *)REGISTER(context, RSP);
    REGISTER(context, RSP) += 8;
    REGISTER(context, RAX) = info->si_code;
}

CASE(call_what_is_not_code) {
    handle(SIGSEGV, return_to_caller, 0);
    CHECK(call_through((char *)&page) == SEGV_MAPERR);
    page = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    *page = '\xc3';
    CHECK(call_through((char *)&page) == SEGV_ACCERR);
    EXPECT("faulting_call", 2, 2);
}

NAKED static void copy(UNUSED char *to, UNUSED const char *from, UNUSED long bytes) {
    asm("mov %rdx, %rcx");
    asm("at_copy: rep movsb"); // @faulting_copy
    asm("ret");
}

static void unprotect_next(UNUSED int number, siginfo_t *info, void *context) {
    CHECK(REGISTER(context, RIP) == (greg_t)at_copy);
    CHECK(REGISTER(context, RDI) + REGISTER(context, RCX) == (greg_t)page + 4 * PAGE);
    CHECK(mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, PROT_READ | PROT_WRITE) == 0);
    faults++;
}

CASE(fault_within_a_string_copy) {
    static char source[4 * PAGE];
    memset(source, 7, sizeof source);
    page = map(4 * PAGE, PROT_NONE, MAP_PRIVATE);
    handle(SIGSEGV, unprotect_next, 0);
    copy(page, source, sizeof source);
    CHECK(faults == 4 && memcmp(page, source, sizeof source) == 0);
    EXPECT("faulting_copy", 4 * PAGE, 4 * PAGE);
}

NAKED static void recurse_on(UNUSED char *stack_top) {
    asm("mov %rdi, %rsp");
    asm("1: call 1b"); // @recursion
}

CASE(overflow_the_stack) {
    stack_t spare = {.ss_sp = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE), .ss_size = 16 * PAGE};
    CHECK(sigaltstack(&spare, NULL) == 0);
    handle(SIGSEGV, jump_out, SA_ONSTACK);
    page = map(9 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    CHECK(mprotect(page, PAGE, PROT_NONE) == 0);
    if (!sigsetjmp(recovery, 1)) recurse_on(page + 9 * PAGE);
    EXPECT("recursion", 0, 8 * PAGE / 8);
}
