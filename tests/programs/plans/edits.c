// Loops for the prefetch editor. A line marked "edit" must get a prefetch, and one marked with the
// name of a refusal must not. Every array is exactly as long as the loop reads, for the sanitizer.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 1 << 8
#define SLOT(key) ((key) * 7u & 255)
#define TAKE() (*cursor++)
#define STOP_AT(value) if ((value) == 255) break

enum { N = 256 };
typedef struct { uint64_t key, value; unsigned flag : 1; } Entry;
typedef struct { Entry *slots; uint32_t *keys; size_t count, hits; } Table;

static uint32_t calls, *cursor;
static uint32_t mix(uint32_t x) { x ^= x >> 3; return x * 5 % N; }
static uint32_t counted(uint32_t x) { calls++; return x; }

static uint64_t plain(const uint64_t *a, const uint32_t *index, int n) {
    uint64_t sum = 0;
    for (int i = 0; i < n; i++) sum += a[index[i]]; // edit
    for (int i = n - 1; i >= 0; --i)
        sum = sum * 3 + a[index[i]]; // edit
    for (size_t i = n; i-- > 0;) { sum += a[index[i]]; } // edit
    for (int i = 0; i <= n - 1; i += 3) {
        uint32_t at = index[i], other = at ^ 1;
        sum += a[other]; // edit
    }
    for (int i = 0; i < COUNT; i++) sum += a[SLOT(index[i])]; // edit
    for (int i = 0; i + 1 < n; i++) sum += a[index[i + 1]]; // edit
    for (int i = 0; i < n; i++) sum += a[index[index[i]]]; // edit
    for (int i = 0; i < n; i++) sum += a[mix(i)]; // edit
    return sum;
}

static uint64_t pointers(const uint64_t *a, uint32_t *index, int n) {
    uint64_t sum = 0;
    uint32_t at, *end = index + n, *q = index;
    int i = 0;
    for (const uint32_t *p = index; p != end; ++p) sum += *(a + *p); // edit
    while (q < end) sum += a[*q++]; // edit
    while (i < n) {
        at = index[i];
        at ^= at >> 2;
        const uint64_t *cell = &a[at];
        sum += *cell; // edit
        i++;
    }
    for (q = index; n--; q++) sum += a[*q]; // edit
    return sum;
}

static uint64_t records(Table *table, Entry **list, const uint64_t *a, const uint32_t *few) {
    uint64_t sum = 0;
    for (size_t i = 0; i < table->count; i++) {
        Entry *entry = &table->slots[mix(table->keys[i])];
        entry->value += i; // edit
        table->hits++;
    }
    for (size_t i = 0; i < table->count; i++) sum += list[i]->flag + list[i]->value; // edit
    for (size_t i = 0; i < table->count; i++) {
        size_t slot = table->keys[i];
        while (table->slots[slot].key % 4) // edit
            slot = (slot + 1) % N;
        sum += slot;
    }
    for (int i = 0; i < N; i++) {
        if (i >= 40) continue;
        sum += a[few[i]]; // edit
    }
    for (int i = 0; i < N; i++) sum += i < 40 && a[few[i]]; // edit
    for (int i = 0; i < N; i++)
        for (int j = 0; j < 4; j++) sum += a[table->keys[i] / 4 * 4 + j]; // edit
    return sum;
}

static Entry *find(const Table *table, uint32_t key) {
    if (!table) return NULL;
    size_t i = mix(key) % table->count;
    while (table->slots[i].key % 4) // edit
        i = (i + 1) % table->count;
    return &table->slots[i];
}

static uint64_t cell(const uint64_t a[], uint32_t i) { return a[i]; } // edit

static uint64_t callers(Table *table, const uint64_t *a) {
    uint64_t sum = cell(a, 3);
    for (size_t i = 0; i < table->count; i++) {
        uint32_t key = table->keys[i];
        sum += find(table, key)->value + cell(a, key ^ 1);
    }
    return sum;
}

