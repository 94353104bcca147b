// Says who runs it, and uses the heap, for builds that are sanitized or set-user-id.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    volatile char *block = malloc(100);
    for (int i = 0; i < 100; i++) block[i] = i;
    printf("user %d, effective %d, %d\n", getuid(), geteuid(), block[99]);
    free((void *)block);
    return 3;
}
