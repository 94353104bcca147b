// Four loops add up the same two million numbers. Only the order in memory differs.
#include <stdlib.h>

enum { COLUMNS = 1024, ROWS = 2048, COUNT = ROWS * COLUMNS, PASSES = 4 };

typedef struct Node { struct Node *next; long value, unused[6]; } Node;

__attribute__((noinline)) long by_rows(const long *grid) {
    long sum = 0;
    for (long i = 0; i < COUNT; i++)
        sum += grid[i];
    return sum;
}

__attribute__((noinline)) long by_columns(const long *grid) {
    long sum = 0;
    for (long column = 0; column < COLUMNS; column++)
        for (long row = 0; row < ROWS; row++)
            sum += grid[row * COLUMNS + column];
    return sum;
}

// The next two visit the same nodes in the same order.
__attribute__((noinline)) long by_index(const Node *nodes, const int *order) {
    long sum = 0;
    for (long i = 0; i < COUNT; i++)
        sum += nodes[order[i]].value;
    return sum;
}

__attribute__((noinline)) long by_links(const Node *node) {
    long sum = 0;
    for (; node; node = node->next) sum += node->value;
    return sum;
}

int main(void) {
    long *grid = malloc(COUNT * sizeof *grid), total = 0;
    int *order = calloc(COUNT, sizeof *order);
    Node *nodes = malloc(COUNT * sizeof *nodes), *head = NULL;
    if (!grid || !order || !nodes) return 1;
    for (int i = 0; i < COUNT; i++) {
        int other = rand() % (i + 1);
        order[i] = order[other], order[other] = i, grid[i] = i;
    }
    for (int i = COUNT - 1; i >= 0; i--)
        nodes[order[i]].next = head, nodes[order[i]].value = i, head = &nodes[order[i]];
    for (int pass = 0; pass < PASSES; pass++) {
        total += by_rows(grid) + by_columns(grid) + by_index(nodes, order) + by_links(head);
        __asm__ volatile("" ::: "memory"); // Keeps the compiler from merging the passes.
    }
    return total != 2L * PASSES * COUNT * (COUNT - 1);
}
