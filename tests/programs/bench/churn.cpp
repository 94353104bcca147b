// Keeps a map of strings of steady size, at two allocations and two frees for each step.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>
#include <vector>

static size_t churn(long steps) {
    std::map<unsigned, std::string> recent;
    unsigned key = 1;
    for (long step = 0; step < steps; step++) {
        key = key * 1664525 + 1013904223;
        recent.erase(key >> 22);
        recent.emplace(key >> 22, std::string(20 + key % 64, 'x'));
    }
    return recent.size();
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    long allocations = std::atol(argv[1]), count = std::atol(argv[2]);
    std::vector<std::thread> threads;
    for (long i = 1; i < count; i++) threads.emplace_back(churn, allocations / 2 / count);
    std::printf("%zu\n", churn(allocations / 2 / count));
    for (auto &thread : threads) thread.join();
}
