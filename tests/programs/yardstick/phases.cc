// Phases of ordinary C++. `phases NAME` prints the seconds of one, and with HOT=1 those of its twin,
// which does as much on data that fits L1. Without a name, it lists them.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <queue>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include <sqlite3.h>
#include <zlib.h>

using std::string;
using std::vector;
using Word = uint64_t;

static const bool hot = getenv("HOT");
static thread_local Word state = 88172645463325252;
static volatile Word sink;

static Word draw() { return state ^= state << 13, state ^= state >> 7, state ^= state << 17; }
static size_t below(size_t limit) { return (draw() >> 32) * limit >> 32; }
static size_t sized(size_t small, size_t large) { return hot ? small : large; }
static string word(Word number) { return "a-key-of-some-length-" + std::to_string(number + 100000000); }

static vector<uint32_t> shuffled(size_t count) {
    vector<uint32_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (size_t n = count - 1; n; n--) std::swap(order[n], order[below(n + 1)]);
    return order;
}

// The benchmark finds a phase's cost under this name.
template <class Step> __attribute__((noinline)) void measured_steps(size_t steps, Step step) {
    Word sum = 0;
    for (size_t n = 0; n < steps; n++) sum += step(n);
    sink = sum;
}

template <class Step> static void timed(size_t steps, Step step) {
    clock_t start = clock();
    measured_steps(steps, step);
    printf("%f\n", double(clock() - start) / CLOCKS_PER_SEC);
}

// A tree's depth grows with its size. So these are many small ones, of which the twin uses one.
template <class Tree, class Add> static vector<Tree> forest(size_t trees, size_t keys, Add add) {
    vector<Tree> all(sized(1, trees));
    for (uint32_t key : shuffled(keys))
        for (Tree &tree : all) add(tree, key);
    return all;
}

static void hash_find() {
    size_t size = sized(400, 2000000);
    std::unordered_map<Word, Word> map;
    for (uint32_t key : shuffled(size)) map[key * 7919ul] = key;
    timed(3000000, [&](size_t) { return map.find(below(size) * 7919)->second; });
}

static void hash_in_l3() {
    size_t size = sized(400, 100000);
    std::unordered_set<Word> set;
    for (uint32_t key : shuffled(size)) set.insert(key * 7919ul);
    timed(10000000, [&](size_t) { return set.count(below(size) * 7919); });
}

static void hash_churn() {
    size_t size = sized(300, 1000000);
    std::unordered_map<Word, Word> map;
    for (uint32_t key : shuffled(size)) map[key] = key;
    timed(1000000, [&](size_t n) {
        Word key = below(size);
        map.erase(key);
        return map[key] = n;
    });
}

static void string_keys() {
    size_t size = sized(120, 500000);
    std::unordered_map<string, int> map;
    for (uint32_t key : shuffled(size)) map[word(key)] = 1;
    timed(1000000, [&](size_t) { return map.find(word(below(size)))->second; });
}

static void map_find() {
    auto maps = forest<std::map<int, int>>(8000, 200, [](auto &map, int key) { map[key] = key; });
    timed(700000, [&](size_t) { return maps[below(maps.size())].find(below(200))->second; });
}

static void set_update() {
    auto sets = forest<std::set<int>>(8000, 200, [](auto &set, int key) { set.insert(key); });
    timed(400000, [&](size_t) {
        auto &set = sets[below(sets.size())];
        int key = below(200);
        set.erase(key);
        return set.insert(key).second;
    });
}

static void heap_replace() {
    using Heap = std::priority_queue<Word>;
    auto heaps = forest<Heap>(8000, 1000, [](auto &heap, int) { heap.push(draw()); });
    timed(700000, [&](size_t) {
        Heap &heap = heaps[below(heaps.size())];
        heap.pop(), heap.push(draw());
        return heap.top();
    });
}

static void list_walk() {
    std::list<Word> list;
    for (uint32_t key : shuffled(sized(500, 1500000))) list.push_back(key);
    list.sort();
    auto at = list.begin();
    timed(2000000, [&](size_t) { return *(++at == list.end() ? at = list.begin() : at); });
}

static void deque_index() {
    std::deque<Word> deque(sized(2000, 16000000), 1);
    timed(15000000, [&](size_t) { return deque[below(deque.size())]; });
}

static void sorted_rows() {
    vector<vector<Word>> rows(sized(2, 16000), vector<Word>(1024));
    for (auto &row : rows) std::iota(row.begin(), row.end(), 0);
    timed(700000, [&](size_t) {
        auto &row = rows[below(rows.size())];
        return *std::lower_bound(row.begin(), row.end(), below(1024));
    });
}

static void sort_by_pointer() {
    vector<Word> values(sized(1024, 16000000));
    std::generate(values.begin(), values.end(), draw);
    vector<const Word *> batch(256);
    timed(20000, [&](size_t) {
        for (auto &each : batch) each = &values[below(values.size())];
        std::sort(batch.begin(), batch.end(), [](auto a, auto b) { return *a < *b; });
        return *batch[0];
    });
}

