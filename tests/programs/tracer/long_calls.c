// Calls that the kernel does not restart by itself end as they do alone, whatever stops the thread.
//
// Each case runs in a hail of ignored signals, which stop a traced thread and no other.
#include "cases.h"
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <termios.h>
#include <time.h>

enum { SIZE = 4 << 20, WORDS = SIZE / sizeof(int), TIMEOUT_MS = 150 };
static int data[WORDS], received[WORDS];
static const struct timespec timeout = {0, TIMEOUT_MS * 1000000};

// Uneven pieces, one of them empty, in an array that cannot be written to.
#define PIECES(array)                                                                            \
    {{(char *)array, 70001}, {array, 0}, {(char *)array + 70001, 999999}, {(char *)array + 1070000, SIZE - 1070000}}
static const struct iovec to_send[] = PIECES(data), to_receive[] = PIECES(received);

static void begin(void) {
    for (unsigned i = 0; i < WORDS; i++) data[i] = i;
    pid_t parent = getpid();
    if (fork() > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent && kill(parent, SIGWINCH) == 0) usleep(3000);
    _exit(0);
}

static void connect_locally(int ends[2]) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
}

static void connect_by_tcp(int ends[2]) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), small = 1 << 16;
    CHECK(bind(listener, &address, length) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, &address, &length) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &small, sizeof small) == 0);
    CHECK(connect(ends[1], &address, length) == 0 && (ends[0] = accept(listener, NULL, NULL)) >= 0);
}

// A child that slowly takes all that comes, and checks that it is the data.
static pid_t reader(int ends[2]) {
    pid_t child = fork();
    if (child > 0) return close(ends[0]), child;
    close(ends[1]);
    long total = 0;
    for (long got; (got = read(ends[0], (char *)received + total, total < SIZE - 65536 ? 65536 : SIZE - total)) > 0; total += got)
        usleep(500);
    char more;
    _exit(total != SIZE || read(ends[0], &more, 1) != 0 || memcmp(data, received, SIZE));
}

static pid_t writer(int ends[2]) {
    memset(received, 0, SIZE);
    pid_t child = fork();
    if (child > 0) return close(ends[1]), child;
    for (long sent = 0; sent < SIZE; sent += 65536, usleep(500)) CHECK(write(ends[1], (char *)data + sent, 65536) == 65536);
    _exit(0);
}

static int ends[2];

#define SENDS(open, call)                                                   \
    do {                                                                    \
        open;                                                               \
        pid_t child = reader(ends);                                         \
        CHECK(call == SIZE && close(ends[1]) == 0 && reap(child) == 0);     \
    } while (0)

#define RECEIVES(open, call)                                                           \
    do {                                                                               \
        open;                                                                          \
        pid_t child = writer(ends);                                                    \
        CHECK(call == SIZE && memcmp(data, received, SIZE) == 0 && reap(child) == 0);  \
    } while (0)

CASE(writes_move_all_their_bytes) {
    begin();
    struct msghdr message = {.msg_iov = (struct iovec *)to_send, .msg_iovlen = 4};
    int file = memfd_create("data", 0);
    off_t offset = 0;
    CHECK(write(file, data, SIZE) == SIZE);
    SENDS(CHECK(pipe(ends) == 0), write(ends[1], data, SIZE));
    SENDS(CHECK(pipe(ends) == 0), writev(ends[1], to_send, 4));
    SENDS(connect_locally(ends), sendmsg(ends[1], &message, 0));
    SENDS(connect_by_tcp(ends), send(ends[1], data, SIZE, 0));
    SENDS(connect_by_tcp(ends), sendfile(ends[1], file, &offset, SIZE));
    CHECK(offset == SIZE);
    LOADS(100); // @after_writes
    EXPECT("after_writes", 100, 0);
}

CASE(reads_move_all_their_bytes) {
    begin();
    struct msghdr message = {.msg_iov = (struct iovec *)to_receive, .msg_iovlen = 4};
    RECEIVES(connect_locally(ends), recv(ends[0], received, SIZE, MSG_WAITALL));
    RECEIVES(connect_by_tcp(ends), recvmsg(ends[0], &message, MSG_WAITALL));
    int random = open("/dev/urandom", O_RDONLY), zero = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < 4; round++) {
        CHECK(read(random, received, SIZE) == SIZE && getrandom(received, SIZE, 0) == SIZE);
        CHECK(readv(zero, to_receive, 4) == SIZE && received[0] == 0 && received[WORDS - 1] == 0);
    }
    LOADS(100); // @after_reads
    EXPECT("after_reads", 100, 0);
}

