// Two counters side by side in main's frame: main uses one as a local, and a worker the other.
#define _GNU_SOURCE
#include "../analysis/apart.h"
#include <pthread.h>
#include <stdio.h>

enum { STEPS = 400000000 };

static void *count(void *counter) {
    move_to_processor(1);
    for (long n = 0; n < STEPS; n++) ++*(volatile long *)counter; // @worker
    return NULL;
}

int main(void) {
    _Alignas(64) volatile long counters[2] = {0, 0};
    pthread_t worker;
    pthread_create(&worker, NULL, count, (void *)&counters[1]);
    move_to_processor(0);
    for (long n = 0; n < STEPS; n++) counters[0]++;
    pthread_join(worker, NULL);
    printf("%ld\n", counters[0] + counters[1]);
}