static uint64_t refused(const uint64_t *a, uint32_t *index, volatile uint32_t *port, int n) {
    uint64_t sum = 0, state = 1;
    for (int i = 0; i < 1000; i++) {
        sum += a[index[i]]; // EarlyExit
        if (index[i] == 255) break;
    }
    for (int i = 0; i < 1000; i++) {
        sum += a[index[i]]; // EarlyExit
        STOP_AT(index[i]);
    }
    for (int i = 0; i < n; i++) sum += a[counted(index[i])]; // SideEffect
    for (int i = 0; i < n; i++) sum += a[port[i]]; // SideEffect
    cursor = index;
    for (int i = 0; i < n; i++) sum += a[TAKE()]; // SideEffect
    for (int i = 0; i < n; i++) {
        state = state * 6364136223846793005u + 1;
        sum += a[state >> 56]; // Changes
    }
    for (int i = 0, j = 0; i < 1000; i++)
        if (j++ < n) sum += a[index[i]]; // Conditional
    for (int i = 0; i < n; i++) {
        sum += a[index[i]]; // NotCounted
        if (sum & 1) i++;
    }
    for (int i = 0; i < n; i++) {
        sum += a[index[i]]; // NotCounted
        n -= sum & 1;
    }
    for (int i = 0; i < n; i++) {
        if (i + 8 < n) __builtin_prefetch(&a[index[i + 8]]);
        sum += a[index[i]]; // AlreadyThere
    }
    return sum + calls;
}

#define BUCKET (key & 255)
#define NEIGHBOUR(j) ((i + (j)) * 7 % N)

static uint32_t left;
static uint32_t remaining(void) { return left; }
static uint64_t below(uint32_t key);

static uint64_t scopes(const uint64_t *a, const uint32_t *index, int n) {
    uint64_t sum = 0;
    for (int at = 0; at < n;) {
        int length = index[at] % 3 + 1;
        sum += a[index[at]]; // NotCounted
        at += length;
    }
    for (int i = 0, at = 0; i < n / 4; i++) {
        int length = index[i] % 3;
        sum += a[index[at] ^ index[i]]; // Changes
        at += length;
    }
    uint8_t turn = 200;
    for (int i = 0; i < n; i++) sum += a[index[turn++]]; // edit
    left = 2 * n;
    for (uint32_t i = 0; i < remaining(); i++) {
        sum += a[index[i]]; // NotCounted
        left--;
    }
    for (int i = 0; i < n; i++) {
        uint32_t key = index[i];
        sum += a[BUCKET ^ index[i] / 2]; // OutOfScope
    }
    for (int i = 0; i < n; i++) sum += a[NEIGHBOUR(index[i])]; // OutOfScope
    for (int i = 0; i < n; i++) {
        uint32_t other = i;
        sum += other + a[index[i] / sizeof other]; // OutOfScope
    }
    for (int i = 0; i < n; i++) sum += below(index[i]);
    return sum;
}

static uint64_t late[N];
static uint64_t below(uint32_t key) { return late[key]++; } // OutOfScope

int main(void) {
    uint64_t *a = malloc(N * sizeof *a);
    uint32_t *index = malloc(N * sizeof *index), *few = malloc(40 * sizeof *few);
    Entry *slots = calloc(N, sizeof *slots), **list = malloc(N * sizeof *list);
    for (uint32_t i = 0; i < N; i++) {
        a[i] = slots[i].key = i * i + i / 2;
        index[i] = few[i % 40] = i * 37 % N;
        list[i] = &slots[index[i]];
    }
    Table table = {slots, index, N, 0};
    for (int n = 1; n <= N; n *= 4) printf("%lu %lu\n", plain(a, index, n), pointers(a, index, n));
    printf("%lu\n", records(&table, list, a, few));
    printf("%lu\n", scopes(a, index, N));
    printf("%lu\n", callers(&table, a));
    printf("%lu\n", refused(a, index, index, N));
    return 0;
}
