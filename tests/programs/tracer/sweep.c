// Sweeps one array from two functions: `sweep PASSES [THREADS]`. Prints the array's address and size.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORDS = 1 << 17, MAX_THREADS = 8 };

static long *array, passes;

__attribute__((noipa)) long every_word(const volatile long *words) {
    long sum = 0;
    for (long i = 0; i < WORDS; i++)
        sum += words[i]; // @every_word
    return sum;
}

__attribute__((noipa)) long every_fourth(const volatile long *words) {
    long sum = 0;
    for (long i = 0; i < WORDS; i += 4)
        sum += words[i]; // @every_fourth
    return sum;
}

static void *sweep(void *unused) {
    for (long pass = 0; pass < passes; pass++)
        if (every_word(array) + every_fourth(array) != WORDS + WORDS / 4) abort();
    return unused;
}

int main(int argc, char **argv) {
    int threads = argc > 2 ? atoi(argv[2]) : 1;
    if (argc < 2 || threads > MAX_THREADS) return 2;
    passes = atol(argv[1]);
    array = aligned_alloc(64, WORDS * sizeof *array);
    for (long i = 0; i < WORDS; i++) array[i] = 1;
    printf("%lu %zu\n", (unsigned long)array, WORDS * sizeof *array);
    pthread_t others[MAX_THREADS];
    for (int i = 1; i < threads; i++) pthread_create(&others[i], NULL, sweep, NULL);
    sweep(NULL);
    for (int i = 1; i < threads; i++) pthread_join(others[i], NULL);
    return 0;
}
