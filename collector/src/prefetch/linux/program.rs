//! Watches a process and its descendants from outside, through /proc.

use memlens_os::process::Handle;
use memlens_os::procfs::{self, Mapping, Status};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

const MOST_PROCESSES: usize = 256;
const PAGE_IS_PRESENT: u64 = 1 << 63;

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
    handle: Option<Handle>,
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
        let page_bytes = memlens_os::process::page_bytes();
        let files = files.iter().map(identity).collect();
        Self { root, files, pids: vec![root], mappers: Vec::new(), page_bytes }
    }

    /// Looks again for processes and mappings, and returns whether the mappings have changed.
    pub fn refresh(&mut self) -> bool {
        self.pids = procfs::near_family(self.root, MOST_PROCESSES);
        let mappers = self.pids.iter().filter_map(|&pid| self.mapper(pid)).collect();
        let before = std::mem::replace(&mut self.mappers, mappers);
        !before.iter().map(|it| &it.mappings).eq(self.mappers.iter().map(|it| &it.mappings))
    }

    fn mapper(&self, pid: u32) -> Option<Mapper> {
        let of_plan = |Mapping { range, offset, inode, path, .. }| {
            // Overlay file systems show another device here, so the name stands in for it.
            let file =
                self.files.iter().position(|(own, name)| *own == inode && path.ends_with(name))?;
            Some((file, offset..offset + (range.end - range.start), range.start))
        };
        let mappings: Vec<_> = procfs::mappings(pid).into_iter().filter_map(of_plan).collect();
        let pagemap =
            mappings.first().and_then(|_| File::open(procfs::path(pid, "pagemap")).ok())?;
        Some(Mapper { pagemap, handle: Handle::open(pid), mappings })
    }

    /// Whether the page is in the program's page tables, as it is once the program has used it.
    pub fn has_touched(&self, file: usize, offset: u64) -> bool {
        self.mappers.iter().any(|mapper| {
            mapper.addresses(file, offset..offset + 1).any(|at| {
                let entry = procfs::read_words(&mapper.pagemap, at.start / self.page_bytes * 8, 1);
                entry.is_some_and(|entry| entry[0] & PAGE_IS_PRESENT != 0)
            })
        })
    }

    /// Takes the pages out of the program's page tables and out of memory. The kernel allows it
    /// only with `CAP_SYS_NICE`.
    pub fn page_out(&self, file: usize, offsets: Range<u64>) -> io::Result<()> {
        for mapper in &self.mappers {
            for at in mapper.addresses(file, offsets.clone()) {
                mapper.handle.as_ref().ok_or(io::ErrorKind::Unsupported)?.page_out(at)?;
            }
        }
        Ok(())
    }

    /// All that the processes have got from `read` and its kin.
    pub fn read_bytes(&self) -> u64 {
        let of = |&pid: &u32| Status(procfs::text(pid, "io")).number::<u64>("rchar");
        self.pids.iter().filter_map(of).sum()
    }

    /// The memory that no file backs.
    pub fn own_bytes(&self) -> u64 {
        let of = |status: Status| ["RssAnon", "RssShmem"].map(|name| status.bytes(name));
        self.pids.iter().filter_map(|&pid| Status::of(pid)).flat_map(of).flatten().sum()
    }
}

impl Mapper {
    fn addresses(&self, file: usize, wanted: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let of_file = self.mappings.iter().filter(move |it| it.0 == file);
        of_file.filter_map(move |(_, mapped, address)| {
            let (start, end) = (wanted.start.max(mapped.start), wanted.end.min(mapped.end));
            (start < end).then(|| address + (start - mapped.start)..address + (end - mapped.start))
        })
    }
}
