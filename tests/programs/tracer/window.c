// `window pause SECONDS`: loads on both sides of a pause, in which --delay or --duration runs out.
// Meanwhile one thread sleeps in a system call and another keeps running.
#include "cases.h"
#include <sys/epoll.h>

static volatile int done;

static void *keep_running(void *unused) {
    for (; !done; usleep(1000)) {
        LOADS(100000); // @throughout
    }
    return unused;
}

CASE(pause) {
    struct epoll_event event;
    LOADS(1000); // @before_pause
    pthread_t other = start(keep_running, NULL);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, atof(arguments[2]) * 1000) == 0);
    done = 1;
    join(other);
    LOADS(1000); // @after_pause
    puts("done");
    exit(6);
}
