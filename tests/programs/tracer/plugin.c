// A library in two variants of one size: with -DSECOND it stores where it otherwise loads.
__attribute__((used)) static long cell;

__attribute__((constructor)) static void on_load(void) {
    __asm__ volatile("incq cell(%rip)"); // @constructor
}

__attribute__((naked)) long plugin(void) {
    __asm__("mov $1000, %ecx");
#ifndef SECOND
    __asm__("1: mov cell(%rip), %rax; dec %ecx; jnz 1b; mov $1, %eax"); // @first
#else
    __asm__("1: mov %rax, cell(%rip); dec %ecx; jnz 1b; mov $2, %eax"); // @second
#endif
    __asm__("ret");
}
