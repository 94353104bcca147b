//! From an instruction pointer to a place in the source.

use super::executables::Image;
use memlens_import::profile::UNKNOWN_MODULE;
use memlens_rows::{FileOffset, LocationId, Module, ModuleId};
use memlens_symbols::{Contents, ModuleSymbols, RunSources, SourceMap};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The modules and source places of a run, to which those of faulting code are added.
pub struct Code<'a> {
    known: &'a [ModuleSymbols],
    added: Vec<ModuleSymbols>,
    sources: &'a mut SourceMap,
    pub(super) images: Vec<Image>,
    pub(super) run: Option<Arc<RunSources>>,
    /// By image.
    modules: FxHashMap<u32, usize>,
    places: FxHashMap<(u32, FileOffset), LocationId>,
    unknown: Option<LocationId>,
}

impl<'a> Code<'a> {
    /// `known` are the modules that the run has rows for already, by their ids.
    pub fn new(known: &'a [ModuleSymbols], sources: &'a mut SourceMap) -> Self {
        let (added, images, run, modules, places) = Default::default();
        Self { known, added, sources, images, run, modules, places, unknown: None }
    }

    pub(super) fn locate(&mut self, image: u32, offset: FileOffset) -> LocationId {
        if let Some(&place) = self.places.get(&(image, offset)) {
            return place;
        }
        let index = self.module(image);
        let symbols =
            self.known.get(index).unwrap_or_else(|| &self.added[index - self.known.len()]);
        let place =
            self.sources.locate(ModuleId(index as u32), symbols, symbols.address_of(offset));
        self.places.insert((image, offset), place);
        place
    }

    /// For code that is in no file. Totals are sums over places, so its faults need one too.
    pub(super) fn unknown(&mut self) -> LocationId {
        *self.unknown.get_or_insert_with(|| {
            let symbols = ModuleSymbols::at(UNKNOWN_MODULE, Contents::Generated { perf_map: None });
            let module = ModuleId((self.known.len() + self.added.len()) as u32);
            let place = self.sources.place(module, &symbols, None, Vec::new());
            self.added.push(symbols);
            place
        })
    }

    fn module(&mut self, image: u32) -> usize {
        *self.modules.entry(image).or_insert_with(|| {
            let image = &mut self.images[image as usize];
            let is_it = |module: &ModuleSymbols| {
                module.snapshot_id() == image.snapshot_id()
                    && module.row(ModuleId(0)).path == *image.path
            };
            self.known.iter().position(is_it).unwrap_or_else(|| {
                let loaded = image.symbols.take();
                let symbols = loaded.unwrap_or_else(|| ModuleSymbols::load(image.to_load()));
                self.added.push(symbols.recorded_in(self.run.clone()));
                self.known.len() + self.added.len() - 1
            })
        })
    }

    pub(super) fn added_rows(&self) -> Vec<Module> {
        let ids = (self.known.len() as u32..).map(ModuleId);
        self.added.iter().zip(ids).map(|(symbols, id)| symbols.row(id)).collect()
    }
}
