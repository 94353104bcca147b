//! What the operating system says about the processor. Where it says nothing, typical figures stay.

use memlens_os::{processors, procfs};
use memlens_rows::{Machine, Origin};

/// One core reaches about this much of a last-level cache at a cache's speed. Virtual machines
/// report the sum over the host's sockets and chiplets.
const LARGEST_BELIEVABLE_LLC: u64 = 64 << 20;

pub fn describe() -> Machine {
    let mut machine = Machine { processor: processor().unwrap_or_default(), ..Machine::default() };
    let mut has_third_level = false;
    for reported in processors::caches(0).filter(|cache| !cache.is_for_instructions) {
        let cache = match reported.level {
            Some(1) => &mut machine.l1,
            Some(2) => &mut machine.l2,
            Some(3) => {
                has_third_level = true;
                &mut machine.llc
            }
            _ => continue,
        };
        if reported.bytes <= LARGEST_BELIEVABLE_LLC {
            cache.bytes = reported.bytes;
            cache.ways = reported.ways.filter(|ways| (1..=64).contains(ways)).unwrap_or(cache.ways);
        }
        machine.origin = Origin::System;
    }
    if machine.origin == Origin::System && !has_third_level {
        machine.llc = machine.l2;
    }
    if procfs::huge_page_policy().is_some_and(|policy| policy == "always") {
        machine.page_bytes = 2 << 20;
    }
    if machine.is_plausible() { machine } else { Machine::default() }
}

fn processor() -> Option<String> {
    let info = procfs::Status::of_first_processor()?;
    let [name, family, model] = ["model name", "cpu family", "model"].map(|key| info.field(key));
    Some(format!("{} (family {}, model {})", name?, family?, model?))
}
