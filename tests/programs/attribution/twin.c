// Has a static function with the name of one in indirect_calls.c.
__attribute__((noinline, noipa)) static long walk(const volatile long *values) {
    long sum = 0;
    for (int n = 0; n < 1000; n++) sum += values[n];
    return sum;
}

long twin(const long *values) { return walk(values) + 1; }
