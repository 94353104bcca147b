// Loads and stores that hit L1 and still stall. With an argument, each runs as its repaired twin.
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#define APART __attribute__((noinline))
enum { STEPS = 100000000 };
typedef struct { uint32_t x, y, z, w; } Point;
typedef uint32_t Lanes __attribute__((vector_size(16), aligned(4), may_alias));

APART void fill(volatile Point *p, uint32_t value) { p->x = value, p->y = value, p->z = value, p->w = value; }
APART uint32_t narrow(volatile Point *p) { return p->x + p->w; }
APART uint32_t wide(Point *p) {
    Lanes all = *(volatile Lanes *)p; // @forwarding
    return all[0] + all[3];
}

int main(int argc, char **argv) {
    (void)argv;
    static long counter;
    Point point;
    uint32_t sum = 1;
    clock_t start = clock();
    for (long n = 0; n < STEPS; n++) fill(&point, sum), sum = (argc > 1 ? narrow(&point) : wide(&point)) + 1;
    clock_t middle = clock();
    for (long n = 0; n < STEPS; n++) {
        if (argc > 1) (*(volatile long *)&counter)++;
        else __atomic_fetch_add(&counter, 1, __ATOMIC_SEQ_CST); // @locked
    }
    printf("forwarding %.3f\nlocked %.3f\n", (middle - start) / 1e6, (clock() - middle) / 1e6);
}
