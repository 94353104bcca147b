//! A memory cgroup, v1 or v2, below the one that this process is in.

use super::ConditionError;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

const PREFIX: &str = "memlens-";
const REMEDY: &str = "Run as root, or in a cgroup of your own: \
                      `systemd-run --user --scope -p Delegate=yes memlens ...`.";

/// The limit covers the page cache that its processes fill. Dropping it removes the cgroup.
#[derive(Debug)]
pub struct MemoryLimit {
    home: Home,
    group: PathBuf,
    /// Under v2, a cgroup with limited children can hold no process, so this one waits here.
    refuge: Option<PathBuf>,
}

/// This process's own cgroup.
#[derive(Debug, PartialEq, Eq)]
struct Home {
    directory: PathBuf,
    is_unified: bool,
}

impl MemoryLimit {
    pub fn create(bytes: u64) -> Result<Self, ConditionError> {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let home = find_home(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
        let missing =
            "cannot limit memory: no cgroup file system with a memory controller is mounted";
        Self::below(home.ok_or(ConditionError(missing.into()))?, bytes)
    }

    fn below(home: Home, bytes: u64) -> Result<Self, ConditionError> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        remove_abandoned(&home.directory);
        let name =
            format!("{PREFIX}{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let mut limit = Self { group: home.directory.join(name), home, refuge: None };
        let file = if limit.home.is_unified { "memory.max" } else { "memory.limit_in_bytes" };
        let made = fs::create_dir(&limit.group)
            .and_then(|()| limit.enable_controller())
            .and_then(|()| fs::write(limit.group.join(file), bytes.to_string()));
        match made {
            Ok(()) => Ok(limit),
            Err(cause) => Err(ConditionError(format!(
                "cannot limit memory with a cgroup in {}: {cause}. {REMEDY}",
                limit.home.directory.display()
            ))),
        }
    }

    fn enable_controller(&mut self) -> io::Result<()> {
        let control = self.home.directory.join("cgroup.subtree_control");
        if !self.home.is_unified || fs::read_to_string(&control)?.contains("memory") {
            return Ok(());
        }
        if fs::write(&control, "+memory").is_ok() {
            return Ok(());
        }
        let refuge = self.refuge.insert(self.group.with_extension("recorder"));
        fs::create_dir(&refuge)?;
        enter(refuge, std::process::id())?;
        fs::write(&control, "+memory").map_err(|cause| match cause.raw_os_error() {
            Some(libc::EBUSY) => io::Error::other("other processes share that cgroup"),
            Some(libc::ENOENT) => io::Error::other("it was given no memory controller"),
            _ => cause,
        })
    }

    /// Moves a process in, with its future children. The memory that it has already is not counted.
    pub fn add(&self, pid: u32) -> Result<(), ConditionError> {
        enter(&self.group, pid).map_err(|cause| self.cannot_enter(&cause))
    }

    /// Makes `command` start inside the limit.
    pub fn confine(&self, command: &mut Command) -> Result<(), ConditionError> {
        let members = File::options().write(true).open(self.group.join("cgroup.procs"));
        let members = members.map_err(|cause| self.cannot_enter(&cause))?;
        // SAFETY: the closure makes one `write` call, and allocates nothing.
        unsafe { command.pre_exec(move || (&members).write_all(b"0")) };
        Ok(())
    }

    fn cannot_enter(&self, cause: &io::Error) -> ConditionError {
        ConditionError(format!(
            "cannot enter the cgroup {}: {cause}. {REMEDY}",
            self.group.display()
        ))
    }

    pub fn directory(&self) -> &Path {
        &self.group
    }

    /// How many processes the kernel has killed for want of memory.
    pub fn kills(&self) -> u64 {
        let file = if self.home.is_unified { "memory.events" } else { "memory.oom_control" };
        let text = fs::read_to_string(self.group.join(file)).unwrap_or_default();
        text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }

    /// The most that was in use, page cache included.
    pub fn peak_bytes(&self) -> Option<u64> {
        let file = if self.home.is_unified { "memory.peak" } else { "memory.max_usage_in_bytes" };
        fs::read_to_string(self.group.join(file)).ok()?.trim().parse().ok()
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        if self.refuge.is_some() {
            let _ = fs::write(self.home.directory.join("cgroup.subtree_control"), "-memory");
        }
        for group in [&self.group].into_iter().chain(&self.refuge) {
            // Processes that are ending leave it in a moment.
            for _ in 0..100 {
                let members = fs::read_to_string(group.join("cgroup.procs")).unwrap_or_default();
                for pid in members.lines().filter_map(|line| line.parse().ok()) {
                    let _ = enter(&self.home.directory, pid);
                }
                if !fs::remove_dir(group).is_err_and(|e| e.raw_os_error() == Some(libc::EBUSY)) {
                    break;
                }
                std::thread::sleep(std::time::Duration::from_millis(10));
            }
        }
    }
}

fn enter(group: &Path, pid: u32) -> io::Result<()> {
    fs::write(group.join("cgroup.procs"), pid.to_string())
}

/// Removes the empty cgroups of recorders that were killed.
fn remove_abandoned(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let owner = name.to_str().and_then(|name| name.strip_prefix(PREFIX)?.split_once('-'));
        let owner = owner.and_then(|(pid, _)| pid.parse::<u32>().ok());
        if owner.is_some_and(|pid| !Path::new(&format!("/proc/{pid}")).exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

/// From the texts of `/proc/self/cgroup` and `/proc/self/mountinfo`.
fn find_home(cgroups: &str, mounts: &str) -> Option<Home> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let entries = || cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
    let (controllers, path) = (entries().find(|(controllers, _)| has_memory(controllers)))
        .or_else(|| entries().find(|(controllers, _)| controllers.is_empty()))?;
    let is_unified = controllers.is_empty();
    mounts.lines().find_map(|line| {
        let (place, kind) = line.split_once(" - ")?;
        let fits = match kind.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => is_unified,
            ["cgroup", _, options, ..] => !is_unified && has_memory(options),
            _ => false,
        };
        // A container sees only its own part of the tree.
        let mut place = place.split(' ').skip(3).map(|field| field.replace("\\040", " "));
        let (root, mount_point) = (place.next()?, place.next()?);
        let below = Path::new(path).strip_prefix(root).ok().filter(|_| fits)?;
        Some(Home { directory: Path::new(&mount_point).join(below), is_unified })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = "31 25 0:27 /docker/ab /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";
    const V2: &str = "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

    #[test]
    fn the_hierarchy_that_has_the_memory_controller_is_found() {
        let home =
            |directory: &str, is_unified| Some(Home { directory: directory.into(), is_unified });
        let hybrid = find_home("4:memory:/docker/ab/job\n0::/\n", &format!("{V2}{V1}"));
        assert_eq!(hybrid, home("/sys/fs/cgroup/memory/job", false));
        assert_eq!(
            find_home("0::/user.slice/a:b\n", V2),
            home("/sys/fs/cgroup/user.slice/a:b", true)
        );
        assert_eq!(find_home("0::/\n", V1), None);
    }

    #[test]
    fn a_unified_hierarchy_gets_the_controller_and_the_limit() {
        let directory = tempfile::tempdir().unwrap();
        let control = directory.path().join("cgroup.subtree_control");
        fs::write(&control, "cpu").unwrap();
        let home = Home { directory: directory.path().into(), is_unified: true };
        let limit = MemoryLimit::below(home, 1 << 20).unwrap();
        fs::write(limit.group.join("memory.events"), "oom 3\noom_kill 2\n").unwrap();
        assert_eq!(fs::read_to_string(control).unwrap(), "+memory");
        assert_eq!(fs::read_to_string(limit.group.join("memory.max")).unwrap(), "1048576");
        assert_eq!((limit.kills(), limit.peak_bytes()), (2, None));
    }
}
