//! What each name in the `stats` view means.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StatMeaning {
    /// What is counted, as a phrase that can follow the number.
    pub text: &'static str,
    /// Whether a value above zero makes the figures less trustworthy, so that a report should say so.
    pub warns: bool,
}

const WARN: bool = true;
const NOTE: bool = false;

#[rustfmt::skip]
const STATS: &[(&str, bool, &str)] = &[
    ("sites_without_samples", NOTE, "sites that no burst reached, so their misses and cost are unknown"),
    ("accesses_without_samples", NOTE, "accesses made by sites that no burst reached"),
    ("accesses_of_unknown_sites", WARN, "sampled accesses left out because their site was never described"),
];

pub fn stat_meaning(name: &str) -> Option<StatMeaning> {
    STATS.iter().find(|stat| stat.0 == name).map(|&(_, warns, text)| StatMeaning { text, warns })
}
