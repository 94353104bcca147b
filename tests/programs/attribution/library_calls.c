// Nearly all of the memory cost lies inside libc. Each marked line should show what its call cost.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RECORDS = 1 << 20, WIDTH = 256 };

int main(int argc, char **argv) {
    (void)argv;
    char *records = malloc((size_t)RECORDS * WIDTH), key[WIDTH];
    for (long n = 0; n < RECORDS; n++) memset(records + n * WIDTH, 'a' + n % 7, WIDTH - 1), records[n * WIDTH + WIDTH - 1] = 0;
    size_t width = WIDTH - argc, sum = 0, at = 1;
    for (long n = 0; n < 3000000; n++) {
        memcpy(key, records + at % RECORDS * WIDTH, width); // @far
        at = (at + key[200]) * 6364136223846793005ull >> 7;
    }
    for (long n = 0; n < 3000000; n++) {
        memcpy(key, records + at % 16 * WIDTH, width); // @near
        at = (at + key[200]) * 6364136223846793005ull >> 7;
    }
    for (long n = 0; n < 1000000; n++) {
        sum += strlen(records + at % RECORDS * WIDTH); // @length
        at = (at + sum) * 6364136223846793005ull >> 7;
    }
    printf("%zu\n", sum + at);
}
