// However a thread or a process ends, what ran is counted and what did not run is not.
#include "cases.h"
#include <setjmp.h>

enum { SPINNERS = 4, APART_WORDS = 16 };

// A counter that sits at the head of this block must be corrected when `end` does not return.
APART static void end_by(void (*end)(void)) {
    LOADS(1000); // @before_end
    end();
    LOADS(1000); // @after_end
}

static void expect_ends(long times) {
    EXPECT("before_end", 1000 * times, 0);
    EXPECT("after_end", 0, 0);
}

NAKED static void read_until_fault(UNUSED char *from) {
    asm("1: mov words(%rip), %rax"); // @before_crash
    asm("mov (%rdi), %rax"); // @crashing
    asm("mov %rax, words(%rip)"); // @after_crash
    asm("add $8, %rdi; jmp 1b");
}

CASE(segfault) {
    char *memory = map(9 * PAGE, PROT_READ, MAP_PRIVATE);
    CHECK(mprotect(memory + 8 * PAGE, PAGE, PROT_NONE) == 0);
    EXPECT("before_crash", PAGE + 1, 0);
    EXPECT("crashing", PAGE, 0);
    EXPECT("after_crash", 0, PAGE);
    read_until_fault(memory);
}

CASE(abort) {
    expect_ends(1);
    end_by(abort);
}

NAKED static void exit_in_mid_block(void) {
    asm("mov $231, %eax; mov $42, %edi; syscall");
    asm("mov words(%rip), %rax"); // @after_exit
    asm("ret");
}

CASE(exit_code) {
    expect_ends(1);
    EXPECT("after_exit", 0, 0);
    end_by(exit_in_mid_block);
}

static void kill_self(void) {
    kill(getpid(), SIGKILL);
}

CASE(sigkill) {
    expect_ends(1);
    end_by(kill_self);
}

static jmp_buf back;

static void jump_back(void) {
    longjmp(back, 1);
}

CASE(longjmp) {
    for (volatile int i = 0; i < 100; i++)
        if (!setjmp(back)) end_by(jump_back);
    expect_ends(100);
}

static void exit_thread(void) {
    pthread_exit(NULL);
}

static void *run_and_exit(void *unused) {
    end_by(exit_thread);
    return unused;
}

CASE(thread_exit) {
    for (int i = 0; i < 10; i++) join(start(run_and_exit, NULL));
    expect_ends(10);
}

// Two counters with a branch between them, so that the place of death matters.
NAKED static void *spin(UNUSED void *counters) {
    asm("1: incq (%rdi)"); // @spin_first
    asm("inc %eax; test $3, %al; jz 1b");
    asm("incq 8(%rdi)"); // @spin_second
    asm("jmp 1b");
}

static void end_spinners_by(void (*end)(void), int status) {
    for (int round = 0; round < 4; round++) {
        volatile long *counters = (long *)map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
        pid_t child = fork();
        if (child == 0) {
            for (int i = 0; i < SPINNERS; i++) start(spin, (void *)&counters[i * APART_WORDS]);
            for (int i = 0; i < SPINNERS; i++)
                while (counters[i * APART_WORDS] < 10000) usleep(100);
            end();
        }
        CHECK(reap(child) == status);
        for (int i = 0; i < SPINNERS; i++, counters += APART_WORDS) {
            EXPECT("spin_first", counters[0], counters[0]);
            EXPECT("spin_second", counters[1], counters[1]);
        }
    }
}

static void exec_true(void) {
    execlp("true", "true", NULL);
}

CASE(running_threads_killed) {
    end_spinners_by(kill_self, 128 + SIGKILL);
}

CASE(running_threads_aborted) {
    end_spinners_by(abort, 128 + SIGABRT);
}

CASE(running_threads_at_exit) {
    end_spinners_by(exit_in_mid_block, 42);
}

CASE(running_threads_at_exec) {
    end_spinners_by(exec_true, 0);
}

static void exit_gracefully(int number) {
    _exit(number + 1);
}

// Waits to be ended from outside, with its loads behind it.
CASE(wait) {
    signal(SIGTERM, exit_gracefully);
    LOADS(100000); // @before_waiting
    EXPECT("before_waiting", 100000, 0);
    printf("ready %d\n", getpid());
    sleep(600);
}

// Keeps the tracer busy with threads and children until it is told to end, or its sandbox is removed.
CASE(churn) {
    printf("ready %d\n", getpid());
    while (access(arguments[0], F_OK) == 0 && access("enough", F_OK) != 0) {
        pid_t child = fork();
        if (child == 0) exec_true();
        join(start(run_and_exit, NULL));
        CHECK(reap(child) == 0);
    }
    puts("done");
}
