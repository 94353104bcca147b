//! The memory cgroup that this process is in, v1 or v2.

use crate::procfs::{Status, setting, whole};
use std::path::{Path, PathBuf};

#[derive(Debug, PartialEq, Eq)]
pub struct OwnCgroup {
    pub directory: PathBuf,
    pub is_unified: bool,
}

pub fn own() -> Option<OwnCgroup> {
    find(&whole("/proc/self/cgroup"), &whole("/proc/self/mountinfo"))
}

/// The least of what is free and of the limits of this process's cgroups.
pub fn available_memory() -> u64 {
    const LIMITS: [&str; 3] = ["memory.max", "memory.high", "memory.limit_in_bytes"];
    let (own, free) = (own(), Status(whole("/proc/meminfo")).bytes("MemAvailable"));
    let groups = own.iter().flat_map(|own| own.directory.ancestors());
    let limits = groups.flat_map(|group| LIMITS.map(|name| setting(group.join(name))));
    limits.chain([free]).flatten().min().unwrap_or(u64::MAX)
}

/// From the texts of `/proc/self/cgroup` and `/proc/self/mountinfo`.
fn find(cgroups: &str, mounts: &str) -> Option<OwnCgroup> {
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
        Some(OwnCgroup { directory: Path::new(&mount_point).join(below), is_unified })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const V1: &str = "31 25 0:27 /docker/ab /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n";
    const V2: &str = "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

    #[test]
    fn the_hierarchy_that_has_the_memory_controller_is_found() {
        let home = |directory: &str, is_unified| {
            Some(OwnCgroup { directory: directory.into(), is_unified })
        };
        let hybrid = find("4:memory:/docker/ab/job\n0::/\n", &format!("{V2}{V1}"));
        assert_eq!(hybrid, home("/sys/fs/cgroup/memory/job", false));
        assert_eq!(find("0::/user.slice/a:b\n", V2), home("/sys/fs/cgroup/user.slice/a:b", true));
        assert_eq!(find("0::/\n", V1), None);
    }
}
