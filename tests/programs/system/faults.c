// Faults, reads and writes whose numbers are known.
//   faults touch PAGES     touches fresh pages in a thread and in a child, and prints getrusage's total
//   faults generated PAGES touches fresh pages from code that is in no file
//   faults copy FROM TO    reads FROM in pieces of 64 KiB, and writes its second piece to TO at 8192
//   faults serve FILE      for each line of input, touches the file's next 64 pages
//   faults rate PER_S      takes that many faults a second, for two seconds
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long page, pages;

static volatile char *fresh(long count) {
    void *memory = mmap(NULL, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) exit(1);
    madvise(memory, count * page, MADV_NOHUGEPAGE);
    return memory;
}

__attribute__((noinline)) static void *touch(void *unused) {
    volatile char *memory = fresh(pages);
    for (long at = 0, end = pages * page, step = page; at < end; at += step)
        memory[at] = 1; // @touch
    return unused;
}

static long faults(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static int touch_everywhere(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, touch, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) touch(NULL), _exit(0);
    wait(NULL);
    printf("faults ");
    printf("%ld\n", faults(RUSAGE_SELF) + faults(RUSAGE_CHILDREN));
    return 0;
}

static int touch_from_generated_code(void) {
#ifdef __x86_64__
    static const unsigned char store[] = {0xc6, 0x07, 0x01, 0xc3}; // movb $1, (%rdi); ret
#else
    static const unsigned store[] = {0x3900001f, 0xd65f03c0}; // strb wzr, [x0]; ret
#endif
    char *code = memcpy((void *)fresh(1), store, sizeof store);
    if (mprotect(code, page, PROT_READ | PROT_EXEC)) return 1;
    __builtin___clear_cache(code, code + sizeof store);
    volatile char *memory = fresh(pages);
    for (long at = 0; at < pages; at++) ((void (*)(volatile char *))code)(memory + at * page);
    return 0;
}

static int copy(const char *from, const char *to) {
    static char piece[64 << 10];
    int input = open(from, O_RDONLY), output = open(to, O_WRONLY | O_CREAT, 0644);
    while (read(input, piece, sizeof piece) > 0) {}
    if (pread(input, piece, sizeof piece, sizeof piece) < 0 || pwrite(output, piece, sizeof piece, 8192) < 0) return 1;
    return fsync(output) || open("/no/such/file", O_RDONLY) >= 0;
}

static int serve(const char *path) {
    char line[16];
    volatile char *data = mmap(NULL, 4096 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE, open(path, O_RDONLY), 0);
    for (long next = 0; puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin); next += 64)
        for (long at = next * page, end = at + 64 * page, step = page; at < end; at += step)
            data[at] = 1; // @serve
    return 0;
}

static int keep_rate(long rate) {
    enum { BATCH = 1000 };
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    volatile char *memory = fresh(BATCH);
    for (long done = 0; done < 2 * rate; done += BATCH) {
        for (long at = 0; at < BATCH; at++) memory[at * page] = 1;
        madvise((void *)memory, BATCH * page, MADV_DONTNEED);
        due.tv_nsec += 1000000000L / (rate / BATCH);
        due.tv_sec += due.tv_nsec / 1000000000L, due.tv_nsec %= 1000000000L;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    }
    printf("faults %ld\n", faults(RUSAGE_SELF));
    return 0;
}

int main(int argc, char **argv) {
    page = sysconf(_SC_PAGESIZE);
    if (argc == 3 && !strcmp(argv[1], "touch")) return pages = atol(argv[2]), touch_everywhere();
    if (argc == 3 && !strcmp(argv[1], "generated")) return pages = atol(argv[2]), touch_from_generated_code();
    if (argc == 4 && !strcmp(argv[1], "copy")) return copy(argv[2], argv[3]);
    if (argc == 3 && !strcmp(argv[1], "serve")) return serve(argv[2]);
    if (argc == 3 && !strcmp(argv[1], "rate")) return keep_rate(atol(argv[2]));
    return 2;
}
