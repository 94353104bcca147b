//! Names the files and other memory from which code is run, once for all processes.

use crate::{Contents, Hook, Module, Observer};
use memlens_os::procfs::{self, Mapping};
use memlens_rows::{FileOffset, ModuleId};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, PartialEq, Eq, Hash)]
struct FileName {
    device: String,
    inode: u64,
    path: String,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// A file may be overwritten between two mappings, or its name and inode go to another.
    File {
        name: FileName,
        version: u64,
    },
    Vdso,
    Generated {
        pid: u32,
    },
}

#[derive(Clone)]
pub struct Known {
    pub id: ModuleId,
    /// Its offsets are run-time addresses.
    pub generated: bool,
    /// The offsets at which to record, if not all. They are sorted, and do not overlap.
    pub recorded: Option<Arc<[Range<FileOffset>]>>,
    pub hooks: Arc<[Hook]>,
}

#[derive(Default)]
pub struct Modules {
    known: FxHashMap<Key, Known>,
    /// Stands for a file that has been deleted since, and so cannot be opened again.
    latest_versions: FxHashMap<FileName, u64>,
    /// Open roots of other mount namespaces, which outlive their processes.
    pub roots: Vec<File>,
    root_paths: FxHashMap<(u64, u64, Option<PathBuf>), PathBuf>,
}

impl Modules {
    /// `thread` is a live thread of process `pid`, whose `memory` has the mapping.
    pub fn identify(
        &mut self,
        pid: u32,
        thread: u32,
        mapping: &Mapping,
        memory: &File,
        observer: &dyn Observer,
    ) -> Known {
        let path = mapping.path.strip_suffix(" (deleted)").unwrap_or(&mapping.path).to_owned();
        let file = (mapping.inode != 0).then(|| open_elf(thread, mapping)).flatten();
        let key = match mapping.inode {
            0 if path == "[vdso]" => Key::Vdso,
            0 => Key::Generated { pid },
            inode => {
                let name = FileName { device: mapping.device.clone(), inode, path: path.clone() };
                let latest = self.latest_versions.entry(name.clone()).or_default();
                *latest = file.as_ref().map_or(*latest, |file| observer.version(file));
                Key::File { name, version: *latest }
            }
        };
        if let Some(known) = self.known.get(&key) {
            return known.clone();
        }
        let contents = match key {
            Key::File { .. } => file.map(Contents::File),
            Key::Vdso => {
                let mut bytes = vec![0; (mapping.range.end - mapping.range.start) as usize];
                memory
                    .read_exact_at(&mut bytes, mapping.range.start)
                    .ok()
                    .map(|()| Contents::Bytes(bytes))
            }
            Key::Generated { .. } => None,
        };
        let root = self.root(thread);
        let (key, path, contents) = match contents {
            Some(contents) => (key, path, contents),
            None => {
                let key = Key::Generated { pid };
                if let Some(known) = self.known.get(&key) {
                    return known.clone();
                }
                let name = format!("tmp/perf-{}.map", procfs::innermost_pid(thread).unwrap_or(pid));
                let perf_map = root.as_deref().unwrap_or(Path::new("/")).join(name);
                let user = procfs::Status::of(thread).and_then(|status| status.number("Uid"));
                (key, format!("[generated code of {pid}]"), Contents::Generated { perf_map, user })
            }
        };
        let (id, generated) =
            (ModuleId(self.known.len() as u32), matches!(key, Key::Generated { .. }));
        let module = Module { id, path, root, contents };
        let hooks = observer.hooks(&module).into();
        let recorded = observer.module(module).map(memlens_rows::union).map(Arc::from);
        self.known.entry(key).or_insert(Known { id, generated, recorded, hooks }).clone()
    }

    fn root(&mut self, thread: u32) -> Option<PathBuf> {
        let identity = |pid| {
            let root = fs::metadata(procfs::path(pid, "root")).ok()?;
            Some((root.dev(), root.ino(), procfs::path(pid, "ns/mnt").read_link().ok()))
        };
        let ours = identity(std::process::id());
        let theirs = identity(thread).filter(|theirs| Some(theirs) != ours.as_ref())?;
        if !self.root_paths.contains_key(&theirs) {
            let root = File::open(procfs::path(thread, "root")).ok()?;
            self.root_paths.insert(theirs.clone(), procfs::own_path(&root).into());
            self.roots.push(root);
            // Holding the namespace keeps its mounts in place.
            self.roots.extend(File::open(procfs::path(thread, "ns/mnt")));
        }
        self.root_paths.get(&theirs).cloned()
    }
}

/// The mapped file itself where the kernel allows that, since its path may name a newer one.
fn open_elf(thread: u32, mapping: &Mapping) -> Option<File> {
    let executable = procfs::path(thread, "exe");
    let is_executable =
        fs::read_link(&executable).is_ok_and(|path| path == Path::new(&mapping.path));
    let Range { start, end } = mapping.range;
    let candidates = [
        Some(procfs::path(thread, format!("map_files/{start:x}-{end:x}"))),
        is_executable.then_some(executable),
        Some(procfs::path(thread, format!("root{}", mapping.path))),
        Some(PathBuf::from(&mapping.path)),
    ];
    let is_regular = |path: &PathBuf| path.is_file();
    let file = candidates
        .into_iter()
        .flatten()
        .filter(is_regular)
        .find_map(|path| File::open(path).ok())?;
    let mut magic = [0; 4];
    (file.read_exact_at(&mut magic, 0).is_ok() && magic == *b"\x7fELF").then_some(file)
}
