// Each case chases pointers through 128 MiB, but reaches the chase in its own way.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define APART __attribute__((noinline, noipa))
enum { CELLS = 1 << 24, STEPS = 600000, KEYS = 40000 };

long twin(const long *values);
static long *next;

static inline __attribute__((always_inline)) long hop(long at) { return next[at]; } // @hop

APART static long walk(long at, long steps) {
    while (steps--) at = hop(at); // @walk
    return at;
}

APART static long by_tail_call(long at) { return walk(at, STEPS); } // @tail

APART static long recurse(long at, int depth) {
    if (!depth) return walk(at, STEPS) + 1; // @bottom
    volatile long result = recurse(at, depth - 1); // @recursion
    return result;
}

static long cursor;

static int compare(const void *a, const void *b) {
    cursor = walk(cursor, 2); // @callback
    return *(const int *)a - *(const int *)b;
}

static void *chasing_thread(void *result) {
    *(long *)result = walk(3, STEPS);
    return NULL;
}

APART static long far_walk(long at, long steps) {
    while (steps--) at = next[at];
    return at;
}

APART static long by_pointer(long at) { return far_walk(at, STEPS); } // @pointed
static long (*volatile pointer)(long) = by_pointer;

static void *cached_thread(void *result) {
    for (long n = 0; n < 20 * STEPS; n++) *(long *)result += walk(3, 2);
    return NULL;
}

int main(void) {
    next = malloc(sizeof *next * CELLS);
    for (long n = 0; n < CELLS; n++) next[n] = (n * 1664525 + 1013904223) % CELLS;
    long sum = by_tail_call(1); // @first
    sum += recurse(2, 40); // @second
    sum += pointer(5); // @pointer
    static int keys[KEYS];
    for (int n = 0; n < KEYS; n++) keys[n] = next[n];
    qsort(keys, KEYS, sizeof *keys, compare); // @sort
    void *(*bodies[])(void *) = {chasing_thread, cached_thread};
    for (int n = 0; n < 2; n++) {
        pthread_t thread;
        long result = 0;
        pthread_create(&thread, NULL, bodies[n], &result);
        pthread_join(thread, NULL);
        sum += result;
    }
    printf("%ld\n", sum + cursor + twin(next));
}
