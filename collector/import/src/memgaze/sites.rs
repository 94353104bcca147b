//! The instructions that a trace names, and what the side files or the binary say about them.

use super::classes::{Class, Classes};
use super::structure::{self, Structure};
use crate::profile::UNKNOWN_MODULE;
use crate::{Input, Result, Rows};
use memlens_rows::*;
use memlens_symbols::{Contents, ModuleSymbols, SourceMap};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::path::Path;

const MAX_SITES: usize = 2 << 20;

#[derive(Debug, thiserror::Error)]
#[error("more than {MAX_SITES} distinct instructions")]
pub struct TooManySites;

pub struct TracedSite {
    ip: u64,
    module: Option<u32>,
    pub class: Class,
    pub rows: u64,
    /// The accesses of the whole run.
    pub weight: f64,
}

#[derive(Default)]
pub struct Sites {
    pub classes: Classes,
    ids: FxHashMap<(Option<u32>, u64), SiteId>,
    /// By [`SiteId`].
    pub sites: Vec<TracedSite>,
    /// By DSO id.
    pub modules: BTreeMap<u32, String>,
}

impl Sites {
    /// Counts a row of this instruction.
    #[inline]
    pub fn visit(&mut self, module: Option<u32>, ip: u64) -> Result<SiteId, TooManySites> {
        let id = *self.ids.entry((module, ip)).or_insert_with(|| {
            let class = self.classes.0.get(&ip).cloned().unwrap_or_default();
            self.sites.push(TracedSite { ip, module, class, rows: 0, weight: 0.0 });
            SiteId(self.sites.len() as u32 - 1)
        });
        if id.index() >= MAX_SITES {
            return Err(TooManySites);
        }
        self.sites[id.index()].rows += 1;
        Ok(id)
    }

    /// Sends the sites with their modules, files and locations.
    pub fn describe(
        self,
        trace: &Input,
        structure: Option<&mut Input>,
        rows: &mut Rows<'_>,
    ) -> Result<()> {
        let mut text = String::new();
        let structure = structure.map(|input| Structure::read(input, &mut text)).transpose();
        let structure = structure.unwrap_or_else(|cause| {
            rows.warn(format_args!("{cause}; its functions and lines are left out"));
            rows.count(Stat::DebugInfoProblems, 1);
            None
        });
        let binary = rows.options.binary.as_ref().map(|path| path.display().to_string());
        let program = structure.as_ref().and_then(Structure::module).or(binary.as_deref());
        let symbols = symbols(trace, rows)?;

        // The side files are of one module: the one of that name, or else all.
        let name = |path: &str| Path::new(path).file_name().map(ToOwned::to_owned);
        let main = self.modules.iter().find(|(_, path)| name(path) == program.and_then(name));
        let mut ips: Vec<u64> = self.sites.iter().map(|site| site.ip).collect();
        ips.sort_unstable();
        let statements = structure.as_ref().map(|structure| structure.statements(&ips));

        let (mut modules, mut module_ids) = (Vec::new(), FxHashMap::default());
        let (mut map, mut sites) = (SourceMap::default(), Vec::new());
        for (id, site) in (0..).map(SiteId).zip(&self.sites) {
            let path = site.module.and_then(|id| self.modules.get(&id).map(String::as_str));
            let path = path.or(program).unwrap_or(UNKNOWN_MODULE);
            let module = *module_ids.entry(path).or_insert_with(|| {
                let id = ModuleId(modules.len() as u32);
                modules.push(Module { id, path: path.into(), build_id: None, has_lines: false });
                id
            });
            let is_main = main.is_none_or(|(&main, _)| site.module == Some(main));
            let at = ips.partition_point(|&ip| ip < site.ip);
            let location = match statements.as_ref().and_then(|all| all[at]).filter(|_| is_main) {
                Some(statement) => {
                    let (function, frames) = structure::place(statement);
                    map.place(module, &symbols, function, frames)
                }
                None if is_main && binary.is_some() => {
                    map.locate(module, &symbols, ModuleAddress(site.ip))
                }
                None => map.place(module, &symbols, site.class.function.as_deref(), Vec::new()),
            };
            let count = site.weight.round() as u64;
            let (loads, stores) =
                if site.class.class == LoadClass::Store { (0, count) } else { (count, 0) };
            let (ip, instruction, basis) = (site.ip, String::new(), Basis::Sampled);
            sites.push(Site {
                id,
                module,
                ip: ModuleAddress(ip),
                instruction,
                location,
                loads,
                stores,
                basis,
            });
        }
        let (files, locations, stats) = map.finish();
        for location in &locations {
            modules[location.module.index()].has_lines |= !location.frames.is_empty();
        }
        rows.send(Batch::Modules(&modules))?;
        rows.send(Batch::Files(&files))?;
        rows.send(Batch::Locations(&locations))?;
        rows.send(Batch::Sites(&sites))?;
        rows.store_only(Batch::Stats(&stats))?;
        self.send_classes(rows)
    }

    fn send_classes(&self, rows: &mut Rows<'_>) -> Result<()> {
        let rows_of = |is_counted: fn(&Class) -> bool| {
            self.sites.iter().filter(|site| is_counted(&site.class)).map(|site| site.rows).sum()
        };
        rows.count(Stat::AccessesOfUnknownClass, rows_of(|site| site.class == LoadClass::Unknown));
        rows.count(Stat::AccessesWithUnscaledIndex, rows_of(|site| site.scale > 1));
        let class = |(site, traced): (u32, &TracedSite)| SiteClass {
            site: SiteId(site),
            class: traced.class.class,
            skipped: traced.class.skipped,
        };
        let classes: Vec<_> = (0..).zip(&self.sites).map(class).collect();
        if classes.is_empty() { Ok(()) } else { rows.send(Batch::SiteClasses(&classes)) }
    }
}

/// Those of `--binary`. Without it there are none, and sources are looked for near the trace.
fn symbols(trace: &Input, rows: &mut Rows<'_>) -> Result<ModuleSymbols> {
    let (path, contents) = match &rows.options.binary {
        Some(path) => {
            let file = std::fs::File::open(path);
            let file = file.map_err(|cause| crate::ImportError::at(path.display(), cause))?;
            (path.as_path(), Contents::File(file))
        }
        None => (Path::new(&trace.name), Contents::Generated { perf_map: None }),
    };
    let symbols = ModuleSymbols::at(std::path::absolute(path).unwrap_or(path.into()), contents);
    symbols.problems().iter().for_each(|problem| rows.warn(problem));
    Ok(symbols)
}
