// A long-running program to attach to. It checks its own work all the time, and answers each line
// of input once every part of it has made progress. It ends with its input.
//
// `service serve lenient` forgives what a tracer that is killed in mid-step cannot undo: one early
// return from a wait, and a handler that sees an address in the tracer's code.
#include "cases.h"
#include <sys/epoll.h>
#include <sys/prctl.h>

enum { TABLE = 1 << 16 };

extern char __executable_start[], etext[];
static long table[TABLE];
static volatile long rounds, signals;
static volatile int summing, lenient;

APART static long sum_table(const volatile long *values) {
    long sum = 0;
    for (long i = 0; i < TABLE; i++)
        sum += values[i]; // @serving
    return sum;
}

static void *serve(void *unused) {
    mask(SIG_UNBLOCK, SIGALRM);
    for (;; rounds++) {
        summing = 1;
        CHECK(sum_table(table) == (long)TABLE * (TABLE - 1) / 2);
        summing = 0;
        if (rounds % 64 == 0) sched_yield();
    }
    return unused;
}

static void tick(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    char *at = (char *)REGISTER(context, RIP);
    CHECK(lenient || !summing || (at >= __executable_start && at < etext));
    signals++;
    ualarm(3000, 0);
}

static void *idle(void *unused) {
    struct epoll_event event;
    for (int poller = epoll_create1(0);;) CHECK(epoll_wait(poller, &event, 1, 50) == 0 || (lenient && errno == EINTR));
    return unused;
}

static void *brief(void *result) {
    return result;
}

CASE(serve) {
    // Where Yama restricts ptrace to ancestors, this admits the test's other children.
    prctl(PR_SET_PTRACER, getppid());
    lenient = arguments[2] != NULL;
    for (long i = 0; i < TABLE; i++) table[i] = i;
    mask(SIG_BLOCK, SIGALRM);
    // A child's end must not be what interrupts the idle thread.
    mask(SIG_BLOCK, SIGCHLD);
    handle(SIGALRM, tick, SA_RESTART);
    ualarm(3000, 0);
    start(serve, NULL);
    start(idle, NULL);
    puts("ready");
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        for (long r = rounds, s = signals; rounds < r + 500 || signals < s + 5;) usleep(1000);
        CHECK(join(start(brief, line)) == line);
        pid_t child = fork();
        if (child == 0) _exit(sum_table(table) > 0);
        CHECK(reap(child) == 1);
        printf("served %s", line);
    }
    CHECK(feof(stdin));
}