static void ring(UNUSED int number, UNUSED siginfo_t *info, void *context) {
    extern char after_write[];
    CHECK(REGISTER(context, RIP) == (greg_t)after_write && REGISTER(context, RDX) == SIZE);
}

NAKED static long bare_write(UNUSED int fd, UNUSED const void *from, UNUSED long count) {
    asm("mov $1, %eax; syscall; after_write: ret");
}

CASE(short_calls_stay_short) {
    begin();
    CHECK(pipe(ends) == 0);
    long room = fcntl(ends[1], F_GETPIPE_SZ);
    for (int round = 0; round < 3000; round++) CHECK(write(ends[1], data, 10) == 10 && read(ends[0], received, SIZE) == 10);
    handle(SIGALRM, ring, SA_RESTART);
    ualarm(500000, 0);
    CHECK(bare_write(ends[1], data, SIZE) == room);

    connect_locally(ends);
    pid_t child = fork();
    if (child == 0) _exit(write(ends[1], data, 100) != 100 || usleep(30000));
    close(ends[1]);
    CHECK(recv(ends[0], received, SIZE, MSG_WAITALL) == 100 && reap(child) == 0);
    LOADS(100); // @after_short_calls
    EXPECT("after_short_calls", 100, 0);
}

static long now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// A wait that began again at each signal would never end. A socket's timeout is in ticks.
#define TIMES_OUT(condition)                                     \
    do {                                                         \
        long began = now_ms();                                   \
        CHECK(condition);                                        \
        CHECK(now_ms() - began >= TIMEOUT_MS - 10);              \
    } while (0)

CASE(waits_time_out) {
    begin();
    struct epoll_event event;
    struct timeval patience = {0, TIMEOUT_MS * 1000};
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    TIMES_OUT(epoll_wait(epoll_create1(0), &event, 1, TIMEOUT_MS) == 0);
    TIMES_OUT(sigtimedwait(&never, NULL, &timeout) == -1 && errno == EAGAIN);
    TIMES_OUT(poll(NULL, 0, TIMEOUT_MS) == 0);
    int semaphore = semget(IPC_PRIVATE, 1, 0600);
    TIMES_OUT(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &timeout) == -1 && errno == EAGAIN);
    semctl(semaphore, 0, IPC_RMID);

    connect_locally(ends);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0);
    CHECK(setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0);
    TIMES_OUT(read(ends[0], received, 1) == -1 && errno == EAGAIN);
    long sent;
    TIMES_OUT((sent = write(ends[1], data, SIZE)) > 0 && sent < SIZE);
    TIMES_OUT(recv(ends[0], received, SIZE, MSG_WAITALL) == sent);
    LOADS(100); // @after_waits
    EXPECT("after_waits", 100, 0);
}

static long send_as_messages(int socket) {
    struct mmsghdr messages[2] = {{.msg_hdr = {.msg_iov = (struct iovec *)to_send, .msg_iovlen = 3}},
                                  {.msg_hdr = {.msg_iov = (struct iovec *)to_send + 3, .msg_iovlen = 1}}};
    CHECK(sendmmsg(socket, messages, 2, 0) == 2 && messages[0].msg_len == 1070000);
    return messages[0].msg_len + messages[1].msg_len;
}

static long receive_with_room_for_control(int socket) {
    char room[64];
    struct msghdr message = {
        .msg_iov = (struct iovec *)to_receive, .msg_iovlen = 4, .msg_control = room, .msg_controllen = sizeof room};
    return recvmsg(socket, &message, MSG_WAITALL);
}

CASE(messages_move_all_their_bytes) {
    begin();
    // Under a filter, the rest of a message is not sent.
    if (prctl(PR_GET_SECCOMP) == 0) SENDS(connect_locally(ends), send_as_messages(ends[1]));
    SENDS((connect_by_tcp(ends), setsockopt(ends[1], SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int))),
          send(ends[1], data, SIZE, MSG_ZEROCOPY));
    RECEIVES(connect_locally(ends), receive_with_room_for_control(ends[0]));
    RECEIVES(connect_by_tcp(ends), receive_with_room_for_control(ends[0]));
    LOADS(100); // @after_messages
    EXPECT("after_messages", 100, 0);
}

