//! Panics unwind through 3 frames, 30 times of 40, and a last one ends the program.

use std::arch::asm;
use std::backtrace::Backtrace;
use std::hint::black_box;

struct Guard;

impl Drop for Guard {
    #[inline(never)]
    fn drop(&mut self) {
        // SAFETY: reads the top of the stack.
        unsafe { asm!("cmp rax, [rsp]", options(nostack)) }; // @unwound
    }
}

#[inline(never)]
fn descend(depth: u32, fail: bool) {
    let _guard = Guard;
    match depth {
        0 => assert!(!fail),
        _ => descend(black_box(depth - 1), fail),
    }
    // SAFETY: reads the top of the stack.
    unsafe { asm!("cmp rcx, [rsp]", options(nostack)) }; // @returned
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let caught = (0..40).filter(|i| std::panic::catch_unwind(|| descend(2, i % 4 != 0)).is_err());
    println!("caught {}", caught.count());
    println!("{}", Backtrace::force_capture());
    let thread = std::thread::spawn(|| panic!("in a thread"));
    println!("thread panicked: {}", thread.join().is_err());
    panic!("at the end");
}
