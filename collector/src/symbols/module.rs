//! All that is known about the code of one executable, library or region of generated code.

use super::{
    Resolved, bytes,
    debug_files::{DebugFile, Search, damaged, hex},
    dwarf::{DebugInfo, SplitFiles, Variables},
    elf::{Elf, Layout},
    function_table::{Function, FunctionTable, code_symbols},
    globals::GlobalTable,
    go_table::{GoBuild, GoTable},
    root::Root,
};
use memlens_store::rows::{Module, ModuleId};
use std::{
    fs::File,
    path::{Path, PathBuf},
    time::SystemTime,
};

#[derive(Debug)]
pub struct ModuleImage {
    /// As the process sees it.
    pub path: String,
    /// The process's root directory. Debug files and sources are looked for under it first.
    pub root: Option<PathBuf>,
    pub contents: Contents,
}

#[derive(Debug)]
pub enum Contents {
    File(File),
    /// An ELF image that has no file, such as the vDSO.
    Bytes(Vec<u8>),
    /// Code made at run time, with the text of `perf-PID.map`. Its addresses are the runtime ones.
    Generated {
        perf_map: Option<String>,
    },
}

/// Where a module comes from, as far as that bears on its source files.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub path: PathBuf,
    pub root: Root,
    pub modified: Option<SystemTime>,
    /// Its lines come from a distribution's debug package.
    pub is_from_distribution: bool,
    pub go: Option<GoBuild>,
}

#[derive(Debug, Default)]
pub struct ModuleSymbols {
    pub(super) origin: Origin,
    build_id: Option<String>,
    layout: Layout,
    functions: FunctionTable,
    /// The module, and the debug file that has more of its symbols.
    files: Vec<Elf>,
    dwarf: Option<DebugInfo>,
    go: Option<GoTable>,
    problems: Vec<String>,
}

impl ModuleSymbols {
    /// Finds, checks and inflates the module's debug info. What cannot be read is left out and
    /// listed in [`Self::problems`].
    pub fn load(image: ModuleImage) -> Self {
        let origin =
            Origin { path: image.path.into(), root: Root(image.root), ..Origin::default() };
        let mut module = Self { origin, ..Self::default() };
        let bytes = match image.contents {
            Contents::File(file) => {
                module.origin.modified = file.metadata().and_then(|file| file.modified()).ok();
                bytes::map(&file).map_err(|error| error.to_string())
            }
            Contents::Bytes(image) => Ok(bytes::owned(image)),
            Contents::Generated { perf_map } => {
                module.read_perf_map(&perf_map.unwrap_or_default());
                return module;
            }
        };
        match bytes.and_then(Elf::new) {
            Ok(elf) => module.read_elf(&elf),
            Err(cause) => module.problems.push(damaged(&module.origin.path, &cause)),
        }
        module
    }

    /// The ELF address of the code at this offset of the file.
    pub fn address_of(&self, file_offset: u64) -> u64 {
        self.layout.address_of(file_offset)
    }

    pub fn row(&self, id: ModuleId) -> Module {
        Module {
            id,
            path: self.origin.path.to_string_lossy().into_owned(),
            build_id: self.build_id.clone(),
            has_lines: self.go.is_some() || self.dwarf.as_ref().is_some_and(DebugInfo::has_lines),
        }
    }

    pub fn file_name(&self) -> String {
        self.origin.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A source path of its debug info, as the run's files spell it.
    pub fn normalize(&self, path: &str) -> String {
        self.origin.root.normalize(path)
    }

    pub fn globals(&self) -> GlobalTable<'_> {
        GlobalTable::new(&self.files)
    }

    /// A distribution's debug info is large, and its variables are not the user's.
    pub fn variables(&self) -> Option<Variables<'_>> {
        self.dwarf.as_ref().filter(|_| !self.origin.is_from_distribution).map(Variables::new)
    }

    /// One message for each piece of debug info that is damaged or belongs to another build.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    pub(super) fn resolve(&self, address: u64) -> Resolved<'_> {
        let mut resolved =
            self.dwarf.as_ref().map(|dwarf| dwarf.resolve(address)).unwrap_or_default();
        if resolved.frames.is_empty()
            && let Some(frames) = self.go.as_ref().and_then(|go| go.frames(address))
        {
            resolved.frames = frames;
        }
        // Identical functions share one body under several symbols, and only DWARF's name goes
        // with the lines. Where that is a bare name, the symbol says more.
        let outermost = resolved.frames.last_mut();
        let bare_name = outermost.as_ref().and_then(|frame| frame.function);
        resolved.function = resolved.function.or_else(|| match self.functions.get(address) {
            Some(unnamed @ Function::Unnamed { .. }) => bare_name.or(Some(unnamed.name())),
            Some(function) => Some(function.name()),
            None => bare_name,
        });
        if let Some(frame) = outermost {
            frame.function = resolved.function;
        }
        resolved
    }

    fn read_perf_map(&mut self, text: &str) {
        let malformed;
        (self.functions, malformed) = FunctionTable::from_perf_map(text);
        if malformed > 0 {
            self.problems.push(format!(
                "{}: skipped {malformed} lines of the perf map; each must be `START SIZE name`",
                self.origin.path.display()
            ));
        }
    }

    fn read_elf(&mut self, elf: &Elf) {
        self.build_id = elf.build_id().map(hex);
        self.layout = Layout::of(elf);
        self.go = GoTable::new(elf);
        self.origin.go = self.go.as_ref().map(|go| go.build(elf));

        let path = &self.origin.path;
        let mut search = Search { root: &self.origin.root, problems: &mut self.problems };
        let debug = match elf.has_section(".debug_info") {
            true => Some(DebugFile { elf: elf.clone(), path: path.clone() }),
            false => search.separate(elf, path),
        };
        let mini = if debug.is_none() { search.mini_debug_info(elf, path) } else { None };
        let separate = debug.as_ref().filter(|debug| debug.path != *path).map(|debug| &debug.elf);
        let others: Vec<_> = separate.into_iter().chain(&mini).collect();
        self.files = [elf].into_iter().chain(separate).cloned().collect();
        self.functions = FunctionTable::new(elf, code_symbols(elf, &others), self.go.as_ref());
        if let Some(debug) = debug {
            self.dwarf = read_dwarf(elf, path, &debug, &mut search);
            self.origin.is_from_distribution = debug.is_from_distribution();
        }
    }
}

fn read_dwarf(
    elf: &Elf,
    path: &Path,
    debug: &DebugFile,
    search: &mut Search<'_>,
) -> Option<DebugInfo> {
    let mut split = SplitFiles::new(search.root, path);
    if let Some(package) = search.package(path, &debug.path)
        && let Err(cause) = split.add_package(&package)
    {
        search.problems.push(damaged(&path.with_added_extension("dwp"), &cause));
    }
    let code_start = elf.code_ranges().iter().map(|code| code.start).min().unwrap_or(0).max(1);
    let dwarf =
        DebugInfo::load(&debug.elf, search.supplementary(debug).as_ref(), split, code_start);
    let damage = dwarf.as_ref().map_or_else(Some, |dwarf| dwarf.damage.as_ref());
    search.problems.extend(damage.map(|cause| damaged(&debug.path, cause)));
    dwarf.ok()
}
