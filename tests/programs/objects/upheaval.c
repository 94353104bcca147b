// Allocates in a storm of signals, past longjmp, on a stack of its own, and from endless stacks.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#define APART __attribute__((noipa))

static void *volatile kept;
static jmp_buf back;

static void tick(int number) { (void)number; }

APART static void storm(void) {
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
    for (int i = 0; i < 300000; i++) {
        kept = malloc(24); // @stormy
        free(kept);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, 0);
}

APART static void *fickle(size_t bytes) {
    static char space[64];
    if (bytes % 2) longjmp(back, 1);
    return space;
}

APART static void jumps(void) {
    for (volatile size_t i = 0; i < 1000; i++)
        if (!setjmp(back)) kept = fickle(2 + i % 2); // @fickle
}

APART static void fiber(void) {
    for (int i = 0; i < 1000; i++) {
        kept = malloc(40); // @fiber
        free(kept);
    }
}

// Nothing lies above the fiber's stack, so a walk that goes too far faults.
APART static void on_another_stack(void) {
    enum { STACK = 1 << 16 };
    static ucontext_t home, away;
    char *stack = mmap(0, STACK + 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack + STACK, 4096, PROT_NONE);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK};
    away.uc_link = &home;
    makecontext(&away, fiber, 0);
    swapcontext(&home, &away);
}

// Its name has its frames followed without limit, and each leaf has a stack of its own.
APART static void allocate_everywhere(int depth) {
    if (depth == 0) {
        kept = malloc(8); // @everywhere
        free(kept);
        return;
    }
    allocate_everywhere(depth - 1);
    allocate_everywhere(depth - 1);
    kept = 0;
}

int main(void) {
    storm();
    jumps();
    on_another_stack();
    allocate_everywhere(16);
    puts("done");
}
