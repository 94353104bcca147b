// Takes a known number of page faults and of loads, each on a line of its own.
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 300, SWEEPS = 40 };

__attribute__((noipa)) void touch(volatile char *pages) {
    for (int page = 0; page < PAGES; page++)
        pages[page * PAGE] = 1; // @touch
}

__attribute__((noipa)) int sweep(volatile char *pages) {
    int sum = 0;
    for (int at = 0; at < PAGES * PAGE; at += 64)
        sum += pages[at]; // @sweep
    return sum;
}

__attribute__((noipa)) int prepare(char *pages) {
    touch(pages); // @call
    return 0;
}

int main(int count, char **arguments) {
    char *pages = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, PAGES * PAGE, MADV_NOHUGEPAGE);
    int sum = prepare(pages);
#ifdef FOREVER
    for (sum += write(1, "ready\n", 6);; usleep(1000)) {
        madvise(pages, PAGES * PAGE, MADV_DONTNEED);
        touch(pages);
    }
#endif
    for (int left = count > 1 ? atoi(arguments[1]) : SWEEPS; left > 0; left--)
        sum += sweep(pages);

    volatile char *own = mmap(0, PAGE, PROT_READ, MAP_PRIVATE, open(arguments[0], O_RDONLY), PAGE);
    sum += own[5]; // @file

    volatile char *block = malloc(1000); // @allocate
    for (int at = 0; at < 600; at++)
        block[at] = (char)sum;
    return 0;
}
