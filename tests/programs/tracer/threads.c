// Threads in parallel, in numbers, short-lived, cancelled, and made without the C library.
#include "cases.h"

static pthread_barrier_t barrier;
static __thread long own;
static volatile long shared;

enum { RACE = 3000000 };

static cpu_set_t allowed;

APART static void race(volatile long *counter) {
    for (int i = 0; i < RACE; i++) {
        INCREMENT(counter); // @racing
    }
}

// On a busy machine the scheduler would often keep both racers on one processor.
static void *race_on(void *nth_processor) {
    int cpu = 0;
    for (long left = (long)nth_processor; !CPU_ISSET(cpu, &allowed) || left--;) cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    pthread_barrier_wait(&barrier);
    race(&shared);
    return NULL;
}

// One instruction can lose an update only to another processor, never to a thread that takes turns.
CASE(parallel) {
    long increments = 0;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) > 1);
    pthread_barrier_init(&barrier, NULL, 2);
    for (; shared == increments; increments += 2 * RACE) {
        pthread_t other = start(race_on, (void *)1);
        race_on(0);
        join(other);
    }
    EXPECT("racing", increments, increments);
}

static void *meet(void *index) {
    own = (long)index;
    pthread_barrier_wait(&barrier);
    LOADS(1000); // @meeting
    pthread_barrier_wait(&barrier);
    return (void *)own;
}

CASE(hundreds) {
    enum { THREADS = 400 };
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (long i = 0; i < THREADS; i++) threads[i] = start(meet, (void *)i);
    for (long i = 0; i < THREADS; i++) CHECK(join(threads[i]) == (void *)i);
    EXPECT("meeting", 1000 * THREADS, 0);
}

static void *brief(void *result) {
    LOADS(7); // @brief
    return result;
}

static void *start_many(void *unused) {
    for (long i = 0; i < 250; i++) CHECK(join(start(brief, (void *)i)) == (void *)i);
    return unused;
}

CASE(short_lived) {
    pthread_t starters[4];
    for (int i = 0; i < 4; i++) starters[i] = start(start_many, NULL);
    for (int i = 0; i < 4; i++) join(starters[i]);
    EXPECT("brief", 7 * 4 * 250, 0);
}

static void clean_up(UNUSED void *unused) {
    LOADS(100); // @cleanup
}

static void *sleep_forever(void *unused) {
    pthread_cleanup_push(clean_up, NULL);
    shared = syscall(SYS_gettid);
    pause();
    LOADS(100); // @after_cancellation
    pthread_cleanup_pop(0);
    return unused;
}

CASE(cancelled_asleep) {
    for (int i = 0; i < 5; i++) {
        shared = 0;
        pthread_t thread = start(sleep_forever, NULL);
        while (!shared) usleep(100);
        wait_until_asleep_in(shared, SYS_pause);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
    EXPECT("cleanup", 500, 0);
    EXPECT("after_cancellation", 0, 0);
}

APART static void spin(volatile long *counter) {
    while (counter) {
        INCREMENT(counter); // @cancelled
    }
}

static void *spin_forever(void *unused) {
    pthread_cleanup_push(clean_up, NULL);
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    spin(&shared);
    pthread_cleanup_pop(0);
    return unused;
}

// Cancellation unwinds through the signal frame, so it needs the original instruction pointer.
CASE(cancelled_running) {
    for (int i = 0; i < 10; i++) {
        long before = shared;
        pthread_t thread = start(spin_forever, NULL);
        while (shared == before) usleep(100);
        CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
    EXPECT("cleanup", 1000, 0);
    EXPECT("cancelled", shared, shared);
}

static void *survive(void *main_thread) {
    join((pthread_t)main_thread);
    CHECK(join(start(brief, NULL)) == NULL);
    printf("%.3f\n", strtod("1.5", NULL));
    EXPECT("brief", 7, 0);
    exit(5);
}

CASE(main_thread_exits_first) {
    start(survive, (void *)pthread_self());
    pthread_exit(NULL);
}

static int share_memory(UNUSED void *unused) {
    LOADS(100000); // @cloned
    shared = 1;
    return 3;
}

// Neither a thread nor a fork: a process that runs beside its parent in the same memory.
CASE(raw_clone) {
    char *stack = map(2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE);
    CHECK(mprotect(stack, PAGE, PROT_NONE) == 0);
    pid_t child = clone(share_memory, stack + 2 * PAGE, CLONE_VM | SIGCHLD, NULL);
    LOADS(100000); // @cloner
    CHECK(reap(child) == 3 && shared == 1);
    EXPECT("cloned", 100000, 0);
    EXPECT("cloner", 100000, 0);
}
