// One helper, one table, two callers. hot() reads one address and has no memory cost; cold() has all of it.
#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))
enum { CELLS = 1 << 25, STEPS = 4000000 };

APART unsigned long work(unsigned long x) {
    for (volatile int n = 0; n < 60; n++) x = x * 6364136223846793005 + 1;
    return x;
}

APART long get(const long *table, unsigned long at) { return table[at % CELLS]; } // @get

APART long hot(const long *table) {
    unsigned long x = 1;
    for (int n = 0; n < STEPS; n++) x = work(x + get(table, 0)); // @hot
    return x;
}

APART long cold(const long *table) {
    unsigned long x = 1;
    for (int n = 0; n < STEPS; n++) x = work(x + get(table, x >> 30)); // @cold
    return x;
}

int main(void) {
    long *table = malloc(sizeof *table * CELLS);
    for (long n = 0; n < CELLS; n++) table[n] = n;
    printf("%ld\n", (hot(table) + cold(table)) & 1);
}
