// Code that is made, overwritten and unmapped while the program runs.
#include "cases.h"

enum { VERSIONS = 40, RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC, RWX = RW | RX };

// Writes a function that loads from its argument `loads` times and returns `value`.
static size_t emit(char *at, int loads, int value) {
    char *end = at;
    for (int i = 0; i < loads; i++) end = mempcpy(end, "\x48\x8b\x07", 3); // mov (%rdi), %rax
    *end++ = '\xb8';                                                       // mov $value, %eax
    end = mempcpy(end, &value, 4);
    *end++ = '\xc3'; // ret
    return end - at;
}

APART static int call(char *code) {
    return ((int (*)(long *))code)(words);
}

// Runs the function often enough for a tracer to link it and to remember it as a target.
static void check(char *code, int loads, int value) {
    for (int i = 0; i < 100; i++) CHECK(call(code) == value);
    EXPECT_GENERATED(100 * (loads + 1), 0);
}

CASE(overwritten_in_place) {
    char *code = map(PAGE, RWX, MAP_PRIVATE);
    for (int i = 0; i < VERSIONS; i++) {
        emit(code, i % 5, i);
        check(code, i % 5, i);
    }
}

CASE(protection_flips) {
    char *code = map(PAGE, RX, MAP_PRIVATE);
    for (int i = 0; i < VERSIONS; i++) {
        CHECK(mprotect(code, PAGE, RW) == 0);
        emit(code, i % 5, i);
        CHECK(mprotect(code, PAGE, RX) == 0);
        check(code, i % 5, i);
    }
}

CASE(address_reused) {
    char *code = map(PAGE, RWX, MAP_PRIVATE);
    for (int i = 0; i < VERSIONS; i++) {
        char *fresh = map(PAGE, RW, MAP_PRIVATE);
        emit(fresh, i % 5, i);
        CHECK(mprotect(fresh, PAGE, RX) == 0);
        if (i % 2) CHECK(munmap(code, PAGE) == 0);
        CHECK(mremap(fresh, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
        check(code, i % 5, i);
    }
}

// The entry never changes. It jumps to a function that straddles two other pages, and does change.
CASE(jump_target_overwritten) {
    char *code = map(3 * PAGE, RWX, MAP_PRIVATE), *target = code + 2 * PAGE - 7;
    int distance = target - (code + 5);
    code[0] = '\xe9';
    memcpy(code + 1, &distance, 4);
    emit(target, 2, 0);
    for (int i = 0; i < VERSIONS; i++) {
        memcpy(code + 2 * PAGE, &i, 4);
        check(code, 2, i);
    }
}

CASE(overwrites_its_next_instruction) {
    char *code = map(PAGE, RWX, MAP_PRIVATE);
    memcpy(code, "\xff\x05\x01\0\0\0", 6); // incl 1(%rip), the operand of the move that follows
    emit(code + 6, 0, 0);
    for (int i = 1; i <= VERSIONS; i++) CHECK(call(code) == i);
    EXPECT_GENERATED(2 * VERSIONS, VERSIONS);
}

CASE(data_beside_code) {
    char *code = map(PAGE, RWX, MAP_PRIVATE);
    emit(code, 3, 77);
    for (int i = 0; i < 2000; i++) {
        INCREMENT(code + 128); // @beside_code
        CHECK(call(code) == 77);
    }
    EXPECT("beside_code", 2000, 2000);
    EXPECT_GENERATED(2000 * 4, 0);
}

// A tracer that write-protects code would make the kernel's write fail with EFAULT.
CASE(overwritten_by_the_kernel) {
    char *code = map(PAGE, RWX, MAP_PRIVATE), draft[64];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < VERSIONS; i++) {
        ssize_t size = emit(draft, i % 5, i);
        CHECK(write(ends[1], draft, size) == size && read(ends[0], code, size) == size);
        check(code, i % 5, i);
    }
}

CASE(overwritten_through_another_mapping) {
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    char *writable = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0), *code = mmap(NULL, PAGE, RX, MAP_SHARED, fd, 0);
    CHECK(writable != MAP_FAILED && code != MAP_FAILED);
    for (int i = 0; i < VERSIONS; i++) {
        emit(writable, i % 5, i);
        check(code, i % 5, i);
    }
}

static volatile int acknowledged;

static void *follow(void *code) {
    long calls = 0;
    for (; acknowledged < VERSIONS; calls++) {
        int value = call(code);
        CHECK(value == acknowledged || value == acknowledged + 1);
        acknowledged = value;
    }
    EXPECT_GENERATED(2 * calls, 0);
    return NULL;
}

CASE(patched_under_a_running_thread) {
    char *code = map(PAGE, RWX, MAP_PRIVATE);
    emit(code, 1, 0);
    pthread_t follower = start(follow, code);
    for (int i = 1; i <= VERSIONS; i++) {
        *(volatile int *)(code + 4) = i;
        while (acknowledged < i) usleep(100);
    }
    join(follower);
}

CASE(overwritten_after_a_fork) {
    char *code = map(PAGE, RWX, MAP_PRIVATE);
    emit(code, 1, 10);
    check(code, 1, 10);
    pid_t child = fork();
    if (child == 0) {
        emit(code, 2, 20);
        check(code, 2, 20);
        _exit(0);
    }
    CHECK(reap(child) == 0);
    check(code, 1, 10);
}

__attribute__((aligned(16))) NAKED static int patchable(void) {
    asm("mov $1, %eax");
    asm("ret"); // @patched
}

CASE(own_text_patched) {
    char *code = (char *)patchable, *page = (char *)((uintptr_t)code & -PAGE);
    // Control-flow protection may put a landing pad first.
    char *value = (char *)memchr(code, 0xb8, 5) + 1;
    for (int i = 1; i <= 10; i++) {
        CHECK(patchable() == i && mprotect(page, PAGE, RWX) == 0);
        ++*value;
        CHECK(mprotect(page, PAGE, RX) == 0);
    }
    EXPECT("patched", 10, 0);
}

// Prints the map's path, for the test to remove.
CASE(perf_map) {
    char *code = map(PAGE, RWX, MAP_PRIVATE), path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *names = fopen(path, "w");
    fprintf(names, "%lx %zx first_generated\n", (long)code, emit(code, 2, 1));
    fprintf(names, "%lx %zx second generated (with spaces)\n", (long)code + 64, emit(code + 64, 4, 2));
    CHECK(fclose(names) == 0);
    puts(path);
    check(code, 2, 1);
    check(code + 64, 4, 2);
}

static int one(void) {
    return 1;
}

static int two(void) {
    return 2;
}

// Read-only once relocated, like the GOT that hooking libraries rewrite.
USED static int (*const hook[PAGE / 8])(void) __asm__("hook") __attribute__((aligned(PAGE))) = {one};

NAKED static int through_hook(void) {
    asm("jmp *hook(%rip)"); // @hooked
}

CASE(read_only_pointer_rewritten) {
    for (int i = 0; i < VERSIONS; i++) {
        for (int again = 0; again < 100; again++) CHECK(through_hook() == 1 + i % 2);
        int (**slot)(void);
        asm("lea hook(%%rip), %0" : "=r"(slot));
        CHECK(mprotect(slot, PAGE, RW) == 0);
        *slot = i % 2 ? one : two;
        CHECK(mprotect(slot, PAGE, PROT_READ) == 0);
    }
    EXPECT("hooked", 100 * VERSIONS, 0);
}
