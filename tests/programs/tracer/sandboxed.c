// Programs that restrict their own system calls, as browsers and systemd units do.
#include "cases.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>

#define NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), ELSE(action)
#define ELSE(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)

static struct sock_filter harmless[] = {NUMBER, ON(reboot, KILL_PROCESS), ELSE(ALLOW)};
static struct sock_filter no_memfd[] = {NUMBER, ON(memfd_create, KILL_PROCESS), ELSE(ALLOW)};
static struct sock_filter short_list[] = {NUMBER, ON(write, ALLOW), ON(poll, ALLOW), ON(exit_group, ALLOW), ELSE(KILL_PROCESS)};

#define INSTALL(rules) install(&(struct sock_fprog){sizeof rules / sizeof *rules, rules})

static void install(struct sock_fprog *filter) {
    prctl(PR_SET_PTRACER, getppid());
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter) == 0);
}

// Works and sleeps in turn, so many times or until its input ends.
static void work(long rounds) {
    CHECK(write(1, "ready\n", 6) == 6);
    struct pollfd input = {rounds < 0 ? 0 : -1, POLLIN, 0};
    for (long round = 0; round != rounds && poll(&input, 1, 1) == 0; round++) {
        LOADS(1000000); // @working
    }
    CHECK(write(1, "done\n", 5) == 5);
}

static volatile int started;

static void *sibling(void *unused) {
    for (started = 1;; poll(NULL, 0, 20)) LOADS(100000);
    return unused;
}

static long rounds(void) {
    return arguments[2] ? -1 : 100;
}

CASE(with_a_short_list) {
    start(sibling, NULL);
    while (!started) usleep(1000);
    INSTALL(short_list);
    work(rounds());
    _exit(0);
}

CASE(without_memfd) {
    INSTALL(no_memfd);
    work(rounds());
}

CASE(with_a_harmless_filter) {
    INSTALL(harmless);
    pid_t child = fork();
    if (child == 0) _exit(execl(arguments[0], arguments[0], "plain", arguments[2], NULL));
    CHECK(reap(child) == 0);
}

CASE(serving_with_a_harmless_filter) {
    INSTALL(harmless);
    work(-1);
}

CASE(plain) {
    work(rounds());
    EXPECT("working", 100 * 1000000, 0);
}

// Runs the rest of the command line.
CASE(exec_without_memfd) {
    INSTALL(no_memfd);
    CHECK(execv(arguments[2], arguments + 2) == 0);
}

CASE(strict) {
    // The kernel refuses it to a process that has a filter already.
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0) CHECK(errno == EINVAL);
    LOADS(100000000);
    CHECK(write(1, "done\n", 5) == 5);
    syscall(SYS_exit, 0);
}

static volatile char selector;

static void emulate(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    selector = SYSCALL_DISPATCH_FILTER_ALLOW;
    CHECK(REGISTER(context, RAX) == SYS_getppid);
    REGISTER(context, RAX) = 42;
}

// As Wine does for a Windows program's calls.
CASE(dispatching) {
    handle(SIGSYS, emulate, 0);
    if (prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) != 0) exit(3);
    for (int round = 0; round < 300; round++) {
        selector = SYSCALL_DISPATCH_FILTER_BLOCK;
        LOADS(1000000);
        CHECK(syscall(SYS_getppid) == 42);
    }
}
