// Each finding, in a function named after it, and in a twin that follows the remedy.
// Run: ./findings NAME      prints the seconds of NAME and of NAME_repaired
#define _GNU_SOURCE
#include "apart.h"
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define KERNEL __attribute__((noipa)) static uint64_t

enum { WORDS = 1 << 25, STEPS = 1 << 21 };

static uint64_t *words;

static inline uint64_t mix(uint64_t x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ull;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9ull >> 20;
}

static inline uint64_t digest(uint64_t value) {
    for (int round = 0; round < 16; round++) value = mix(value);
    return value;
}

// Links `count` nodes, `step` words apart, into one ring.
static void link_ring(long count, long step, int shuffled) {
    for (long i = 0; i < count; i++) words[i * step] = (shuffled ? i : (i + 1) % count) * step;
    for (long i = count - 1; shuffled && i > 0; i--) {
        uint64_t j = mix(i) % i, kept = words[i * step];
        words[i * step] = words[j * step];
        words[j * step] = kept;
    }
}

#define WALK(name, steps)                                  \
    KERNEL name(void) {                                    \
        uint64_t at = 0;                                   \
        for (long i = 0; i < steps; i++) at = words[at];   \
        return at;                                         \
    }
WALK(pointer_chase, STEPS)
WALK(pointer_chase_repaired, STEPS)
WALK(tlb_bound, 4 * STEPS)
WALK(tlb_bound_repaired, 4 * STEPS)
WALK(small_pages, 4 * STEPS)
WALK(small_pages_repaired, 4 * STEPS)

// The same ring in fresh memory, for which huge pages are asked.
static void link_on_huge_pages(void) {
    words = aligned_alloc(2 << 20, WORDS * sizeof *words);
    madvise(words, WORDS * sizeof *words, MADV_HUGEPAGE);
    link_ring(4096, 7688, 1);
}

#define MATRIX_SUM(name, passes, outer, inner, index)      \
    KERNEL name(void) {                                    \
        uint64_t sum = 0;                                  \
        for (long pass = 0; pass < passes; pass++)         \
            for (long x = 0; x < outer; x++)               \
                for (long y = 0; y < inner; y++) sum = sum * 3 + words[index]; \
        return sum;                                        \
    }
MATRIX_SUM(large_stride, 1, 4000, 8000, y * 4000 + x)
MATRIX_SUM(large_stride_repaired, 1, 8000, 4000, x * 4000 + y)
MATRIX_SUM(set_conflicts, 2000, 64, 256, y * 8192 + x)
MATRIX_SUM(set_conflicts_repaired, 2000, 64, 256, y * 8200 + x)
MATRIX_SUM(partial_lines, 8, 1, WORDS / 8, y * 8)
MATRIX_SUM(partial_lines_repaired, 8, 1, WORDS / 8, y)

typedef uint64_t Pair __attribute__((vector_size(16)));

#define PASSES(name, block)                                                \
    KERNEL name(void) {                                                    \
        Pair sum = {0, 0}, *all = (Pair *)words;                           \
        for (Pair *first = all; first < all + WORDS / 2; first += block)   \
            for (int pass = 0; pass < 16; pass++)                          \
                for (Pair *p = first; p < first + block; p += 4)           \
                    sum += (p[0] ^ p[1]) + (p[2] ^ p[3]) + pass;           \
        return sum[0] + sum[1];                                            \
    }
PASSES(bandwidth_bound, WORDS / 2)
PASSES(bandwidth_bound_repaired, 256)

#define PROBE(name, ahead)                                                   \
    KERNEL name(void) {                                                      \
        uint64_t sum = 0;                                                    \
        for (long i = 0; i < STEPS; i++) {                                   \
            if (ahead) __builtin_prefetch(&words[mix(i + ahead) % WORDS]);   \
            sum += digest(words[mix(i) % WORDS]);                            \
        }                                                                    \
        return sum;                                                          \
    }
PROBE(exposed_misses, 0)
PROBE(exposed_misses_repaired, 16)

#define GATHER(name, index)                                      \
    KERNEL name(void) {                                          \
        uint64_t sum = 0;                                        \
        for (long i = 0; i < WORDS / 2; i++) sum += words[index]; \
        return sum;                                              \
    }
GATHER(scattered_misses, mix(i) % WORDS)
GATHER(scattered_misses_repaired, 2 * i + mix(i) % 2)

enum { LAP = 1 << 16, LAPS = 8 * STEPS / LAP };

#define COUNTERS(name, distance)                                                       \
    __attribute__((noipa)) static void *name##_left(void *counter) {                   \
        move_to_processor(1);                                                          \
        for (long lap = 0; lap < LAPS; lap++, meet())                                  \
            for (long i = 0; i < LAP; i++) __sync_fetch_and_add((long *)counter, 1);   \
        return NULL;                                                                   \
    }                                                                                  \
    KERNEL name(void) {                                                                \
        pthread_t other;                                                               \
        pthread_create(&other, NULL, name##_left, words);                              \
        move_to_processor(0);                                                          \
        for (long lap = 0; lap < LAPS; lap++, meet())                                  \
            for (long i = 0; i < LAP; i++) __sync_fetch_and_add(&words[distance], 2);  \
        return pthread_join(other, NULL);                                              \
    }
COUNTERS(false_sharing, 1) // @false_sharing
COUNTERS(false_sharing_repaired, 32)
COUNTERS(true_sharing, 0)
COUNTERS(true_sharing_repaired, 32)

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

volatile uint64_t sink;

#define TIME(name, prepare)                        \
    {                                              \
        prepare;                                   \
        double start = now();                      \
        sink += name();                            \
        printf("%s %.6f\n", #name, now() - start); \
    }
#define TWINS(name, prepare, prepare_repaired)     \
    if (argc == 1 || !strcmp(argv[1], #name)) {    \
        TIME(name, prepare)                        \
        TIME(name##_repaired, prepare_repaired)    \
    }

int main(int argc, char **argv) {
    words = aligned_alloc(4096, WORDS * sizeof *words);
    for (long i = 0; i < WORDS; i++) words[i] = i;
    TWINS(pointer_chase, link_ring(STEPS, 16, 1), link_ring(STEPS, 1, 0))
    TWINS(tlb_bound, link_ring(4096, 7688, 1), link_ring(4096, 1, 1))
    TWINS(large_stride, , )
    TWINS(set_conflicts, , )
    TWINS(partial_lines, , )
    TWINS(bandwidth_bound, , )
    TWINS(exposed_misses, , )
    TWINS(scattered_misses, , )
    TWINS(false_sharing, , )
    TWINS(true_sharing, , )
    TWINS(small_pages, link_ring(4096, 7688, 1), link_on_huge_pages())
    return 0;
}
