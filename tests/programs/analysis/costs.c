// Kernels for checking costs against the stopwatch.
// Run: ./costs [NAME...]      prints "NAME seconds" for each kernel
// With HOT=1 the same instructions run on data that fits L1, so a kernel's true cost is the
// difference between its two times. Every index passes through a mask, which HOT=1 narrows.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noipa)) static uint64_t

enum { WORDS = 1 << 24, SIDE = 512, OPS = 1 << 21 };

static uint64_t *words, *links;
static uint32_t *keys;
static int hot;

static uint64_t mask(uint64_t count) { return (hot && count > 1024 ? 1024 : count) - 1; }

static inline uint64_t mix(uint64_t x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ull;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9ull >> 20;
}

#define MULTIPLY(name, x, y, z)                                                      \
    KERNEL name(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t pitch) {             \
        for (long x = 0; x < SIDE; x++)                                              \
            for (long y = 0; y < SIDE; y++)                                          \
                for (long z = 0; z < SIDE; z++)                                      \
                    c[i * pitch + j] += a[i * pitch + k] * b[k * pitch + j];         \
        return c[0];                                                                 \
    }
MULTIPLY(multiply_ijk, i, j, k)
MULTIPLY(multiply_ikj, i, k, j)
MULTIPLY(multiply_jki, j, k, i)

KERNEL binary_search(const uint64_t *a, uint64_t m) {
    uint64_t sum = 0;
    for (long i = 0; i < OPS / 8; i++) {
        uint64_t key = mix(i + sum) % WORDS, at = 0;
        for (uint64_t half = WORDS / 2; half; half /= 2) {
            uint64_t probe = at + half;
            at += half & -(uint64_t)((a[probe & m] | (probe & ~m)) <= key);
        }
        sum += at;
    }
    return sum;
}

KERNEL btree(const uint64_t *a, uint64_t m) {
    uint64_t sum = 0;
    for (long i = 0; i < OPS / 4; i++) {
        uint64_t node = 0, key = mix(i);
        for (int level = 0; level < 7; level++, key >>= 3) {
            uint64_t all = 0;
            for (int slot = 0; slot < 8; slot++) all += a[(node * 8 + slot) & m];
            node = node * 8 + 1 + (key + all) % 8;
        }
        sum += node;
    }
    return sum;
}

KERNEL hash_join(const uint64_t *table, const uint64_t *rows, uint64_t m) {
    uint64_t sum = 0;
    for (long i = 0; i < OPS; i++) {
        uint64_t hash = mix(i), row = table[hash & m];
        if (mix(row + i) & 1) sum += rows[(row * 8 + 1) & m];
    }
    return sum;
}

KERNEL sparse_matrix(const uint64_t *x, const uint32_t *columns, uint64_t m, uint64_t all) {
    uint64_t sum = 0;
    for (long row = 0; row < OPS / 2; row++)
        for (long i = row * 16; i < row * 16 + 16; i++) sum += x[columns[i & all] & m] * i;
    return sum;
}

KERNEL graph_search(const uint64_t *edges, uint64_t *seen, uint64_t m) {
    uint64_t queue[256], sum = 0;
    for (int i = 0; i < 256; i++) queue[i] = mix(i);
    for (long i = 0; i < OPS; i++) {
        uint64_t vertex = queue[i & 255], next = 0;
        for (int edge = 0; edge < 4; edge++) {
            next = mix(edges[(vertex * 4 + edge) & m] + i);
            sum += seen[next & m >> 3];
        }
        queue[i & 255] = next;
    }
    return sum;
}

#define HISTOGRAM(name)                                      \
    KERNEL name(uint64_t *counts, uint64_t m) {              \
        for (long i = 0; i < 8L * OPS; i++) counts[mix(i) & m]++; \
        return counts[0];                                    \
    }
HISTOGRAM(histogram_small)
HISTOGRAM(histogram_medium)
HISTOGRAM(histogram_large)

#define FIELD_SUM(name, step)                                \
    KERNEL name(const uint64_t *a, uint64_t m) {             \
        uint64_t sum = 0;                                    \
        for (long i = 0; i < 16L * OPS; i++) sum += a[i * step & m]; \
        return sum;                                          \
    }
FIELD_SUM(array_of_structs, 16)
FIELD_SUM(struct_of_arrays, 1)

