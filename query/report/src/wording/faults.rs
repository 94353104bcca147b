//! The words for page faults that were measured.

use super::{counted, duration, file_name};
use memlens_rows::{FaultTotals, Measures};

/// Fewer come with any start of a program, and need no remedy.
const MANY_MAJOR_FAULTS: u64 = 8;

pub const FAULT_PROVENANCE: &str = "Faults are counted and timed by the kernel";

/// `1,204 major faults, 310 ms, reading model.gguf`, then the same of the minor ones.
pub fn fault_lines(faults: &FaultTotals) -> Vec<String> {
    let mut file = faults.path.as_ref().map(|path| file_name(path));
    let kinds = [
        ("major", faults.major, faults.major_ns, "reading"),
        ("minor", faults.minor, faults.minor_ns, "mapping"),
    ];
    let line = |(kind, number, time, verb): (&str, u64, u64, &str)| {
        let mut parts = vec![counted(number, &format!("{kind} fault"))];
        parts.extend((time > 0).then(|| duration(time)));
        parts.extend(file.take().map(|name| format!("{verb} {name}")));
        parts.join(", ")
    };
    kinds.into_iter().filter(|kind| kind.1 > 0).map(line).collect()
}

/// What to do about faults that had to wait for a disk.
pub(super) fn fault_remedy(faults: &FaultTotals) -> Option<String> {
    (faults.major >= MANY_MAJOR_FAULTS).then(|| match faults.path {
        Some(_) => "The major faults wait for the disk. Ask for the data ahead of its use: `memlens plan io --run` plans that.".into(),
        None => "The major faults wait for swap. Give the program more memory, or make it need less.".into(),
    })
}

/// `310 ms faults`, if they take longer than the line's cache misses do.
pub(super) fn fault_hint(measures: &Measures) -> Option<String> {
    let time = measures.detail.faults.as_ref()?.time_ns();
    (time > measures.cost_ns.unwrap_or(0)).then(|| format!("{} faults", duration(time)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_named_once() {
        let path = Some("/models/model.gguf".into());
        let faults =
            FaultTotals { major: 1204, major_ns: 310_000_000, minor: 1, minor_ns: 0, path };
        assert_eq!(
            fault_lines(&faults),
            ["1,204 major faults, 310 ms, reading model.gguf", "1 minor fault"]
        );
    }
}
