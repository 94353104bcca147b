//! Split DWARF: the module keeps the lines, and functions are in a `.dwo` file or `.dwp` package.

use super::units::{Units, load_dwarf, text};
use crate::{bytes, bytes::Reader, elf::Elf, error::Result, root::Root};
use gimli::{DwarfPackage, DwoId, SectionId, Unit, UnitRef};
use memlens_os::lock;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// Of one module's split files. Those beyond it are read when they are needed, if they still fit.
const MAX_KEPT_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub(crate) struct SplitFiles {
    root: Root,
    /// The module's directory, for builds that have moved.
    directory: PathBuf,
    package: Option<DwarfPackage<Reader>>,
    kept: Mutex<KeptFiles>,
}

/// The files that may hold each unit, as they were when the module was mapped.
#[derive(Debug, Default)]
struct KeptFiles {
    files: FxHashMap<DwoId, Vec<Elf>>,
    bytes: usize,
}

/// The other half of a skeleton unit.
pub(super) struct SplitUnit {
    pub units: Units,
    pub index: usize,
    pub unit: Unit<Reader>,
}

impl SplitFiles {
    pub fn new(root: &Root, module: &Path) -> Self {
        let directory = module.parent().unwrap_or(module).to_owned();
        Self { root: root.clone(), directory, package: None, kept: Mutex::default() }
    }

    pub fn add_package(&mut self, elf: &Elf) -> Result<()> {
        // The index cuts each unit's share out of every section, so none can be left out.
        let section = |id: SectionId| elf.section(id.dwo_name().unwrap_or(id.name()));
        self.package = Some(DwarfPackage::load(section, bytes::owned(Vec::new()))?);
        Ok(())
    }

    /// Takes hold of a unit's file before a rebuild replaces it.
    pub(super) fn keep(&self, skeleton: UnitRef<'_, Reader>) {
        let mut kept = lock(&self.kept);
        if let Some(id) = skeleton.dwo_id.filter(|_| kept.bytes < MAX_KEPT_BYTES) {
            let files = self.open(skeleton).unwrap_or_default();
            kept.bytes += files.first().map_or(0, |file| file.bytes().len());
            kept.files.insert(id, files);
        }
    }

    pub(super) fn find(&self, skeleton: UnitRef<'_, Reader>) -> Option<SplitUnit> {
        let id = skeleton.dwo_id?;
        // The id tells a file that is left over from another build.
        let unit_in = |dwarf| {
            let units = Units::new(dwarf);
            let (index, mut unit) = (0..units.headers.len()).find_map(|index| {
                Some((index, units.parse(index).ok().filter(|unit| unit.dwo_id == Some(id))?))
            })?;
            unit.copy_relocated_attributes(&skeleton);
            Some(SplitUnit { units, index, unit })
        };
        if let Some(package) = &self.package
            && let Ok(Some(dwarf)) = package.find_cu(id, skeleton.dwarf)
        {
            return unit_in(dwarf);
        }
        let kept = lock(&self.kept).files.get(&id).cloned();
        kept.or_else(|| self.open(skeleton))?.iter().find_map(|file| {
            let mut dwarf = load_dwarf(file, SectionId::dwo_name).ok()?;
            dwarf.make_dwo(skeleton.dwarf);
            unit_in(dwarf)
        })
    }

    fn open(&self, skeleton: UnitRef<'_, Reader>) -> Option<Vec<Elf>> {
        let name = PathBuf::from(text(&skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?));
        let built_in = PathBuf::from(skeleton.comp_dir.as_ref().map(text).unwrap_or_default());
        let moved = [self.directory.join(&name), self.directory.join(name.file_name()?)];
        let mut places: Vec<_> = [built_in.join(&name)].into_iter().chain(moved).collect();
        places.dedup();
        let files = places.iter().flat_map(|path| self.root.files(path));
        Some(files.filter_map(|path| Elf::open(&path).ok()).collect())
    }
}
