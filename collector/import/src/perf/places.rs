//! From an address in a process to a place in a module.

use super::tasks::{Mapping, Tasks};
use crate::Result;
use crate::profile::{Address, Code, KERNEL_MODULE, Spot, is_file, is_library};
use memlens_os::perf::{MappingNotice, known};
use memlens_rows::{FileOffset, ModuleId, SiteId};

/// Position-independent code is never loaded this low.
pub const FIXED_CODE_END: u64 = 1 << 28;
/// Files are mapped at multiples of this.
pub const PAGE: u64 = 4096;

impl Tasks {
    pub fn add_mapping(&mut self, notice: &MappingNotice<'_>, code: &mut Code) -> Result<()> {
        let MappingNotice { start, length, offset, .. } = *notice;
        // The kernel's mappings have no process.
        let (pid, path) = (known(notice.pid), &*notice.path);
        let module = match (pid, path) {
            (None, _) if path.starts_with(KERNEL_MODULE) => {
                // Its offset is the address of the symbol that ends its name.
                code.binaries.kernel_text = Some(offset);
                code.module(KERNEL_MODULE)?
            }
            // Where a runtime names the code that it generates.
            (Some(pid), "//anon") => code.module(&format!("/tmp/perf-{pid}.map"))?,
            _ => code.module(path)?,
        };
        let file_start = (pid.is_some() && is_file(path)).then(|| start.wrapping_sub(offset));
        let earlier = self.below(pid, start).filter(|below| below.module == module && offset > 0);
        let bias = match (file_start, earlier) {
            (None, _) if path == "[vdso]" => start,
            (None, _) => 0,
            // A file's later segments keep their distance from its first.
            (_, Some(earlier)) => earlier.bias,
            _ if start < FIXED_CODE_END && !is_library(path) => 0,
            (Some(file_start), None) => file_start,
        };
        self.map(pid, start..start.saturating_add(length), Mapping { module, file_start, bias });
        notice.build_id.inspect(|id| code.binaries.set_build_id(module, id));
        self.check()
    }

    pub fn site(&self, pid: Option<u32>, ip: u64, code: &mut Code) -> Result<SiteId> {
        let spot = match self.find(pid, ip) {
            Some(mapping) => Spot {
                module: mapping.module,
                ip: ip.wrapping_sub(mapping.bias),
                address: match mapping.file_start {
                    Some(start) => Address::InFile(FileOffset(ip.wrapping_sub(start))),
                    None => Address::Linked,
                },
                ..Spot::default()
            },
            None => {
                let module = code.unnamed_module(ip, None)?;
                Spot { module, ip, address: Address::Linked, ..Spot::default() }
            }
        };
        code.site(spot)
    }

    /// The file that is mapped at the address, and the offset in it.
    pub fn file_at(&self, pid: Option<u32>, addr: u64) -> Option<(ModuleId, u64)> {
        let mapping = self.find(pid, addr)?;
        Some((mapping.module, addr.wrapping_sub(mapping.file_start?)))
    }
}
