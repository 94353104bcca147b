//! One line of `perf script`. Its fields have no names and any of them may be absent, but their
//! order is fixed and most have a shape of their own.

use super::printed::Printed;
use crate::profile::Moment;
use crate::text::{hex, scaled};
use memchr::{memchr, memrchr};
use memlens_os::perf::MappingNotice;

/// No data lies in the first page, so a smaller number is a weight.
const LEAST_ADDRESS: u64 = 4096;
/// Linux maps nothing lower by default.
pub const LEAST_CODE_ADDRESS: u64 = 1 << 16;
/// The widths of perf's columns. A thread's is narrower than both.
const ADDRESS_WIDTH: usize = 16;
const PERIOD_WIDTH: usize = 10;

/// `comm pid/tid [cpu] time: period event:`
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Lead<'a> {
    pub command: &'a str,
    pub at: Moment,
    pub period: Option<u64>,
    pub event: Option<&'a str>,
}

/// `addr data_src |decoded| weight... ip symbol (module)`
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Body<'a> {
    pub addr: Option<u64>,
    pub source: Option<u64>,
    pub weight: Option<u64>,
    pub place: Option<Printed<'a>>,
}

/// Columns are wide, so most of a line is spaces.
fn trim_start(text: &str) -> &str {
    let words = text.as_bytes().as_chunks::<8>().0.iter().take_while(|&word| word == b"        ");
    let text = &text[8 * words.count()..];
    &text[text.bytes().position(|byte| byte > b' ').unwrap_or(text.len())..]
}

/// The first word, and the rest.
fn word(text: &str) -> (&str, &str) {
    let text = trim_start(text);
    text.split_at(text.bytes().position(|byte| byte <= b' ').unwrap_or(text.len()))
}

fn last_word(text: &str) -> (&str, &str) {
    let text = text.trim_end_matches(|c| c <= ' ');
    text.split_at(text.bytes().rposition(|byte| byte <= b' ').map_or(0, |at| at + 1))
}

fn is_time(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
        && word.bytes().all(|b| b == b'.' || b.is_ascii_digit())
}

/// Returns the rest of the line too. `None` unless it has a time or an event.
pub fn lead(line: &str) -> Option<(Lead<'_>, &str)> {
    let ends_word = |&at: &usize| line.as_bytes().get(at + 1).is_none_or(|&next| next <= b' ');
    let mut colons = memchr::memchr_iter(b':', line.as_bytes()).filter(ends_word);
    let first = colons.next()?;
    // A command's name may hold anything, but is at most 15 bytes long.
    let is_timed = |&at: &usize| is_time(last_word(&line[..at]).1);
    let timed = [first].into_iter().chain(colons.take(1)).find(is_timed);
    let (mut before, last) = last_word(&line[..timed.unwrap_or(first)]);
    let (mut lead, mut rest) = (Lead::default(), &line[timed.unwrap_or(first) + 1..]);
    if timed.is_some() {
        lead.at.time_ns = Some(scaled(last, 9)?.try_into().ok()?);
        let (next, after) = word(rest);
        let period = next.parse().ok();
        let (name, after) = if period.is_some() { word(after) } else { (next, after) };
        if let Some(name) = name.strip_suffix(':') {
            (lead.period, lead.event, rest) = (period, Some(name), after);
        } else if period.is_some() && rest.len() - word(rest).1.len() == PERIOD_WIDTH + 1 {
            // Without an event's name, only its width tells a period from an address.
            (lead.period, rest) = (period, word(rest).1);
        }
    } else {
        lead.event = Some(last).filter(|name| name.contains(char::is_alphabetic));
        lead.event?;
        let (earlier, period) = last_word(before);
        if before.trim_ascii_end().len() - earlier.trim_ascii_end().len() >= PERIOD_WIDTH {
            lead.period = period.parse().ok();
            before = if lead.period.is_some() { earlier } else { before };
        }
    }
    Some((with_task(lead, before), rest))
}

/// perf's own remarks begin with `# `. A thread's name may begin with anything.
pub fn is_comment(line: &str) -> bool {
    let Some(rest) = line.strip_prefix('#') else { return false };
    match lead(line) {
        Some((lead, _)) if rest.starts_with(' ') => lead.at.thread.and(lead.at.time_ns).is_none(),
        Some((lead, _)) => lead.at == Moment::default() && lead.command.is_empty(),
        None => rest.starts_with(' ') || bare_lead(line, true).is_none(),
    }
}

/// For a line with neither a time nor an event, which ends where its first address begins.
pub fn bare_lead(line: &str, has_chain: bool) -> Option<(Lead<'_>, &str)> {
    let mut rest = line;
    loop {
        let (next, after) = word(rest);
        // A command fills a column too, and may be called `cc1`.
        let is_address = rest.len() - after.len() >= ADDRESS_WIDTH
            && hex(next).is_some_and(|address| address == 0 || address >= LEAST_CODE_ADDRESS);
        if is_address || next.is_empty() {
            let lead = with_task(Lead::default(), &line[..line.len() - rest.len()]);
            return (is_address || has_chain && lead.at.thread.is_some()).then_some((lead, rest));
        }
        rest = after;
    }
}

