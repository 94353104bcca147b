// Phases and operators with known faults in each: USDT probes behind semaphores, and functions
// that recurse, throw and end in a tail call.
#include <cstdio>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>

#if __has_include(<sys/sdt.h>)
#define _SDT_HAS_SEMAPHORES 1
#define SDT_USE_VARIADIC
#include <sys/sdt.h>
#define SEMAPHORE(name) volatile unsigned short name##_semaphore __attribute__((section(".probes")))
#define FIRE(provider, name, ...) \
    if (provider##_##name##_semaphore) STAP_PROBEV(provider, name, ##__VA_ARGS__)
#else
#define SEMAPHORE(name)
#define FIRE(...)
#endif

SEMAPHORE(text_gen_phase_start);
SEMAPHORE(text_gen_phase_end);
SEMAPHORE(text_gen_ops_start);
SEMAPHORE(text_gen_ops_check);
SEMAPHORE(shop_query_start);
SEMAPHORE(shop_query_done);

unsigned long offsets[3] = {4096, 3223403520, 7};
const char *volatile mode = "PREFILL";

__attribute__((noipa)) static void touch(long pages) {
    long page = sysconf(_SC_PAGESIZE);
    void *memory = mmap(nullptr, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    for (long at = 0; at < pages; at++) static_cast<volatile char *>(memory)[at * page] = 1; // @touch
}

namespace model {
__attribute__((noipa)) void warm_up() { touch(40); }

__attribute__((noipa)) void descend(int depth) {
    if (depth > 0) descend(depth - 1);
    touch(10);
    asm volatile("");
}

__attribute__((noipa)) int check(int value) {
    if (value == 0) throw std::runtime_error("caught");
    return value;
}
} // namespace model

int main() {
    touch(1);
    char name[] = "Prefill";
    FIRE(text_gen, phase_start, &name[0]);
    for (int index = 0; index < 6; index++) {
        FIRE(text_gen, ops_start);
        touch(100 * (index % 3 + 1));
        FIRE(text_gen, ops_check, index % 3, offsets[index % 3], mode);
    }
    FIRE(text_gen, phase_end, &name[0]);
    FIRE(shop, query_start);
    touch(25);
    FIRE(shop, query_done);
    model::warm_up();
    model::descend(2);
    for (int value = 0; value < 2; value++) {
        try {
            model::check(value);
        } catch (const std::exception &error) {
            std::puts(error.what());
        }
    }
    return name[0] != 'P';
}
