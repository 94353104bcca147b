//! The words for what a line calls, and for the lines that call it.

use super::data::user_name;
use super::{bytes, duration, finding_title};
use itertools::Itertools;
use memlens_rows::{Callee, Caller, Measures, Pattern};

/// `strided, stride 32 KiB`
pub(super) fn pattern_text(pattern: Pattern, stride: Option<i64>) -> String {
    let Some(stride) = stride else { return pattern.as_str().into() };
    let sign = if stride < 0 { "-" } else { "" };
    format!("{}, stride {sign}{}", pattern.as_str(), bytes(stride.unsigned_abs()))
}

/// Where the cost that a line's explanation is about arises, and the total if that is more.
pub(super) fn callee_lines(row: &Measures) -> Vec<String> {
    let explained = row.explained();
    let text = |Callee { function, cost_ns }: &Callee| {
        format!("{} ({})", function.as_deref().unwrap_or("this line"), duration(*cost_ns))
    };
    let list = |of: &Measures| {
        let callees = &of.detail.callees;
        callees.iter().any(|it| it.function.is_some()).then(|| callees.iter().map(text).join(", "))
    };
    let total = row.distinct_total_ns().filter(|&ns| Some(ns) != explained.cost_ns).map(|ns| {
        let parts = row.detail.total.as_deref().and_then(list).map(|list| format!(": {list}"));
        format!("Total with all that it calls, {}{}", duration(ns), parts.unwrap_or_default())
    });
    list(explained).map(|list| format!("Arises in {list}")).into_iter().chain(total).collect()
}

/// `For grid.cc:31 in main: 120 ms · strided, stride 32 KiB · Large stride`, a line for each caller.
pub fn caller_lines(row: &Measures) -> impl Iterator<Item = String> {
    row.detail.callers.iter().map(|Caller { user, pattern, stride, finding }| {
        let cost = if user.cost_ns > 0 { duration(user.cost_ns) } else { "no cost".into() };
        let pattern = pattern.map(|pattern| pattern_text(pattern, *stride));
        let finding = finding.as_ref().map(|finding| finding_title(finding).to_owned());
        format!(
            "For {}: {}",
            user_name(user),
            [cost].into_iter().chain(pattern).chain(finding).join(" · ")
        )
    })
}
