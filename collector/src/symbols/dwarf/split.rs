//! Split DWARF: the module keeps the lines, and functions are in a `.dwo` file or `.dwp` package.

use super::units::{Units, load_sections, text};
use crate::symbols::{bytes, bytes::Reader, elf::Elf, root::Root};
use gimli::{Dwarf, DwarfPackage, SectionId, Unit, UnitRef};
use std::{
    error::Error,
    path::{Path, PathBuf},
};

#[derive(Debug)]
pub(in crate::symbols) struct SplitFiles {
    root: Root,
    /// The module's directory, for builds that have moved.
    directory: PathBuf,
    package: Option<DwarfPackage<Reader>>,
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
        Self { root: root.clone(), directory, package: None }
    }

    pub fn add_package(&mut self, elf: &Elf) -> Result<(), String> {
        // The index cuts each unit's share out of every section, so none can be left out.
        let section = |id: SectionId| -> Result<_, Box<dyn Error>> {
            Ok(elf.section(id.dwo_name().unwrap_or(id.name()))?)
        };
        let package = DwarfPackage::load(section, bytes::owned(Vec::new()));
        self.package = Some(package.map_err(|error| error.to_string())?);
        Ok(())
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
        let name = PathBuf::from(text(&skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?));
        let built_in = PathBuf::from(skeleton.comp_dir.as_ref().map(text).unwrap_or_default());
        [built_in.join(&name), self.directory.join(&name), self.directory.join(name.file_name()?)]
            .iter()
            .flat_map(|path| self.root.files(path))
            .find_map(|path| {
                let sections = load_sections(&Elf::open(&path).ok()?, SectionId::dwo_name).ok()?;
                let mut dwarf = Dwarf::load(sections).ok()?;
                dwarf.make_dwo(skeleton.dwarf);
                unit_in(dwarf)
            })
    }
}
