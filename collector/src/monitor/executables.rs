//! The files that code runs from, each as it was when it was mapped.
//!
//! Without the tracer the program does not wait, so a file is read a moment after its mapping. If
//! it has changed by then, its code gets no lines, unless it was copied before the run.

use super::events::Mapping;
use super::rewrites::Rewrites;
use memlens_os::{clock::now_ns, perf::Fields, procfs};
use memlens_rows::FileOffset;
use memlens_symbols::{
    Contents, FileStamp, Loader, ModuleImage, ModuleSymbols, RunSources, Snapshot,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

const MAX_STRING_BYTES: usize = 255;
/// How far the time of a new file may lag behind its creation.
const MAX_CLOCK_LAG: Duration = Duration::from_millis(10);

/// One content of one file.
pub struct Image {
    pub path: Arc<str>,
    /// `None` if it could not be read in time. Its code then has a module, but no names or lines.
    snapshot: Option<Arc<Snapshot>>,
    /// `None` until the run is over, and where the tracer loads them.
    pub symbols: Option<ModuleSymbols>,
    /// Kept for a file with probes, whose names may lie in a section too large for the snapshot.
    file: Option<(File, FileStamp)>,
}

/// A file that was copied before the command started.
struct Precopied {
    image: u32,
    /// While it is open, no other file gets its inode.
    file: File,
    watch: Option<i32>,
}

#[derive(Default)]
pub struct Executables {
    pub images: Vec<Image>,
    /// By snapshot id and path.
    numbers: FxHashMap<(Option<u64>, Arc<str>), u32>,
    /// By inode and path. Overlays and Btrfs disagree with the kernel's events on devices.
    precopied: FxHashMap<(u64, Arc<str>), Precopied>,
    rewrites: Rewrites,
    loader: Option<Loader>,
    /// The images that have been mapped, which a precopied one may never be.
    mapped: FxHashSet<u32>,
}

/// Opens a mapped file while it still exists.
pub fn open(pid: u32, mapping: &Mapping) -> Option<File> {
    let (id, path) = mapping.file.as_ref().filter(|_| mapping.executable)?;
    let Range { start, end } = mapping.range;
    let candidates = [
        procfs::path(pid, format!("root{path}")),
        PathBuf::from(&**path),
        procfs::path(pid, "exe"),
        procfs::path(pid, format!("map_files/{start:x}-{end:x}")),
    ];
    let is_it = |path: &&PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.ino() == id.inode)
    };
    // An overlay file system may number the same file differently.
    let is_namesake = |path: &&PathBuf| !mapping.is_deleted && path.is_file();
    let mut found =
        candidates.iter().filter(is_it).chain(candidates[..2].iter().filter(is_namesake));
    // A path in /proc goes with its process, which may end between the look and the opening.
    let file = found.find_map(|path| {
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()
    })?;
    let is_successor =
        mapping.generation != 0 && generation(&file).is_some_and(|own| own != mapping.generation);
    (!is_successor).then_some(file)
}

/// `None` on a file system that does not tell.
fn generation(file: &File) -> Option<u32> {
    // The request is declared for a `long`, but file systems write an `int`.
    let mut words = [0u32; 2];
    // SAFETY: the kernel writes at most a `long`, for which there is room.
    let result = unsafe { libc::ioctl(file.as_raw_fd(), libc::FS_IOC_GETVERSION, &mut words) };
    Some(words[0]).filter(|&generation| result == 0 && generation != 0)
}

impl Executables {
    /// With `sources`, symbols are loaded while the program runs.
    pub fn new(sources: Option<Arc<RunSources>>) -> Self {
        Self { loader: sources.map(Loader::start), ..Self::default() }
    }

    pub fn precopy(&mut self, path: &Path, file: &File) {
        let watch = self.rewrites.watch(file);
        let (Ok(snapshot), Ok(file)) = (Snapshot::of(file), file.try_clone()) else { return };
        let Ok(stamp) = FileStamp::of(&file) else { return };
        let path = Arc::from(path.to_string_lossy());
        let image = self.number(&path, Some(snapshot));
        self.precopied.insert((stamp.inode.1, path), Precopied { image, file, watch });
    }

    /// The number of the image that was mapped at `time`. `file` is what [`open`] found.
    pub fn identify(&mut self, mapping: &Mapping, time: u64, file: Option<&File>) -> Option<u32> {
        let (id, path) = mapping.file.as_ref()?;
        let mapped = SystemTime::now() - Duration::from_nanos(now_ns().saturating_sub(time));
        if let Some(image) = self.precopied_image(&(id.inode, path.clone()), mapped) {
            self.mapped.insert(image);
            return Some(image);
        }
        let snapshot = file.map(Snapshot::of);
        let has_changed = file.is_none_or(|file| has_changed_since(file, id.inode, mapped));
        let image = match snapshot {
            Some(Ok(snapshot)) if !has_changed => Some(self.number(path, Some(snapshot))),
            // Generated code may lie in a file too.
            Some(Err(cause)) if !has_changed && cause.kind() == ErrorKind::InvalidData => {
                return None;
            }
            // Only its name or mode changed, if it is as it was at an earlier mapping.
            Some(Ok(snapshot)) => {
                let stamp = file.and_then(|file| Some((file, FileStamp::of(file).ok()?)));
                let is_unwritten = |(file, it): (&File, FileStamp)| {
                    it.inode.1 == id.inode && latest_write(file, it) <= mapped
                };
                let same = self.numbers.get(&(Some(snapshot.id()), path.clone()));
                same.copied().filter(|_| stamp.is_some_and(is_unwritten))
            }
            Some(Err(_)) | None => None,
        };
        let image = image.unwrap_or_else(|| self.number(path, None));
        self.mapped.insert(image);
        Some(image)
    }

