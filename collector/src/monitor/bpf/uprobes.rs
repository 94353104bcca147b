//! Attaches the probe program to places in files. aya's own attachment cannot raise a semaphore.

use super::{Bpf, Failure, explain, layout};
use crate::probes::Argument;
use aya::maps::Array;
use aya::programs::UProbe;
use perf_event::Builder;
use perf_event::events::Software;
use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, IntoRawFd, OwnedFd};

const BPF_LINK_CREATE: libc::c_long = 28;
const BPF_PERF_EVENT: u32 = 41;

pub struct Uprobe<'a> {
    /// Comes back with each hit.
    pub number: u32,
    pub file: &'a File,
    pub offset: u64,
    /// The offset of a counter that the kernel raises while the probe is attached.
    pub semaphore: Option<u64>,
    /// It fires when the function at `offset` returns.
    pub at_return: bool,
    pub arguments: [Argument; 3],
    /// The process to plant it in, or all that run the file. Only the tree's hits are reported.
    pub pid: Option<u32>,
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
    pub fn plant(&mut self, probe: &Uprobe<'_>) -> Result<(), String> {
        self.try_plant(probe).map_err(|cause| explain(&*cause))
    }

    fn try_plant(&mut self, probe: &Uprobe<'_>) -> Result<(), Failure> {
        if probe.number as usize >= layout::MAX_PROBES {
            return Err(format!("there are more than {} probes", layout::MAX_PROBES).into());
        }
        let mut probes: Array<_, [Argument; 3]> =
            Array::try_from(self.programs.map_mut("probes").ok_or("no map")?)?;
        probes.set(probe.number, probe.arguments, 0)?;
        let program: &mut UProbe =
            self.programs.program_mut("probe_hit").ok_or("no program")?.try_into()?;
        if program.fd().is_err() {
            program.load()?;
        }
        let event = open_event(probe)?;
        let attributes = LinkAttributes {
            program: program.fd()?.as_fd().as_raw_fd(),
            target: event.as_raw_fd(),
            attach_type: BPF_PERF_EVENT,
            flags: 0,
            cookie: probe.number.into(),
        };
        // SAFETY: the kernel reads only the attributes, and returns a new descriptor or an error.
        let link = unsafe {
            match libc::syscall(
                libc::SYS_bpf,
                BPF_LINK_CREATE,
                &attributes,
                size_of_val(&attributes),
            ) {
                ..0 => return Err(io::Error::last_os_error().into()),
                link => OwnedFd::from_raw_fd(link as i32),
            }
        };
        self.attached.extend([link, event]);
        Ok(())
    }
}

fn open_event(probe: &Uprobe<'_>) -> Result<OwnedFd, Failure> {
    let kind = std::fs::read_to_string("/sys/bus/event_source/devices/uprobe/type");
    let path = CString::new(format!("/proc/self/fd/{}", probe.file.as_raw_fd()))?;
    let mut builder = Builder::new(Software::DUMMY);
    match probe.pid {
        Some(pid) => builder.observe_pid(pid as i32).any_cpu(),
        // The program runs wherever the probe is hit, whichever processor is named here.
        None => builder.any_pid().one_cpu(0),
    };
    let attributes = builder.include_kernel().include_hv().enabled(true).attrs_mut();
    attributes.type_ = kind.map_err(|_| "the kernel has no uprobes")?.trim().parse()?;
    attributes.config = probe.semaphore.unwrap_or(0) << 32 | u64::from(probe.at_return);
    attributes.config1 = path.as_ptr() as u64;
    attributes.config2 = probe.offset;
    // SAFETY: the counter gives up its descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(builder.build()?.into_raw_fd()) })
}
