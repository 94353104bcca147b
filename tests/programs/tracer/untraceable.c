// Programs that need for themselves what the tracer uses.
#include "cases.h"
#include <asm/prctl.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/user.h>

static void check_stop_and_resume(pid_t child) {
    int status;
    struct user_regs_struct registers;
    CHECK(waitpid(child, &status, 0) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
    CHECK(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0 && registers.gs_base == 0);
    CHECK(ptrace(PTRACE_POKEDATA, child, &words[0], 6) == 0 && ptrace(PTRACE_CONT, child, 0, 0) == 0);
    printf("child gave %d\n", reap(child));
}

CASE(trace_me) {
    pid_t child = fork();
    if (child == 0) {
        CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
        raise(SIGSTOP);
        _exit(*(volatile long *)words);
    }
    check_stop_and_resume(child);
}

CASE(attach_to_a_child) {
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (!*(volatile long *)words) usleep(1000);
        _exit(words[0]);
    }
    CHECK(ptrace(PTRACE_ATTACH, child, 0, 0) == 0);
    check_stop_and_resume(child);
}

static void sum_through_gs(void) {
    long sum = 0;
    words[1] = 3;
    for (int i = 0; i < 100000; i++) asm volatile("add %%gs:8, %0" : "+r"(sum)::"memory");
    printf("%ld\n", sum);
}

static void *work(void *done) {
    while (!*(volatile int *)done) LOADS(1000);
    return NULL;
}

CASE(gs_by_system_call) {
    volatile int done = 0;
    long base = -1;
    pthread_t other = start(work, (void *)&done);
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0 && base == 0);
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, words) == 0);
    sum_through_gs();
    done = 1;
    join(other);
}

CASE(has_gs_instructions) {
    exit(!(getauxval(AT_HWCAP2) & 2));
}

CASE(gs_by_instruction) {
    long base;
    asm volatile("rdgsbase %0" : "=r"(base));
    CHECK(base == 0);
    asm volatile("wrgsbase %0" ::"r"(words));
    sum_through_gs();
}

// Runs the rest of the command line as a child, and is itself traceable before and after.
CASE(parent) {
    LOADS(1000); // @before_child
    pid_t child = fork();
    if (child == 0) _exit(execv(arguments[2], arguments + 2));
    printf("child gave %d\n", reap(child));
    LOADS(1000); // @after_child
    EXPECT("before_child", 1000, 0);
    EXPECT("after_child", 1000, 0);
}

// The tracer's sparse mapping is far larger than this limit.
CASE(limited_address_space) {
    struct rlimit limit = {1L << 30, 1L << 30};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
    map(1 << 28, PROT_READ | PROT_WRITE, MAP_PRIVATE)[0] = 1;
}

CASE(large_mapping) {
    map(3500L << 20, PROT_NONE, MAP_PRIVATE | MAP_NORESERVE);
}
