#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "walk.h"

__attribute__((noinline)) static long walk(struct node *node, int scale) {
    long sum = 0;
    for (; node; node = node->next) {
        if (node->value < 0) abort();
        sum += scaled(node, scale); /* call */
    }
    return sum;
}

/* Clang merges the two loads into one, which it gives line 0. */
__attribute__((noinline)) long merged(long *a, long *b, int which) {
    long value;
    if (which)
        value = *a;
    else
        value = *b;
    return value;
}

int main(int argc, char **argv) {
    struct node *node = calloc(argc, sizeof *node);
    node->value = strlen(argv[0]);
    printf("%ld\n", walk(node, 3) + merged(&node->value, &node->value, argc));
    return 0;
}
