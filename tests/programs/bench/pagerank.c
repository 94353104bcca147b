// PageRank of a skewed random graph on four threads: `pagerank ITERATIONS`.
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4, NODES = 1 << 19, MOST_LINKS = 24 };

// The links into node n are sources[first[n]] up to sources[first[n + 1]].
static uint32_t first[NODES + 1], sources[NODES * MOST_LINKS], out_degree[NODES];
static double rank[NODES], share[NODES];
static pthread_barrier_t barrier;
static int iterations;

static uint32_t next_random(void) {
    static uint64_t state = 88172645463325252ull;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state >> 32;
}

static void build_graph(void) {
    uint32_t links = 0;
    for (uint32_t node = 0; node < NODES; node++) {
        for (uint32_t count = next_random() % MOST_LINKS; count > 0; count--) {
            // The product of two uniform numbers makes a few nodes popular.
            uint64_t skewed = (uint64_t)(next_random() % NODES) * (next_random() % NODES) / NODES;
            uint32_t source = skewed * 2654435761u % NODES;
            sources[links++] = source;
            out_degree[source]++;
        }
        first[node + 1] = links;
        rank[node] = 1.0 / NODES;
    }
}

static void *iterate(void *index) {
    uint32_t begin = (uintptr_t)index * (NODES / THREADS), end = begin + NODES / THREADS;
    for (int i = 0; i < iterations; i++) {
        for (uint32_t node = begin; node < end; node++)
            share[node] = out_degree[node] ? rank[node] / out_degree[node] : 0;
        pthread_barrier_wait(&barrier);
        for (uint32_t node = begin; node < end; node++) {
            double sum = 0;
            for (uint32_t link = first[node]; link < first[node + 1]; link++)
                sum += share[sources[link]];
            rank[node] = 0.15 / NODES + 0.85 * sum;
        }
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    iterations = atoi(argv[1]);
    build_graph();
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, iterate, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    uint32_t best = 0;
    for (uint32_t node = 0; node < NODES; node++)
        if (rank[node] > rank[best]) best = node;
    printf("%u %.9g\n", best, rank[best]);
    return 0;
}
