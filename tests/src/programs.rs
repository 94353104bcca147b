//! The sources in `tests/programs`, and their marked lines.

use std::path::Path;

/// The absolute path of `name`, which is relative to `tests/programs` or already absolute.
pub fn program(name: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("programs").join(name);
    assert!(path.exists(), "there is no test program {}", path.display());
    path.display().to_string()
}

/// The number, from 1, of the one line of `source` that ends in `// @NAME`.
pub fn mark(source: &str, name: &str) -> u32 {
    let text = std::fs::read_to_string(program(source)).expect("a test program is text");
    let ending = format!("// @{name}");
    let lines: Vec<u32> = (1..)
        .zip(text.lines())
        .filter_map(|(number, line)| line.ends_with(&ending).then_some(number))
        .collect();
    assert_eq!(lines.len(), 1, "exactly one line of {source} must end in `{ending}`");
    lines[0]
}
