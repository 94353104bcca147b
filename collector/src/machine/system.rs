//! What the operating system says about the processor. Where it says nothing, typical figures stay.

use memlens_rows::{Machine, Origin};
use std::io::{BufRead, BufReader};

/// One core reaches about this much of a last-level cache at a cache's speed. Virtual machines
/// report the sum over the host's sockets and chiplets.
const LARGEST_BELIEVABLE_LLC: u64 = 64 << 20;

pub fn describe() -> Machine {
    let mut machine = Machine { processor: processor().unwrap_or_default(), ..Machine::default() };
    let mut has_third_level = false;
    for index in 0..8 {
        let field = |name: &str| {
            let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{name}");
            std::fs::read_to_string(path).ok().map(|text| text.trim().to_owned())
        };
        let Some(kind) = field("type") else { break };
        let Some(bytes) = field("size").as_deref().and_then(parse_size) else { continue };
        let cache = match field("level").as_deref() {
            _ if kind == "Instruction" => continue,
            Some("1") => &mut machine.l1,
            Some("2") => &mut machine.l2,
            Some("3") => {
                has_third_level = true;
                &mut machine.llc
            }
            _ => continue,
        };
        if bytes <= LARGEST_BELIEVABLE_LLC {
            cache.bytes = bytes;
            let ways = field("ways_of_associativity").and_then(|ways| ways.parse().ok());
            cache.ways = ways.filter(|ways| (1..=64).contains(ways)).unwrap_or(cache.ways);
        }
        machine.origin = Origin::System;
    }
    if machine.origin == Origin::System && !has_third_level {
        machine.llc = machine.l2;
    }
    let huge_pages = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    if huge_pages.is_ok_and(|setting| setting.contains("[always]")) {
        machine.page_bytes = 2 << 20;
    }
    if machine.is_plausible() { machine } else { Machine::default() }
}

/// Reads no further than the first processor: the whole file is slow on large machines.
fn processor() -> Option<String> {
    let file = BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?);
    let (mut name, mut family, mut model) = (None, None, None);
    for line in file.lines().map_while(Result::ok) {
        let Some((key, value)) = line.split_once(':') else { break };
        let value = Some(value.trim().to_owned());
        match key.trim() {
            "model name" => name = value,
            "cpu family" => family = value,
            "model" => model = value,
            _ => {}
        }
    }
    Some(format!("{} (family {}, model {})", name?, family?, model?))
}

fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) = match text.strip_suffix('K') {
        Some(digits) => (digits, 1 << 10),
        None => text.strip_suffix('M').map_or((text, 1), |digits| (digits, 1 << 20)),
    };
    digits.parse::<u64>().ok()?.checked_mul(unit)
}
