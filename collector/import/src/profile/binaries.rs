//! Finds the files of the modules that a profile names, and refuses those of another build.

use super::kernel;
use crate::Rows;
use memlens_rows::{ModuleId, Stat};
use memlens_symbols::{Contents, ModuleSymbols, Snapshot, perf_map};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

pub const KERNEL_MODULE: &str = "[kernel.kallsyms]";
pub const UNKNOWN_MODULE: &str = "[unknown]";

#[derive(Default)]
pub struct Binaries {
    /// From `--binary`.
    given: Option<PathBuf>,
    given_is_used: bool,
    /// Where the profiled kernel's code began.
    pub kernel_text: Option<u64>,
    modules: Vec<Binary>,
    ids: FxHashMap<String, ModuleId>,
    /// For a recording: each path as it was mapped, or `None` if that is not one known content.
    pub recorded: FxHashMap<String, Option<ModuleSymbols>>,
    /// The paths that hold another build than the recorded one.
    other_builds: Vec<String>,
}

pub struct Binary {
    pub path: String,
    pub build_id: Option<String>,
    found: Option<Found>,
}

#[derive(Default)]
pub struct Found {
    pub symbols: ModuleSymbols,
    /// `None` if the module's file is not here. Empty if it was, and only its symbols are left.
    pub file: Option<PathBuf>,
    /// The user named this file.
    pub is_given: bool,
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// As opposed to `[vdso]`, `//anon` and the like.
pub fn is_file(path: &str) -> bool {
    !path.is_empty() && !path.starts_with('[') && !path.starts_with("//") && !is_perf_map(path)
}

fn is_perf_map(path: &str) -> bool {
    let pid = path.strip_prefix("/tmp/perf-").and_then(|rest| rest.strip_suffix(".map"));
    pid.is_some_and(|pid| pid.parse::<u32>().is_ok())
}

pub(crate) fn is_library(path: &str) -> bool {
    let name = file_name(path);
    name.ends_with(".so") || name.contains(".so.") || name.contains(".ko")
}

/// A profile can name a pipe, a device or an endless file of `/proc`, and reading that would hang.
pub fn open(path: &Path) -> Option<File> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    File::open(path).ok()
}

impl Binaries {
    pub fn new(given: Option<&Path>) -> Self {
        let given = given.map(|path| std::path::absolute(path).unwrap_or(path.into()));
        Self { given, ..Self::default() }
    }

    pub fn id(&mut self, path: &str) -> ModuleId {
        if let Some(&id) = self.ids.get(path) {
            return id;
        }
        let id = ModuleId(self.modules.len() as u32);
        self.modules.push(Binary { path: path.into(), build_id: None, found: None });
        self.ids.insert(path.into(), id);
        id
    }

    pub fn count(&self) -> usize {
        self.modules.len()
    }

    pub fn get(&self, id: ModuleId) -> &Binary {
        &self.modules[id.index()]
    }

    pub(crate) fn set_build_id(&mut self, id: ModuleId, bytes: &[u8]) {
        let text = memlens_symbols::hex(bytes);
        self.modules[id.index()].build_id = bytes.iter().any(|&byte| byte != 0).then_some(text);
    }

    /// Reads the module's symbols when they are first asked for.
    pub(crate) fn found(&mut self, id: ModuleId) -> &Found {
        let found = self.modules[id.index()].found.take().unwrap_or_else(|| self.find(id));
        self.modules[id.index()].found.insert(found)
    }

    /// For a module whose file here has turned out to be another build.
    pub(crate) fn mark_other_build(&mut self, id: ModuleId) {
        let module = &mut self.modules[id.index()];
        let file =
            module.found.replace(without_file(&module.path, None)).and_then(|found| found.file);
        self.other_builds.extend(file.map(|file| file.display().to_string()));
    }

    fn find(&mut self, id: ModuleId) -> Found {
        let Binary { path, build_id, .. } = &self.modules[id.index()];
        if is_perf_map(path) {
            return without_file(path, perf_map::read(path.as_ref(), None, None));
        }
        if let Some(text) = self.kernel_text.filter(|_| path == KERNEL_MODULE) {
            return without_file(path, kernel::symbols(text, build_id.as_deref()));
        }
        match self.recorded.remove(path) {
            Some(Some(symbols)) => {
                let now = open(path.as_ref()).and_then(|file| Snapshot::of(&file).ok());
                let is_there = now.map(|now| now.id()) == symbols.snapshot_id();
                let file = Some(if is_there { path.into() } else { PathBuf::new() });
                return Found { symbols, file, is_given: false };
            }
            Some(None) => {
                self.other_builds.push(path.clone());
                return without_file(path, None);
            }
            None => {}
        }
        let given = self.given.clone().filter(|given| self.may_be(id, given));
        let cached = build_id
            .as_ref()
            .zip(std::env::home_dir())
            .map(|(id, home)| home.join(format!(".debug/.build-id/{}/{}/elf", &id[..2], &id[2..])));
        let places = [(given, true), (Some(path.into()), false), (cached, false)];
        let mut others = Vec::new();
        for (place, is_given) in places.into_iter().filter(|_| is_file(path)) {
            let Some((file, place)) = place.as_deref().and_then(open).zip(place) else { continue };
            let symbols = ModuleSymbols::at(&place, Contents::File(file));
            // Old versions of perf pad an id to 20 bytes.
            let own = symbols.row(id).build_id.unwrap_or_default();
            let is_own = |id: &String| id.trim_end_matches('0') == own.trim_end_matches('0');
            if build_id.as_ref().is_none_or(is_own) {
                self.given_is_used |= is_given;
                return Found { symbols, file: Some(place), is_given };
            }
            others.extend((!is_given).then(|| place.display().to_string()));
        }
        self.other_builds.extend(others.into_iter().take(1));
        without_file(path, None)
    }

    /// A program may have been renamed since. If no module has the file's name, a build id decides,
    /// or else it is taken for the first program of the profile.
    fn may_be(&self, id: ModuleId, given: &Path) -> bool {
        let name = given.file_name().unwrap_or_default().to_string_lossy();
        let module = self.get(id);
        let is_program = |module: &Binary| is_file(&module.path) && !is_library(&module.path);
        let is_same_kind = is_library(&module.path) == is_library(&name);
        file_name(&module.path) == name
            || (module.build_id.is_some() && is_same_kind)
            || (is_same_kind
                && self.modules.iter().position(is_program) == Some(id.index())
                && self.modules.iter().all(|module| file_name(&module.path) != name))
    }

    /// By id. Those of a module that nobody asked about are empty.
    pub(crate) fn into_symbols(self) -> Vec<ModuleSymbols> {
        self.modules.into_iter().map(|module| module.found.unwrap_or_default().symbols).collect()
    }

    pub fn warn(&self, rows: &mut Rows<'_>) {
        if let Some(given) = self.given.as_ref().filter(|_| !self.given_is_used) {
            let given = given.display();
            rows.warn(format_args!(
                "--binary {given} is not used: no sampled module has its build id or its name"
            ));
        }
        rows.count(Stat::BinariesOfAnotherBuild, self.other_builds.len() as u64);
        if let Some(path) = self.other_builds.first() {
            rows.warn(format_args!(
                "{path} is not the build that was profiled, so its symbols are not used"
            ));
        }
    }
}

fn without_file(path: &str, perf_map: Option<String>) -> Found {
    Found { symbols: ModuleSymbols::at(path, Contents::Generated { perf_map }), ..Found::default() }
}
