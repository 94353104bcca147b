//! What `/proc` says about processes that are running already.

use super::events::{FileId, Mapping};
use std::fs;

fn read(pid: u32, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()).into()
}

pub fn process_of(thread: u32) -> Option<u32> {
    read(thread, "status").lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok())
}

pub fn command_line(pid: u32) -> Vec<String> {
    read(pid, "cmdline").split_terminator('\0').map(String::from).collect()
}

pub fn name(thread: u32) -> String {
    read(thread, "comm").trim_end_matches('\n').into()
}

fn numbered(directory: String) -> Vec<u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered(format!("/proc/{pid}/task"))
}

/// The state's letter and the parent.
fn state(thread: u32) -> Option<(char, u32)> {
    let text = read(thread, &format!("task/{thread}/stat"));
    let mut fields = text.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.chars().next()?, fields.next()?.parse().ok()?))
}

pub fn is_running(thread: u32) -> bool {
    matches!(state(thread), Some(('R', _)))
}

/// The first thread may end before the others.
pub fn is_alive(pid: u32) -> bool {
    let lives = |thread: u32| state(thread).is_some_and(|(state, _)| !"ZX".contains(state));
    lives(pid) || threads(pid).into_iter().any(lives)
}

/// `root` and its descendants, parents first, but never the recorder itself.
pub fn family(root: u32) -> Vec<u32> {
    let others = std::cell::LazyCell::new(|| {
        let with_parent = |pid: u32| Some((pid, state(pid)?.1));
        numbered("/proc".into()).into_iter().filter_map(with_parent).collect::<Vec<_>>()
    });
    let is_listed = fs::exists("/proc/thread-self/children").unwrap_or(false);
    let (mut family, mut next) = (vec![root], 0);
    while let Some(&parent) = family.get(next) {
        let children: Vec<u32> = if is_listed {
            let list = |thread: u32| read(parent, &format!("task/{thread}/children"));
            let lists: String = threads(parent).into_iter().map(list).collect();
            lists.split_whitespace().filter_map(|pid| pid.parse().ok()).collect()
        } else {
            others.iter().filter(|other| other.1 == parent).map(|other| other.0).collect()
        };
        family.extend(children.into_iter().filter(|&pid| pid != std::process::id()));
        next += 1;
    }
    family
}

pub fn mappings(pid: u32) -> Vec<Mapping> {
    let parse = |line: &str| {
        let mut fields = line.splitn(6, ' ');
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let (start, end) = fields.next()?.split_once('-')?;
        let (executable, offset) = (fields.next()?.contains('x'), hex(fields.next()?)?);
        let (major, minor) = fields.next()?.split_once(':')?;
        let id = FileId::new(hex(major)? as u32, hex(minor)? as u32, fields.next()?.parse().ok()?);
        let name = fields.next().unwrap_or_default().trim_start();
        Some(Mapping::new(hex(start)?..hex(end)?, offset, executable, id, name))
    };
    read(pid, "maps").lines().filter_map(parse).collect()
}
