// Reuse that is too far for a burst to see. Each tile fits L2, and is used for a while.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TILE_LINES = 2048, TILES = 512, STEPS_PER_TILE = 1200000, LINE_WORDS = 8 };

__attribute__((noipa)) static long tiles(const long *words) {
    unsigned long state = 1, sum = 0;
    for (long tile = 0; tile < TILES; tile++)
        for (long step = 0; step < STEPS_PER_TILE; step++) {
            state = state * 6364136223846793005 + 1;
            sum += words[(tile * TILE_LINES + (state >> 40) % TILE_LINES) * LINE_WORDS]; // @tile
        }
    return sum;
}

int main(void) {
    size_t bytes = sizeof(long) * LINE_WORDS * TILE_LINES * TILES;
    printf("%ld\n", tiles(memset(malloc(bytes), 1, bytes)));
}
