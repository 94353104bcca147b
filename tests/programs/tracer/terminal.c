// Job control. `terminal SCRIPT COMMAND...` is a shell and its user in one: it runs the command as
// a foreground job on a new terminal, types at it, and prints what becomes of it.
// `terminal job` is the program to run there.
#include "cases.h"
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

static int keyboard, terminal;
static pid_t job;

static void type(const char *keys) {
    CHECK(write(keyboard, keys, strlen(keys)) == (ssize_t)strlen(keys));
}

// Skips whatever else is on the screen, such as a recorder's progress.
static void await(const char *text) {
    for (size_t matched = 0; text[matched];) {
        char letter;
        int status;
        if (poll(&(struct pollfd){keyboard, POLLIN, 0}, 1, 1000) == 0) {
            CHECK(waitpid(job, &status, WNOHANG | WUNTRACED) == 0);
            continue;
        }
        CHECK(read(keyboard, &letter, 1) == 1);
        matched = letter == text[matched] ? matched + 1 : letter == text[0];
    }
    printf("saw %s\n", text);
}

static void await_change(void) {
    int status;
    char ignored[256];
    while (waitpid(job, &status, WNOHANG | WUNTRACED) == 0)
        if (poll(&(struct pollfd){keyboard, POLLIN, 0}, 1, 5)) CHECK(read(keyboard, ignored, sizeof ignored) > 0);
    CHECK(tcsetpgrp(terminal, getpgrp()) == 0);
    if (WIFSTOPPED(status)) puts("stopped");
    else printf("status %d\n", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void resume_in_foreground(void) {
    CHECK(tcsetpgrp(terminal, job) == 0 && kill(-job, SIGCONT) == 0);
}

static void start_job(void) {
    keyboard = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    CHECK(keyboard >= 0 && unlockpt(keyboard) == 0 && setsid() > 0);
    terminal = open(ptsname(keyboard), O_RDWR | O_CLOEXEC);
    CHECK(ioctl(terminal, TIOCSCTTY, 0) == 0);
    CHECK(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80}) == 0);
    signal(SIGTTOU, SIG_IGN);
    if ((job = fork()) == 0) {
        CHECK(setpgid(0, 0) == 0 && tcsetpgrp(terminal, getpid()) == 0);
        static const int from_keys[] = {SIGINT, SIGTSTP, SIGTTIN, SIGTTOU};
        for (int i = 0; i < 4; i++) signal(from_keys[i], SIG_DFL);
        for (int fd = 0; fd < 3; fd++) dup2(terminal, fd);
        _exit(execvp(arguments[2], arguments + 2));
    }
    await("<ready>");
    type("one\n");
    await("<one>");
}

CASE(suspend) {
    start_job();
    for (int i = 0; i < 2; i++) {
        type("\x1a");
        await_change();
        resume_in_foreground();
        type("again\n");
        await("<again>");
    }
    type("\x04");
    await_change();
}

CASE(read_in_the_background) {
    start_job();
    type("\x1a");
    await_change();
    CHECK(kill(-job, SIGCONT) == 0);
    await_change();
    resume_in_foreground();
    type("back\n");
    await("<back>");
    type("\x04");
    await_change();
}

CASE(interrupt) {
    start_job();
    type("\x03");
    await_change();
}

// The exit status says how many signals came.
CASE(interrupt_handled) {
    start_job();
    type("catch\n");
    await("<catch>");
    type("\x03");
    await("<interrupted>");
    type("on\n");
    await("<on>");
    type("\x04");
    await_change();
}

static volatile int interrupts;

static void on_interrupt(UNUSED int number, UNUSED siginfo_t *info, UNUSED void *context) {
    interrupts++;
    CHECK(write(1, "<interrupted>\n", 14) == 14);
}

CASE(job) {
    CHECK(isatty(0) && isatty(1) && isatty(2) && tcgetpgrp(0) == getpgrp());
    puts("<ready>");
    for (char line[64]; scanf("%63s", line) == 1;) {
        if (strcmp(line, "catch") == 0) handle(SIGINT, on_interrupt, SA_RESTART);
        LOADS(1000); // @typed
        EXPECT("typed", 1000, 0);
        dprintf(1, "<%s>\n", line);
    }
    exit(10 + interrupts);
}
