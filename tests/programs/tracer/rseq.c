// Restartable sequences: the kernel aborts one by the instruction pointer, which a tracer moves.
#include "cases.h"
#include <sys/rseq.h>

// The section runs from label 1 to label 2, and aborts to label 4.
#define ENTER                                                                     \
    ".pushsection .data; .balign 32; 3: .long 0, 0; .quad 1f, 2f - 1f, 4f; .popsection\n" \
    "lea 3b(%rip), %rax; mov %rax, 8(%rdi)\n"
#define ON_ABORT ".long 0x53053053; 4:"

USED static volatile int fired;
USED static long per_cpu[CPU_SETSIZE];

static struct rseq *area(void) {
    CHECK(__rseq_size > 0);
    return (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
}

CASE(available) {
    exit(__rseq_size == 0);
}

enum { TOO_LATE, ABORTED, OUTLASTED_A_SIGNAL };

NAKED static int wait_in_section(UNUSED struct rseq *area) {
    asm(ENTER "1: mov $0, %eax; cmpl $0, fired(%rip); jne 2f\n"
              "5: cmpl $0, fired(%rip); je 5b; mov $2, %eax\n"
              "2: ret;" ON_ABORT "mov $1, %eax; ret");
}

static void fire(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    fired = 1;
}

CASE(signal_aborts) {
    handle(SIGALRM, fire, 0);
    for (int i = 0; i < 100; i++) {
        fired = 0;
        alarm_soon(i);
        while (!fired) CHECK(wait_in_section(area()) != OUTLASTED_A_SIGNAL);
        LOADS(10); // @after_abort
    }
    EXPECT("after_abort", 1000, 0);
}

// The delay between the load and the store makes most preemptions fall inside the section.
NAKED static int try_increment(UNUSED struct rseq *area) {
    asm(ENTER "1: mov 4(%rdi), %eax; lea per_cpu(%rip), %rsi; mov (%rsi,%rax,8), %rdx\n"
              "mov $200, %ecx; 5: dec %ecx; jnz 5b; inc %rdx; mov %rdx, (%rsi,%rax,8)\n"
              "2: mov $1, %eax; ret;" ON_ABORT "xor %eax, %eax; ret");
}

enum { THREADS = 4, INCREMENTS = 100000 };

static void *increment(void *unused) {
    for (int i = 0; i < INCREMENTS; i++) {
        while (!try_increment(area())) {}
        LOADS(1); // @committed
    }
    return unused;
}

CASE(per_cpu_counter) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) threads[i] = start(increment, NULL);
    for (int i = 0; i < THREADS; i++) join(threads[i]);
    CHECK(per_cpu[sched_getcpu()] == THREADS * INCREMENTS);
    EXPECT("committed", THREADS * INCREMENTS, 0);
}
