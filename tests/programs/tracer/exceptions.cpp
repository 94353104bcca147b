// Exceptions unwind by return addresses, and leave functions in the middle of a block.
#include "cases.h"
#include <stdexcept>
#include <string>
#include <vector>

namespace {

struct Guard {
    APART ~Guard() {
        LOADS(5); // @unwound
    }
};

APART void descend(int depth, bool fail) {
    Guard guard;
    LOADS(3); // @before_throw
    if (depth > 0) descend(depth - 1, fail);
    else if (fail) throw std::runtime_error("at the bottom");
    LOADS(7); // @not_thrown
}

void *throw_often(void *unused) {
    for (int i = 0; i < 100; i++) {
        try {
            try {
                descend(4, i % 4 != 0);
            } catch (const std::logic_error &) {
                abort();
            } catch (...) {
                throw;
            }
        } catch (const std::runtime_error &error) {
            CHECK(std::string(error.what()) == "at the bottom");
            LOADS(2); // @caught
        }
    }
    EXPECT("before_throw", 100 * 5 * 3, 0);
    EXPECT("unwound", 100 * 5 * 5, 0);
    EXPECT("not_thrown", 25 * 5 * 7, 0);
    EXPECT("caught", 75 * 2, 0);
    return unused;
}

} // namespace

CASE(caught) {
    pthread_t other = start(throw_often, nullptr);
    throw_often(nullptr);
    join(other);
    try {
        printf("%d\n", std::vector<int>(case_count).at(100));
    } catch (const std::out_of_range &error) {
        puts(error.what());
    }
}

CASE(uncaught) {
    EXPECT("before_throw", 5 * 3, 0);
    EXPECT("not_thrown", 0, 0);
    descend(4, true);
}
