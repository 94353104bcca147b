// Spends 300 ms of CPU time in `read`, and then as long asleep.
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static char buffer[256 << 10];

__attribute__((noipa)) static int busy_in_kernel(int zeros) {
    int calls = 0;
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        for (int n = 0; n < 50; n++) calls += read(zeros, buffer, sizeof buffer) > 0;
    return calls;
}

__attribute__((noipa)) static int asleep_in_kernel(void) {
    int calls = 0;
    for (int n = 0; n < 100; n++) calls += usleep(3000) == 0;
    return calls;
}

int main(void) { return !busy_in_kernel(open("/dev/zero", O_RDONLY)) + !asleep_in_kernel(); }