/// Adds `comm pid/tid [cpu]`.
fn with_task<'a>(mut lead: Lead<'a>, mut before: &'a str) -> Lead<'a> {
    let (earlier, cpu) = last_word(before);
    if let Some(cpu) =
        cpu.strip_prefix('[').and_then(|cpu| cpu.strip_suffix(']')?.parse::<i64>().ok())
    {
        (lead.at.cpu, before) = (cpu.try_into().ok(), earlier);
    }
    let (earlier, task) = last_word(before);
    let (pid, thread) =
        task.split_once('/').map_or((None, task), |(pid, thread)| (Some(pid), thread));
    if let Ok(thread) = thread.parse::<i64>() {
        (lead.at.pid, lead.at.thread) =
            (pid.and_then(|pid| pid.parse().ok()), thread.try_into().ok());
        before = earlier;
    }
    lead.command = trim_start(before).trim_ascii_end();
    lead
}

/// The numbers at the start of a text, as they are written.
struct Numbers<'a> {
    first: [&'a str; 2],
    last: &'a str,
    count: usize,
    rest: &'a str,
}

fn numbers(text: &str) -> Numbers<'_> {
    let mut found = Numbers { first: [""; 2], last: "", count: 0, rest: text };
    loop {
        let (next, after) = word(found.rest);
        // A function may be called `add` or `face`, but does not fill a column as a number does.
        let is_name = || {
            found.rest.len() - after.len() < ADDRESS_WIDTH
                && !next.contains(|c: char| c.is_ascii_digit())
        };
        if !(1..=ADDRESS_WIDTH).contains(&next.len())
            || !next.bytes().all(|b| b.is_ascii_hexdigit())
            || is_name()
        {
            return found;
        }
        if let Some(slot) = found.first.get_mut(found.count) {
            *slot = next;
        }
        (found.last, found.count, found.rest) = (next, found.count + 1, after);
    }
}

/// `symbol+0x1f (module)`, either of which may be absent, and perhaps further columns.
fn symbol(ip: u64, text: &str) -> Printed<'_> {
    let starts_module = |&at: &usize| {
        let (before, inside) = (&text[..at], &text[at + 1..]);
        (before.is_empty() || before.ends_with(' '))
            && (inside.starts_with(['/', '[']) || inside.starts_with("inlined)"))
    };
    let close = memrchr(b')', text.as_bytes());
    let open = memchr::memchr_iter(b'(', text.as_bytes()).find(starts_module);
    let (symbol, module) = match open.zip(close).filter(|(open, close)| open < close) {
        Some((open, close)) => (&text[..open], &text[open + 1..close]),
        None => (text, ""),
    };
    Printed { ip, symbol: symbol.trim_ascii(), module, is_return: false }
}

/// A frame of a call chain, or the end of a sample's line.
pub fn frame(text: &str) -> Option<Printed<'_>> {
    let (ip, rest) = word(text);
    Some(symbol(hex(ip)?, rest))
}

/// The text from the next column of numbers on.
pub fn next_column(text: &str) -> Option<&str> {
    let mut rest = word(text).1;
    while !rest.is_empty() {
        let (next, after) = word(rest);
        if rest.len() - after.len() >= ADDRESS_WIDTH
            && next.len() <= ADDRESS_WIDTH
            && hex(next).is_some()
        {
            return Some(rest);
        }
        rest = after;
    }
    None
}

/// Whether this can follow an instruction's address. A physical address is followed by nothing, or
/// by the size of its page.
fn is_symbol(text: &str) -> bool {
    let first = word(text).0;
    !first.is_empty() && first != "N/A" && !first.starts_with(|c: char| c.is_ascii_digit())
}

/// `has_chain` says that the instruction's address is on the next line.
pub fn body(text: &str, has_chain: bool) -> Option<Body<'_>> {
    let mut body = Body::default();
    let lock =
        memchr::memchr_iter(b'|', text.as_bytes()).find(|&at| text[at..].starts_with("|LCK "));
    let found = if let Some(lock) = lock {
        // Old versions begin the decoded text with the level, not with a bar.
        let mut before = &text[..memchr(b'|', text.as_bytes())?];
        while body.source.is_none() && !before.is_empty() {
            let source;
            (before, source) = last_word(before);
            body.source = hex(source);
        }
        body.source?;
        body.addr = hex(word(before).0);
        let mut rest = word(&text[lock..]).1;
        while word(rest).0.starts_with(|c: char| c.is_ascii_uppercase() || c == '|') {
            rest = word(rest).1;
        }
        let found = numbers(rest);
        body.weight = found.first[0].parse().ok().filter(|_| has_chain || found.count > 1);
        found
    } else {
        let mut found = numbers(text);
        // The address of a fault is followed by its own symbol.
        let second = next_column(found.rest)
            .filter(|_| found.count == 1 && !found.rest.trim_ascii_end().is_empty());
        let second = second.filter(|column| is_symbol(word(column).1));
        if let Some(column) = second {
            body.addr = hex(found.last);
            found = numbers(column);
        } else if found.count > usize::from(!has_chain) {
            body.addr = hex(found.first[0]).filter(|&addr| addr >= LEAST_ADDRESS || addr == 0);
        }
        let weight = usize::from(body.addr.is_some() && second.is_none());
        body.weight = found.first[weight]
            .parse()
            .ok()
            .filter(|_| found.count > weight + usize::from(!has_chain));
        found
    };
    body.place = hex(found.last).filter(|_| !has_chain).map(|ip| symbol(ip, found.rest));
    Some(body)
}

