// One instruction fills 24 MiB, at a time when bursts have become rare.
#include <stdlib.h>
#include <time.h>

static volatile long cell;

int main(void) {
    for (long i = 0; i < 20000000; i++) cell = i;
    // Extra bursts are rationed by time.
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    size_t count = 24 << 20;
    char *block = malloc(count); // @block
    __asm__ volatile("rep stosb" : "+D"(block), "+c"(count) : "a"(1) : "memory"); // @fill
    return block[-1] != 1;
}
