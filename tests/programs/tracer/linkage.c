// A little of everything, for each way to link a program.
#include "cases.h"

static __thread long own = 5;

__attribute__((constructor)) static void before_main(void) {
    LOADS(11); // @constructor
}

__attribute__((destructor)) static void after_main(void) {
    LOADS(13); // @destructor
}

static void on_signal(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    LOADS(17); // @handler
}

static void *in_thread(void *unused) {
    LOADS(100000); // @thread
    own++;
    raise(SIGUSR1);
    return unused;
}

CASE(everything) {
    handle(SIGUSR1, on_signal, 0);
    join(start(in_thread, NULL));
    pid_t child = fork();
    LOADS(1000); // @both
    if (child == 0) _exit(4);
    printf("%ld %d %.2f\n", own, reap(child), strtod("2.5", NULL));
    EXPECT("constructor", 11, 0);
    EXPECT("destructor", 13, 0);
    EXPECT("handler", 17, 0);
    EXPECT("thread", 100000, 0);
    EXPECT("both", 2000, 0);
}