struct Shape {
    Word size = 1, pad[5];
    virtual Word area() const { return size * size; }
    virtual ~Shape() = default;
};

static void virtual_calls() {
    vector<std::unique_ptr<Shape>> shapes(sized(200, 2000000));
    for (uint32_t at : shuffled(shapes.size())) shapes[at] = std::make_unique<Shape>();
    timed(15000000, [&](size_t n) { return shapes[n % shapes.size()]->area(); });
}

static void shared_pointers() {
    vector<std::shared_ptr<Word>> all(sized(300, 2000000));
    for (uint32_t at : shuffled(all.size())) all[at] = std::make_shared<Word>(at);
    timed(5000000, [&](size_t) { return *std::shared_ptr<Word>(all[below(all.size())]); });
}

static void allocation_churn() {
    vector<string> texts(sized(100, 1000000), string(80, 'x'));
    timed(2000000, [&](size_t n) {
        string fresh(40 + n % 80, 'y');
        texts[below(texts.size())].swap(fresh);
        return fresh[0];
    });
}

static void copy_blocks() {
    vector<char> from(sized(8192, 200 << 20), 1), to(from);
    timed(500000, [&](size_t n) {
        size_t at = n * 4096 % from.size();
        return *static_cast<char *>(memcpy(&to[at], &from[at], 4096 - n % 2));
    });
}

static void sparse_rows() {
    size_t rows = sized(128, 2000000);
    vector<uint32_t> columns(rows * 12);
    vector<float> values(rows * 12, 1), x(rows * 8, 1);
    for (auto &column : columns) column = below(x.size());
    timed(4000000, [&](size_t n) {
        float sum = 0;
        for (size_t at = n % rows * 12, end = at + 12; at < end; at++) sum += values[at] * x[columns[at]];
        return Word(sum);
    });
}

static void graph_walk() {
    vector<vector<uint32_t>> edges(sized(200, 1500000));
    for (uint32_t node : shuffled(edges.size()))
        for (int n = 0; n < 6; n++) edges[node].push_back(below(edges.size()));
    size_t at = 0;
    timed(1000000, [&](size_t) { return at = edges[at][below(6)]; });
}

static void two_threads() {
    vector<Word> table(sized(2000, 16000000), 1);
    auto work = [&] { measured_steps(20000000, [&](size_t) { return table[below(table.size())]; }); };
    clock_t start = clock();
    std::thread other(work);
    work(), other.join();
    printf("%f\n", double(clock() - start) / CLOCKS_PER_SEC);
}

static void checksum() {
    vector<unsigned char> bytes(sized(8192, 200 << 20), 7);
    timed(2000000, [&](size_t) { return crc32(0, &bytes[below(bytes.size() - 128)], 128); });
}

static void inflate_blocks() {
    string text;
    while (text.size() < 600) text += word(below(50));
    vector<unsigned char> packed(1024), out(1024);
    uLongf size = packed.size();
    compress(packed.data(), &size, reinterpret_cast<const Bytef *>(text.data()), text.size());
    packed.resize(size);
    vector<vector<unsigned char>> blocks(sized(8, 500000), packed);
    timed(100000, [&](size_t) {
        uLongf room = out.size();
        return uncompress(out.data(), &room, blocks[below(blocks.size())].data(), size) + room;
    });
}

// Many small databases, of which the twin uses one.
static void sqlite_lookups() {
    vector<sqlite3_stmt *> queries(sized(1, 2000));
    for (auto &query : queries) {
        sqlite3 *database;
        sqlite3_open(":memory:", &database);
        const char *fill = "create table t(k integer primary key, v); with recursive n(k) as (select 0 "
                           "union all select k + 1 from n limit 600) insert into t select k, k from n";
        sqlite3_exec(database, fill, nullptr, nullptr, nullptr);
        sqlite3_prepare_v2(database, "select v from t where k = ?", -1, &query, nullptr);
    }
    timed(300000, [&](size_t) {
        sqlite3_stmt *query = queries[below(queries.size())];
        sqlite3_bind_int(query, 1, below(600));
        return sqlite3_step(query) + sqlite3_reset(query);
    });
}

#define PHASE(name) {#name, name}

int main(int argc, char **argv) {
    const std::map<string, void (*)()> phases = {
        PHASE(hash_find),     PHASE(hash_in_l3),      PHASE(hash_churn),       PHASE(string_keys),
        PHASE(map_find),      PHASE(set_update),      PHASE(heap_replace),     PHASE(list_walk),
        PHASE(deque_index),   PHASE(sorted_rows),     PHASE(sort_by_pointer),  PHASE(virtual_calls),
        PHASE(copy_blocks),   PHASE(shared_pointers), PHASE(allocation_churn), PHASE(sparse_rows),
        PHASE(graph_walk),    PHASE(two_threads),     PHASE(checksum),         PHASE(inflate_blocks),
        PHASE(sqlite_lookups),
    };
    if (argc > 1) phases.at(argv[1])();
    else
        for (auto &phase : phases) puts(phase.first.c_str());
}
