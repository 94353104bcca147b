// Loops for the prefetch editor, marked as in edits.c.
#include <algorithm>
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

struct Edge {
    uint32_t to;
    uint32_t end() const { return to; }
};

static constexpr uint64_t constant(const uint64_t *a, const uint32_t *index, int n) {
    uint64_t sum = 0;
    for (int i = 0; i < n; i++) sum += a[index[i]]; // CompileTime
    return sum;
}

static uint64_t references(const std::vector<uint64_t> &values, const Ids &ids) {
    std::vector<Edge> edges(ids.size());
    std::vector<Ids> rows(ids.size(), Ids(1));
    for (size_t i = 0; i < ids.size(); i++) edges[i].to = ids[i];
    uint64_t sum = constant(values.data(), ids.data(), 100);
    for (size_t i = 0; i < edges.size(); i++) {
        const Edge &edge = edges[i];
        sum += values[edge.to]; // edit
    }
    for (size_t i = 0; i < 1000; i++) {
        const auto &edge = edges[i];
        sum += values[edge.to & 255]; // EarlyExit
        if (i + 1 == edges.size()) break;
    }
    for (size_t i = 0; i < 1000; i++) {
        if (i >= rows.size()) continue;
        const Ids &row = rows[i ^ 1];
        sum += row[0]; // edit
    }
    for (size_t i = 0; i < ids.size(); i++) {
        auto it = edges.begin() + ids[i];
        sum += it->end(); // edit
    }
    for (size_t i = 0; i < ids.size(); i++) {
        auto half = [](uint32_t id) { return id / 2; };
        sum += values[half(ids[i])]; // OutOfScope
    }
    for (Ids::const_iterator it = ids.begin(); it != ids.end(); it++) sum += values[*it]; // edit
    for (int i = 0, step = 2; i < 300; i += step) sum += values[ids[std::min(i, 255)]]; // edit
    try {
        for (size_t i = 0; i < 1000; i++) sum += values[ids.at(i)]; // EarlyExit
    } catch (const std::exception &) {
    }
    if (ids.empty()) goto done;
    for (uint32_t id : ids) {
        id ^= 5;
        id = id / 2;
        sum += values[id]; // edit
    }
done:
    return sum;
}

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
    uint64_t sum = Index(256).visit(ids) + references(values, ids);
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
