// What the C and C++ programs of the prefetch benchmark share.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline uint64_t next_random(void) {
    static uint64_t state = 88172645463325252ull;
    state ^= state << 13;
    state ^= state >> 7;
    return state ^= state << 17;
}

static inline uint64_t digest(uint64_t value, int rounds) {
    for (int round = 0; round < rounds; round++) value = (value ^ value >> 31) * 0xbf58476d1ce4e5b9ull;
    return value;
}

static inline double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

// The result goes to standard output, and the seconds since `start` to standard error.
static inline void finish(uint64_t result, double start) {
    fprintf(stderr, "seconds %.6f\n", now() - start);
    printf("%lu\n", result);
}