static void open_terminal(int least, int tenths) {
    struct termios settings;
    CHECK((ends[1] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && unlockpt(ends[1]) == 0);
    CHECK((ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY)) >= 0 && tcgetattr(ends[0], &settings) == 0);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = least, settings.c_cc[VTIME] = tenths;
    CHECK(tcsetattr(ends[0], TCSANOW, &settings) == 0);
}

// Two bytes, and three more a while later.
#define GETS_BOTH_PARTS(call)                                                                             \
    do {                                                                                                  \
        pid_t child = fork();                                                                             \
        if (child == 0) _exit(usleep(50000) || write(ends[1], "ab", 2) != 2 || usleep(100000) ||          \
                              write(ends[1], "cde", 3) != 3);                                             \
        CHECK(call == 5 && memcmp(received, "abcde", 5) == 0 && reap(child) == 0);                        \
    } while (0)

CASE(reads_wait_for_their_least) {
    begin();
    connect_by_tcp(ends);
    GETS_BOTH_PARTS(recv(ends[0], received, 5, MSG_PEEK | MSG_WAITALL));
    connect_by_tcp(ends);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){4}, sizeof(int)) == 0);
    GETS_BOTH_PARTS(read(ends[0], received, 100));
    open_terminal(4, 0);
    GETS_BOTH_PARTS(read(ends[0], received, 50));
    open_terminal(0, 2);
    TIMES_OUT(read(ends[0], received, 50) == 0);
    open_terminal(4, 2);
    CHECK(write(ends[1], "ab", 2) == 2);
    TIMES_OUT(read(ends[0], received, 50) == 2);
    LOADS(100); // @after_least
    EXPECT("after_least", 100, 0);
}

static volatile int rings;

static void count_ring(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    rings++;
}

// As an editor reads its keys.
CASE(a_timed_read_restarts_after_a_handler) {
    begin();
    open_terminal(0, 1);
    handle(SIGALRM, count_ring, SA_RESTART);
    ualarm(700, 700);
    pid_t child = fork();
    if (child == 0) _exit(usleep(700000) || write(ends[1], "q", 1) != 1);
    for (long got = 0; got == 0;) CHECK((got = read(ends[0], received, 1)) >= 0);
    ualarm(0, 0);
    CHECK(reap(child) == 0);

    open_terminal(3, 3);
    for (int round = 0; round < 2; round++) {
        child = fork();
        if (child == 0) _exit(usleep(400000) || write(ends[1], "\033", 1) != 1 || usleep(80000) || write(ends[1], "[A", 2) != 2);
        CHECK(read(ends[0], received, 3) == 3 && reap(child) == 0);
    }
    LOADS(100); // @after_keys
    EXPECT("after_keys", 100, 0);
}

static void send_with_descriptor(int socket) {
    char room[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {
        .msg_iov = &(struct iovec){data, 10}, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    CHECK(sendmsg(socket, &message, 0) == 10);
}

CASE(a_rest_may_end_short_by_itself) {
    connect_locally(ends);
    pid_t parent = getpid(), child = fork();
    if (child == 0) {
        CHECK(write(ends[1], data, 10) == 10 && usleep(100000) == 0 && kill(parent, SIGWINCH) == 0 && usleep(100000) == 0);
        send_with_descriptor(ends[1]);
        _exit(read(ends[1], received, 1) != 1);
    }
    CHECK(recv(ends[0], received, 100, MSG_WAITALL) == 20 && write(ends[0], data, 1) == 1 && reap(child) == 0);
    LOADS(100); // @after_descriptor
    EXPECT("after_descriptor", 100, 0);
}

static int ready_in(long milliseconds) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    CHECK(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, milliseconds * 1000000}}, NULL) == 0);
    return timer;
}

