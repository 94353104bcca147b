//! What `/proc` says about threads, processes and the kernel.
//!
//! The `procfs` crate fails for a whole process if one path or thread name in it is not UTF-8.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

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

impl Mapping {
    /// The major and the minor one.
    pub fn device_numbers(&self) -> Option<(u32, u32)> {
        let (major, minor) = self.device.split_once(':')?;
        u32::from_str_radix(major, 16).ok().zip(u32::from_str_radix(minor, 16).ok())
    }
}

pub(crate) fn parse_mapping(line: &str) -> Option<Mapping> {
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

pub(crate) fn reread_mappings(mut maps: &File) -> Vec<Mapping> {
    let mut bytes = Vec::with_capacity(16 << 10);
    let _ = maps.rewind().and_then(|()| maps.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).lines().filter_map(parse_mapping).collect()
}

/// One of a process's files or links, such as `exe` or `fd/1`.
pub fn path(pid: u32, name: impl Display) -> PathBuf {
    format!("/proc/{pid}/{name}").into()
}

pub fn mappings(thread: u32) -> Vec<Mapping> {
    File::open(path(thread, "maps")).map(|maps| reread_mappings(&maps)).unwrap_or_default()
}

pub fn memory(thread: u32) -> io::Result<File> {
    File::options().read(true).write(true).open(path(thread, "mem"))
}

/// From what [`memory`] has opened.
#[cfg(unix)]
pub fn read_words(memory: &File, address: u64, count: usize) -> Option<Vec<u64>> {
    use std::os::unix::fs::FileExt;
    let mut words = vec![[0; 8]; count];
    memory.read_exact_at(words.as_flattened_mut(), address).ok()?;
    Some(words.into_iter().map(u64::from_le_bytes).collect())
}

fn read(thread: u32, name: &str) -> Option<String> {
    // One read: these files are generated whole, and some are read at every signal.
    let mut bytes = [0; 4096];
    let length =
        File::open(format!("/proc/{thread}/task/{thread}/{name}")).ok()?.read(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes[..length]).into_owned())
}

/// Empty if it cannot be read.
pub(crate) fn whole(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into()
}

/// The whole of a file about a process. Empty if it cannot be read.
pub fn text(pid: u32, name: &str) -> String {
    whole(path(pid, name))
}

/// The one value in a file of `/proc` or `/sys`.
pub fn setting<T: FromStr>(path: impl AsRef<Path>) -> Option<T> {
    fs::read_to_string(path).ok()?.trim().parse().ok()
}

pub fn ptrace_scope() -> u32 {
    setting("/proc/sys/kernel/yama/ptrace_scope").unwrap_or(0)
}

/// Whether `perf_event_paranoid` is so high that only root may open any event.
pub fn forbids_perf_events() -> bool {
    setting("/proc/sys/kernel/perf_event_paranoid").is_some_and(|level: i32| level > 2)
}

/// When transparent huge pages are granted: `always`, `madvise` or `never`.
pub fn huge_page_policy() -> Option<String> {
    let choices: String = setting("/sys/kernel/mm/transparent_hugepage/enabled")?;
    Some(choices.split(['[', ']']).nth(1)?.into())
}

/// Whether `/proc` is mounted, and numbers processes as this one does.
pub fn is_of_own_namespace() -> bool {
    fs::read_link("/proc/self").ok() == Some(std::process::id().to_string().into())
}

/// The inode of this process's PID namespace.
#[cfg(unix)]
pub fn pid_namespace() -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(&fs::metadata("/proc/self/ns/pid").ok()?))
}

/// A path to what one of this process's descriptors refers to, even if that has no name.
#[cfg(unix)]
pub fn own_path(descriptor: &impl std::os::fd::AsRawFd) -> String {
    format!("/proc/self/fd/{}", descriptor.as_raw_fd())
}

/// Lines of `Name: value`, as in `status`, `io`, `fdinfo` and `meminfo`.
pub struct Status(pub String);

impl Status {
    pub fn own() -> Option<Self> {
        Some(Self(whole("/proc/self/status"))).filter(|status| !status.0.is_empty())
    }

    pub fn io_of_this_thread() -> Self {
        Self(whole("/proc/thread-self/io"))
    }

    /// Reads no further than the first processor: the whole file is slow on large machines.
    pub fn of_first_processor() -> Option<Self> {
        let lines = BufReader::new(File::open("/proc/cpuinfo").ok()?).lines().map_while(Result::ok);
        let fields = lines.take_while(|line| line.contains(':'));
        // The names are padded with tabs.
        Some(Self(fields.map(|line| line.replace('\t', "") + "\n").collect()))
    }

    pub fn of(thread: u32) -> Option<Self> {
        let status = read(thread, "status")?;
        // A long list of groups pushes the rest beyond one read.
        if status.contains("\nnonvoluntary_ctxt_switches") {
            Some(Self(status))
        } else {
            fs::read_to_string(path(thread, "status")).ok().map(Self)
        }
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.field(name)?.split_whitespace().last()?.parse().ok()
    }

