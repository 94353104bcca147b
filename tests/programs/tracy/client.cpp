// A Tracy client with known zones. It is built against the real client library, of any release.
#ifndef TRACY_ENABLE
#define TRACY_ENABLE
#endif
#include <tracy/Tracy.hpp>
#include <tracy/TracyC.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <unistd.h>
#include <vector>

static void worker() {
    tracy::SetThreadName("worker");
    for (int step = 0; step < 100; step++) {
        ZoneScopedN("layer"); // @layer
        for (int tile = 0; tile < 3; tile++) {
            ZoneScopedN("tile<f32, 64>");
            ZoneText("m=64, \"n\"", 9);
        }
    }
}

// Its clock has 2 ns to a tick.
static void device() {
    static const ___tracy_source_location_data kernel = {"kernel", "device", __FILE__, __LINE__, 0};
    ___tracy_emit_gpu_new_context_serial({5000, 2.0f, 0, 0, 2});
    ___tracy_emit_gpu_context_name_serial({0, "queue", 5});
    ___tracy_emit_gpu_zone_begin_serial({reinterpret_cast<uint64_t>(&kernel), 0, 0});
    ___tracy_emit_gpu_zone_end_serial({1, 0});
    ___tracy_emit_gpu_time_serial({6000, 0, 0});
    ___tracy_emit_gpu_time_serial({6400, 1, 0});
}

static void everything() {
    ZoneScoped;
    TracyMessageL("start");
    std::thread other(worker);
    worker();
    other.join();
    {
        ZoneTransientN(named, std::string("made at run time").c_str(), true);
        usleep(20000);
    }
    std::string text(300, 'x');
    TracyMessage(text.data(), text.size());
    static const char *const plot = "depth", *const frame = "pass", *const pool = "arena";
    TracyPlot(plot, int64_t{3});
    TracyPlot(plot, 4.5);
    FrameMark;
    FrameMarkStart(frame);
    FrameMarkEnd(frame);
    static TracyLockable(std::mutex, lock);
    lock.lock();
    lock.unlock();
    static char blocks[3];
    TracyAlloc(&blocks[0], 100);
    TracyAllocN(&blocks[1], 7, pool);
    TracyAlloc(&blocks[2], 50);
    TracyFree(&blocks[0]);
    device();
}

static void many(long count) {
    for (long outer = 0; outer < count / 4; outer++) {
        ZoneScopedN("outer");
        for (int inner = 0; inner < 3; inner++) {
            ZoneScopedN("inner");
        }
    }
}

[[gnu::noinline]] static long sum(const std::vector<long> &values, int rounds) {
    long total = 0;
    const volatile long *data = values.data();
    for (size_t round = 0, size = values.size(); round < size_t(rounds); round++)
        for (size_t at = 0; at < size; at++) total += data[at];
    return total;
}

// Both zones run the same instructions, on data of different sizes.
static void memory() {
    std::vector<long> small(8 << 10, 1), large(2 << 20, 1);
    ZoneScopedN("both");
    {
        ZoneScopedN("small");
        sum(small, 4096);
    }
    usleep(20000);
    {
        ZoneScopedN("large");
        sum(large, 32);
    }
}

int main(int argc, char **argv) {
    std::string mode = argc > 1 ? argv[1] : "";
    if (mode == "many") {
        many(atol(argv[2]));
    } else if (mode == "memory") {
        memory();
    } else if (mode == "wait") {
        // It stays inside a zone until its input ends.
        ZoneScopedN("waiting");
        many(400);
        while (getchar() != EOF) {
        }
    } else {
        everything();
    }
    return 0;
}
