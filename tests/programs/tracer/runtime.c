// What depends on return addresses, the stack's layout and the kernel's view of the code.
#include "cases.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <time.h>

// Offsets are the same in every run, though addresses are not.
static void print_backtrace(void) {
    void *frames[32];
    int depth = backtrace(frames, 32);
    CHECK(depth > 5);
    for (int i = 0; i < depth; i++) {
        Dl_info place;
        CHECK(dladdr(frames[i], &place));
        printf("%s+%tx\n", place.dli_fname, (char *)frames[i] - (char *)place.dli_fbase);
    }
}

APART static void descend(int depth, void (*bottom)(void)) {
    if (depth) descend(depth - 1, bottom);
    else bottom();
    LOADS(10); // @ascending
}

static void trace_in_handler(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    print_backtrace();
}

static void signal_self(void) {
    raise(SIGUSR1);
}

CASE(backtrace) {
    handle(SIGUSR1, trace_in_handler, 0);
    descend(5, print_backtrace);
    descend(5, signal_self);
    EXPECT("ascending", 2 * 6 * 10, 0);
}

static ucontext_t scheduler, fibers[3];
static int current;

static void yield(void) {
    CHECK(swapcontext(&fibers[current], &scheduler) == 0);
}

static void fiber(void) {
    for (int i = 0; i < 100; i++) descend(current, yield);
}

CASE(swapcontext) {
    for (current = 0; current < 3; current++) {
        ucontext_t *context = &fibers[current];
        CHECK(getcontext(context) == 0);
        context->uc_stack.ss_sp = map(16 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        context->uc_stack.ss_size = 16 * PAGE;
        context->uc_link = &scheduler;
        makecontext(context, fiber, 0);
    }
    for (int turn = 0; turn <= 100; turn++)
        for (current = 0; current < 3; current++) CHECK(swapcontext(&scheduler, &fibers[current]) == 0);
    EXPECT("ascending", 100 * (1 + 2 + 3) * 10, 0);
}

// Fills the red zone, does all that makes a tracer want scratch space, and sums the zone.
NAKED static long keep_in_red_zone(void) {
    asm("mov $-16, %rcx; 1: mov %rcx, (%rsp,%rcx,8); inc %rcx; jnz 1b");
    asm("lea 2f(%rip), %rax; jmp *%rax; 2: mov $39, %eax; syscall");
    asm("lea words(%rip), %rsi; lea 64(%rsi), %rdi; mov $4, %ecx; rep movsq");
    asm("xor %eax, %eax; mov $-16, %rcx");
    asm("3: sub (%rsp,%rcx,8), %rax; inc %rcx; jnz 3b"); // @red_zone
    asm("ret");
}

CASE(red_zone) {
    for (int i = 0; i < 20000; i++) CHECK(keep_in_red_zone() == 16 * 17 / 2);
    EXPECT("red_zone", 16 * 20000, 0);
}

NAKED static void work_without_a_stack(void) {
    asm("mov %rsp, %r8; xor %esp, %esp; mov $100000, %ecx; lea 1f(%rip), %rdx");
    asm("1: mov words(%rip), %rax"); // @stackless
    asm("dec %ecx; jz 2f; jmp *%rdx; 2: mov %r8, %rsp; ret");
}

CASE(no_stack) {
    work_without_a_stack();
    EXPECT("stackless", 100000, 0);
}

// Calls and returns that do not pair up: reading the instruction pointer, a retpoline, a pushed jump.
NAKED static long unpaired(void) {
    asm("call 1f; 1: pop %rax; lea 1b(%rip), %rcx; sub %rcx, %rax");
    asm("lea 3f(%rip), %rcx; call 2f");
    asm("mov words(%rip), %rax; ud2"); // @never_returned_to
    asm("2: mov %rcx, (%rsp); ret");
    asm("3: lea 4f(%rip), %rcx; push %rcx; ret; 4:");
    asm("add words(%rip), %rax"); // @returned_to
    asm("ret");
}

CASE(rewritten_return_addresses) {
    for (int i = 0; i < 5000; i++) CHECK(unpaired() == 0);
    EXPECT("never_returned_to", 0, 0);
    EXPECT("returned_to", 5000, 0);
}

CASE(read_own_code) {
    extern unsigned char __executable_start[], etext[];
    uint64_t digest = 0;
    descend(3, work_without_a_stack);
    for (unsigned char *byte = __executable_start; byte < etext; byte++) digest = digest * 131 + *byte;
    printf("%lx\n", digest);
    EXPECT("ascending", 4 * 10, 0);
}

CASE(vdso) {
    struct timespec before, during, after;
    for (int i = 0; i < 5000; i++) {
        CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &before) == 0);
        CHECK(clock_gettime(CLOCK_MONOTONIC, &during) == 0);
        CHECK(syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &after) == 0);
        CHECK(before.tv_sec * 1000000000 + before.tv_nsec <= during.tv_sec * 1000000000 + during.tv_nsec);
        CHECK(during.tv_sec * 1000000000 + during.tv_nsec <= after.tv_sec * 1000000000 + after.tv_nsec);
        LOADS(1); // @between_clocks
    }
    EXPECT("between_clocks", 5000, 0);
}

// The two plugins have one layout and different code, and the loader puts them at one address.
CASE(reload) {
    long (*previous)(void) = NULL;
    int reused = 0;
    for (int i = 0; i < 10; i++) {
        void *library = dlopen(i % 2 ? "./second.so" : "./first.so", RTLD_LAZY);
        CHECK(library);
        long (*plugin)(void) = (long (*)(void))dlsym(library, "plugin");
        CHECK(plugin() == 1 + i % 2 && dlclose(library) == 0);
        reused += plugin == previous;
        previous = plugin;
    }
    CHECK(reused > 0);
    EXPECT_IN("plugin.c", "first", 5 * 1000, 0);
    EXPECT_IN("plugin.c", "second", 0, 5 * 1000);
    EXPECT_IN("plugin.c", "constructor", 10, 10);
}
