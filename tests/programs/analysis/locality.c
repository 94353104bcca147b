// Arrays of known sizes, each used in one way by one function.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SWEPT (1 << 20)
#define PROBED (8 << 20)

__attribute__((noipa)) static uint64_t sweep(const volatile uint64_t *words) {
    uint64_t sum = 0;
    for (int lap = 0; lap < 64; lap++)
        for (size_t i = 0; i < SWEPT / 8; i++) sum += words[i];
    return sum;
}

__attribute__((noipa)) static uint64_t probe(const volatile uint64_t *words) {
    uint64_t sum = 0, state = 1;
    for (int i = 0; i < 4 << 20; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        sum += words[(state >> 32) % (PROBED / 8)];
    }
    return sum;
}

int main(void) {
    // Far enough apart to be told apart, and on whole pages.
    uint64_t *all = calloc(1, 64 << 20);
    if (!all) return 1;
    uint64_t *first = (uint64_t *)(((uintptr_t)all + 4095) & ~(uintptr_t)4095);
    printf("%lu\n", sweep(first) + probe(first + (32 << 20) / 8));
    free(all);
    return 0;
}