    /// How many files were gone, changed or unreadable when they were looked for.
    pub fn missed(&self) -> u64 {
        // What a runtime maps from memory is generated code.
        let is_missed =
            |(id, path): &&(Option<u64>, Arc<str>)| id.is_none() && !path.starts_with("/memfd:");
        self.numbers.keys().filter(is_missed).count() as u64
    }

    fn precopied_image(&mut self, key: &(u64, Arc<str>), mapped: SystemTime) -> Option<u32> {
        let Precopied { image, file, watch } = self.precopied.get(key)?;
        let changed = FileStamp::of(file).ok()?.changed;
        self.rewrites.was_unwritten((*watch)?, changed > mapped).then_some(*image)
    }

    fn number(&mut self, path: &Arc<str>, snapshot: Option<Arc<Snapshot>>) -> u32 {
        let key = (snapshot.as_ref().map(|it| it.id()), path.clone());
        *self.numbers.entry(key).or_insert_with(|| {
            let image = Image { path: path.clone(), snapshot, symbols: None, file: None };
            self.loader.iter().for_each(|loader| loader.add(image.to_load()));
            self.images.push(image);
            self.images.len() as u32 - 1
        })
    }

    /// Lets [`Image::string`] read from the file itself.
    pub fn keep_open(&mut self, image: u32, file: File) {
        let image = &mut self.images[image as usize];
        let is_image = Snapshot::of(&file).is_ok_and(|now| Some(now.id()) == image.snapshot_id());
        if let Some(stamp) = FileStamp::of(&file).ok().filter(|_| is_image) {
            image.file = Some((file, stamp));
        }
    }

    /// Waits for the symbols that are being loaded.
    pub fn finish(&mut self) {
        let loaded = self.loader.take().map(Loader::finish).unwrap_or_default();
        self.images.iter_mut().zip(loaded).for_each(|(image, own)| image.symbols = Some(own));
    }

    /// Gives up the symbols of each mapped path, or `None` unless it had one known content.
    pub fn take_by_path(&mut self) -> FxHashMap<String, Option<ModuleSymbols>> {
        self.finish();
        let mut by_path = FxHashMap::default();
        for &number in &self.mapped {
            let image = &mut self.images[number as usize];
            let entry = by_path.entry(image.path.to_string());
            entry
                .and_modify(|other| *other = None)
                .or_insert_with(|| image.symbols.take().filter(|_| image.snapshot.is_some()));
        }
        by_path
    }
}

/// A time of writing before the file's creation was set, as by `cp -p`, and may hide a rewrite.
fn latest_write(file: &File, stamp: FileStamp) -> SystemTime {
    let created = file.metadata().and_then(|file| file.created());
    if created.is_ok_and(|it| stamp.modified < it) { stamp.changed } else { stamp.modified }
}

/// Deleting a file changes its stamp, but nobody can open it for writing afterwards.
fn has_changed_since(file: &File, inode: u64, mapped: SystemTime) -> bool {
    // With another number it may be a successor, created just after the mapping.
    let is_same = file.metadata().is_ok_and(|file| file.ino() == inode);
    let time = if is_same { mapped } else { mapped - MAX_CLOCK_LAG };
    let is_deleted = file.metadata().is_ok_and(|file| file.nlink() == 0);
    let latest =
        |stamp: FileStamp| if is_deleted { latest_write(file, stamp) } else { stamp.changed };
    // A time in the future is that of a file server's clock, and says nothing.
    let is_since = |latest| time < latest && latest <= SystemTime::now();
    FileStamp::of(file).ok().map(latest).is_none_or(is_since)
}

impl Image {
    pub fn snapshot_id(&self) -> Option<u64> {
        Some(self.snapshot.as_ref()?.id())
    }

    pub fn to_load(&self) -> ModuleImage {
        let nameless = Contents::Generated { perf_map: None };
        let contents = self.snapshot.clone().map_or(nameless, Contents::Snapshot);
        ModuleImage { path: self.path.to_string(), root: None, contents }
    }

    /// A string constant of a program.
    pub fn string(&self, FileOffset(offset): FileOffset) -> Option<String> {
        let mut buffer = [0; MAX_STRING_BYTES];
        let bytes = self.snapshot.as_ref()?.copied_from(offset).or_else(|| {
            let (file, stamp) = self.file.as_ref()?;
            let length = file.read_at(&mut buffer, offset).ok()?;
            (FileStamp::of(file).ok()?.modified == stamp.modified).then_some(&buffer[..length])
        })?;
        Some(Fields(&bytes[..bytes.len().min(MAX_STRING_BYTES)]).text())
    }
}
