//! How much memory a process may have, if nobody says.

use std::path::Path;

/// The least of what is free and of the limits of this process's cgroups.
pub fn available() -> u64 {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap_or_default();
    let free = kibibytes(&read(Path::new("/proc/meminfo")), "MemAvailable:");
    let groups = read(Path::new("/proc/self/cgroup"));
    let limits = groups
        .lines()
        .filter_map(|line| line.split_once(':')?.1.split_once(':'))
        .flat_map(|(controllers, path)| {
            let (root, names): (_, &[&str]) = match controllers {
                "" => ("/sys/fs/cgroup", &["memory.max", "memory.high"]),
                _ if controllers.split(',').any(|name| name == "memory") => {
                    ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"])
                }
                _ => ("", &[]),
            };
            let folders = Path::new(path.trim_start_matches('/')).ancestors();
            folders.flat_map(move |folder| {
                names.iter().map(move |name| Path::new(root).join(folder).join(name))
            })
        });
    limits.filter_map(|path| read(&path).trim().parse().ok()).chain(free).min().unwrap_or(u64::MAX)
}

/// In bytes, from a line such as `RssAnon:  12 kB`.
pub fn kibibytes(text: &str, label: &str) -> Option<u64> {
    let line = text.lines().find_map(|line| line.strip_prefix(label))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
