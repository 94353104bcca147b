//! Folded stacks: `main;solve;probe 1200`, with the weight that the last frame has of its own.

use crate::render::text::printable;
use memlens_report::pictures::flame::Tree;

pub fn lines(tree: &Tree) -> String {
    let (mut text, mut stack) = (String::new(), Vec::new());
    for (_, frame) in tree.walk().skip(1) {
        stack.truncate(frame.depth - 1);
        // The format has no escapes, and Rust's array types have semicolons.
        stack.push(printable(&frame.name).replace(';', ","));
        if frame.own > 0 {
            text += &format!("{} {}\n", stack.join(";"), frame.own);
        }
    }
    text
}
