// Prints markers without flushing, and waits for a line of input after the first. Whoever sees that
// marker before answering has seen it in time.
#include <stdio.h>

int main(int argc, char **argv) {
    char line[16];
    printf("[Profile] Event: %s\n", "PrefillStart");
    if (!fgets(line, sizeof line, stdin)) return 9;
    fprintf(stderr, "[Profile] Event: DecodingStart\n");
    for (int byte = 0; byte < 256; byte++) putchar(byte);
    for (int index = 1; index < argc; index++) printf("<%s>\r\n", argv[index]);
    printf("[Profile] Event: End\nTTFT: 12.50 ms\nAvg TBT: 40.00 ms (25.0 tokens/sec)\nno newline\r");
    return 0;
}
