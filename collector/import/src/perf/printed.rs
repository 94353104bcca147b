//! Places in code as perf prints them: an address, a symbol and a module, without the mappings.

use super::places::{FIXED_CODE_END, PAGE};
use crate::profile::{Address, Code, Spot, is_library};
use crate::text::hex;
use crate::{Result, Rows};
use memlens_rows::{FileOffset, ModuleId, SiteId};
use memlens_symbols::functions_named;
use rustc_hash::FxHashMap;
use std::fs::File;

/// Each costs a pass over a module's symbols.
const MAX_LOOKUPS: u32 = 64;
/// Addresses beyond this many are looked up afresh.
const MAX_REMEMBERED: usize = 1 << 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Printed<'a> {
    /// In the process, or in a call chain the offset in the file.
    pub ip: u64,
    /// `name` or `name+0x1f`
    pub symbol: &'a str,
    pub module: &'a str,
    /// The address follows a call, and the call is what is meant.
    pub is_return: bool,
}

#[derive(Default)]
pub struct PrintedPlaces {
    last_module: Option<(String, ModuleId)>,
    sites: FxHashMap<(ModuleId, u64, bool), SiteId>,
    modules: FxHashMap<ModuleId, Placing>,
}

/// Where a module's file was found to be mapped.
#[derive(Default)]
struct Placing {
    starts: Vec<u64>,
    lookups: u32,
}

fn is_unknown(text: &str) -> bool {
    matches!(text, "" | "[unknown]" | "???" | "unknown")
}

impl PrintedPlaces {
    /// Whether the text has named a module so far.
    pub fn has_modules(&self) -> bool {
        self.last_module.is_some()
    }

    pub fn site(
        &mut self,
        place: Printed<'_>,
        code: &mut Code,
        rows: &mut Rows<'_>,
    ) -> Result<SiteId> {
        let module = self.module(place, code, rows)?;
        if let Some(&site) = self.sites.get(&(module, place.ip, place.is_return)) {
            return Ok(site);
        }
        let (name, within) = match place.symbol.rsplit_once("+0x") {
            Some((name, within)) if hex(within).is_some() => (name, hex(within)),
            _ => (place.symbol, None),
        };
        let name = Some(name).filter(|name| !is_unknown(name));
        let function = name.map(|name| rows.text(name));
        let mut spot = Spot { module, ip: place.ip, function, ..Spot::default() };
        if let Some(offset) = self.file_offset(module, place.ip, name, within, code) {
            let offset = offset.saturating_sub(place.is_return.into());
            (spot.ip, spot.address) = (offset, Address::InFile(FileOffset(offset)));
        } else if place.ip < FIXED_CODE_END && code.binaries.found(module).is_given {
            spot.address = Address::Linked;
        }
        if self.sites.len() >= MAX_REMEMBERED {
            self.sites.clear();
        }
        let site = code.site(spot)?;
        self.sites.insert((module, place.ip, place.is_return), site);
        Ok(site)
    }

    fn module(&mut self, place: Printed<'_>, code: &mut Code, rows: &Rows<'_>) -> Result<ModuleId> {
        if is_unknown(place.module) {
            let given = rows.options.binary.as_deref().filter(|_| place.module.is_empty());
            return code.unnamed_module(place.ip, given);
        }
        match &self.last_module {
            Some((path, id)) if path == place.module => Ok(*id),
            _ => Ok(self.last_module.insert((place.module.into(), code.module(place.module)?)).1),
        }
    }

    /// A file is mapped at a multiple of the page size, so a symbol tells where, and the low bits
    /// of the address tell if the file here is the same build.
    fn file_offset(
        &mut self,
        module: ModuleId,
        ip: u64,
        name: Option<&str>,
        within: Option<u64>,
        code: &mut Code,
    ) -> Option<u64> {
        let is_library = is_library(&code.binaries.get(module).path);
        let found = code.binaries.found(module);
        let (path, is_given) = (found.file.as_ref()?, found.is_given);
        let length = path.metadata().ok()?.len();
        let placing = self.modules.entry(module).or_default();
        let mut offsets = placing.starts.iter().rev().map(|start| ip.wrapping_sub(*start));
        let known = offsets.find(|&at| at < length);
        // Without the distance from the symbol, another build of a system library could pass.
        let can_tell = within.is_some() || is_given || !is_library;
        if known.is_some() || !can_tell || placing.lookups >= MAX_LOOKUPS {
            return known;
        }
        let name = name?.split('@').next()?.to_owned();
        placing.lookups += 1;
        let ranges = functions_named(&File::open(path).ok()?, &[name]);
        let mut offsets = ranges.iter().filter_map(|(_, range)| {
            let (start, end) = (range.start.0, range.end.0);
            match within {
                Some(within) => start.checked_add(within),
                None if end - start > PAGE => None,
                None => start.checked_add(ip.wrapping_sub(start) % PAGE).filter(|&at| at < end),
            }
        });
        let offset = offsets.find(|offset| offset % PAGE == ip % PAGE);
        placing.starts.extend(offset.map(|offset| ip.wrapping_sub(offset)));
        if placing.starts.is_empty() && within.is_some() && !ranges.is_empty() && !is_library {
            code.binaries.mark_other_build(module);
        }
        offset
    }
}
