// Masks, dispositions, queues and alternate stacks stay the program's own.
#include "cases.h"

static volatile int calls;

static void count(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    LOADS(100); // @counting_handler
    calls++;
}

CASE(dispositions) {
    struct sigaction seen;
    handle(SIGUSR1, count, SA_RESETHAND);
    CHECK(sigaction(SIGUSR1, NULL, &seen) == 0 && seen.sa_sigaction == count);
    raise(SIGUSR1);
    CHECK(calls == 1 && sigaction(SIGUSR1, NULL, &seen) == 0 && seen.sa_handler == SIG_DFL);
    handle(SIGTRAP, count, 0);
    handle(SIGSEGV, count, 0);
    raise(SIGTRAP);
    raise(SIGSEGV);
    CHECK(calls == 3);
    EXPECT("counting_handler", 300, 0);
}

// The Rust runtime ignores SIGPIPE, and a recorder handles others. None of that may be inherited.
CASE(inherited) {
    sigset_t blocked;
    stack_t spare;
    CHECK(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && sigaltstack(NULL, &spare) == 0);
    CHECK(spare.ss_flags == SS_DISABLE);
    for (int number = 1; number < 32; number++) {
        struct sigaction seen;
        CHECK(sigaction(number, NULL, &seen) == 0);
        printf("%d: %p, blocked %d\n", number, (void *)seen.sa_handler, sigismember(&blocked, number));
    }
    LOADS(100); // @inherited
    EXPECT("inherited", 100, 0);
}

static int descending(const void *a, const void *b) {
    LOADS(1000); // @all_blocked
    calls++;
    return *(const int *)b - *(const int *)a;
}

// A trap in a thread that blocks or ignores the trap's signal makes the kernel reset both the mask
// and the handler. Reaching new code must not have that effect.
CASE(new_code_with_all_blocked) {
    static const int traps[] = {SIGTRAP, SIGSEGV, SIGILL, SIGBUS};
    for (int ignore = 0; ignore < 2; ignore++) {
        sigset_t all, after;
        sigfillset(&all);
        for (int i = 0; i < 4; i++) {
            if (ignore) signal(traps[i], SIG_IGN);
            else handle(traps[i], count, 0);
        }
        CHECK(sigprocmask(ignore ? SIG_UNBLOCK : SIG_BLOCK, &all, NULL) == 0);
        int values[64] = {1, 5, 2};
        qsort(values, 64, sizeof *values, descending);
        printf(ignore ? "%a\n" : "%g\n", strtod("2.5e10", NULL) * values[0]);
        CHECK(sigprocmask(SIG_BLOCK, NULL, &after) == 0);
        for (int i = 0; i < 4; i++) {
            struct sigaction seen;
            CHECK(sigismember(&after, traps[i]) == !ignore && sigaction(traps[i], NULL, &seen) == 0);
            CHECK(ignore ? seen.sa_handler == SIG_IGN : seen.sa_sigaction == count);
        }
    }
    EXPECT("all_blocked", 1000L * calls, 0);
}

static pid_t sender;

static void take_in_order(UNUSED int number, siginfo_t *info, UNUSED void *context) {
    CHECK(info->si_code == SI_QUEUE && info->si_pid == sender && info->si_value.sival_int == calls);
    LOADS(10); // @queued
    calls++;
}

CASE(queued_in_order) {
    enum { QUEUED = 300 };
    handle(SIGRTMIN, take_in_order, SA_RESTART);
    mask(SIG_BLOCK, SIGRTMIN);
    if ((sender = fork()) == 0) {
        for (int i = 0; i < QUEUED; i++, usleep(i % 3 * 50))
            CHECK(sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = i}) == 0);
        _exit(0);
    }
    mask(SIG_UNBLOCK, SIGRTMIN);
    while (calls < QUEUED) LOADS(100);
    CHECK(reap(sender) == 0 && calls == QUEUED);
    EXPECT("queued", 10 * QUEUED, 0);
}

static stack_t spare;

static void nest(int number, UNUSED siginfo_t *info, UNUSED void *context) {
    stack_t now;
    CHECK((uintptr_t)&now - (uintptr_t)spare.ss_sp < spare.ss_size);
    CHECK(sigaltstack(NULL, &now) == 0 && now.ss_flags == SS_ONSTACK && now.ss_sp == spare.ss_sp);
    if (++calls < 10) raise(number);
    CHECK(calls == 10);
    LOADS(100); // @nested
}

CASE(nested_on_an_alternate_stack) {
    spare = (stack_t){.ss_sp = map(64 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE), .ss_size = 64 * PAGE};
    CHECK(sigaltstack(&spare, NULL) == 0);
    handle(SIGUSR1, nest, SA_ONSTACK | SA_NODEFER);
    raise(SIGUSR1);
    EXPECT("nested", 1000, 0);
}

CASE(blocked_until_asked_for) {
    sigset_t pending;
    siginfo_t info;
    handle(SIGUSR1, count, 0);
    mask(SIG_BLOCK, SIGUSR1);
    kill(getpid(), SIGUSR1);
    CHECK(sigpending(&pending) == 0 && sigismember(&pending, SIGUSR1));
    CHECK(sigwaitinfo(&pending, &info) == SIGUSR1 && info.si_pid == getpid() && calls == 0);
    raise(SIGUSR1);
    raise(SIGUSR1);
    mask(SIG_UNBLOCK, SIGUSR1);
    CHECK(calls == 1);
    EXPECT("counting_handler", 100, 0);
}

CASE(stop_and_continue) {
    volatile long *progress = (long *)map(PAGE, PROT_READ | PROT_WRITE, MAP_SHARED);
    int status;
    pid_t child = fork();
    while (child == 0) INCREMENT(progress); // @stoppable
    for (int round = 0; round < 5; round++) {
        for (long before = *progress; *progress == before;) usleep(100);
        kill(child, SIGSTOP);
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) && WSTOPSIG(status) == SIGSTOP);
        long stopped_at = *progress;
        usleep(10000);
        CHECK(*progress == stopped_at);
        kill(child, SIGCONT);
        CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
    }
    kill(child, SIGTERM);
    CHECK(reap(child) == 128 + SIGTERM);
    EXPECT("stoppable", *progress, *progress);
}
