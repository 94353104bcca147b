// Fills the same memory with a string instruction: by bytes, or by `words`.
static char buffer[16 << 10];

int main(int count, char **arguments) {
    for (int pass = 0; pass < 20000; pass++) {
        void *to = buffer;
        long left = arguments[count - 1][0] == 'w' ? sizeof buffer / 8 : sizeof buffer;
        if (left == sizeof buffer) __asm__ volatile("rep stosb" : "+D"(to), "+c"(left) : "a"(0) : "memory");
        else __asm__ volatile("rep stosq" : "+D"(to), "+c"(left) : "a"(0L) : "memory");
    }
}
