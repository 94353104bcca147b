// Data of every kind, each with a number of loads that follows from the source.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noipa))
enum { WORDS = 1 << 17, BYTES = WORDS * 8, LAPS = 16 };

long table[WORDS]; // @table
volatile long sink;

APART static void sweep(long *words, long count, int laps) {
    const volatile long *each = words;
    long sum = 0;
    for (int lap = 0; lap < laps; lap++)
        for (long i = 0; i < count; i++) sum += each[i]; // @sweep
    sink = sum;
}

APART static void *checked(size_t bytes) {
    void *block = malloc(bytes); // @wrapper
    if (!block) abort();
    return block;
}

static void kinds(const char *path) {
    long *plain = malloc(BYTES);            // @malloc
    long *zeroed = calloc(WORDS, 8);        // @calloc
    long *first = checked(BYTES);           // @first
    long *second = checked(BYTES);          // @second
    long *aligned = aligned_alloc(64, BYTES); // @aligned
    long *stored;
    if (posix_memalign((void **)&stored, 4096, BYTES)) abort(); // @stored
    long *grown = checked(16);
    grown = realloc(grown, BYTES); // @realloc
    long *mapped = mmap(0, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); // @mmap
    int descriptor = open(path, O_RDWR | O_CREAT, 0600);
    if (ftruncate(descriptor, BYTES)) abort();
    long *file = mmap(0, BYTES, PROT_READ, MAP_SHARED, descriptor, 0); // @file
    long local[WORDS];
    memset(local, 0, 64);
    long *all[] = {plain, zeroed, first, second, aligned, stored, grown, mapped, file, table, local};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) sweep(all[i], WORDS, LAPS);
}

// Blocks of two lines take turns at one address, many times within each burst.
APART static void *reuse(void *unused) {
    for (long round = 0; round < 30000; round++) {
        long *brief = malloc(80); // @brief
        sweep(brief, 10, 4);
        free(brief);
        long *longer = malloc(80); // @longer
        sweep(longer, 10, 12);
        free(longer);
    }
    return unused;
}

APART static void *worker(void *shared) {
    long *own = malloc(BYTES); // @own
    sweep(own, WORDS, LAPS);
    sweep(shared, WORDS, LAPS);
    return reuse(0);
}

static void threads(void) {
    long *shared = malloc(BYTES); // @shared
    pthread_t all[3];
    for (int i = 0; i < 3; i++) pthread_create(&all[i], 0, worker, shared);
    for (int i = 0; i < 3; i++) pthread_join(all[i], 0);
    if (fork() == 0) {
        sweep(shared, WORDS, 3 * LAPS);
        _exit(0);
    }
    wait(0);
}

struct arena {
    char *next;
};

APART static void *take(struct arena *arena, size_t bytes) {
    arena->next += bytes;
    return arena->next - bytes;
}

static void arenas(void) {
    char *chunk = malloc(2 * BYTES); // @chunk
    struct arena arena = {chunk};
    long *keys = take(&arena, BYTES);   // @keys
    long *values = take(&arena, BYTES); // @values
    sweep(keys, WORDS, LAPS);
    sweep(values, WORDS, 2 * LAPS);
}

struct body {
    double position[3];
    double mass;
    struct body *next;
    char name[24];
};

APART static double weigh(const struct body *bodies, long count) {
    double sum = 0;
    for (long i = 0; i < count; i++) sum += bodies[i].mass; // @weigh
    return sum;
}

static void fields(void) {
    struct body *bodies = calloc(WORDS, sizeof *bodies); // @bodies
    for (int lap = 0; lap < LAPS; lap++) sink = weigh(bodies, WORDS);
}

APART static void small(void) {
    sweep(table, 512, 8192); // @small
    sink = 0;
}

APART static void large(int depth, long *words) {
    if (depth > 0)
        large(depth - 1, words);
    else
        sweep(words, 16 * WORDS, 4);
    sink = 0;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    if (!strcmp(argv[1], "kinds")) kinds(argv[2]);
    if (!strcmp(argv[1], "reuse")) reuse(0);
    if (!strcmp(argv[1], "threads")) threads();
    if (!strcmp(argv[1], "arenas")) arenas();
    if (!strcmp(argv[1], "fields")) fields();
    if (!strcmp(argv[1], "contexts")) {
        small();
        large(50, memset(checked(16 * BYTES), 1, 16 * BYTES));
    }
    return 0;
}
