// One after another: a named thread, a child process and the main thread, each in its own function.
#include "cases.h"

APART static void *in_thread(void *unused) {
    pthread_setname_np(pthread_self(), "helper");
    LOADS(3000000); // @in_thread
    return unused;
}

APART static void in_child(void) {
    LOADS(2000000); // @in_child
}

APART static void in_main(void) {
    LOADS(1000000); // @in_main
}

CASE(in_turn) {
    join(start(in_thread, NULL));
    pid_t child = fork();
    if (child == 0) {
        in_child();
        _exit(0);
    }
    CHECK(reap(child) == 0);
    in_main();
    printf("%d %d\n", getpid(), child);
}