KERNEL triad(uint64_t *a, const uint64_t *b, const uint64_t *c, uint64_t m) {
    for (long i = 0; i < 32L * OPS; i++) a[i & m] = b[i & m] + 3 * c[i & m];
    return a[0];
}

KERNEL stencil(uint64_t *out, const uint64_t *in, long pitch) {
    for (int pass = 0; pass < 8; pass++)
        for (long y = 1; y < 8191; y++)
            for (long x = 1; x < 1000; x++)
                out[y * pitch + x] = in[(y - 1) * pitch + x] + in[y * pitch + x - 1] +
                                     in[y * pitch + x + 1] + in[(y + 1) * pitch + x];
    return out[1];
}

KERNEL transpose(uint64_t *out, const uint64_t *in, long pitch, long step) {
    for (int pass = 0; pass < 2; pass++)
        for (long y = 0; y < 2800; y++)
            for (long x = 0; x < 2800; x++) out[x * pitch + y * step] = in[y * pitch + x * step];
    return out[1];
}

#define CHASE(name, steps)                                   \
    KERNEL name(const uint64_t *a, uint64_t m) {             \
        uint64_t at = 0;                                     \
        for (long i = 0; i < steps; i++) at = mix(a[at & m] + i); \
        return at;                                           \
    }
CHASE(chase_l2, 8L * OPS)
CHASE(chase_l3, 2L * OPS)
CHASE(chase_memory, OPS / 2)

KERNEL four_chases(const uint64_t *a, uint64_t m) {
    uint64_t p = 0, q = 1, r = 2, s = 3;
    for (long i = 0; i < OPS / 2; i++) {
        p = mix(a[p & m] + i), q = mix(a[q & m] + i + OPS);
        r = mix(a[r & m] + i + 2 * OPS), s = mix(a[s & m] + i + 3 * OPS);
    }
    return p + q + r + s;
}

KERNEL checksum(const uint64_t *a, uint64_t m) {
    uint64_t sum = 0;
    for (long i = 0; i < WORDS; i++) sum = mix(sum + a[i & m]);
    return sum;
}

KERNEL prefetched(const uint64_t *a, const uint32_t *order, uint64_t m, uint64_t all) {
    uint64_t sum = 0;
    for (long i = 0; i < OPS; i++) {
        __builtin_prefetch(&a[order[(i + 16) & all] & m]);
        uint64_t value = a[order[i & all] & m];
        for (int round = 0; round < 12; round++) value = mix(value);
        sum += value;
    }
    return sum;
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static int wanted(const char *name, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (!strcmp(argv[i], name)) return 1;
    return argc == 1;
}

volatile uint64_t sink;

#define RUN(name, ...)                             \
    if (wanted(#name, argc, argv)) {               \
        double start = now();                      \
        sink += name(__VA_ARGS__);                 \
        printf("%s %.6f\n", #name, now() - start); \
    }

int main(int argc, char **argv) {
    hot = getenv("HOT") != NULL;
    words = malloc(WORDS * sizeof *words);
    links = malloc(WORDS * sizeof *links);
    keys = malloc(WORDS * sizeof *keys);
    for (long i = 0; i < WORDS; i++) words[i] = i, links[i] = keys[i] = mix(i);
    uint64_t all = mask(WORDS), *half = links + WORDS / 2 + 1040, pitch = hot ? 1 : SIDE;
    RUN(binary_search, words, all)
    RUN(btree, links, all)
    RUN(hash_join, links, words, all)
    RUN(sparse_matrix, words, keys, mask(1 << 19), all)
    RUN(graph_search, links, words, all)
    RUN(array_of_structs, words, all)
    RUN(struct_of_arrays, words, all)
    RUN(chase_l2, links, mask(1 << 15))
    RUN(chase_l3, links, mask(1 << 19))
    RUN(chase_memory, links, all)
    RUN(four_chases, links, all)
    RUN(checksum, words, all)
    RUN(prefetched, words, keys, all, all)
    RUN(histogram_small, words, mask(1 << 14))
    RUN(histogram_medium, words, mask(1 << 19))
    RUN(histogram_large, words, all)
    RUN(triad, words + 80, links, half, mask(WORDS / 4))
    RUN(stencil, words + 80, links, hot ? 0 : 1000)
    RUN(transpose, words, links, hot ? 0 : 2808, !hot)
    RUN(multiply_ijk, links, half, words + 80, pitch)
    RUN(multiply_ikj, links, half, words + 80, pitch)
    RUN(multiply_jki, links, half, words + 80, pitch)
    return 0;
}
