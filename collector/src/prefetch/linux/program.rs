//! Watches a process and its descendants from outside, through /proc.

use super::budget::kibibytes;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

const MOST_PROCESSES: usize = 256;

pub struct Program {
    root: u32,
    /// Of each of the plan's files: the inode and the last name.
    files: Vec<(u64, String)>,
    pids: Vec<u32>,
    mappers: Vec<Mapper>,
    page_bytes: u64,
}

/// A process that has some of the files mapped.
struct Mapper {
    pagemap: File,
    handle: Option<OwnedFd>,
    /// The file, its mapped offsets, and the address of the first.
    mappings: Vec<(usize, Range<u64>, u64)>,
}

impl Program {
    pub fn new(root: u32, files: &[(File, String)]) -> Self {
        let identity = |(file, path): &(File, String)| {
            let name =
                Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
            (file.metadata().map_or(0, |it| it.ino()), name)
        };
        let page_bytes = crate::conditions::page_cache::page_size();
        Self {
            root,
            files: files.iter().map(identity).collect(),
            pids: vec![root],
            mappers: Vec::new(),
            page_bytes,
        }
    }

    fn read(pid: u32, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default())
            .into_owned()
    }

    /// Looks again for processes and mappings, and returns whether the mappings have changed.
    pub fn refresh(&mut self) -> bool {
        self.pids = vec![self.root];
        let mut next = 0;
        while let Some(&pid) = self.pids.get(next).filter(|_| next < MOST_PROCESSES) {
            for task in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
                let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
                self.pids.extend(children.split(' ').filter_map(|child| child.parse::<u32>().ok()));
            }
            next += 1;
        }
        let mappers = self.pids.iter().filter_map(|&pid| self.mapper(pid)).collect();
        let before = std::mem::replace(&mut self.mappers, mappers);
        !before.iter().map(|it| &it.mappings).eq(self.mappers.iter().map(|it| &it.mappings))
    }

    fn mapper(&self, pid: u32) -> Option<Mapper> {
        let mapping = |line: &str| {
            let fields: Vec<_> = line.split_ascii_whitespace().take(5).collect();
            let (inode, hex) =
                (fields.get(4)?.parse::<u64>().ok()?, |text| u64::from_str_radix(text, 16).ok());
            // Overlay file systems show another device here, so the name stands in for it.
            let file =
                self.files.iter().position(|(own, name)| *own == inode && line.ends_with(name))?;
            let (start, end) = fields[0].split_once('-')?;
            let (start, offset) = (hex(start)?, hex(fields[2])?);
            Some((file, offset..offset + (hex(end)? - start), start))
        };
        let mappings: Vec<_> = Self::read(pid, "maps").lines().filter_map(mapping).collect();
        let pagemap =
            mappings.first().and_then(|_| File::open(format!("/proc/{pid}/pagemap")).ok())?;
        // SAFETY: the call takes no pointers, and returns a descriptor that nothing else owns.
        let handle = unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, pid, 0);
            (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor as i32))
        };
        Some(Mapper { pagemap, handle, mappings })
    }

    /// Whether the page is in the program's page tables, as it is once the program has used it.
    pub fn has_touched(&self, file: usize, offset: u64) -> bool {
        self.mappers.iter().any(|mapper| {
            mapper.addresses(file, offset..offset + 1).any(|at| {
                let mut entry = [0; 8];
                let is_read = mapper
                    .pagemap
                    .read_exact_at(&mut entry, at.start / self.page_bytes * 8)
                    .is_ok();
                is_read && u64::from_ne_bytes(entry) >> 63 == 1
            })
        })
    }

    /// Takes the pages out of the program's page tables and out of memory. The kernel allows it
    /// only with `CAP_SYS_NICE`.
    pub fn page_out(&self, file: usize, offsets: Range<u64>) -> io::Result<()> {
        for mapper in &self.mappers {
            for at in mapper.addresses(file, offsets.clone()) {
                let handle = mapper.handle.as_ref().ok_or(io::ErrorKind::Unsupported)?.as_raw_fd();
                let range = libc::iovec {
                    iov_base: at.start as *mut _,
                    iov_len: (at.end - at.start) as usize,
                };
                // SAFETY: the kernel only reads `range`, and this advice changes no data.
                if unsafe {
                    libc::syscall(
                        libc::SYS_process_madvise,
                        handle,
                        &range,
                        1,
                        libc::MADV_PAGEOUT,
                        0,
                    )
                } < 0
                {
                    return Err(io::Error::last_os_error());
                }
            }
        }
        Ok(())
    }

    /// All that the processes have got from `read` and its kin.
    pub fn read_bytes(&self) -> u64 {
        let of = |&pid: &u32| {
            Self::read(pid, "io")
                .lines()
                .find_map(|line| line.strip_prefix("rchar: ")?.parse::<u64>().ok())
        };
        self.pids.iter().filter_map(of).sum()
    }

    /// The memory that no file backs.
    pub fn own_bytes(&self) -> u64 {
        let of = |&pid: &u32| {
            let status = Self::read(pid, "status");
            ["RssAnon:", "RssShmem:"]
                .iter()
                .filter_map(|label| kibibytes(&status, label))
                .sum::<u64>()
        };
        self.pids.iter().map(of).sum()
    }
}

impl Mapper {
    fn addresses(&self, file: usize, wanted: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.mappings.iter().filter(move |it| it.0 == file).filter_map(
            move |(_, mapped, address)| {
                let (start, end) = (wanted.start.max(mapped.start), wanted.end.min(mapped.end));
                (start < end)
                    .then(|| address + (start - mapped.start)..address + (end - mapped.start))
            },
        )
    }
}
