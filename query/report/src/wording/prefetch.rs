//! The verdicts on prefetching, and the reasons for leaving an edit to the programmer.

use super::units::fractional_duration;
use super::{bytes, duration, finding_text};
use memlens_plan::prefetch::{Hint, Prefetch, Refusal, Verdict};
use memlens_rows::{Finding, Measures};

/// A word for a table cell, or for a script to test.
pub fn verdict_name(verdict: &Verdict) -> &'static str {
    match verdict {
        Verdict::Prefetch(_) => "prefetch",
        Verdict::Cached => "cached",
        Verdict::Hardware => "hardware",
        Verdict::Overlapped(_) => "overlapped",
        Verdict::Prefetched => "prefetched",
        Verdict::Chain => "chain",
        Verdict::Search => "search",
        Verdict::Shared => "shared",
        Verdict::NoRoom(_) => "no room",
        Verdict::Minor => "minor",
        Verdict::Unknown => "unknown",
    }
}

/// The verdict on a line, with its reason.
pub fn verdict_text(verdict: &Verdict, line: &Measures) -> String {
    let reason = match *verdict {
        Verdict::Prefetch(advice) => return advice_text(&advice),
        Verdict::Cached => "The data is cached already, so a prefetch has nothing to fetch.".into(),
        Verdict::Hardware => {
            let stride = line.stride.map(|stride| format!(" of {}", bytes(stride.unsigned_abs())));
            format!(
                "Already covered by hardware, whose prefetcher follows this stride{}.",
                stride.unwrap_or_default()
            )
        }
        Verdict::Overlapped(misses) => {
            let several = misses.map_or("several".into(), |misses| format!("about {misses:.0}"));
            format!(
                "Already overlapped: the processor has {several} misses in flight, so a prefetch gains little."
            )
        }
        Verdict::Prefetched => "The loop prefetches already, and little is left to hide.".into(),
        Verdict::Search => super::finding_text(&Finding::BinarySearch),
        Verdict::Chain => {
            "A dependent chain cannot be prefetched: each address comes from the previous \
            load. Store the nodes in visiting order, or walk several chains at once."
                .into()
        }
        Verdict::Shared => "Another thread takes the line away, which no prefetch prevents.".into(),
        Verdict::NoRoom(Some(trips)) => format!(
            "The misses are exposed, but the loop ends after about {trips:.0} iterations, before a \
             prefetch could arrive. Prefetch from the loop round it."
        ),
        Verdict::NoRoom(None) => {
            "The misses are exposed, but this function has no loop in which to look \
            ahead. Have the caller's loop prefetch the address of a later call."
                .into()
        }
        Verdict::Minor => "Misses take too little of the loop's time for a prefetch to pay.".into(),
        Verdict::Unknown => "The run does not show how this load's loop runs. Record the program \
            with the tracer."
            .into(),
    };
    let has_remedy = |finding: &&Finding| {
        !matches!(
            finding,
            Finding::PointerChase
                | Finding::DependentMisses
                | Finding::ExposedMisses
                | Finding::ScatteredMisses
        )
    };
    match line.detail.finding.as_ref().filter(has_remedy) {
        Some(finding) => format!("{reason} {}", finding_text(finding)),
        None => reason,
    }
}

fn advice_text(advice: &Prefetch) -> String {
    let what = match advice.lines {
        1 => "the address".into(),
        lines => format!("the {lines} cache lines"),
    };
    format!(
        "Prefetch {what} needed {} iterations ahead{}, for {} into every cache level. A miss takes \
         about {}, and an iteration should fall from {} to {}. Predicted gain: {} ({:.1}× for the loop).",
        advice.distance,
        if advice.is_outer { " in the outer loop" } else { "" },
        if advice.hint == Hint::Write { "writing" } else { "reading" },
        fractional_duration(advice.latency_ns),
        fractional_duration(advice.iteration_ns.0),
        fractional_duration(advice.iteration_ns.1),
        duration(advice.gain_ns),
        advice.speedup,
    )
}

/// The name of the edit, as an editor's menu shows it.
pub fn fix_title(advice: &Prefetch) -> String {
    format!(
        "Prefetch {} iterations ahead (predicted gain {})",
        advice.distance,
        duration(advice.gain_ns)
    )
}

/// Why there is no edit, and what to do by hand.
pub fn refusal_text(refusal: &Refusal) -> String {
    let short = |code: &str| {
        let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
        line.char_indices().nth(60).map_or(line.clone(), |(end, _)| format!("{}…", &line[..end]))
    };
    let reason = match refusal {
        Refusal::Language => {
            "edits are written only for C, C++ and Rust. Load a batch of elements \
            first and work on them afterwards, if the language has no prefetch"
                .into()
        }
        Refusal::Unparsed => {
            "the loop is too large, or cannot be parsed without expanding its macros".into()
        }
        Refusal::NoLoop => "the loop is in another function. Compute the address of a later call \
            there, and prefetch it"
            .into(),
        Refusal::NotCounted => "the loop's later iterations are not known in advance. Count it up \
            or down to a fixed bound"
            .into(),
        Refusal::NoAccess => {
            "the source does not show an address that follows from the loop's counter".into()
        }
        Refusal::EarlyExit => "the loop can end early, so reading a later index might go out of \
            bounds. Guard the prefetch with the array's real length"
            .into(),
        Refusal::Conditional => "the index is read only under a condition that cannot be tested \
            ahead. If it is always in bounds, prefetch without the condition"
            .into(),
        Refusal::Changes(name) => format!(
            "the address depends on `{}`, which the loop changes. Run a second copy of it ahead, \
             or compute a batch of addresses first",
            short(name)
        ),
        Refusal::SideEffect(code) => format!(
            "`{}` may have a side effect, which must not be repeated. Compute a batch of addresses \
             first, and prefetch those",
            short(code)
        ),
        Refusal::UnknownType(code) => format!(
            "`{}` is not known to be an array, a pointer or a vector, and indexing it may have a side effect",
            short(code)
        ),
        Refusal::Expensive(code) => format!(
            "computing `{}` twice might cost more than the miss. Compute a batch of addresses \
             first, and prefetch those",
            short(code)
        ),
        Refusal::AlreadyThere => "the loop has a prefetch already. Try this distance in it".into(),
        Refusal::UnsafeForbidden => {
            "the crate forbids unsafe code, which Rust's prefetch needs".into()
        }
        Refusal::OutOfScope(name) => format!(
            "`{}` would mean something else, or nothing, at the top of the loop's body. Write the \
             address out there",
            short(name)
        ),
        Refusal::CompileTime => {
            "the function may run at compile time, where there is no prefetch".into()
        }
    };
    format!("No safe edit was found: {reason}.")
}
