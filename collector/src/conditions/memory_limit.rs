//! A memory cgroup, v1 or v2, as near as may be to the one that this process is in.

use super::ConditionError;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

const PREFIX: &str = "memlens-";
const SUBTREE_CONTROL: &str = "cgroup.subtree_control";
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

impl Home {
    /// Under v2, no cgroup but the root may have both processes and children with limits. So if
    /// others share this one, the limit goes beside it, or beside an ancestor.
    fn parent_for_limit(&self) -> Result<&Path, ConditionError> {
        let own = &*self.directory;
        let is_alone = || read(own, "cgroup.procs").trim() == std::process::id().to_string();
        if !self.is_unified
            || lists_memory(own, "cgroup.controllers") && (is_root(own) || is_alone())
        {
            return Ok(own);
        }
        let mut groups = own.ancestors().take_while(|group| group.join(SUBTREE_CONTROL).exists());
        groups.find(|group| lists_memory(group, SUBTREE_CONTROL)).ok_or_else(|| {
            ConditionError(format!(
                "cannot limit memory: the cgroup {} has other processes or no memory controller, and \
                 none above it gives that controller to its children. In a container, set the \
                 container's limit instead.",
                own.display()
            ))
        })
    }
}

/// Empty if it cannot be read.
fn read(group: &Path, file: &str) -> String {
    fs::read_to_string(group.join(file)).unwrap_or_default()
}

fn lists_memory(group: &Path, file: &str) -> bool {
    read(group, file).split_whitespace().any(|name| name == "memory")
}

/// The top of a container's tree is no root, and has this file.
fn is_root(group: &Path) -> bool {
    !group.join("cgroup.type").exists()
}

impl MemoryLimit {
    pub fn create(bytes: u64) -> Result<Self, ConditionError> {
        let read = |path| fs::read_to_string(path).unwrap_or_default();
        let home = find_home(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
        let missing =
            "cannot limit memory: no cgroup file system with a memory controller is mounted";
        Self::near(home.ok_or(ConditionError(missing.into()))?, bytes)
    }

    fn near(home: Home, bytes: u64) -> Result<Self, ConditionError> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let parent = home.parent_for_limit()?.to_owned();
        remove_abandoned(&parent);
        let name =
            format!("{PREFIX}{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        // The program must not get more memory by leaving the cgroups in between.
        let left = home.directory.ancestors().take_while(|&group| group != parent);
        let limits = left.filter_map(|group| read(group, "memory.max").trim().parse().ok());
        let bytes = limits.fold(bytes, u64::min);
        let mut limit = Self { group: parent.join(name), home, refuge: None };
        let file = if limit.home.is_unified { "memory.max" } else { "memory.limit_in_bytes" };
        let made = fs::create_dir(&limit.group)
            .and_then(|()| limit.enable_controller(&parent))
            .and_then(|()| fs::write(limit.group.join(file), bytes.to_string()));
        made.map(|()| limit).map_err(|cause| {
            let remedy = if cause.kind() == io::ErrorKind::PermissionDenied { REMEDY } else { "" };
            let parent = parent.display();
            ConditionError(format!(
                "cannot limit memory with a cgroup in {parent}: {cause}. {remedy}"
            ))
        })
    }

    fn enable_controller(&mut self, parent: &Path) -> io::Result<()> {
        if !self.home.is_unified || lists_memory(parent, SUBTREE_CONTROL) {
            return Ok(());
        }
        if !is_root(parent) {
            let refuge = self.refuge.insert(self.group.with_extension("recorder"));
            fs::create_dir(&refuge)?;
            enter(refuge, std::process::id())?;
        }
        fs::write(parent.join(SUBTREE_CONTROL), "+memory")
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
        let text = read(&self.group, file);
        text.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok()).unwrap_or(0)
    }

    /// The most that was in use, page cache included.
    pub fn peak_bytes(&self) -> Option<u64> {
        let file = if self.home.is_unified { "memory.peak" } else { "memory.max_usage_in_bytes" };
        read(&self.group, file).trim().parse().ok()
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        if self.refuge.is_some() {
            let _ = fs::write(self.home.directory.join(SUBTREE_CONTROL), "-memory");
        }
        for group in [&self.group].into_iter().chain(&self.refuge) {
            // Processes that are ending leave it in a moment.
            for _ in 0..100 {
                let members = read(group, "cgroup.procs");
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

    /// A tree of `top`, `top/slice` and `top/slice/home`, in which `giving` have the controller for
    /// their children.
    fn unified(giving: &[&str], members: &str) -> (tempfile::TempDir, Home) {
        let top = tempfile::tempdir().unwrap();
        let directory = top.path().join("slice/home");
        fs::create_dir_all(&directory).unwrap();
        for name in ["", "slice", "slice/home"] {
            let control = if giving.contains(&name) { "cpu memory" } else { "cpu" };
            fs::write(top.path().join(name).join(SUBTREE_CONTROL), control).unwrap();
        }
        let controllers = if giving.contains(&"slice") { "cpu memory" } else { "cpu" };
        for (file, text) in [
            ("cgroup.controllers", controllers),
            ("cgroup.procs", members),
            ("cgroup.type", "domain"),
            ("memory.max", "4096000"),
        ] {
            fs::write(directory.join(file), text).unwrap();
        }
        (top, Home { directory, is_unified: true })
    }

    #[test]
    fn a_recorder_that_is_alone_steps_aside_for_the_limit() {
        let pid = std::process::id().to_string();
        let (top, home) = unified(&["", "slice"], &pid);
        let (limit, home) =
            (MemoryLimit::near(home, 1 << 20).unwrap(), top.path().join("slice/home"));
        fs::write(limit.group.join("memory.events"), "oom 3\noom_kill 2\n").unwrap();
        assert_eq!(read(limit.refuge.as_ref().unwrap(), "cgroup.procs"), pid);
        assert_eq!(read(&home, SUBTREE_CONTROL), "+memory");
        assert_eq!(read(&limit.group, "memory.max"), "1048576");
        assert_eq!((limit.kills(), limit.peak_bytes()), (2, None));
        drop(limit);
        assert_eq!(read(&home, SUBTREE_CONTROL), "-memory");
    }

    #[test]
    fn a_shared_cgroup_is_left_as_it_is() {
        let members = format!("1\n{}\n", std::process::id());
        for (giving, parent) in [(&["", "slice"][..], "slice"), (&[""], "")] {
            let (top, home) = unified(giving, &members);
            let limit = MemoryLimit::near(home, 1 << 30).unwrap();
            assert_eq!(limit.group.parent().unwrap(), top.path().join(parent));
            assert_eq!(read(&limit.group, "memory.max"), "4096000");
            assert_eq!(read(&limit.home.directory, SUBTREE_CONTROL), "cpu");
            assert_eq!(limit.refuge, None);
        }
        let (_top, home) = unified(&[], &members);
        let refusal = MemoryLimit::near(home, 1 << 30).unwrap_err().to_string();
        assert!(refusal.contains("has other processes"), "{refusal}");
    }
}
