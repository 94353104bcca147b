// Loads whose pattern and stride follow from the source, at any optimization level.
// The line that ends in "// @NAME" holds the load.
#include <stdint.h>
#include <stdlib.h>

#define KERNEL __attribute__((noinline)) uint64_t

enum { N = 1 << 16, PASSES = 16, SIDE = 512 };

typedef struct Node { struct Node *next; uint64_t key; } Node;
typedef struct Tree { struct Tree *child[2]; uint64_t key; } Tree;
typedef struct { uint64_t id; uint64_t rest[8]; } Record;
typedef struct { const uint64_t *at, *end; } Cursor;

volatile uint64_t sink, global = 1;

static uint64_t mix(uint64_t x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ull;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9ull >> 20;
}

KERNEL forward(const uint64_t *a, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++)
        sum = sum * 3 + a[i]; // @forward
    return sum;
}

KERNEL backward(const uint32_t *a, long n) {
    uint64_t sum = 0;
    for (const uint32_t *p = a + n; p != a;)
        sum = sum * 3 + *--p; // @backward
    return sum;
}

KERNEL field(const Record *records, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++)
        sum = sum * 3 + records[i].id; // @field
    return sum;
}

KERNEL columns(const uint64_t *a, long side) {
    uint64_t sum = 0;
    for (long x = 0; x < side / 4; x++)
        for (long y = 0; y < side; y++)
            sum = sum * 3 + a[y * side + x]; // @columns
    return sum;
}

KERNEL poll(long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++)
        sum += global; // @global
    return sum;
}

KERNEL lookup(const uint64_t *a, const uint32_t *index, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++) {
        uint32_t at = index[i];
        sum = sum * 3 + a[at]; // @lookup
    }
    return sum;
}

KERNEL hashed(const uint64_t *a, long n) {
    uint64_t sum = 0;
    for (long i = 0; i < n; i++)
        sum += a[mix(i) % N]; // @hashed
    return sum;
}

KERNEL list(const Node *node) {
    uint64_t sum = 0;
    while (node) {
        sum += node->key; // @list_key
        node = node->next; // @list
    }
    return sum;
}

KERNEL adjacent(const Node *node) {
    uint64_t length = 0;
    for (; node; length++)
        node = node->next; // @adjacent
    return length;
}

KERNEL hops(const uint32_t *next, long n) {
    uint32_t at = 0;
    for (long i = 0; i < n; i++)
        at = next[at]; // @hops
    return at;
}

__attribute__((noinline)) const Node *next_of(const Node *node) {
    return node->next; // @helper_chase
}

__attribute__((noinline)) uint64_t element(const uint64_t *a, long i) {
    return a[i]; // @helper_stride
}

__attribute__((noinline)) uint64_t take(Cursor *cursor) {
    const uint64_t *at = cursor->at++;
    return *at; // @cursor
}

KERNEL helpers(const Node *node, const uint64_t *a) {
    Cursor cursor = {a, a + N};
    uint64_t sum = 0;
    for (long i = 0; node; i++, node = next_of(node)) sum += element(a, i) + take(&cursor);
    return sum;
}

KERNEL descend(const Tree *root, long n) {
    uint64_t depth = 0;
    for (long i = 0; i < n; i++)
        for (const Tree *tree = root; tree; depth++) {
            int side = mix(i) > tree->key;
            tree = tree->child[side]; // @tree
        }
    return depth;
}

KERNEL chains(Node *const *buckets, long n) {
    uint64_t length = 0;
    for (long i = 0; i < n; i++) {
        const Node *node = buckets[mix(i) % (N / 4)];
        for (; node; node = node->next) // @chain
            length++;
    }
    return length;
}

KERNEL sparse_rows(const uint32_t *starts, const uint64_t *values, long rows) {
    uint64_t sum = 0;
    for (long row = 0; row < rows; row++)
        for (long i = starts[row], end = starts[row + 1]; i < end; i++)
            sum = sum * 3 + values[i]; // @row
    return sum;
}

KERNEL interpret(const uint8_t *code, const uint32_t *heap) {
    uint64_t a = 1, at = 0;
    for (;;) {
        switch (*code++) {
        case 0: return a + at;
        case 1: a += 3; break;
        case 2: a ^= a >> 3; break;
        case 3: a *= 5; break;
        case 4: a -= at; break;
        case 5: a = ~a; break;
        case 6: at = heap[at]; // @interpreted_chase
        }
    }
}

int main(void) {
    uint64_t *words = calloc(SIDE * SIDE, sizeof *words);
    uint32_t *cycle = malloc(N * sizeof *cycle), *starts = malloc(N * sizeof *starts);
    uint8_t *code = calloc(N + 1, 1);
    Record *records = calloc(N, sizeof *records);
    Node *shuffled = calloc(N, sizeof(Node)), *in_order = calloc(N, sizeof(Node));
    Node *chained = calloc(N, sizeof(Node)), **buckets = calloc(N / 4, sizeof *buckets);
    Tree *trees = calloc(N, sizeof *trees), *root = NULL;
    for (uint32_t i = 0; i < N; i++) cycle[i] = i;
    for (uint32_t i = N - 1; i > 0; i--) {
        uint32_t j = mix(i) % i, kept = cycle[i];
        cycle[i] = cycle[j];
        cycle[j] = kept;
    }
    for (uint32_t i = 0; i < N; i++) {
        shuffled[i].next = cycle[i] ? &shuffled[cycle[i]] : NULL;
        in_order[i].next = i + 1 < N ? &in_order[i + 1] : NULL;
        Node **bucket = &buckets[mix(i) % (N / 4)];
        chained[i].next = *bucket;
        *bucket = &chained[i];
        starts[i] = i ? starts[i - 1] + 8 + mix(i) % 16 : 0;
        code[i] = 1 + mix(i) % 6;
        trees[i].key = mix(i + N);
        Tree **slot = &root;
        while (*slot) slot = &(*slot)->child[trees[i].key > (*slot)->key];
        *slot = &trees[i];
    }
    long n = N * global;
    for (int pass = 0; pass < PASSES; pass++) {
        sink += forward(words, n) + backward(cycle, n) + field(records, n);
        sink += columns(words, SIDE * global) + poll(n);
        sink += lookup(words, cycle, n) + hashed(words, n);
        sink += list(shuffled) + adjacent(in_order) + hops(cycle, n) + helpers(shuffled, words);
        sink += descend(root, n / 16) + chains(buckets, n / 4);
        sink += sparse_rows(starts, words, n / 16) + interpret(code, cycle);
        __asm__ volatile("" ::: "memory");
    }
    return 0;
}
