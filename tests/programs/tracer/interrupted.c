// System calls restart, fail or go on sleeping exactly as they would alone.
#include "cases.h"
#include <poll.h>
#include <sys/epoll.h>
#include <time.h>

extern char at_syscall[], after_syscall[];
static int ends[2];
static volatile int calls, done;
static volatile greg_t seen_rip, seen_rax, seen_rcx;

NAKED static long read_byte(UNUSED int fd, UNUSED char *to) {
    asm("xor %eax, %eax; mov $1, %edx");
    asm("mov words(%rip), %r8"); // @before_call
    asm("at_syscall: syscall; after_syscall:");
    asm("mov words(%rip), %r8"); // @after_call
    asm("ret");
}

static void note(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    seen_rip = REGISTER(context, RIP);
    seen_rax = REGISTER(context, RAX);
    seen_rcx = REGISTER(context, RCX);
    LOADS(100); // @handler
    calls++;
}

// Signals the main thread once it sleeps in the system call, then feeds the pipe.
static void *disturb(void *system_call) {
    wait_until_asleep_in(getpid(), (long)system_call);
    CHECK(syscall(SYS_tgkill, getpid(), getpid(), SIGUSR1) == 0);
    while (!calls) usleep(100);
    CHECK(write(ends[1], "x", 1) == 1);
    return NULL;
}

static pthread_t disturb_in(long system_call, int flags) {
    CHECK(pipe(ends) == 0);
    handle(SIGUSR1, note, flags);
    EXPECT("handler", 100, 0);
    return start(disturb, (void *)system_call);
}

CASE(read_restarts) {
    char byte;
    pthread_t other = disturb_in(SYS_read, SA_RESTART);
    CHECK(read_byte(ends[0], &byte) == 1 && byte == 'x');
    CHECK(seen_rip == (greg_t)at_syscall && seen_rax == SYS_read);
    join(other);
    EXPECT("before_call", 1, 0);
    EXPECT("after_call", 1, 0);
}

CASE(read_fails) {
    char byte;
    pthread_t other = disturb_in(SYS_read, 0);
    CHECK(read_byte(ends[0], &byte) == -EINTR);
    CHECK(seen_rip == (greg_t)after_syscall && seen_rax == -EINTR && seen_rcx == seen_rip);
    join(other);
    EXPECT("before_call", 1, 0);
    EXPECT("after_call", 1, 0);
}

CASE(sleep_tells_the_remainder) {
    struct timespec wanted = {1000, 0}, left = {0, 0};
    pthread_t other = disturb_in(SYS_nanosleep, SA_RESTART);
    CHECK(syscall(SYS_nanosleep, &wanted, &left) == -1 && errno == EINTR && left.tv_sec > 500);
    join(other);
}

static void check_blocked_again(void) {
    sigset_t now;
    CHECK(calls == 1 && pthread_sigmask(SIG_BLOCK, NULL, &now) == 0);
    CHECK(sigismember(&now, SIGUSR1) && !sigismember(&now, SIGUSR2));
}

CASE(sigsuspend_restores_the_mask) {
    sigset_t during;
    sigemptyset(&during);
    sigaddset(&during, SIGUSR2);
    mask(SIG_BLOCK, SIGUSR1);
    pthread_t other = disturb_in(SYS_rt_sigsuspend, SA_RESTART);
    CHECK(sigsuspend(&during) == -1 && errno == EINTR);
    check_blocked_again();
    join(other);
}

CASE(ppoll_takes_a_pending_signal) {
    sigset_t none;
    sigemptyset(&none);
    handle(SIGUSR1, note, SA_RESTART);
    mask(SIG_BLOCK, SIGUSR1);
    raise(SIGUSR1);
    CHECK(ppoll(NULL, 0, NULL, &none) == -1 && errno == EINTR);
    check_blocked_again();
    EXPECT("handler", 100, 0);
}

static void *work(void *unused) {
    long rounds = 0;
    for (; !done; rounds++) {
        LOADS(1000); // @beside_a_sleeper
    }
    EXPECT("beside_a_sleeper", 1000 * rounds, 0);
    return unused;
}

// The kernel never restarts these two, so any stop by a tracer shows as EINTR unless it is hidden.
CASE(undisturbed_waits_time_out) {
    struct epoll_event event;
    struct timespec brief = {0, 5000000};
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    int poller = epoll_create1(0);
    pthread_t other = start(work, NULL);
    for (int i = 0; i < 15; i++) {
        CHECK(epoll_wait(poller, &event, 1, 5) == 0);
        CHECK(sigtimedwait(&never, NULL, &brief) == -1 && errno == EAGAIN);
        CHECK(nanosleep(&brief, NULL) == 0);
    }
    done = 1;
    join(other);
}

static void *send_ignored_signals(void *unused) {
    wait_until_asleep_in(getpid(), SYS_epoll_wait);
    CHECK(syscall(SYS_tgkill, getpid(), getpid(), SIGWINCH) == 0);
    CHECK(syscall(SYS_tgkill, getpid(), getpid(), SIGUSR2) == 0);
    usleep(20000);
    CHECK(write(ends[1], "x", 1) == 1);
    return unused;
}

// The kernel drops ignored signals, except in a traced process.
CASE(ignored_signals_wake_no_one) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    signal(SIGUSR2, SIG_IGN);
    CHECK(pipe(ends) == 0 && epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &event) == 0);
    pthread_t other = start(send_ignored_signals, NULL);
    CHECK(syscall(SYS_epoll_wait, poller, &event, 1, -1) == 1);
    join(other);
    LOADS(100); // @woken
    EXPECT("woken", 100, 0);
}
