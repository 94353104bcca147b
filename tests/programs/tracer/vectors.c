// Gathers, scatters and masked moves count one access for each active lane.
// The data ends at an inaccessible page, which only inactive lanes point into.
#include "cases.h"

enum { TIMES = 2048 };

USED static const int ascending[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
USED static int lane_mask[8], result[16];

static int *last_ints(int count) {
    char *memory = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    CHECK(mprotect(memory + PAGE, PAGE, PROT_NONE) == 0);
    int *data = (int *)(memory + PAGE) - count;
    for (int i = 0; i < count; i++) data[i] = 100 + i;
    return data;
}

NAKED static void run_avx2(UNUSED int *data) {
    asm("vmovdqu ascending(%rip), %ymm1"); // @whole
    asm("vpbroadcastd (%rdi), %ymm0"); // @broadcast
    asm("vmovdqu lane_mask(%rip), %ymm2; vmovdqa %ymm2, %ymm3; vpxor %ymm4, %ymm4, %ymm4");
    asm("vpmaskmovd (%rdi), %ymm2, %ymm0"); // @masked_load
    asm("vpmaskmovd %ymm0, %ymm2, (%rdi)"); // @masked_store
    asm("vpmaskmovd 64(%rdi), %ymm4, %ymm0; vpmaskmovd %ymm0, %ymm4, 64(%rdi)"); // @masked_empty
    asm("vpgatherdd %ymm4, 64(%rdi,%ymm1,4), %ymm0"); // @gather_empty
    asm("vpgatherdd %ymm3, (%rdi,%ymm1,4), %ymm0"); // @gather
    asm("vmovdqu %ymm0, result(%rip); vpcmpeqd %ymm3, %ymm3, %ymm3; vpmovzxdq %xmm1, %ymm1");
    asm("vpgatherqq %ymm3, (%rdi,%ymm1,4), %ymm0"); // @gather_wide
    asm("vzeroupper; ret");
}

CASE(avx2) {
    int *data = last_ints(6);
    long lanes = 0;
    for (int i = 0; i < TIMES; i++) {
        int active = i % 64;
        // Only the top bit of a lane's mask counts.
        for (int lane = 0; lane < 8; lane++) lane_mask[lane] = active >> lane & 1 ? INT32_MIN : INT32_MAX;
        run_avx2(data);
        for (int lane = 0; lane < 8; lane++) CHECK(result[lane] == (active >> lane & 1 ? 100 + lane : 0));
        lanes += __builtin_popcount(active);
    }
    EXPECT("whole", TIMES, 0);
    EXPECT("broadcast", TIMES, 0);
    EXPECT("masked_load", lanes, 0);
    EXPECT("masked_store", 0, lanes);
    EXPECT("masked_empty", 0, 0);
    EXPECT("gather_empty", 0, 0);
    EXPECT("gather", lanes, 0);
    EXPECT("gather_wide", 4 * TIMES, 0);
}

NAKED static void run_avx512(UNUSED int *data, UNUSED int active) {
    asm("vmovdqu32 ascending(%rip), %zmm17"); // @whole_512
    asm("vpaddd 4(%rdi){1to16}, %zmm17, %zmm0"); // @broadcast_512
    asm("kmovw %esi, %k1; kmovw %esi, %k2; kmovw %esi, %k3; kxorw %k4, %k4, %k4");
    asm("vmovdqu32 (%rdi), %zmm0{%k1}{z}"); // @masked_load_512
    asm("vmovdqu32 %zmm0, (%rdi){%k1}"); // @masked_store_512
    asm("vmovdqu8 (%rdi), %zmm1{%k1}{z}"); // @masked_bytes_512
    asm("vmovdqu32 64(%rdi), %zmm0{%k4}{z}; vmovdqu32 %zmm0, 64(%rdi){%k4}"); // @masked_empty_512
    asm("vpgatherdd (%rdi,%zmm17,4), %zmm0{%k2}"); // @gather_512
    asm("vpscatterdd %zmm0, (%rdi,%zmm17,4){%k3}"); // @scatter_512
    asm("vmovdqu32 %zmm0, result(%rip); vzeroupper; ret");
}

CASE(avx512) {
    int *data = last_ints(11);
    long lanes = 0;
    for (int active = 0; active < TIMES; active++) {
        run_avx512(data, active);
        for (int lane = 0; lane < 16; lane++) CHECK(result[lane] == (active >> lane & 1 ? 100 + lane : 0));
        lanes += __builtin_popcount(active);
    }
    EXPECT("whole_512", TIMES, 0);
    EXPECT("broadcast_512", TIMES, 0);
    EXPECT("masked_load_512", lanes, 0);
    EXPECT("masked_store_512", 0, lanes);
    EXPECT("masked_bytes_512", lanes, 0);
    EXPECT("masked_empty_512", 0, 0);
    EXPECT("gather_512", lanes, 0);
    EXPECT("scatter_512", 0, lanes);
}
