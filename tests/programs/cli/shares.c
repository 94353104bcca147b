// Two threads run the same loop, one three times as long as the other. After a pause of a second,
// the main thread runs another.
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

enum { WORDS = 4096, PASSES = 5000 };
static volatile long words[WORDS];

__attribute__((noinline)) static void *shared(void *passes) {
    pthread_setname_np(pthread_self(), (long)passes == PASSES ? "small" : "large");
    long sum = 0;
    for (long pass = 0; pass < (long)passes; pass++)
        for (int i = 0; i < WORDS; i++)
            sum += words[i]; // @shared
    return (void *)sum;
}

__attribute__((noinline)) static long late(void) {
    long sum = 0;
    for (long pass = 0; pass < PASSES; pass++)
        for (int i = 0; i < WORDS; i++)
            sum += words[i]; // @late
    return sum;
}

int main(void) {
    pthread_t small, large;
    pthread_create(&small, NULL, shared, (void *)(long)PASSES);
    pthread_create(&large, NULL, shared, (void *)(3L * PASSES));
    pthread_join(small, NULL);
    pthread_join(large, NULL);
    sleep(1);
    return late();
}
