// Loads that the standard library makes for the marked lines.
#include <algorithm>
#include <cstdint>
#include <list>
#include <numeric>
#include <random>
#include <vector>

#define KERNEL [[gnu::noinline]] uint64_t

volatile uint64_t sink;

KERNEL forward(const std::vector<uint64_t> &words) {
    uint64_t sum = 0;
    for (size_t i = 0, n = words.size(); i < n; i++)
        sum = sum * 3 + words[i]; // @forward
    return sum;
}

KERNEL lookup(const std::vector<uint64_t> &words, const std::vector<uint32_t> &index) {
    uint64_t sum = 0;
    for (uint32_t at : index)
        sum = sum * 3 + words[at]; // @lookup
    return sum;
}

KERNEL walk(const std::list<uint32_t> &list) {
    return std::accumulate(list.begin(), list.end(), uint64_t{0}); // @list
}

int main() {
    std::vector<uint64_t> words(1 << 16, 1);
    std::vector<uint32_t> index(words.size());
    std::iota(index.begin(), index.end(), 0);
    std::shuffle(index.begin(), index.end(), std::mt19937(1));
    std::list<uint32_t> list(index.begin(), index.end());
    list.sort();
    for (int pass = 0; pass < 32; pass++) {
        sink = forward(words) + lookup(words, index) + walk(list);
        asm volatile("" ::: "memory");
    }
}
