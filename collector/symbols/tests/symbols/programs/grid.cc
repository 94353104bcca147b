#include <cstdio>
#include <map>
#include <vector>

namespace space {
template <class T> struct Grid {
    std::vector<std::vector<T>> rows;
    __attribute__((noinline)) T sum(int column) const {
        T total = 0;
        for (size_t row = 0; row < rows.size(); row++)
            total += rows[row][column]; /* call */
        return total;
    }
};
}

int main(int argc, char **) {
    space::Grid<long> grid;
    grid.rows.resize(argc * 9, std::vector<long>(argc * 4));
    std::map<int, long> sums;
    for (int column = 0; column < argc * 4; column++) sums[column] = grid.sum(column);
    std::printf("%ld\n", sums[argc]);
}
