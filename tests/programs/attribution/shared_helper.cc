// One helper, three callers with different patterns, and containers behind a wrapper of the project's own.
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

template <class T> class Array {
    T *items;

public:
    explicit Array(size_t count) : items(new T[count]()) {}
    T &operator[](size_t at) { return items[at]; }
};

__attribute__((noinline)) double total(Array<double> &cells, size_t first, size_t step, size_t count) {
    double sum = 0;
    for (size_t n = 0; n < count; n++) sum += cells[first + n * step]; // @sum
    return sum;
}

int main() {
    const size_t side = 4100;
    Array<double> cells(side * side), weights(side); // @two
    std::vector<int> parent(1 << 24), depth(1 << 8); // @pair
    for (size_t n = 0; n < side * side; n++) cells[n] = n;
    std::iota(parent.begin(), parent.end(), 0);
    std::mt19937 random(1);
    for (size_t n = parent.size() - 1; n; n--) std::swap(parent[n], parent[random() % n]);
    double sum = 0;
    for (size_t row = 0; row < side; row++) sum += total(cells, row * side, 1, side); // @rows
    for (size_t column = 0; column < side; column++) sum += total(cells, column, side, side); // @columns
    for (size_t round = 0; round < side; round++) sum += total(weights, 0, 1, side); // @small
    for (int n = 0, at = 0; n < 3000000; n++) at = parent[at], depth[at & 255]++;
    printf("%f %d\n", sum, depth[3]);
}
