// Templates, virtual calls and inlined library code, for comparison with Cachegrind line by line.
#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <vector>

struct Shape {
    virtual ~Shape() = default;
    virtual long area() const = 0;
};

struct Square : Shape {
    long side;
    explicit Square(long side) : side(side) {}
    long area() const override { return side * side; }
};

struct Triangle : Shape {
    long base, height;
    Triangle(long base, long height) : base(base), height(height) {}
    long area() const override { return base * height / 2; }
};

int main() {
    std::vector<std::unique_ptr<Shape>> shapes;
    for (long i = 0; i < 5000; i++) {
        if (i * 7919 % 13 < 6) shapes.push_back(std::make_unique<Square>(i * 31 % 100));
        else shapes.push_back(std::make_unique<Triangle>(i % 90, i * 17 % 70));
    }
    std::sort(shapes.begin(), shapes.end(), [](const auto &a, const auto &b) {
        return a->area() < b->area();
    });
    std::map<long, long> histogram;
    for (const auto &shape : shapes)
        histogram[shape->area() / 10]++;
    long digest = 0;
    for (const auto &[bucket, count] : histogram)
        digest = (digest * 31 + bucket * count) % 1000003;
    std::printf("%ld\n", digest);
}
