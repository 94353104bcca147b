//! A memory cgroup, v1 or v2, as near as may be to the one that this process is in.

use super::error::ConditionError;
use memlens_os::cgroup::{self, OwnCgroup};
use memlens_os::procfs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{fs, io};

const PREFIX: &str = "memlens-";
/// Processes that are ending leave a cgroup in a moment, so its removal is tried for a second.
const REMOVAL_TRIES: u32 = 100;
const SUBTREE_CONTROL: &str = "cgroup.subtree_control";

/// The limit covers the page cache that its processes fill. Dropping it removes the cgroup.
#[derive(Debug)]
pub struct MemoryLimit {
    home: OwnCgroup,
    group: PathBuf,
    /// Under v2, a cgroup with limited children can hold no process, so this one waits here.
    recorder_group: Option<PathBuf>,
}

/// Under v2, no cgroup but the root may have both processes and children with limits. So if
/// others share this one, the limit goes beside it, or beside an ancestor.
fn parent_for_limit(home: &OwnCgroup) -> Result<&Path, ConditionError> {
    let own = &*home.directory;
    let is_alone = || read(own, "cgroup.procs").trim() == std::process::id().to_string();
    if !home.is_unified || lists_memory(own, "cgroup.controllers") && (is_root(own) || is_alone()) {
        return Ok(own);
    }
    let mut groups = own.ancestors().take_while(|group| group.join(SUBTREE_CONTROL).exists());
    groups
        .find(|group| lists_memory(group, SUBTREE_CONTROL))
        .ok_or_else(|| ConditionError::NoController(own.into()))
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
        Self::near(cgroup::own().ok_or(ConditionError::NoCgroups)?, bytes)
    }

    fn near(home: OwnCgroup, bytes: u64) -> Result<Self, ConditionError> {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let parent = parent_for_limit(&home)?.to_owned();
        remove_abandoned(&parent);
        let name =
            format!("{PREFIX}{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        // The program must not get more memory by leaving the cgroups in between.
        let left = home.directory.ancestors().take_while(|&group| group != parent);
        let limits = left.filter_map(|group| procfs::setting(group.join("memory.max")));
        let bytes = limits.fold(bytes, u64::min);
        let mut limit = Self { group: parent.join(name), home, recorder_group: None };
        let file = if limit.home.is_unified { "memory.max" } else { "memory.limit_in_bytes" };
        let made = fs::create_dir(&limit.group)
            .and_then(|()| limit.enable_controller(&parent))
            .and_then(|()| fs::write(limit.group.join(file), bytes.to_string()));
        made.map(|()| limit).map_err(|cause| ConditionError::CreateCgroup(parent, cause))
    }

    fn enable_controller(&mut self, parent: &Path) -> io::Result<()> {
        if !self.home.is_unified || lists_memory(parent, SUBTREE_CONTROL) {
            return Ok(());
        }
        if !is_root(parent) {
            let recorder_group = self.recorder_group.insert(self.group.with_extension("recorder"));
            fs::create_dir(&recorder_group)?;
            enter(recorder_group, std::process::id())?;
        }
        fs::write(parent.join(SUBTREE_CONTROL), "+memory")
    }

    /// Moves a process in, with its future children. The memory that it has already is not counted.
    pub fn add(&self, pid: u32) -> Result<(), ConditionError> {
        enter(&self.group, pid)
            .map_err(|cause| ConditionError::EnterCgroup(self.group.clone(), cause))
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
        procfs::setting(self.group.join(file))
    }
}

impl Drop for MemoryLimit {
    fn drop(&mut self) {
        if self.recorder_group.is_some() {
            let _ = fs::write(self.home.directory.join(SUBTREE_CONTROL), "-memory");
        }
        for group in [&self.group].into_iter().chain(&self.recorder_group) {
            for _ in 0..REMOVAL_TRIES {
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
        if owner.is_some_and(|pid| !procfs::path(pid, "").exists()) {
            let _ = fs::remove_dir(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A tree of `top`, `top/slice` and `top/slice/home`, in which `giving` have the controller for
    /// their children.
    fn unified(giving: &[&str], members: &str) -> (tempfile::TempDir, OwnCgroup) {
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
        (top, OwnCgroup { directory, is_unified: true })
    }

    #[test]
    fn a_recorder_that_is_alone_steps_aside_for_the_limit() {
        let pid = std::process::id().to_string();
        let (top, home) = unified(&["", "slice"], &pid);
        let (limit, home) =
            (MemoryLimit::near(home, 1 << 20).unwrap(), top.path().join("slice/home"));
        fs::write(limit.group.join("memory.events"), "oom 3\noom_kill 2\n").unwrap();
        assert_eq!(read(limit.recorder_group.as_ref().unwrap(), "cgroup.procs"), pid);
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
            assert_eq!(limit.recorder_group, None);
        }
        let (_top, home) = unified(&[], &members);
        let refusal = MemoryLimit::near(home, 1 << 30).unwrap_err().to_string();
        assert!(refusal.contains("has other processes"), "{refusal}");
    }
}
