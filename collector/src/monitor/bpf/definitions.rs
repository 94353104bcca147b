//! Uprobes that are defined by name in tracefs. Only such a one can pass from a process to its
//! descendants: the kernel would look for a nameless one's path in the memory of each that forks.

use memlens_os::{clock::now_ns, procfs};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;

const USUAL_MOUNT: &str = "/sys/kernel/tracing";
const GROUP_PREFIX: &str = "memlens_";
/// An unused definition of this age was left by a recorder that was killed. It fires nowhere.
const ABANDONED_NS: u64 = 60_000_000_000;

/// They are removed when this is dropped, which must be after their events are closed.
pub struct Definitions {
    root: PathBuf,
    /// A mount that is attached nowhere, and goes with its descriptor.
    _mount: Option<OwnedFd>,
    group: String,
    names: Vec<String>,
}

impl Definitions {
    pub fn open() -> io::Result<Self> {
        let is_mounted = fs::exists(format!("{USUAL_MOUNT}/uprobe_events")).unwrap_or(false);
        let mount = (!is_mounted).then(mount_tracefs).transpose()?;
        let root = mount.as_ref().map_or(USUAL_MOUNT.into(), procfs::own_path).into();
        let group = format!("{GROUP_PREFIX}{}", now_ns());
        let definitions = Self { root, _mount: mount, group, names: Vec::new() };
        definitions.remove_abandoned()?;
        Ok(definitions)
    }

    /// Returns the id of the tracepoint. `place` is `PATH:OFFSET`, or `PATH:OFFSET(SEMAPHORE)`.
    pub fn add(&mut self, place: &str, at_return: bool) -> io::Result<u64> {
        let name = format!("{}/probe_{}", self.group, self.names.len());
        self.tell(&format!("{}:{name} {place}", if at_return { 'r' } else { 'p' }))?;
        let id = fs::read_to_string(self.root.join(format!("events/{name}/id")));
        self.names.push(name);
        id?.trim().parse().map_err(io::Error::other)
    }

    /// Truncating the file would remove everybody's probes.
    fn tell(&self, command: &str) -> io::Result<()> {
        let mut list = File::options().append(true).open(self.root.join("uprobe_events"))?;
        list.write_all(format!("{command}\n").as_bytes())
    }

    fn remove_abandoned(&self) -> io::Result<()> {
        let list = fs::read_to_string(self.root.join("uprobe_events"))?;
        for name in list.lines().filter_map(|line| line.split([':', ' ']).nth(1)) {
            let made = name.strip_prefix(GROUP_PREFIX).and_then(|rest| rest.split_once('/'));
            let made = made.and_then(|(time, _)| time.parse::<u64>().ok());
            if made.is_some_and(|made| now_ns().saturating_sub(made) > ABANDONED_NS) {
                // The kernel refuses for one that is in use.
                let _ = self.tell(&format!("-:{name}"));
            }
        }
        Ok(())
    }
}

impl Drop for Definitions {
    fn drop(&mut self) {
        for name in &self.names {
            let _ = self.tell(&format!("-:{name}"));
        }
    }
}

fn mount_tracefs() -> io::Result<OwnedFd> {
    let context = fsopen("tracefs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_create(&context)?;
    Ok(fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?)
}
