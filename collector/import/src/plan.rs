//! Decides which files make which runs.

use super::{FORMATS, Family, ImportError, Imported, Input, Options, Reader, Result, Rows};
use memlens_rows::{Sink, Stat};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

/// How far below a named folder files are looked for.
const MAX_DEPTH: usize = 8;

/// The files of one run.
pub struct Job {
    /// One file, or several of one family. Each has a format.
    pub inputs: Vec<Input>,
}

pub struct Plan {
    pub jobs: Vec<Job>,
    /// The files in folders that cannot be read or have no known format.
    pub skipped: Vec<PathBuf>,
}

/// A file that is named must have a known format. A folder must hold at least one such file.
pub fn plan(paths: &[PathBuf]) -> Result<Plan> {
    let (mut inputs, mut skipped) = (Vec::new(), Vec::new());
    let detected =
        |path: &Path| Input::new(path).and_then(|mut input| input.detect().map(|_| input));
    let mut seen = HashSet::new();
    let mut is_new = |path: &Path| seen.insert(path.canonicalize().unwrap_or(path.into()));
    for path in paths {
        if !path.is_dir() {
            if is_new(path) {
                inputs.push(detected(path)?);
            }
            continue;
        }
        let mut any = false;
        path.read_dir().map_err(|cause| ImportError::at(path.display(), cause))?;
        for file in files_below(path) {
            match detected(&file) {
                Ok(input) => {
                    any = true;
                    inputs.extend(is_new(&file).then_some(input));
                }
                Err(_) => skipped.push(file),
            }
        }
        if !any {
            return Err(ImportError::Unknown(format!("every file in {}", path.display())));
        }
    }

    let mut groups: Vec<Vec<Input>> = Vec::new();
    for input in inputs {
        let name = |input: &Input| family(input).map(|family| family.name);
        let own = name(&input);
        match own.and_then(|_| groups.iter_mut().find(|group| name(&group[0]) == own)) {
            Some(group) => group.push(input),
            None => groups.push(vec![input]),
        }
    }
    let jobs = groups.into_iter().flat_map(|group| split(group, &[folder, stem, whole_name]));
    Ok(Plan { jobs: jobs.collect(), skipped })
}

/// Sorted, with the folders that cannot be read. It leaves out stores and repositories, and follows
/// no link to a folder.
fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(folder).min_depth(1).max_depth(MAX_DEPTH + 1).sort_by_file_name();
    let is_private = |entry: &DirEntry| {
        entry.file_type().is_dir() && [".git", ".memlens"].iter().any(|it| entry.file_name() == *it)
    };
    walk.into_iter().filter_entry(move |entry| !is_private(entry)).filter_map(|entry| match entry {
        Ok(entry) => Some(entry.into_path()).filter(|path| path.is_file()),
        Err(error) => error.path().map(Into::into),
    })
}

fn family(input: &Input) -> Option<&'static Family> {
    match input.format?.reader {
        Reader::Alone(_) => None,
        Reader::Together(family) => Some(family),
    }
}

/// Two files of one format cannot be of one run. Each key in turn tries to tell the runs apart.
fn split(group: Vec<Input>, keys: &[fn(&Input) -> String]) -> Vec<Job> {
    let formats: HashSet<_> = group.iter().map(|input| input.format.map(|f| f.name)).collect();
    let Some((key, finer)) = keys.split_first().filter(|_| formats.len() < group.len()) else {
        return vec![Job { inputs: group }];
    };
    let mut parts: BTreeMap<String, Vec<Input>> = BTreeMap::new();
    for input in group {
        parts.entry(key(&input)).or_default().push(input);
    }
    parts.into_values().flat_map(|part| split(part, finer)).collect()
}

fn folder(input: &Input) -> String {
    input.path().and_then(Path::parent).map(|path| path.display().to_string()).unwrap_or_default()
}

/// The file's name without its extensions, which may follow a version: `a-0.10` of `a-0.10.self.csv`.
fn stem(input: &Input) -> String {
    let name = input.path().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let is_extension = |&at: &usize| name[at + 1..].starts_with(char::is_alphabetic);
    let end = name.match_indices('.').map(|(at, _)| at).find(is_extension);
    name[..end.unwrap_or(name.len())].into()
}

fn whole_name(input: &Input) -> String {
    input.name.clone()
}

impl Job {
    /// Streams the rows to `store`, and to `analysis` those that a model could use. Whether that is
    /// worth finishing is in the result.
    pub fn run(
        mut self,
        options: &Options,
        store: &mut dyn Sink,
        analysis: &mut dyn Sink,
    ) -> Result<Imported> {
        self.inputs.sort_by_key(|input| FORMATS.iter().position(|format| input.is(format)));
        let names: Vec<_> = self.inputs.iter().map(|input| input.name.clone()).collect();
        let Some(format) = self.inputs.first().and_then(|input| input.format) else {
            return Err(ImportError::Unknown(names.join(", ")));
        };
        let mut rows = Rows::new(options, store, analysis);
        rows.info.command = names.clone();
        rows.info.source = family(&self.inputs[0]).map_or(format.name, |family| family.name).into();
        match format.reader {
            Reader::Alone(read) => read(&mut self.inputs[0], &mut rows)?,
            Reader::Together(family) => (family.read)(&mut self.inputs, &mut rows)?,
        }
        for input in &self.inputs {
            if let Some(bytes) = input.broken_at().filter(|_| rows.counted(Stat::CutOffFiles) == 0)
            {
                rows.cut_off(super::Place::Byte(&input.name, bytes));
            }
        }
        rows.require_some(&names.join(", "))?;
        rows.finish()
    }
}
