// A scratch buffer made anew for each request; with an argument it is reused. Nine tenths of the time is page faults.
#include <stdio.h>
#include <stdlib.h>

enum { SIZE = 48 << 20 };

__attribute__((noinline)) long serve(long *buffer, int request) {
    for (long n = 0; n < SIZE / 8; n++) buffer[n] = n ^ request; // @fill
    return buffer[request];
}

int main(int argc, char **argv) {
    (void)argv;
    long sum = 0, *kept = malloc(SIZE);
    for (int request = 0; request < 60; request++) {
        long *buffer = argc > 1 ? kept : malloc(SIZE); // @fresh
        sum += serve(buffer, request);
        if (buffer != kept) free(buffer);
    }
    printf("%ld\n", sum);
}