    pub fn bytes(&self, name: &str) -> Option<u64> {
        Some(self.field(name)?.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    pub fn bits(&self, set: &str) -> u64 {
        self.field(set).and_then(|bits| u64::from_str_radix(bits, 16).ok()).unwrap_or(0)
    }

    pub fn is_asleep(&self) -> bool {
        self.field("State").is_some_and(|state| state.starts_with('S'))
    }

    pub fn has_shadow_stack(&self) -> bool {
        self.field("x86_Thread_features").is_some_and(|features| features.contains("shstk"))
    }
}

/// The process's id in its own PID namespace.
pub fn innermost_pid(thread: u32) -> Option<u32> {
    Status::of(thread)?.number("NStgid")
}

/// A field after the name in the text of a `stat` file, by its number in proc_pid_stat(5).
pub fn parse_stat_field<T: FromStr>(text: &str, number: usize) -> Option<T> {
    // The name may hold anything, brackets too.
    text.rsplit_once(") ")?.1.split(' ').nth(number - 3)?.parse().ok()
}

fn stat_field<T: FromStr>(thread: u32, number: usize) -> Option<T> {
    parse_stat_field(&read(thread, "stat")?, number)
}

pub fn process_of(thread: u32) -> Option<u32> {
    Status::of(thread)?.number("Tgid")
}

/// The first thread may end before the others.
pub fn is_alive(pid: u32) -> bool {
    let lives = |thread| stat_field(thread, 3).is_some_and(|state: char| !"ZX".contains(state));
    lives(pid) || threads(pid).into_iter().any(lives)
}

pub fn is_running(thread: u32) -> bool {
    stat_field(thread, 3) == Some('R')
}

pub fn heap_start(thread: u32) -> Option<u64> {
    stat_field(thread, 47)
}

/// The stack pointer and position of a thread that is not running.
pub fn resting_place(thread: u32) -> Option<[u64; 2]> {
    let text = read(thread, "syscall")?;
    let mut words = text.split_whitespace().rev();
    let mut next = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
    let position = next()?;
    Some([next()?, position])
}

pub fn descriptor_info(thread: u32, descriptor: i32) -> Status {
    Status(text(thread, &format!("fdinfo/{descriptor}")))
}

pub fn descriptor_flags(thread: u32, descriptor: i32) -> Option<i32> {
    let info = Status(read(thread, &format!("fdinfo/{descriptor}"))?);
    i32::from_str_radix(info.field("flags")?, 8).ok()
}

/// The processor on which a thread last ran, and the time then by that processor's own clock.
pub fn last_run(thread: u32) -> Option<(usize, Duration)> {
    let processor = stat_field(thread, 39)?;
    let scheduling = read(thread, "sched")?;
    let line = scheduling.lines().find(|line| line.starts_with("se.exec_start"))?;
    let milliseconds: f64 = line.split_whitespace().last()?.parse().ok()?;
    let time = Duration::try_from_secs_f64(milliseconds / 1e3).ok();
    Some((processor, time.filter(|time| !time.is_zero())?))
}

/// Up to date only while the thread is off the processor.
pub fn cpu_time_ns(thread: u32) -> Option<u64> {
    read(thread, "schedstat")?.split(' ').next()?.parse().ok().filter(|&time| time > 0)
}

/// To the clock tick, which is usually 10 ms.
pub fn system_time_ns(thread: u32) -> Option<u64> {
    let ticks: u64 = parse_stat_field(&read(thread, "stat")?, 15)?;
    Some(ticks * (1_000_000_000 / rustix::param::clock_ticks_per_second()))
}

/// Minor and major ones.
pub fn page_faults(thread: u32) -> Option<u64> {
    let stat = read(thread, "stat")?;
    Some(parse_stat_field::<u64>(&stat, 10)? + parse_stat_field::<u64>(&stat, 12)?)
}

pub fn thread_name(thread: u32) -> Option<String> {
    Some(read(thread, "comm")?.trim_end_matches('\n').into())
}

/// The address of the name that the process was executed by.
#[cfg(target_os = "linux")]
pub fn executed_name(pid: u32) -> Option<u64> {
    let bytes = fs::read(path(pid, "auxv")).ok()?;
    let mut entries =
        bytes.as_chunks().0.as_chunks().0.iter().map(|pair| pair.map(u64::from_le_bytes));
    entries.find(|&[key, _]| key == libc::AT_EXECFN).map(|[_, address]| address)
}

pub fn command_line(pid: u32) -> Vec<String> {
    text(pid, "cmdline").split_terminator('\0').map(String::from).collect()
}

fn numbered(directory: impl AsRef<Path>) -> Vec<u32> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn processes() -> Vec<u32> {
    numbered("/proc")
}

pub fn threads(pid: u32) -> Vec<u32> {
    numbered(path(pid, "task"))
}

/// `root` and its descendants, parents first, but never the recorder itself.
pub fn family(root: u32) -> Vec<u32> {
    near_family(root, usize::MAX)
}

/// The same, but only the first so many are asked for their children.
pub fn near_family(root: u32, parents: usize) -> Vec<u32> {
    let others = std::cell::LazyCell::new(|| {
        let with_parent = |pid| Some((pid, stat_field::<u32>(pid, 4)?));
        processes().into_iter().filter_map(with_parent).collect::<Vec<_>>()
    });
    let is_listed = fs::exists("/proc/thread-self/children").unwrap_or(false);
    let (mut family, mut next) = (vec![root], 0);
    while let Some(&parent) = family.get(next).filter(|_| next < parents) {
        let children: Vec<u32> = if is_listed {
            let list = |thread: u32| text(parent, &format!("task/{thread}/children"));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shadow_stack_shows_in_the_features_that_are_on() {
        let status = |on| {
            Status(format!("x86_Thread_features:\t{on}\nx86_Thread_features_locked:\tshstk wrss\n"))
        };
        assert!(status("shstk ").has_shadow_stack() && !status("").has_shadow_stack());
    }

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
