// The project's own container and inlined helper. All the cost is on behalf of @big; the objects are `big` and `small`.
#include <cstdio>

template <class T> struct Vec {
    T *start_;
    explicit Vec(long count) { start_ = new T[count](); }
    T &operator[](long at) { return start_[at]; }
};

inline void bump(long &cell) { cell += 1; } // @helper

int main() {
    Vec<long> big(1 << 25);
    Vec<long> small(256);
    for (unsigned long n = 0, x = 1; n < 30000000; n++, x = x * 6364136223846793005 + 1) {
        bump(big[x >> 39]); // @big
        bump(small[x >> 56]); // @small
    }
    printf("%ld\n", big[5] + small[5]);
}