/// `PERF_RECORD_MMAP2 7/7: [0x5000(0x1000) @ 0x3000 08:13 30 19]: r-xp /bin/true`
pub fn mapping(line: &str) -> Option<MappingNotice<'_>> {
    let (task, rest) = line.split_once("PERF_RECORD_MMAP")?.1.split_once(": [")?;
    let (start, rest) = rest.split_once('(')?;
    let (length, rest) = rest.split_once(") @ ")?;
    Some(MappingNotice {
        // The kernel is -1.
        pid: task.rsplit(' ').next()?.split('/').next()?.parse().unwrap_or(u32::MAX),
        start: hex(start)?,
        length: hex(length)?,
        offset: hex(rest.split([' ', ']']).next()?)?,
        path: rest.split_once("]: ")?.1.split_once(' ')?.1.trim_end().into(),
        ..MappingNotice::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_choice_of_leading_fields_is_understood() {
        let at = |pid, thread, cpu, time_ns| Moment { pid, thread, cpu, time_ns };
        for (line, command, at, period, event) in [
            (
                "  Web Content 7/8 [003] 2.5:   100 cycles:u: 4",
                "Web Content",
                at(Some(7), Some(8), Some(3), Some(2_500_000_000)),
                Some(100),
                Some("cycles:u"),
            ),
            (
                "tokio: 1  8   0.000000009: page-faults: 4",
                "tokio: 1",
                at(None, Some(8), None, Some(9)),
                None,
                Some("page-faults"),
            ),
            (
                "    8 cpu/mem-loads/pp: 4",
                "",
                at(None, Some(8), None, None),
                None,
                Some("cpu/mem-loads/pp"),
            ),
            (
                "  x     8       4986 cycles: 4",
                "x",
                at(None, Some(8), None, None),
                Some(4986),
                Some("cycles"),
            ),
            (
                ":-1 -1 [000] 1.0:                4",
                ":-1",
                at(None, None, Some(0), Some(1_000_000_000)),
                None,
                None,
            ),
        ] {
            let (found, rest) = lead(line).unwrap();
            assert_eq!((found, rest.trim()), (Lead { command, at, period, event }, "4"), "{line}");
        }
    }

    #[test]
    fn control_characters_separate_words() {
        assert_eq!(body("1 f \x01 g", false).unwrap().place.unwrap().ip, 1);
        assert_eq!(body("2 \x01|LCK No 3", false).unwrap().source, Some(2));
    }

    #[test]
    fn symbols_are_told_from_numbers() {
        let (addr, ip) = (Some(0x7f00_0000_1000), 0x40_1000);
        for (text, addr, weight, symbol, module) in [
            ("           401000 add (/a (1)/b)", None, None, "add", "/a (1)/b"),
            ("     7f0000001000           401000", addr, None, "", ""),
            (
                "     7f0000001000 [unknown] (//anon)           401000 f<int, 3>+0x1 (/b)",
                addr,
                None,
                "f<int, 3>+0x1",
                "/b",
            ),
            ("           401000 f (/b)        1a2b3c000 4K", None, None, "f", "/b"),
            (
                "     7f0000001000              31           401000 operator| (/b)",
                addr,
                Some(31),
                "operator|",
                "/b",
            ),
            (
                "     7f0000001000        68100142 L1 hit|SNP None|TLB L1 or L2 hit|LCK No       29           401000 f ([k])",
                addr,
                Some(29),
                "f",
                "[k]",
            ),
            (
                "     7f0000001000        68100142 |OP LOAD|LVL L1 hit|LCK No|BLK  Addr    29     7     2      401000 (anonymous namespace)::f (/b)",
                addr,
                Some(29),
                "(anonymous namespace)::f",
                "/b",
            ),
        ] {
            let body = body(text, false).unwrap();
            assert_eq!(
                (body.addr, body.weight, body.place),
                (addr, weight, Some(Printed { ip, symbol, module, is_return: false })),
                "{text}"
            );
        }
    }
}
