// Loops for the prefetch editor, marked as in edits.c.
#include <cstdint>
#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <vector>

using Ids = std::vector<uint32_t>;
struct Item { uint64_t weight, seen; };

class Index {
public:
    explicit Index(size_t size) : items_(size), raw_(new uint64_t[size]()) {}

    uint64_t visit(const Ids &ids) {
        uint64_t sum = 0;
        for (auto id : ids) sum += items_[slot(id)].seen++; // edit
        for (size_t i = 0; i < ids.size(); ++i) {
            Item &item = items_[ids[i]];
            item.weight += i; // edit
            sum += raw_[ids.at(i)]; // edit
        }
        for (uint32_t id : ids) sum += weigh(id);
        for (int pass = 0; pass < 2; pass++)
            for (const uint32_t &id : ids)
                sum += items_[id].weight; // edit
        return sum;
    }

private:
    uint64_t weigh(uint32_t id) { return items_[slot(id)].weight++; } // edit
    size_t slot(uint32_t id) const { return id * 7 % items_.size(); }
    std::vector<Item> items_;
    std::unique_ptr<uint64_t[]> raw_;
};

static void advance(size_t &i) { i += i & 1; }

int main() {
    Ids ids;
    std::vector<std::unique_ptr<Item>> owned;
    for (uint32_t i = 0; i < 256; i++) {
        ids.push_back(i * 37 % 256);
        owned.push_back(std::make_unique<Item>(Item{i, 0}));
    }
    ids.shrink_to_fit();
    std::vector<uint64_t> values(ids.begin(), ids.end()), small(100, 3);
    auto hash = [](uint32_t id) { return id ^ id >> 4; };
    uint64_t sum = Index(256).visit(ids);
    for (auto it = ids.begin(); it != ids.end(); ++it) sum += values[*it]; // edit
    for (const auto &item : owned) sum += item->weight; // edit
    for (size_t i = 0; i != ids.size(); i++) sum += values[hash(ids[i])]; // edit
    for (size_t i = 0; i < ids.size(); i++) {
        auto id = static_cast<size_t>(ids[i]);
        if (id < small.size()) sum += small[id]; // edit
        if (sum == 1) break;
    }

    std::map<uint32_t, uint64_t> counts;
    std::vector<bool> marks(256);
    std::list<uint32_t> chain(ids.begin(), ids.end());
    for (size_t i = 0; i < ids.size(); i++) sum += counts[ids[i]]++ + counts.size(); // UnknownType
    for (size_t i = 0; i < ids.size(); i++) sum += marks[ids[i]]; // UnknownType
    for (auto it = chain.begin(); it != chain.end(); ++it) sum += values[*it]; // NotCounted
    for (uint32_t id : chain) sum += values[id]; // NotCounted
    for (size_t i = 0; i < ids.size(); i++) {
        sum += values[ids[i]]; // NotCounted
        advance(i);
    }
    std::printf("%lu\n", sum);
}
