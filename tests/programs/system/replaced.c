// A program or a library in two builds, each with its own line. Either stores once to each of its pages.
#include <stddef.h>
#include <sys/mman.h>

enum { PAGE = 4096 };

static volatile char *fresh(size_t pages) {
    void *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    return memory;
}

static inline void store(volatile char *byte) {
#ifndef SECOND
    *byte = 1; // @first
#else
    *byte = 2; // @second
#endif
}

int work(void) {
#ifndef SECOND
    const size_t pages = 100;
#else
    const size_t pages = 300;
#endif
    volatile char *memory = fresh(pages);
    for (size_t page = 0; page < pages; page++) store(memory + page * PAGE);
    return 0;
}

int main(void) { return work(); }
