// What a method adds to its object belongs to that, and not to the variable that gets its result.
#include <cstdio>
#include <map>
#include <vector>

struct Registry {
    std::map<int, int *> index;
    std::vector<long> log;

    __attribute__((noinline)) int *find(int key) {
        static int nothing;
        index[key] = &nothing;
        return &nothing;
    }
    __attribute__((noinline)) void note(long value) { log.push_back(value); }
};

int main() {
    Registry registry;
    long sum = 0;
    for (int n = 0; n < 1000; n++) {
        int *found = registry.find(n);
        registry.note(*found);
        sum += *found;
    }
    printf("%ld\n", sum);
}
