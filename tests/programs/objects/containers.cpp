// Memory that the standard containers allocate on behalf of a line.
#include <cstdio>
#include <map>
#include <memory>
#include <new>
#include <vector>

struct Point {
    long id;
    double x, y;
};

class Cloud {
    std::vector<Point> points;

  public:
    __attribute__((noinline)) void fill(long count) {
        for (long i = 0; i < count; i++) points.push_back({i, 1, 2}); // @push
    }
    __attribute__((noinline)) double sum() const {
        double sum = 0;
        for (size_t i = 0; i < points.size(); i++) sum += points[i].y; // @sum
        return sum;
    }
};

int main(int argc, char **) {
    // An allocation that throws must not hide the later ones.
    try {
        std::printf("%p\n", operator new(size_t(argc) << 60));
    } catch (const std::bad_alloc &) {
        std::puts("refused");
    }
    Cloud cloud;
    cloud.fill(1 << 15);
    std::vector<int> counts(100000); // @counts
    long *raw = new long[5000]();    // @raw
    std::map<int, int> tree;
    for (int i = 0; i < 1000; i++) tree[i] = i; // @tree
    double total = 0;
    for (int lap = 0; lap < 20; lap++) total += cloud.sum() + counts[lap * argc] + raw[lap * argc];
    std::printf("%g %zu\n", total, tree.size());
    delete[] raw;
}
