//! The words for memory time that is not cache misses.

use super::{count, duration};
use memlens_rows::Measures;

/// In the order of [`Measures::other_times_ns`]: a title, and a word for a hint.
const KINDS: [(&str, &str); 3] = [
    ("Page faults", "faults"),
    ("Locked instructions", "locked"),
    ("Failed store forwarding", "forwarding"),
];
/// Less is not worth a headline.
const LEAST_NS: u64 = 100_000;

/// The title, the word and the time of the longest, if that outweighs the cost.
pub(super) fn leading(measures: &Measures) -> Option<(&'static str, &'static str, u64)> {
    let (ns, (title, word)) = measures.other_times_ns().into_iter().zip(KINDS).max()?;
    (ns > measures.cost_ns.unwrap_or(0).max(LEAST_NS)).then_some((title, word, ns))
}

/// `about 737,000 page faults in 1 s`, and the like for the other two.
pub(super) fn figures(measures: &Measures) -> impl Iterator<Item = String> {
    let [faults, locked, forwarding] = measures.other_times_ns();
    let number = measures.page_faults.map(|faults| count(faults) + " ").unwrap_or_default();
    let texts = [
        (faults, format!("about {number}page faults in {}", duration(faults))),
        (locked, format!("{} in locked instructions", duration(locked))),
        (forwarding, format!("{} in failed store forwarding", duration(forwarding))),
    ];
    texts.into_iter().filter(|it| it.0 > 0).map(|it| it.1)
}
