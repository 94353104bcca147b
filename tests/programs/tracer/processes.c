// Every way to start a child or replace a program, and what a process can see of itself.
#include "cases.h"
#include <dirent.h>
#include <spawn.h>
#include <sys/personality.h>
#include <sys/resource.h>

APART static void work(void) {
    LOADS(10000); // @work
}

static void expect_work(long times) {
    EXPECT("work", 10000 * times, 0);
}

// What the other cases start or become.
CASE(work) {
    work();
    expect_work(1);
    puts("worked");
    exit(7);
}

static void become_worker(void) {
    execl(arguments[0], arguments[0], "work", NULL);
    _exit(98);
}

// Counts from before a fork belong to the parent alone.
CASE(fork_tree) {
    work();
    pid_t root = getpid();
    for (int level = 0; level < 4; level++) {
        CHECK(fork() >= 0);
        work();
    }
    for (int status; wait(&status) > 0;) CHECK(status == 0);
    if (getpid() == root) expect_work(1 + 2 + 4 + 8 + 16);
}

// Both sides reach new code at once, and each must get its own.
CASE(fork_and_diverge) {
    for (int i = 0; i < 20; i++) {
        char text[64];
        pid_t child = fork();
        snprintf(text, sizeof text, child ? "%.*e" : "%.*f", i, 0.5);
        CHECK(i == 0 || strtod(text, NULL) == 0.5);
        work();
        if (child == 0) _exit(i);
        CHECK(reap(child) == i);
    }
    expect_work(40);
}

static void *fork_often(void *unused) {
    for (int i = 0; i < 10; i++) {
        pid_t child = fork();
        work();
        if (child == 0) _exit(0);
        CHECK(reap(child) == 0);
    }
    return unused;
}

CASE(fork_from_threads) {
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) threads[i] = start(fork_often, NULL);
    for (int i = 0; i < 3; i++) join(threads[i]);
    expect_work(3 * 10 * 2);
}

CASE(vfork) {
    static volatile int visits;
    while (visits < 4) {
        pid_t child = vfork();
        if (child == 0) {
            work();
            if (++visits % 2) become_worker();
            _exit(7);
        }
        work();
        CHECK(reap(child) == 7);
    }
    expect_work(8);
}

CASE(posix_spawn) {
    char *command[] = {arguments[0], "work", NULL};
    pid_t child;
    for (int i = 0; i < 3; i++) {
        CHECK(posix_spawn(&child, "./missing", NULL, NULL, command, environ) == ENOENT);
        CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0 && reap(child) == 7);
        work();
    }
    CHECK(WEXITSTATUS(system("exit 9")) == 9);
    expect_work(3);
}

CASE(exec) {
    work();
    CHECK(execl("./missing", "missing", NULL) == -1 && errno == ENOENT);
    work();
    expect_work(2);
    become_worker();
}

CASE(exec_by_descriptor) {
    char *command[] = {"renamed", "work", NULL}, *environment[] = {NULL};
    fexecve(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), command, environment);
}

static void *exec_from_here(void *unused) {
    wait_until_asleep_in(getpid(), SYS_pause);
    work();
    expect_work(2);
    become_worker();
    return unused;
}

CASE(exec_from_a_thread) {
    work();
    start(exec_from_here, NULL);
    pause();
}

static void *work_in_thread(void *unused) {
    work();
    return unused;
}

static void start_thread_and_child(void) {
    join(start(work_in_thread, NULL));
    pid_t child = fork();
    if (child == 0) _exit(work_in_thread(NULL) != NULL);
    CHECK(reap(child) == 0);
}

CASE(close_every_descriptor) {
    expect_work(2);
    if (syscall(SYS_close_range, 0, ~0U, 0) != 0)
        for (long fd = sysconf(_SC_OPEN_MAX); fd >= 0; fd--) close(fd);
    start_thread_and_child();
    for (int fd = 0; fd < 8; fd++) CHECK(open("/dev/null", O_RDWR) == fd);
    become_worker();
}

CASE(no_descriptor_to_spare) {
    expect_work(2);
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 3;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    start_thread_and_child();
}

static int count_entries(const char *path) {
    int count = 0;
    DIR *directory = opendir(path);
    for (struct dirent *entry; (entry = readdir(directory));) count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

CASE(surroundings) {
    char path[4096] = "";
    CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0 && wait(NULL) == -1 && errno == ECHILD);
    printf("%s, personality %x\n", path, personality(0xffffffff));
    printf("%d descriptors, %d threads\n", count_entries("/proc/self/fd"), count_entries("/proc/self/task"));
    for (char **word = arguments; *word; word++) printf("[%s]\n", *word);
    // A digest, so that a failure does not copy the environment into a log.
    uint64_t digest = 0;
    for (char **entry = environ; *entry; entry++) {
        uint64_t hash = 0;
        for (char *letter = *entry; *letter; letter++) hash = hash * 131 + *letter;
        digest += hash;
    }
    printf("environment %lx\n", digest);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit;
        CHECK(getrlimit(resource, &limit) == 0);
        printf("limit %d: %lu\n", resource, limit.rlim_cur);
    }
    cpu_set_t processors;
    CHECK(sched_getaffinity(0, sizeof processors, &processors) == 0);
    printf("%d processors, priority %d\n", CPU_COUNT(&processors), getpriority(PRIO_PROCESS, 0));
    char *heap = sbrk(64 << 20);
    CHECK(heap != (void *)-1);
    heap[(64 << 20) - 1] = 1;
    work();
    expect_work(1);
}

static volatile int released;

static void *work_until_released(void *unused) {
    while (!released) work();
    return unused;
}

// The handler is entered under the tracer and returns after the tracer has gone.
static void wait_for_release(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    close(open("waiting", O_CREAT | O_WRONLY, 0666));
    // The sandbox's removal releases it too, should the test fail.
    while (access("release", F_OK) != 0 && access("waiting", F_OK) == 0) usleep(2000);
    released = 1;
}

CASE(leave_a_daemon) {
    if (fork() == 0) {
        setsid();
        pthread_t busy = start(work_until_released, NULL);
        handle(SIGUSR1, wait_for_release, 0);
        raise(SIGUSR1);
        join(busy);
        start_thread_and_child();
        CHECK(system("grep TracerPid /proc/$PPID/status > draft && mv draft survived") == 0);
        _exit(0);
    }
    while (access("waiting", F_OK) != 0) usleep(1000);
    LOADS(100); // @daemon_parent
    EXPECT("daemon_parent", 100, 0);
}
