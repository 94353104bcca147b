//! Attaches the probe program to places in files. aya's own attachment cannot raise a semaphore.

use super::definitions::Definitions;
use super::error::Failure;
use super::{Bpf, layout};
use crate::probes::{Argument, Probe};
use aya::maps::Array;
use aya::programs::UProbe;
use memlens_os::perf::{Attr, Descriptor, flag, pmu};
use memlens_os::{process::checked, procfs};
use std::ffi::CString;
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

const BPF_LINK_CREATE: libc::c_long = 28;
const BPF_PERF_EVENT: u32 = 41;

/// The processes that get a probe. No other is touched, though it may run the same file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reach {
    Process(u32),
    /// A process and those that it starts from now on.
    Tree(u32),
}

pub struct Uprobe<'a> {
    pub probe: &'a Probe,
    /// Comes back with each hit.
    pub number: u32,
    pub file: &'a File,
    /// It fires when the function at the probe's offset returns.
    pub at_return: bool,
    pub reach: Reach,
}

// SAFETY: it is `repr(C)`, has no padding, and any values are valid.
unsafe impl aya::Pod for Argument {}

#[repr(C)]
struct LinkAttributes {
    program: i32,
    target: i32,
    attach_type: u32,
    flags: u32,
    cookie: u64,
}

impl Bpf {
    /// [`Reach::Tree`] needs tracefs, which only root may use.
    pub fn can_reach_tree(&mut self) -> bool {
        self.definitions = self.definitions.take().or_else(|| Definitions::open().ok());
        self.definitions.is_some()
    }

    pub fn attach_uprobe(&mut self, uprobe: &Uprobe<'_>) -> Result<(), Failure> {
        if uprobe.number as usize >= layout::MAX_PROBES {
            return Err(format!("there are more than {} probes", layout::MAX_PROBES).into());
        }
        let mut probes: Array<_, [Argument; 3]> =
            Array::try_from(self.programs.map_mut("probes").ok_or("no map")?)?;
        probes.set(uprobe.number, uprobe.probe.arguments, 0)?;
        let program: &mut UProbe =
            self.programs.program_mut("probe_hit").ok_or("no program")?.try_into()?;
        if program.fd().is_err() {
            program.load()?;
        }
        let event = open_event(uprobe, self.definitions.as_mut())?;
        let attributes = LinkAttributes {
            program: program.fd()?.as_fd().as_raw_fd(),
            target: event.as_raw_fd(),
            attach_type: BPF_PERF_EVENT,
            flags: 0,
            cookie: uprobe.number.into(),
        };
        // SAFETY: the kernel reads only the attributes, and returns a new descriptor or an error.
        let link = unsafe {
            let size = size_of_val(&attributes);
            let link = libc::syscall(libc::SYS_bpf, BPF_LINK_CREATE, &attributes, size);
            OwnedFd::from_raw_fd(checked(link)? as i32)
        };
        self.attached.extend([link, event]);
        Ok(())
    }
}

fn open_event(
    uprobe: &Uprobe<'_>,
    definitions: Option<&mut Definitions>,
) -> Result<OwnedFd, Failure> {
    let &Uprobe { probe, file, at_return, reach, .. } = uprobe;
    // The kernel raises the semaphore while the probe is attached.
    let (path, semaphore) = (procfs::own_path(file), probe.semaphore.map(|it| it.offset));
    let terminated_path = CString::new(path.clone())?;
    let (pid, attr) = match reach {
        Reach::Process(pid) => {
            let pmu = procfs::setting("/sys/bus/event_source/devices/uprobe/type");
            let pmu = pmu.ok_or("the kernel has no uprobes")?;
            let config = semaphore.unwrap_or(0) << 32 | u64::from(at_return);
            let (config1, config2) = (terminated_path.as_ptr() as u64, probe.offset);
            (pid, Attr { pmu, config, config1, config2, ..Attr::default() })
        }
        Reach::Tree(root) => {
            let semaphore = semaphore.map_or(String::new(), |offset| format!("({offset:#x})"));
            let place = format!("{path}:{:#x}{semaphore}", probe.offset);
            let config = definitions.ok_or("no tracefs")?.add(&place, at_return)?;
            (root, Attr { pmu: pmu::TRACEPOINT, config, flags: flag::INHERIT, ..Attr::default() })
        }
    };
    Ok(Descriptor::open(attr, pid, None, None)?.0.into())
}
