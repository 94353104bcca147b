// cc -O2 -g -fopenmp. The compiler moves the loop into a function of its own; it still belongs to `scale`.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void scale(double *values, long count) {
#pragma omp parallel for num_threads(2)
    for (long n = 0; n < count; n++) values[n] *= 1.5; // @body
}

int main(void) {
    long count = 1 << 24;
    double *values = calloc(count, sizeof *values);
    for (int round = 0; round < 4; round++) scale(values, count); // @call
    printf("%f\n", values[5]);
}
