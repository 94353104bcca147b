//! Uprobes that are defined by name in tracefs. Only such a one can pass from a process to its
//! descendants: the kernel would look for a nameless one's path in the memory of each that forks.

use crate::monitor::now;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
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
        let own = |mount: &OwnedFd| format!("/proc/self/fd/{}", mount.as_raw_fd());
        let root = mount.as_ref().map_or(USUAL_MOUNT.into(), own).into();
        let group = format!("{GROUP_PREFIX}{}", now());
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
            if made.is_some_and(|made| now().saturating_sub(made) > ABANDONED_NS) {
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
    const CLOSE_ON_EXEC: libc::c_long = 1;
    const FSCONFIG_CMD_CREATE: libc::c_long = 6;
    let checked =
        |result| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result as i32) };
    // SAFETY: the only pointer is to a terminated string, and each new descriptor gets one owner.
    unsafe {
        let context = libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC);
        let context = OwnedFd::from_raw_fd(checked(context)?);
        let (raw, none) = (context.as_raw_fd(), 0 as libc::c_long);
        checked(libc::syscall(libc::SYS_fsconfig, raw, FSCONFIG_CMD_CREATE, none, none, none))?;
        let mount = libc::syscall(libc::SYS_fsmount, raw, CLOSE_ON_EXEC, none);
        Ok(OwnedFd::from_raw_fd(checked(mount)?))
    }
}
