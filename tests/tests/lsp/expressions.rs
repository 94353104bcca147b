//! Hovers narrow to expressions with the columns of real compilers.

use memlens_tests::{LspClient, Sandbox, have_tools};

/// Of 900 rounds, 300 read `rare[i]`, so each expression has a count of its own.
const C: &str = "\
long often[900], rare[900];
__attribute__((noinline)) long sum(volatile long *often, volatile long *rare) {
    long total = 0;
    for (long i = 0; i < 900; i++)
        total += often[i] + (i % 3 ? 0 : rare[i]);
    return total;
}
int main(void) { return sum(often, rare); }
";

const RUST: &str = "\
use std::hint::black_box as keep;
#[inline(never)]
fn sum(often: &[u64], rare: &[u64]) {
    for i in 0..keep(900) {
        keep(often[i]); if i % 3 == 0 { keep(rare[i]); }
    }
}
fn main() { sum(keep(&[0; 900]), keep(&[0; 900])) }
";

#[test]
fn each_expression_of_a_line_has_its_own_figures() {
    if !have_tools(&["gcc", "g++", "clang", "rustc"]) {
        return;
    }
    for (compiler, name, text) in
        [("gcc", "a.c", C), ("g++", "a.cc", C), ("clang", "a.c", C), ("rustc", "a.rs", RUST)]
    {
        let sandbox = Sandbox::new();
        let source = sandbox.write(name, text);
        sandbox.record(&[], &[&sandbox.compile_with(compiler, &source, "a", &[])]).success();
        let mut client = LspClient::start(&sandbox);
        client.open(&source);
        let line = text.lines().nth(4).unwrap();
        for (expression, loads) in [("often[i]", "\n900 loads"), ("rare[i]", "\n300 loads")] {
            let hover = client.hover_at(&source, 5, line.find(expression).unwrap() + 1).unwrap();
            let is_narrowed = hover.starts_with(&format!("`{expression}`"));
            assert!(is_narrowed && hover.contains(loads), "{compiler}: {hover}");
        }
        let whole = client.hover(&source, 5).unwrap();
        assert!(whole.contains("\n1,200 loads"), "{compiler}: {whole}");
    }
}
