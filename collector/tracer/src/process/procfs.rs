//! What `/proc` says about a thread.

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mapping {
    pub range: Range<u64>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    pub shared: bool,
    pub offset: u64,
    pub device: String,
    pub inode: u64,
    pub path: String,
}

fn parse_mapping(line: &str) -> Option<Mapping> {
    let mut fields = line.splitn(6, ' ');
    let hex = |text| u64::from_str_radix(text, 16).ok();
    let (start, end) = fields.next()?.split_once('-')?;
    let permissions = fields.next()?;
    Some(Mapping {
        range: hex(start)?..hex(end)?,
        readable: permissions.contains('r'),
        writable: permissions.contains('w'),
        executable: permissions.contains('x'),
        shared: permissions.contains('s'),
        offset: hex(fields.next()?)?,
        device: fields.next()?.into(),
        inode: fields.next()?.parse().ok()?,
        path: fields.next().unwrap_or("").trim_start().into(),
    })
}

pub fn reread_mappings(mut maps: &File) -> Vec<Mapping> {
    let mut bytes = Vec::with_capacity(16 << 10);
    let _ = maps.rewind().and_then(|()| maps.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).lines().filter_map(parse_mapping).collect()
}

pub fn mappings(thread: u32) -> Vec<Mapping> {
    File::open(format!("/proc/{thread}/maps"))
        .map(|maps| reread_mappings(&maps))
        .unwrap_or_default()
}

fn read(thread: u32, name: &str) -> Option<String> {
    // One read: these files are generated whole, and some are read at every signal.
    let mut bytes = [0; 4096];
    let length =
        File::open(format!("/proc/{thread}/task/{thread}/{name}")).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

pub struct Status(String);

impl Status {
    pub fn of(thread: u32) -> Option<Self> {
        let status = read(thread, "status")?;
        // A long list of groups pushes the rest beyond one read.
        if status.contains("\nSeccomp") {
            Some(Self(status))
        } else {
            fs::read_to_string(format!("/proc/{thread}/status")).ok().map(Self)
        }
    }

    fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.field(name)?.split_whitespace().last()?.parse().ok()
    }

    pub fn has_signal(&self, set: &str, signal: i32) -> bool {
        let bits = self.field(set).and_then(|bits| u64::from_str_radix(bits, 16).ok());
        bits.is_some_and(|bits| bits & super::ptrace::signal_bit(signal) != 0)
    }
}

/// The process's id in its own PID namespace.
pub fn innermost_pid(thread: u32) -> Option<u32> {
    Status::of(thread)?.number("NStgid")
}

pub fn is_running(thread: u32) -> bool {
    read(thread, "stat")
        .is_some_and(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R')))
}

/// Up to date only while the thread is off the processor.
pub fn cpu_time_ns(thread: u32) -> Option<u64> {
    read(thread, "schedstat")?.split(' ').next()?.parse().ok().filter(|&time| time > 0)
}

pub fn thread_name(thread: u32) -> Option<String> {
    Some(read(thread, "comm")?.trim_end_matches('\n').into())
}

pub fn command_line(pid: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

pub fn threads(pid: u32) -> Vec<u32> {
    let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces() {
        let mapping =
            parse_mapping("1000-3000 r-xs 00002000 fe:01 42       /my dir/a b.so (deleted)")
                .unwrap();
        assert_eq!((mapping.range, mapping.offset, mapping.inode), (0x1000..0x3000, 0x2000, 42));
        assert_eq!((mapping.writable, mapping.executable, mapping.shared), (false, true, true));
        assert_eq!(mapping.path, "/my dir/a b.so (deleted)");
    }
}