// Containers often forbid io_uring.
static void wait_on_a_ring(void) {
    struct io_uring_params setup = {0};
    int ring = syscall(SYS_io_uring_setup, 4, &setup), access = PROT_READ | PROT_WRITE;
    if (ring < 0) return;
    char *queues = mmap(NULL, 4096, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *requests = mmap(NULL, 4 * sizeof *requests, access, MAP_SHARED, ring, IORING_OFF_SQES);
    volatile unsigned *completed = (unsigned *)(queues + setup.cq_off.tail);
    for (unsigned i = 0; i < 3; i++) {
        requests[i] = (struct io_uring_sqe){.opcode = IORING_OP_POLL_ADD, .fd = ready_in(60 * (i + 1)), .poll_events = POLLIN};
        ((unsigned *)(queues + setup.sq_off.array))[i] = i;
    }
    __atomic_store_n((unsigned *)(queues + setup.sq_off.tail), 3, __ATOMIC_RELEASE);
    CHECK(syscall(SYS_io_uring_enter, ring, 3, 2, IORING_ENTER_GETEVENTS, NULL, 0) == 3 && *completed >= 2);
    CHECK(syscall(SYS_io_uring_enter, ring, 0, 3, IORING_ENTER_GETEVENTS, NULL, 0) == 0 && *completed == 3);
    struct io_uring_getevents_arg patience = {.ts = (uintptr_t)&timeout};
    TIMES_OUT(syscall(SYS_io_uring_enter, ring, 0, 4, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG, &patience,
                      sizeof patience) == 0);
}

CASE(waits_get_all_their_events) {
    begin();
    aio_context_t context = 0;
    struct iocb requests[2];
    struct io_event events[2];
    CHECK(syscall(SYS_io_setup, 2, &context) == 0);
    for (int i = 0; i < 2; i++) {
        requests[i] = (struct iocb){
            .aio_data = i + 7, .aio_lio_opcode = IOCB_CMD_POLL, .aio_fildes = ready_in(60 * (i + 1)), .aio_buf = POLLIN};
        CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){&requests[i]}) == 1);
    }
    CHECK(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2 && events[0].data + events[1].data == 15);
    wait_on_a_ring();
    LOADS(100); // @after_events
    EXPECT("after_events", 100, 0);
}

static void *wait_in_vain(void *unused) {
    struct epoll_event event;
    int poller = epoll_create1(0);
    for (int round = 0; round < 10; round++) CHECK(epoll_wait(poller, &event, 1, 30) == 0);
    return unused;
}

// Each of two signals wakes a thread, and either thread may take both.
CASE(pairs_of_signals_wake_no_sibling) {
    pid_t parent = getpid();
    if (fork() == 0) {
        while (getppid() == parent && kill(parent, SIGWINCH) == 0 && kill(parent, SIGURG) == 0) usleep(20000);
        _exit(0);
    }
    pthread_t other = start(wait_in_vain, NULL);
    wait_in_vain(NULL);
    join(other);
    LOADS(100); // @after_pairs
    EXPECT("after_pairs", 100, 0);
}

static void *shut_down(void *unused) {
    wait_until_asleep_in(getpid(), SYS_write);
    usleep(50000);
    CHECK(shutdown(ends[1], SHUT_WR) == 0);
    return unused;
}

CASE(a_send_that_is_shut_down_returns_its_count) {
    begin();
    connect_locally(ends);
    mask(SIG_BLOCK, SIGWINCH);
    pthread_t other = start(shut_down, NULL);
    mask(SIG_UNBLOCK, SIGWINCH);
    CHECK(write(ends[1], data, SIZE) > 0);
    join(other);
    LOADS(100); // @after_shutdown
    EXPECT("after_shutdown", 100, 0);
}

static pid_t reset_soon(void) {
    connect_by_tcp(ends);
    pid_t child = fork();
    if (child > 0) return close(ends[0]), child;
    CHECK(write(ends[0], "abc", 3) == 3 && usleep(400000) == 0);
    _exit(setsockopt(ends[0], SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
}

CASE(a_reset_is_left_for_the_next_call) {
    begin();
    pid_t child = reset_soon();
    CHECK(recv(ends[1], received, SIZE, MSG_WAITALL) == 3);
    CHECK(read(ends[1], received, 1) == -1 && errno == ECONNRESET && reap(child) == 0);
    child = reset_soon();
    CHECK(write(ends[1], data, SIZE) > 0);
    CHECK(write(ends[1], data, 1) == -1 && errno == ECONNRESET && reap(child) == 0);
    LOADS(100); // @after_resets
    EXPECT("after_resets", 100, 0);
}

static void *work(void *unused) {
    for (;;) LOADS(1000);
    return unused;
}

// For a recorder to come and go meanwhile. The child starts to read once the input ends.
CASE(blocked_write) {
    prctl(PR_SET_PTRACER, getppid());
    begin();
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(getchar() == EOF && close(ends[1]) == 0);
        ends[1] = -1;
        _exit(reap(reader(ends)));
    }
    start(work, NULL);
    puts("ready");
    CHECK(writev(ends[1], to_send, 4) == SIZE && close(ends[1]) == 0 && reap(child) == 0);
    puts("whole");
}
