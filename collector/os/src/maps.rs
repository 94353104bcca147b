//! Finds the mapping at an address without reading all of a process's, of which a JIT makes thousands.

use super::procfs::{Mapping, parse_mapping, path, reread_mappings};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::fd::AsRawFd;

const PROCMAP_QUERY: u64 = 0xc068_6611;

/// The kernel's `procmap_query`.
#[repr(C)]
#[derive(Default)]
struct Query {
    size: u64,
    flags: u64,
    address: u64,
    start: u64,
    end: u64,
    permissions: u64,
    page_bytes: u64,
    offset: u64,
    inode: u64,
    major: u32,
    minor: u32,
    name_bytes: u32,
    build_id_bytes: u32,
    name: u64,
    build_id: u64,
}

pub struct Maps(File);

impl Maps {
    pub fn open(thread: u32) -> io::Result<Self> {
        File::open(path(thread, "maps")).map(Self)
    }

    pub fn all(&self) -> Vec<Mapping> {
        reread_mappings(&self.0)
    }

    /// Fails before Linux 6.11, and for a process that has ended.
    pub fn query(&self, address: u64) -> io::Result<Option<Mapping>> {
        let mut name = [0u8; libc::PATH_MAX as usize];
        let mut query = Query {
            size: size_of::<Query>() as u64,
            address,
            name_bytes: name.len() as u32,
            name: name.as_mut_ptr() as u64,
            ..Query::default()
        };
        // SAFETY: the call writes to the query, and at most `name_bytes` to the name.
        if unsafe { libc::ioctl(self.0.as_raw_fd(), PROCMAP_QUERY as _, &raw mut query) } != 0 {
            let cause = io::Error::last_os_error();
            return if cause.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(cause) };
        }
        let [readable, writable, executable, shared] =
            [1, 2, 4, 8].map(|bit| query.permissions & bit != 0);
        let path = &name[..query.name_bytes.saturating_sub(1) as usize];
        Ok(Some(Mapping {
            range: query.start..query.end,
            readable,
            writable,
            executable,
            shared,
            offset: query.offset,
            device: format!("{:02x}:{:02x}", query.major, query.minor),
            inode: query.inode,
            path: String::from_utf8_lossy(path).into_owned(),
        }))
    }

    pub fn at(&self, address: u64) -> Option<Mapping> {
        self.query(address).unwrap_or_else(|_| self.scan_for(address))
    }

    /// New mappings lie below the older ones, so they come early.
    fn scan_for(&self, address: u64) -> Option<Mapping> {
        (&self.0).rewind().ok()?;
        let lines = BufReader::new(&self.0).split(b'\n').map_while(Result::ok);
        let mut mappings = lines.filter_map(|line| parse_mapping(&String::from_utf8_lossy(&line)));
        mappings.find(|it| it.range.end > address).filter(|it| it.range.start <= address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_agree_with_the_whole_list() {
        let maps = Maps::open(std::process::id()).unwrap();
        let is_code = |mapping: &Mapping| mapping.executable && mapping.path != "[vsyscall]";
        let code: Vec<_> = maps.all().into_iter().filter(is_code).collect();
        assert!(code.len() > 1);
        for mapping in code {
            let address = mapping.range.end - 1;
            assert_eq!(maps.at(address).as_ref(), Some(&mapping));
            assert_eq!(maps.scan_for(address), Some(mapping));
        }
        assert_eq!((maps.at(0), maps.scan_for(0)), (None, None));
    }
}
