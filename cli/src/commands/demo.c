// Four loops add up the same two million numbers.
// Only the order in memory differs.
#include <stdlib.h>

#define LOOP __attribute__((noinline)) long
enum { SIDE = 1024, ROWS = 2048, N = ROWS * SIDE };

long grid[N];
int order[N];
struct node {
    struct node *next;
    long value, unused[6];
} nodes[N];

LOOP by_rows(long sum) {
    for (long i = 0; i < N; i++)
        sum += grid[i];
    return sum;
}

LOOP by_columns(long sum) {
    for (long x = 0; x < SIDE; x++)
        for (long y = 0; y < ROWS; y++)
            sum += grid[y * SIDE + x];
    return sum;
}

// The next two visit the nodes in the same order.
LOOP by_index(long sum) {
    for (long i = 0; i < N; i++)
        sum += nodes[order[i]].value;
    return sum;
}

LOOP by_links(long sum, struct node *n) {
    for (; n; n = n->next) sum += n->value;
    return sum;
}

int main(void) {
    struct node *head = NULL;
    for (int i = 0; i < N; i++) {
        int other = rand() % (i + 1);
        order[i] = order[other], order[other] = i;
        grid[i] = nodes[i].value = i;
    }
    for (int i = N - 1; i >= 0; i--) {
        nodes[order[i]].next = head;
        head = &nodes[order[i]];
    }
    long sum = 0;
    for (int pass = 0; pass < 4; pass++) {
        sum = by_columns(by_rows(sum));
        sum = by_links(by_index(sum), head);
    }
    return sum != 8L * N * (N - 1);
}
