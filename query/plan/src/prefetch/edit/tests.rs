//! The compilers and their sanitizers judge the edits.

use super::*;
use crate::prefetch::Hint;
use proptest::prelude::*;
use std::process::Command;

const C: &str = include_str!("../../../../../tests/programs/plans/edits.c");
const CPP: &str = include_str!("../../../../../tests/programs/plans/edits.cc");
const RUST: &str = include_str!("../../../../../tests/programs/plans/edits.rs");
const ADVICE: Prefetch = Prefetch {
    distance: 16,
    hint: Hint::Read,
    lines: 1,
    gain_ns: 1,
    speedup: 2.0,
    latency_ns: 100.0,
    iteration_ns: (2.0, 1.0),
    is_outer: false,
    is_strided: false,
};

/// Checks each marked line's outcome, and returns the text with all the edits.
fn edited(name: &str, text: &str) -> String {
    let marks = (1..).zip(text.lines()).filter_map(|(line, code)| {
        Some((line, code.split_once(" // ").filter(|(code, _)| !code.trim().is_empty())?.1))
    });
    let marks: Vec<(u32, &str)> = marks.collect();
    let wanted: Vec<_> = marks.iter().map(|&(line, _)| (line, ADVICE)).collect();
    let found = fixes(Path::new(name), text, &wanted);
    let outcome = |fix: &Result<Fix, Refusal>| {
        fix.as_ref().map_or_else(|it| format!("{it:?}"), |_| "edit".into())
    };
    let outcomes = marks.iter().zip(found.iter().map(outcome));
    let wrong: Vec<_> =
        outcomes.filter(|((_, mark), outcome)| !outcome.starts_with(mark)).collect();
    let result = apply(text, &merge(found.iter().flatten()));
    assert!(wrong.is_empty(), "{result}\n{wrong:?}");
    result
}

fn check(name: &str, text: &str, compiler: &str) {
    let folder = tempfile::tempdir().unwrap();
    let output = |text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        let script = format!("{compiler} {name} -o program && ./program");
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script])
            .current_dir(folder.path())
            .env("ASAN_OPTIONS", "detect_leaks=0");
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{text}\n{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    assert_eq!(output(&edited(name, text)), output(text));
}

#[test]
fn edited_c_stays_in_bounds_and_gives_the_same_results() {
    check("edits.c", C, "gcc -Wall -Wextra -Wshadow -Werror -fsanitize=address");
}

#[test]
fn edited_cpp_stays_in_bounds_and_gives_the_same_results() {
    check("edits.cc", CPP, "g++ -Wall -Wextra -Werror -D_GLIBCXX_ASSERTIONS -fsanitize=address");
}

#[test]
fn edited_rust_neither_panics_nor_warns() {
    check("edits.rs", RUST, "rustc --edition 2021 --deny warnings");
}

#[test]
fn an_edit_keeps_the_files_tabs_and_line_ends() {
    let text = "void f(int *a, int *b, int n) {\r\n\tfor (int i = 0; i < n; i++)\r\n\t\ta[b[i]]++; // edit\r\n}";
    let expected = "void f(int *a, int *b, int n) {\r\n\tfor (int i = 0; i < n; i++) {\r\n\t\tif (n - i > 16) {\r\n\
                    \t\t\t__builtin_prefetch(&a[b[i + 16]]);\r\n\t\t}\r\n\t\ta[b[i]]++; // edit\r\n\t}\r\n}";
    assert_eq!(edited("f.c", text), expected);
}

#[test]
fn a_rust_edit_follows_its_crates_root_and_manifest() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("src")).unwrap();
    let text = "fn f(a: &mut [u8], b: &[usize]) {\n    for &i in b {\n        a[i] += 1;\n    }\n}";
    let edit = |root: &str, manifest: &str| {
        std::fs::write(folder.path().join("src/lib.rs"), root).unwrap();
        std::fs::write(folder.path().join("Cargo.toml"), manifest).unwrap();
        let fix = fixes(&folder.path().join("src/f.rs"), text, &[(3, ADVICE)]).remove(0);
        fix.map(|fix| apply(text, &fix.edits))
    };
    assert!(edit("", "").unwrap().contains("use std::arch"));
    assert!(edit("#![no_std]", "").unwrap().contains("use core::arch"));
    assert_eq!(edit("#![deny(missing_docs, unsafe_code)]", ""), Err(Refusal::UnsafeForbidden));
    assert_eq!(edit("", "[lints.rust]\nunsafe_code = \"forbid\""), Err(Refusal::UnsafeForbidden));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn half_written_source_is_edited_or_refused(which in 0..3usize, at in 0..2500usize, length in 0..12usize) {
        let (name, text) = [("a.c", C), ("a.cc", CPP), ("a.rs", RUST)][which];
        let text = format!("{}é{}", &text[..at], &text[at + length..]);
        let line = text[..at].lines().count() as u32;
        let wanted: Vec<_> = (line.saturating_sub(3)..line + 4).map(|line| (line, ADVICE)).collect();
        let edits = merge(fixes(Path::new(name), &text, &wanted).iter().flatten());
        prop_assert!(edits.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
        prop_assert!(apply(&text, &edits).len() >= text.len());
    }
}
