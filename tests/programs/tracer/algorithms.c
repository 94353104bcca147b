// Ordinary compiled code with irregular control flow, for comparison with Cachegrind line by line.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 20000, BUCKETS = 1 << 15 };

typedef struct Node {
    struct Node *child[2];
    uint32_t key, hits;
} Node;

static uint32_t seed = 2463534242, keys[COUNT], buckets[BUCKETS];
static Node pool[COUNT];

static uint32_t next_random(void) {
    seed ^= seed << 13;
    seed ^= seed >> 17;
    seed ^= seed << 5;
    return seed;
}

static void sort(uint32_t *values, int low, int high) {
    if (low >= high) return;
    uint32_t pivot = values[(low + high) / 2];
    int i = low, j = high;
    while (i <= j) {
        while (values[i] < pivot) i++;
        while (values[j] > pivot) j--;
        if (i <= j) {
            uint32_t held = values[i];
            values[i++] = values[j];
            values[j--] = held;
        }
    }
    sort(values, low, j);
    sort(values, i, high);
}

static void insert(Node **link, Node *fresh) {
    while (*link && (*link)->key != fresh->key)
        link = &(*link)->child[fresh->key > (*link)->key];
    if (*link) (*link)->hits++;
    else *link = fresh;
}

static long weigh(const Node *node, int depth) {
    if (!node) return 0;
    return depth * (node->hits + 1) + weigh(node->child[0], depth + 1) + weigh(node->child[1], depth + 1);
}

static int probes_to_place(uint32_t key) {
    int probes = 1;
    uint32_t at = key * 2654435761u % BUCKETS;
    for (; buckets[at] && buckets[at] != key; probes++)
        at = (at + 1) % BUCKETS;
    buckets[at] = key;
    return probes;
}

static uint32_t interpret(const uint32_t *code, int length) {
    uint32_t slots[4] = {1, 2, 3, 4};
    for (int at = 0; at < length; at++) {
        uint32_t operand = code[at] >> 3 & 3;
        switch (code[at] & 7) {
        case 0: slots[operand] += slots[0]; break;
        case 1: slots[operand] ^= code[at]; break;
        case 2: slots[1] = slots[operand] * 3; break;
        case 3: at += slots[operand] & 1; break;
        case 4: slots[2] -= keys[slots[operand] % COUNT]; break;
        case 5: slots[3] = slots[operand] >> 1; break;
        default: slots[0]++;
        }
    }
    return slots[0] + slots[1] + slots[2] + slots[3];
}

static int compare(const void *key, const void *element) {
    uint32_t a = *(const uint32_t *)key, b = *(const uint32_t *)element;
    return (a > b) - (a < b);
}

int main(void) {
    Node *root = NULL;
    long probes = 0, found = 0;
    for (int i = 0; i < COUNT; i++) {
        pool[i].key = keys[i] = next_random() % 50000 + 1;
        insert(&root, &pool[i]);
        probes += probes_to_place(keys[i]);
    }
    uint32_t result = interpret(keys, COUNT);
    sort(keys, 0, COUNT - 1);
    for (uint32_t key = 0; key < 5000; key++)
        found += bsearch(&key, keys, COUNT, sizeof *keys, compare) != NULL;
    printf("%ld %ld %u %ld\n", weigh(root, 1), probes, result, found);
    return 0;
}
