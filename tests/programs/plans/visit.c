// Goes through the 256 KiB tensors of a file in a scattered order, several times.
// Usage: visit map|read FILE PASSES. The tensors begin after the first page.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { TENSOR = 256 << 10, HEADER = 4096, STEP = 7 };

int main(int argc, char **argv) {
    static uint64_t copy[TENSOR / 8];
    int file = argc == 4 ? open(argv[2], O_RDONLY) : -1;
    if (file < 0) return 2;
    long size = lseek(file, 0, SEEK_END), count = size / TENSOR;
    const char *map = argv[1][0] == 'm' ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : NULL;
    uint64_t sum = 0;
    for (long n = 0; n < count * atol(argv[3]); n++) {
        long offset = HEADER + n * STEP % count * TENSOR;
        if (!map && pread(file, copy, TENSOR, offset) != TENSOR) return 1;
        const uint64_t *words = map ? (const uint64_t *)(map + offset) : copy;
        for (int i = 0; i < TENSOR / 8; i++) sum = (sum ^ words[i]) * 31 + 1;
    }
    printf("%lx\n", sum);
    return 3;
}
