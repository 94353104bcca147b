// Probes an open-addressing hash table with a batch of keys, and digests each match.
#include "common.h"

enum { SLOTS = 1 << 24, KEYS = 1 << 22 };
typedef struct { uint64_t key, value; } Slot;

static size_t place(uint64_t key) { return key * 0x9e3779b97f4a7c15ull >> 40; }

__attribute__((noinline)) static uint64_t join(const Slot *table, const uint64_t *keys, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t key = keys[i];
        size_t at = place(key);
        while (table[at].key != key && table[at].key) at = (at + 1) % SLOTS;
        total += digest(table[at].value, 12);
    }
    return total;
}

int main(void) {
    Slot *table = calloc(SLOTS, sizeof *table);
    uint64_t *keys = malloc(KEYS * sizeof *keys);
    for (size_t i = 0; i < SLOTS; i += 2) table[i].value = i;
    for (size_t i = 0; i < KEYS; i++) keys[i] = next_random() | 1;
    for (size_t i = 0; i < KEYS; i += 8) table[place(keys[i])] = (Slot){keys[i], i};
    double start = now();
    finish(join(table, keys, KEYS), start);
    return 0;
}
