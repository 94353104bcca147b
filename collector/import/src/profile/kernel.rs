//! Names for the kernel's code, if the profile is of the kernel that is running.

use crate::text::hex;
use std::fmt::Write;

/// The symbols as a perf map. `text` is where the profiled kernel began, which every boot changes.
pub fn symbols(text: u64, build_id: Option<&str>) -> Option<String> {
    let notes = memlens_symbols::hex(&std::fs::read("/sys/kernel/notes").ok()?);
    if build_id.is_some_and(|id| !notes.contains(id)) {
        return None;
    }
    perf_map(&std::fs::read_to_string("/proc/kallsyms").ok()?, text)
}

/// A user who may not see the addresses reads them all as zero.
fn perf_map(kallsyms: &str, text: u64) -> Option<String> {
    let symbols = kallsyms.lines().filter_map(|line| {
        let mut words = line.split_ascii_whitespace();
        Some((hex(words.next()?)?, words.next()?, words.next()?))
    });
    let mut symbols: Vec<_> = symbols.collect();
    symbols.iter().find(|&&(start, _, name)| {
        start == text && start != 0 && matches!(name, "_text" | "_stext")
    })?;
    symbols.sort_by_key(|symbol| symbol.0);
    let mut map = String::new();
    for (&(start, kind, name), next) in symbols.iter().zip(&symbols[1..]) {
        if matches!(kind, "t" | "T" | "w" | "W") && next.0 > start {
            writeln!(map, "{start:x} {:x} {name}", next.0 - start).ok()?;
        }
    }
    Some(map)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_same_boot_gives_names() {
        let kallsyms =
            "1000 T _text\n1040 t fault\n1000 T start\n1100 D data\n2000 t load\t[ext4]\n";
        assert_eq!(super::perf_map(kallsyms, 0x1000).unwrap(), "1000 40 start\n1040 c0 fault\n");
        assert_eq!(super::perf_map(kallsyms, 0x3000), None);
    }
}
