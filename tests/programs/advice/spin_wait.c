// One thread does all the work, and counts its steps. The other spins until the count is full.
#include <immintrin.h>
#include <pthread.h>
#include <stdio.h>

enum { STEPS = 200000000 };
static volatile long done;

static void *await(void *unused) {
    while (done < STEPS) _mm_pause(); // @spin
    return unused;
}

int main(void) {
    pthread_t waiter;
    pthread_create(&waiter, NULL, await, NULL);
    for (long n = 1; n <= STEPS; n++) {
        // A little work that touches no memory.
        unsigned long x = n;
        for (int round = 0; round < 4; round++) __asm__ volatile("imul %0, %0" : "+r"(x));
        done = n;
    }
    pthread_join(waiter, NULL);
    printf("%ld\n", done);
}
