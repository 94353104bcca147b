//! All that is known about the code of one executable, library or region of generated code.

use super::{
    Resolved, RunSources,
    code_symbols::code_symbols,
    debug_files::{DebugFileSearch, hex},
    dwarf::{DebugInfo, SplitFiles, Variables},
    elf::{Elf, Layout},
    function_table::{Function, FunctionTable},
    globals::GlobalTable,
    go_table::{GoBuild, GoTable},
    module_files::{Contents, DebugFiles, ModuleFiles, ModuleImage},
    root::Root,
};
use memlens_rows::{FileOffset, Module, ModuleAddress, ModuleId};
use rustc_hash::FxHashSet;
use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

/// Where a module comes from, as far as that bears on its source files.
#[derive(Debug, Default)]
pub(super) struct Origin {
    pub path: PathBuf,
    pub root: Root,
    pub modified: Option<SystemTime>,
    /// Its lines come from a distribution's debug package.
    pub is_from_distribution: bool,
    pub go: Option<GoBuild>,
    /// `None` for a module of an imported profile.
    pub run: Option<Arc<RunSources>>,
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
    /// The normalized paths that its debug info names.
    source_paths: OnceLock<FxHashSet<String>>,
    problems: Vec<String>,
}

impl ModuleSymbols {
    /// Finds, checks and inflates the module's debug info. What cannot be read is left out and
    /// listed in [`Self::problems`].
    pub fn load(image: ModuleImage) -> Self {
        Self::parse(ModuleFiles::take(image))
    }

    /// The same for a module that a profile names, whose files lie under our own root.
    pub fn at(path: impl AsRef<Path>, contents: Contents) -> Self {
        let path = path.as_ref().to_string_lossy().into();
        Self::load(ModuleImage { path, root: None, contents })
    }

    /// For a module that a recorded program has mapped. Unless the run is over, this also reads
    /// the split DWARF and the sources that the debug info names.
    pub(super) fn for_run(files: ModuleFiles, run: &Arc<RunSources>) -> Self {
        let has_own_lines = files.own_lines_bytes().is_some();
        let module = Self::parse(files).recorded_in(Some(run.clone()));
        if has_own_lines {
            let units = module.dwarf.iter().flat_map(DebugInfo::take_units);
            let go = module.go.iter().map(|go| go.paths().map(str::to_owned).collect());
            let mut seen = FxHashSet::default();
            for path in units.chain(go).flatten().take_while(|_| !run.is_over()) {
                if seen.insert(path.clone()) {
                    run.keep(&module.normalize(&path), &module.origin);
                }
            }
        }
        module
    }

    /// Its sources are then never stored as an edit during that run left them.
    pub fn recorded_in(mut self, run: Option<Arc<RunSources>>) -> Self {
        self.origin.run = run;
        self
    }

    pub(super) fn parse(files: ModuleFiles) -> Self {
        let ModuleFiles { path, root, perf_map, elf, debug, problems } = files;
        let origin = Origin { path, root, ..Origin::default() };
        let mut module = Self { origin, problems, ..Self::default() };
        match elf {
            Some(elf) => module.read_elf(&elf, debug),
            None => module.read_perf_map(&perf_map.unwrap_or_default()),
        }
        module
    }

    /// The id of the [`super::Snapshot`] that it was read from.
    pub fn snapshot_id(&self) -> Option<u64> {
        Some(self.files.first()?.snapshot.as_ref()?.id())
    }

    /// Whether its debug info names the source file at this normalized path.
    pub(super) fn names_source(&self, path: &str) -> bool {
        let all = || {
            let dwarf = self.dwarf.iter().flat_map(DebugInfo::paths);
            let go = self.go.iter().flat_map(GoTable::paths).map(str::to_owned);
            let spellings: FxHashSet<_> = dwarf.chain(go).collect();
            spellings.iter().map(|path| self.normalize(path)).collect()
        };
        self.source_paths.get_or_init(all).contains(path)
    }

    pub fn address_of(&self, code: FileOffset) -> ModuleAddress {
        self.layout.address_of(code)
    }

    /// The name and the code of the symbol at an address.
    pub fn symbol_at(&self, address: ModuleAddress) -> Option<(&str, Range<ModuleAddress>)> {
        let (Range { start, end }, function) = self.functions.with_range(address.0)?;
        Some((function.name(), ModuleAddress(start)..ModuleAddress(end)))
    }

    /// The code of the functions, inlined or not, for whose symbols `which` gives a number.
    pub(super) fn code_of(
        &self,
        which: &dyn Fn(&str) -> Option<usize>,
    ) -> Vec<(usize, Range<FileOffset>)> {
        let code = self.dwarf.iter().flat_map(|dwarf| dwarf.code_of(which));
        code.filter_map(|(number, range)| Some((number, self.layout.offsets_of(range)?))).collect()
    }

    /// Of the function that is called `sub_` and this address.
    pub(super) fn code_of_unnamed(&self, start: u64) -> Option<Range<FileOffset>> {
        let (code, function) = self.functions.with_range(start)?;
        self.layout.offsets_of(code).filter(|_| function.name() == format!("sub_{start:x}"))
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

    pub(super) fn resolve(&self, ModuleAddress(address): ModuleAddress) -> Resolved<'_> {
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
            Some(unnamed @ Function::Unnamed(..)) => bare_name.or(Some(unnamed.name())),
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

    fn read_elf(&mut self, elf: &Elf, debug: Option<DebugFiles>) {
        self.build_id = elf.build_id().map(hex);
        self.layout = Layout::of(elf);
        self.go = GoTable::new(elf);
        self.origin.go = self.go.as_ref().map(|go| go.build(elf));
        self.origin.modified = elf.snapshot.as_ref().map(|snapshot| snapshot.modified);

        let (path, main) = (&self.origin.path, debug.as_ref().map(|debug| &debug.main));
        let mut search = DebugFileSearch { root: &self.origin.root, problems: &mut self.problems };
        let mini = if main.is_none() { search.mini_debug_info(elf, path) } else { None };
        let separate = main.filter(|main| main.path != *path).map(|main| &main.elf);
        let others: Vec<_> = separate.into_iter().chain(&mini).collect();
        self.files = [elf].into_iter().chain(separate).cloned().collect();
        self.functions = FunctionTable::new(elf, code_symbols(elf, &others), self.go.as_ref());
        if let Some(debug) = debug {
            self.read_dwarf(elf, &debug);
        }
    }

    fn read_dwarf(&mut self, elf: &Elf, debug: &DebugFiles) {
        let DebugFiles { main, supplementary, package } = debug;
        let mut split = SplitFiles::new(&self.origin.root, &self.origin.path);
        if let Some(Err(cause)) = package.as_ref().map(|package| split.add_package(package)) {
            self.problems.push(cause.in_file(&self.origin.path.with_added_extension("dwp")));
        }
        let code_start = elf.code_ranges().iter().map(|code| code.start).min().unwrap_or(0).max(1);
        let dwarf = DebugInfo::load(&main.elf, supplementary.as_ref(), split, code_start);
        let damage = dwarf.as_ref().map_or_else(Some, |dwarf| dwarf.damage.as_ref());
        self.problems.extend(damage.map(|cause| cause.in_file(&main.path)));
        self.dwarf = dwarf.ok();
        self.origin.is_from_distribution = main.is_from_distribution();
    }
}
