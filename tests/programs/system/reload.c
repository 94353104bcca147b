// reload LIBRARY NEW...: calls the library's `work`, and again after writing each new file over it.
#include <dlfcn.h>
#include <stdio.h>

static int call(const char *path) {
    void *library = dlopen(path, RTLD_NOW);
    int (*work)(void) = library ? (int (*)(void))dlsym(library, "work") : NULL;
    return !work || work() || dlclose(library);
}

static int overwrite(const char *path, const char *with) {
    FILE *from = fopen(with, "rb"), *to = fopen(path, "wb");
    if (!from || !to) return 1;
    char buffer[4096];
    for (size_t length; (length = fread(buffer, 1, sizeof buffer, from));) fwrite(buffer, 1, length, to);
    return fclose(from) || fclose(to);
}

int main(int argc, char **argv) {
    if (argc < 2 || call(argv[1])) return 1;
    for (int index = 2; index < argc; index++)
        if (overwrite(argv[1], argv[index]) || call(argv[1])) return 2;
    return 0;
}
