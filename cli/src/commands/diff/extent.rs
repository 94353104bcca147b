//! Reads what a run was asked to record from the options that it keeps.

use crate::arguments;
use memlens_report::diff::Extent;
use memlens_rows::RunInfo;

pub fn of(info: &RunInfo) -> Extent {
    let options = info.record_options().iter();
    let words: Vec<_> = options
        .flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '='))
        .collect();
    let values = |flag| words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
    let time = |flag| values(flag).find_map(|text| arguments::duration(text).ok());
    let delay = time("--delay").unwrap_or_default();
    Extent {
        is_attached: words.contains(&"--pid"),
        delay,
        end: time("--duration").and_then(|length| Extent::window_end(info, delay, length)),
        functions: values("--function").map(Into::into).collect(),
    }
}
