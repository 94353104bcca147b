//! The places in code that a profile names. They are resolved to source when it has been read.

use super::binaries::{Binaries, KERNEL_MODULE, UNKNOWN_MODULE, is_file};
use super::disassembler::Disassembler;
use crate::{BATCH_ROWS, ImportError, Result, Rows};
use memlens_rows::*;
use memlens_symbols::{SourceMap, demangle, is_mangled};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::path::Path;

/// Five times the memory instructions of a large compiler.
const MAX_PLACES: usize = 2 << 20;
const MAX_MODULES: usize = 1 << 17;
const MAX_NAME_BYTES: usize = 256 << 20;

/// What a profile says about a place.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Spot {
    pub module: ModuleId,
    /// The address to show if the module's file is not here; 0 if there is none.
    pub ip: u64,
    pub address: Address,
    pub function: Option<Text>,
    pub line: Option<(Text, u32)>,
}

impl Spot {
    /// `known` may have been given its line since.
    fn is(&self, known: &Self) -> bool {
        (self.module, self.ip, self.address, &self.function)
            == (known.module, known.ip, known.address, &known.function)
            && (self.line.is_none() || self.line == known.line)
    }
}

/// How to look a place up in its module's file.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Address {
    /// It cannot be.
    #[default]
    Unknown,
    /// By `ip`, which is an ELF address.
    Linked,
    InFile(FileOffset),
}

#[derive(Default)]
pub struct Entry {
    pub spot: Spot,
    pub instruction: String,
    pub loads: u64,
    pub stores: u64,
    /// Something was counted here, so it is more than a frame of a call chain.
    pub is_site: bool,
    location: Option<LocationId>,
}

#[derive(Default)]
pub struct Code {
    pub binaries: Binaries,
    pub sources: SourceMap,
    entries: Vec<Entry>,
    /// By site, up to the last that has one. They are apart, so that they can go before the rest.
    pub(super) tallies: Vec<ReportedMeasures>,
    /// By hash, because a second copy of each place would take most of the memory.
    ids: FxHashMap<u64, SiteId>,
    name_bytes: usize,
}

impl Code {
    pub fn module(&mut self, path: &str) -> Result<ModuleId> {
        let known = self.binaries.count();
        let id = self.binaries.id(path);
        if self.binaries.count() > known {
            self.keep_text(2 * path.len())?;
        }
        if known > MAX_MODULES {
            return Err(too_many(MAX_MODULES, "modules"));
        }
        Ok(id)
    }

    /// For an address whose module the profile does not name. It may be known to be the program's.
    pub(crate) fn unnamed_module(&mut self, ip: u64, program: Option<&Path>) -> Result<ModuleId> {
        match program {
            _ if is_kernel_address(ip) => self.module(KERNEL_MODULE),
            Some(path) => self.module(&path.to_string_lossy()),
            None => self.module(UNKNOWN_MODULE),
        }
    }

    pub(crate) fn site(&mut self, spot: Spot) -> Result<SiteId> {
        let mut hash = FxBuildHasher.hash_one(&spot);
        while let Some(&id) = self.ids.get(&hash) {
            if spot.is(&self.entries[id.index()].spot) {
                return Ok(id);
            }
            hash = hash.wrapping_add(1);
        }
        if self.entries.len() >= MAX_PLACES {
            return Err(too_many(MAX_PLACES, "places in code"));
        }
        self.keep_text(spot.function.as_deref().map_or(0, str::len))?;
        let id = SiteId(self.entries.len() as u32);
        self.ids.insert(hash, id);
        self.entries.push(Entry { spot, ..Entry::default() });
        Ok(id)
    }

    /// Counts text that is kept to the end.
    pub(crate) fn keep_text(&mut self, bytes: usize) -> Result<()> {
        self.name_bytes += bytes;
        let is_over = self.name_bytes > MAX_NAME_BYTES;
        if is_over { Err(too_many(MAX_NAME_BYTES, "bytes of names")) } else { Ok(()) }
    }

    pub fn entry(&mut self, site: SiteId) -> &mut Entry {
        &mut self.entries[site.index()]
    }

    pub(crate) fn tally(&mut self, site: SiteId) -> &mut ReportedMeasures {
        self.tallies.resize(self.tallies.len().max(site.index() + 1), ReportedMeasures::default());
        &mut self.tallies[site.index()]
    }

    fn send_tallies(&mut self, ids: &[SiteId], rows: &mut Rows<'_>) -> Result<()> {
        let tallies = std::mem::take(&mut self.tallies);
        let row = |&site: &SiteId| {
            let tally = tallies.get(site.index()).copied().unwrap_or_default();
            self.entries[site.index()].is_site.then_some(ReportedMeasures { site, ..tally })
        };
        ids.chunks(BATCH_ROWS).try_for_each(|ids| {
            rows.analyze(AnalysisInput::Reported(&Vec::from_iter(ids.iter().filter_map(row))))
        })
    }

