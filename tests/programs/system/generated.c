// generated COMMAND: runs generated code, and writes a line that names it to the file `names`.
// Then the shell command gets the path of this process's perf map as $MAP, which is also printed.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const unsigned char store_and_return[] = {0xc6, 0x07, 0x01, 0xc3};
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *names = fopen("names", "w");
    if (argc < 2 || code == MAP_FAILED || !names) return 1;
    char map[64];
    ((void (*)(char *))memcpy(code, store_and_return, sizeof store_and_return))(map);
    fprintf(names, "%lx 4 made_at_run_time\n", (unsigned long)code);
    snprintf(map, sizeof map, "/tmp/perf-%d.map", getpid());
    printf("%s", map);
    return fclose(names) || setenv("MAP", map, 1) || system(argv[1]);
}
