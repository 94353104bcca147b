// Programs with very many processes or mappings.
#include "cases.h"

static long resident_kib(pid_t pid) {
    char status[4096];
    read_task_file(pid, "status", status, sizeof status);
    return atol(strstr(status, "VmRSS:") + 6);
}

// `idle_children COUNT KIB` keeps so many children waiting, until its parent is no larger than that.
CASE(idle_children) {
    int count = atoi(arguments[2]), gate[2], started[2], status, ended = 0;
    CHECK(pipe(gate) == 0 && pipe(started) == 0);
    for (int n = 0; n < count; n++) {
        pid_t child = fork();
        CHECK(child >= 0);
        if (child > 0) {
            CHECK(read(started[0], &status, 1) == 1);
            continue;
        }
        LOADS(10); // @before_waiting
        CHECK(close(gate[1]) == 0 && write(started[1], "", 1) == 1 && read(gate[0], &status, 1) == 0);
        LOADS(20); // @after_waiting
        _exit(0);
    }
    while (resident_kib(getppid()) > atol(arguments[3])) usleep(10000);
    close(gate[1]);
    while (wait(&status) > 0) ended += status == 0;
    CHECK(ended == count);
    EXPECT("before_waiting", 10 * count, 0);
    EXPECT("after_waiting", 20 * count, 0);
}

CASE(size_of_parent) {
    printf("%ld", resident_kib(getppid()));
}

static long bytes_read(pid_t pid) {
    char path[64], text[512] = "";
    snprintf(path, sizeof path, "/proc/%d/io", pid);
    int fd = open(path, O_RDONLY);
    CHECK(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return atol(text + strlen("rchar:"));
}

// Maps, protects and calls a page for each function, as a simple JIT does. Prints how many bytes
// its parent has read for each.
CASE(many_mappings) {
    long count = atol(arguments[2]), before = bytes_read(getppid());
    for (long n = 0; n < count; n++) {
        char *code = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
        memcpy(code, "\xb8\1\0\0\0\xc3", 6);
        CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0 && ((int (*)(void))code)() == 1);
    }
    printf("%ld", (bytes_read(getppid()) - before) / count);
    // Each returns.
    EXPECT_GENERATED(count, 0);
}
