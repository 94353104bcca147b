// Threads share a line only while they run at once, and a busy machine would put two on one core.
#include <sched.h>

static cpu_set_t allowed;

__attribute__((constructor)) static void note_processors(void) {
    sched_getaffinity(0, sizeof allowed, &allowed);
}

static void move_to_processor(int nth) {
    cpu_set_t own;
    CPU_ZERO(&own);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed) && nth-- == 0) CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
}

// Two threads that meet here often get on only while both run.
__attribute__((noinline, unused)) static void meet(void) {
    static volatile long arrivals;
    long all = (__sync_fetch_and_add(&arrivals, 1) | 1) + 1;
    while (arrivals < all) __builtin_ia32_pause();
}
