// Each marked line stays within one known array, whatever way it forms its addresses.
#include "cases.h"

enum { TIMES = 1 << 18, SLOTS = 256 };

USED static long global[SLOTS], single;
USED static __thread long local[SLOTS];
USED static const int descending[8] = {0, -1, -2, -3, -4, -5, -6, -7};

// Runs the code with %rdi = base and %rax = each slot in turn.
#define FUNCTION(name) NAKED static void name(UNUSED const void *base, UNUSED long times)
#define REPEAT(code) asm("mov %rsi, %r8; 9: movzbl %r8b, %eax;" code "; dec %r8; jnz 9b")

FUNCTION(indexed) {
    REPEAT("mov (%rdi,%rax,8), %rdx"); // @indexed
    asm("ret");
}

FUNCTION(displaced) {
    REPEAT("lea 0x10000(%rdi,%rax,8), %rdx; mov -0x10000(%rdx), %rdx"); // @displaced
    asm("ret");
}

FUNCTION(relative) {
    REPEAT("addq $1, single(%rip)"); // @relative
    asm("ret");
}

FUNCTION(thread_local) {
    REPEAT("mov %fs:local@tpoff(,%rax,8), %rdx"); // @thread_local
    asm("ret");
}

FUNCTION(truncated) {
    REPEAT("bts $40, %rdi; mov (%edi,%eax,8), %rdx"); // @truncated
    asm("ret");
}

FUNCTION(string) {
    asm("mov %rdi, %r9");
    REPEAT("lea (%r9,%rax), %rsi; lea 1024(%rsi), %rdi; mov $4, %ecx; rep movsq"); // @string
    asm("ret");
}

FUNCTION(backward) {
    asm("mov %rdi, %r9; std");
    REPEAT("lea 1016(%r9), %rsi; lea 2040(%r9), %rdi; mov $4, %ecx; rep movsq"); // @backward
    asm("cld; ret");
}

FUNCTION(pushed) {
    asm("mov %rsp, %r9; lea 8(%rdi), %rsp");
    REPEAT("push %rax; pop %rdx"); // @pushed
    asm("mov %r9, %rsp; ret");
}

FUNCTION(gathered) {
    asm("vmovdqu descending(%rip), %ymm1");
    REPEAT("vpcmpeqd %ymm2, %ymm2, %ymm2; vpgatherdd %ymm2, 28(%rdi,%ymm1,4), %ymm0"); // @gathered
    asm("vzeroupper; ret");
}

CASE(forms) {
    char *low = map(PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_32BIT);
    char *stack = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE) + 15 * PAGE;
    indexed(global, TIMES);
    EXPECT_WITHIN("indexed", global, sizeof global);
    displaced(global, TIMES);
    EXPECT_WITHIN("displaced", global, sizeof global);
    relative(NULL, TIMES);
    EXPECT_WITHIN("relative", &single, sizeof single);
    thread_local(NULL, TIMES);
    EXPECT_WITHIN("thread_local", local, sizeof local);
    truncated(low, TIMES);
    EXPECT_WITHIN("truncated", low, sizeof global);
    string(global, TIMES);
    EXPECT_WITHIN("string", global, sizeof global);
    backward(global, TIMES);
    EXPECT_WITHIN("backward", global, sizeof global);
    pushed(stack, TIMES);
    EXPECT_WITHIN("pushed", stack, 8);
}

CASE(gather) {
    gathered(global, TIMES);
    EXPECT_WITHIN("gathered", global, 32);
}

APART static void late_loop(void) {
    LOADS(300); // @late
}

// By then, regular bursts are hundreds of thousands of accesses apart.
CASE(brief_loop_late_in_a_run) {
    LOADS(500000000);
    usleep(200000);
    late_loop();
    EXPECT("late", 300, 0);
    EXPECT_WITHIN("late", words, sizeof words);
}

NAKED static long get(UNUSED const long *word) {
    asm("mov (%rdi), %rax"); // @accessor
    asm("ret");
}

CASE(accessor) {
    for (int i = 0; i < 100000; i++) get(&words[i % 256]);
    EXPECT("accessor", 100000, 0);
    EXPECT_WITHIN("accessor", words, sizeof words);
}
