// Sums a matrix by rows, or with -DSWAPPED by columns: the same loads and the same footprint.
// Build:  cc -O2 -g -fno-tree-vectorize order.c -o order
// Run:    ./order [SIDE [PASSES]]
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) static long sum(const long *cells, long side) {
    long total = 0;
#ifdef SWAPPED
    for (long x = 0; x < side; x++)
        for (long y = 0; y < side; y++)
#else
    for (long y = 0; y < side; y++)
        for (long x = 0; x < side; x++)
#endif
            total += cells[y * side + x]; // @sum
    return total;
}

int main(int argc, char **argv) {
    long side = argc > 1 ? atol(argv[1]) : 1024, passes = argc > 2 ? atol(argv[2]) : 4, total = 0;
    long *cells = malloc(side * side * sizeof *cells);
    for (long i = 0; i < side * side; i++) cells[i] = i; // @fill
    for (long pass = 0; pass < passes; pass++) {
        cells[0] = pass;
        total += sum(cells, side);
    }
    printf("%ld\n", total);
    return 0;
}
