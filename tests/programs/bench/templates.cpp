// Input for the compiler: ordinary container code, instantiated for TABLES row types.
#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#ifndef TABLES
#define TABLES 1
#endif

template <int N> struct Row {
    std::string key;
    long values[N % 5 + 1];
};

template <int N> long summarize(const std::vector<std::string> &keys) {
    std::vector<Row<N>> rows;
    for (const auto &key : keys) rows.push_back({key, {static_cast<long>(key.size()) * N}});
    std::sort(rows.begin(), rows.end(), [](const auto &a, const auto &b) { return a.key < b.key; });
    std::map<std::string, std::vector<Row<N>>> groups;
    for (auto &row : rows) {
        auto &group = groups[row.key.substr(0, N + 1)];
        group.push_back(std::move(row));
    }
    long total = 0;
    for (const auto &[prefix, group] : groups) total += prefix.size() * group.back().values[0];
    return total;
}

template <int... N> long summarize_all(const std::vector<std::string> &keys, std::integer_sequence<int, N...>) {
    return (summarize<N>(keys) + ...);
}

long summarize_tables(const std::vector<std::string> &keys) {
    return summarize_all(keys, std::make_integer_sequence<int, TABLES>());
}