    pub(crate) fn is_kernel(&self, site: SiteId) -> bool {
        is_kernel_address(self.entries[site.index()].spot.ip)
    }

    /// The address that `objdump` shows.
    pub(crate) fn ip(&mut self, site: SiteId) -> ModuleAddress {
        let Spot { module, ip, address, .. } = self.entries[site.index()].spot;
        let ip = ModuleAddress(ip);
        let Address::InFile(offset) = address else { return ip };
        let found = self.binaries.found(module);
        if found.file.is_some() { found.symbols.address_of(offset) } else { ip }
    }

    pub(crate) fn location(&mut self, site: SiteId) -> LocationId {
        if let Some(known) = self.entries[site.index()].location {
            return known;
        }
        let ip = self.ip(site);
        let Entry { spot, location, .. } = &mut self.entries[site.index()];
        let symbols = &self.binaries.found(spot.module).symbols;
        let ip = (spot.address != Address::Unknown).then_some(ip);
        let line = spot.line.as_ref().map(|(file, line)| (&**file, *line));
        // A tool leaves the names of a language that it does not know as they are.
        let plain = spot.function.as_deref().filter(|name| is_mangled(name)).map(demangle);
        if let (None, Some(name)) = (&plain, &spot.function) {
            self.sources.share_name(name);
        }
        let function = plain.as_deref().or(spot.function.as_deref());
        *location.insert(self.sources.locate_or_name(spot.module, symbols, ip, function, line))
    }

    /// Sends the sites, their tallies and the modules that they are in. All that is left of the
    /// places is each one's location.
    pub fn send(&mut self, basis: Basis, rows: &mut Rows<'_>) -> Result<Vec<LocationId>> {
        self.ids = FxHashMap::default();
        let mut ids: Vec<_> = (0..self.entries.len() as u32).map(SiteId).collect();
        self.send_tallies(&ids, rows)?;
        let module_of: Vec<_> = self.entries.iter().map(|entry| entry.spot.module).collect();
        ids.sort_by_key(|id| (module_of[id.index()], self.entries[id.index()].spot.ip));
        let mut missing = Vec::new();
        for ids in ids.chunk_by(|a, b| module_of[a.index()] == module_of[b.index()]) {
            let module = module_of[ids[0].index()];
            let spots = || ids.iter().map(|id| &self.entries[id.index()].spot);
            let has_lines = spots().any(|spot| spot.line.is_some());
            let is_nameless = spots().all(|spot| spot.function.is_none()) && !has_lines;
            let found = self.binaries.found(module);
            let (own, file) = (found.symbols.row(module), found.file.clone());
            let binary = self.binaries.get(module);
            let (path, has_lines) = (binary.path.clone(), has_lines || own.has_lines);
            if file.is_none() && is_nameless && is_file(&path) {
                missing.push((ids.len(), path.clone()));
            }
            let build_id = own.build_id.or(binary.build_id.clone());
            rows.send(Batch::Modules(&[Module { id: module, path, build_id, has_lines }]))?;
            let mut disassembler = file.as_deref().and_then(Disassembler::open);
            for ids in ids.chunks(BATCH_ROWS) {
                self.send_sites(ids, basis, &mut disassembler, rows)?;
            }
        }
        self.binaries.warn(rows);
        rows.count(Stat::BinariesMissing, missing.len() as u64);
        if let Some((_, path)) = missing.iter().max() {
            rows.warn(format_args!(
                "{path} is not here, so its code has no names or lines. Give its file with --binary"
            ));
        }
        let located = (0..self.entries.len() as u32).map(|id| self.location(SiteId(id))).collect();
        self.entries = Vec::new();
        Ok(located)
    }

    fn send_sites(
        &mut self,
        ids: &[SiteId],
        basis: Basis,
        disassembler: &mut Option<Disassembler>,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let mut sites = Vec::new();
        for &id in ids {
            let (ip, location) = (self.ip(id), self.location(id));
            let entry = &mut self.entries[id.index()];
            let Entry { spot: Spot { module, address, .. }, loads, stores, .. } = *entry;
            if entry.is_site {
                let decoded = match (address, &mut *disassembler) {
                    (Address::InFile(offset), Some(file)) => file.text(offset, ip),
                    _ => None,
                };
                let instruction = decoded.unwrap_or(std::mem::take(&mut entry.instruction));
                sites.push(Site { id, module, ip, instruction, location, loads, stores, basis });
            }
        }
        rows.send(Batch::Sites(&sites))
    }
}

fn is_kernel_address(ip: u64) -> bool {
    ip >> 63 == 1
}

fn too_many(limit: usize, what: &str) -> ImportError {
    let cause = format!("it has more than {limit} {what}, which is the limit");
    ImportError::at("the profile", cause)
}
