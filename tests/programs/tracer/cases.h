// A program that includes this is a set of named cases: `./program CASE` runs one.
//
// A case checks its own behaviour with CHECK, and states what a tracer must have counted with
// EXPECT, beside the code that makes it so. The statements go to the file `expectations` rather
// than to the output, since some depend on timing and the output must equal the native run's.
// Statements about one line add up, also across processes.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif
// The body is all assembly, so a marked line holds no instruction of the compiler's.
#define NAKED __attribute__((naked)) APART
// Named from assembly.
#define USED __attribute__((used))
#define UNUSED __attribute__((unused))
#define REGISTER(context, name) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_##name])

enum { PAGE = 4096 };

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

__attribute__((noreturn)) static inline void fail(const char *file, int line, const char *text) {
    dprintf(2, "%s:%d: check failed: %s (errno %d)\n", file, line, text, errno);
    _exit(99);
}

// Exactly n loads, a constant. The line number keeps the compiler from merging two uses.
USED static long words[256] __asm__("words");
#define LOADS(n)                                                                       \
    __asm__ volatile("lea words(%%rip), %%rax; mov %0, %%ecx\n"                        \
                     "1: movzbl %%cl, %%edx; mov (%%rax,%%rdx,8), %%rdx\n"             \
                     "dec %%ecx; jnz 1b # %c1"                                         \
                     :                                                                 \
                     : "i"(n), "i"(__LINE__)                                           \
                     : "rax", "rcx", "rdx", "cc", "memory")

// One load and one store. However the thread ends, the counter says how often it ran.
#define INCREMENT(counter) __asm__ volatile("incq (%0) # %c1" ::"r"(counter), "i"(__LINE__) : "cc", "memory")

APART UNUSED static void state(const char *kind, const char *file, const char *mark, long a, long b) {
    char text[256];
    const char *slash = strrchr(file, '/');
    int length = snprintf(text, sizeof text, "%s %s %s %ld %ld\n", kind, slash ? slash + 1 : file, mark, a, b);
    int fd = open("expectations", O_WRONLY | O_APPEND | O_CREAT, 0666);
    CHECK(fd >= 0 && write(fd, text, length) == length);
    close(fd);
}

#define EXPECT_IN(file, mark, loads, stores) state("counts", file, mark, loads, stores)
#define EXPECT(mark, loads, stores) EXPECT_IN(__FILE__, mark, loads, stores)
// The sum over all code that comes from no file.
#define EXPECT_GENERATED(loads, stores) state("generated", "-", "-", loads, stores)
// The line has sampled accesses, and they all lie in this range.
#define EXPECT_WITHIN(mark, start, bytes) state("within", __FILE__, mark, (long)(start), bytes)

static inline char *map(size_t bytes, int protection, int flags) {
    void *memory = mmap(NULL, bytes, protection, flags | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return (char *)memory;
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = flags | SA_SIGINFO;
    CHECK(sigaction(number, &action, NULL) == 0);
}

static inline void mask(int how, int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

// One SIGALRM after a delay that varies with n. A periodic timer could starve a slow tracer.
static inline void alarm_soon(long n) {
    struct itimerval timer = {{0, 0}, {0, 1 + n * 37 % 300}};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static inline pthread_t start(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

// The child's exit code, or 128 + the signal that ended it.
static inline int reap(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline void read_task_file(pid_t thread, const char *name, char *text, size_t size) {
    snprintf(text, size, "/proc/%d/task/%d/%s", thread, thread, name);
    int fd = open(text, O_RDONLY);
    ssize_t length = read(fd, text, size - 1);
    CHECK(length > 0);
    text[length] = 0;
    close(fd);
}

static inline void wait_until_asleep_in(pid_t thread, long system_call) {
    for (char text[1024];; usleep(500)) {
        read_task_file(thread, "syscall", text, sizeof text);
        if (text[0] == 'r' || atol(text) != system_call) continue;
        read_task_file(thread, "stat", text, sizeof text);
        if (strrchr(text, ')')[2] == 'S') return;
    }
}

static struct {
    const char *name;
    void (*body)(void);
} cases[32];
static int case_count;
static char **arguments;

#define CASE(id)                                               \
    static void case_##id(void);                               \
    __attribute__((constructor)) static void add_##id(void) {  \
        cases[case_count].name = #id;                          \
        cases[case_count++].body = case_##id;                  \
    }                                                          \
    static void case_##id(void)

int main(int argc, char **argv) {
    arguments = argv;
    // Output must neither be lost in a crash nor be written twice after a fork.
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 0; argc > 1 && i < case_count; i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].body();
            return 0;
        }
    }
    for (int i = 0; i < case_count; i++) fprintf(stderr, "usage: %s %s\n", argv[0], cases[i].name);
    return 2;
}
