// Looks values up at random, through a table of pointers and in a flat table.
#include <stdio.h>
#include <stdlib.h>

enum { VALUES = 1 << 24, STEPS = 1 << 22 };

static inline unsigned long mix(unsigned long x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ul;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9ul >> 20;
}

__attribute__((noipa)) static long boxed(long **pointers) {
    long sum = 0;
    for (long n = 0; n < STEPS; n++) {
        long *value = pointers[mix(n) % VALUES]; // @pointer
        __asm__("" : "+r"(value));
        sum += *value; // @boxed
    }
    return sum;
}

__attribute__((noipa)) static long flat(long *values) {
    long sum = 0;
    for (long n = 0; n < STEPS; n++) sum += values[mix(n) % VALUES]; // @flat
    return sum;
}

int main(void) {
    long *values = malloc(VALUES * sizeof *values), **pointers = malloc(VALUES * sizeof *pointers);
    for (long n = 0; n < VALUES; n++) values[n] = n, pointers[n] = &values[mix(~n) % VALUES];
    printf("%ld %ld\n", boxed(pointers), flat(values));
}
