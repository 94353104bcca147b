// Functions that end in tail calls, through which an exception passes.
#include <cstdio>

__attribute__((noipa)) int inner(int value) {
    if (value == 0) throw value;
    return value;
}

int (*volatile chosen)(int) = inner;

__attribute__((noipa)) int direct(int value) { return inner(value); }

__attribute__((noipa)) int indirect(int value) { return chosen(value); }

int main() {
    for (int value = 0; value < 2; value++) {
        try {
            direct(value);
        } catch (int) {
            std::puts("caught");
        }
        try {
            indirect(value);
        } catch (int) {
            std::puts("caught");
        }
    }
}
