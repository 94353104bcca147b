//! Finds the files that hold a module's debug info, and makes sure that they belong to it.

use super::{bytes, elf::Elf, error::ReadError, root::Root};
use object::Object;
use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

const SYSTEM_DIRECTORY: &str = "/usr/lib/debug";
const MAX_MINI_DEBUG_INFO_BYTES: usize = 256 << 20;

pub(super) struct DebugFile {
    pub elf: Elf,
    /// As the process would see it.
    pub path: PathBuf,
}

impl DebugFile {
    pub fn is_from_distribution(&self) -> bool {
        self.path.starts_with(SYSTEM_DIRECTORY)
    }
}

pub(super) struct DebugFileSearch<'a> {
    pub root: &'a Root,
    pub problems: &'a mut Vec<String>,
}

impl DebugFileSearch<'_> {
    /// The file that the debug info was moved to, by build id or else by debug link.
    pub fn separate(&mut self, module: &Elf, path: &Path) -> Option<DebugFile> {
        let build_id = module.build_id();
        if let Some(id) = build_id
            && let Some(file) = self.first(build_id_path(id), |elf, _| elf.build_id() == Some(id))
        {
            return Some(file);
        }
        let (name, crc) = module.object()?.gnu_debuglink().ok()??;
        let name = str::from_utf8(name).ok()?;
        let directory = path.parent()?;
        let mirrored =
            Path::new(SYSTEM_DIRECTORY).join(directory.strip_prefix("/").unwrap_or(directory));
        let candidates =
            [directory.join(name), directory.join(".debug").join(name), mirrored.join(name)];
        // Tools such as dwz rewrite a debug file after it is linked, which keeps only its build id.
        let belongs = |elf: &Elf, file: &Path| match build_id.zip(elf.build_id()) {
            Some((ours, theirs)) => ours == theirs,
            None => checksum(file).is_ok_and(|own| own == crc),
        };
        self.first(candidates.into_iter().filter(|candidate| candidate != path), belongs)
    }

    /// The file into which dwz moved what several debug files have in common.
    pub fn supplementary(&mut self, debug: &DebugFile) -> Option<Elf> {
        let (name, id) = supplementary_link(&debug.elf)?;
        // A relative link starts from the file itself, not from a build-id link to it.
        let resolved =
            self.root.files(&debug.path).next().and_then(|path| path.canonicalize().ok());
        let beside =
            [Some(&debug.path), resolved.as_ref()].map(|path| Some(path?.parent()?.join(&name)));
        let belongs = |elf: &Elf, _: &Path| {
            elf.build_id() == Some(&id) || debug_sup(elf).is_some_and(|(_, theirs)| theirs == id)
        };
        let found = self.first(beside.into_iter().flatten().chain(build_id_path(&id)), belongs);
        if found.is_none() {
            self.problems.push(format!(
                "{}: its shared debug file {name} is missing, so some names are unknown; install it",
                debug.path.display()
            ));
        }
        Some(found?.elf)
    }

    /// The package of split DWARF units beside a module or its debug file.
    pub fn package(&mut self, module: &Path, debug: &Path) -> Option<Elf> {
        let candidates = [module, debug].map(|path| path.with_added_extension("dwp"));
        Some(self.first(candidates, |_, _| true)?.elf)
    }

    /// The xz-compressed symbol table that Fedora and Android leave in stripped files.
    pub fn mini_debug_info(&mut self, module: &Elf, path: &Path) -> Option<Elf> {
        let packed = module.section(".gnu_debugdata").ok().filter(|data| !data.is_empty())?;
        let mut output = BoundedBytes(Vec::new());
        let unpacked = lzma_rs::xz_decompress(&mut packed.bytes(), &mut output)
            .map_err(ReadError::from)
            .and_then(|()| Elf::new(bytes::owned(output.0)));
        unpacked.map_err(|cause| self.problems.push(cause.in_file(path))).ok()
    }

    fn first(
        &mut self,
        candidates: impl IntoIterator<Item = PathBuf>,
        belongs: impl Fn(&Elf, &Path) -> bool,
    ) -> Option<DebugFile> {
        let mut rejected = Vec::new();
        for path in candidates {
            for file in self.root.files(&path) {
                match Elf::open(&file) {
                    Ok(elf) if belongs(&elf, &file) => return Some(DebugFile { elf, path }),
                    Ok(_) => rejected.push(format!(
                        "{}: this debug file is from another build and is ignored; replace it",
                        path.display()
                    )),
                    Err(cause) => rejected.push(cause.in_file(&path)),
                }
            }
        }
        rejected.dedup();
        self.problems.append(&mut rejected);
        None
    }
}

/// As tools print a build id.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Of the whole file, of which a snapshot has only parts.
fn checksum(path: &Path) -> io::Result<u32> {
    let mut sum = flate2::CrcWriter::new(io::sink());
    io::copy(&mut File::open(path)?, &mut sum)?;
    Ok(sum.crc().sum())
}

fn build_id_path(id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = id.split_first()?;
    Some(format!("{SYSTEM_DIRECTORY}/.build-id/{first:02x}/{}.debug", hex(rest)).into())
}

fn supplementary_link(elf: &Elf) -> Option<(String, Vec<u8>)> {
    match elf.object()?.gnu_debugaltlink() {
        Ok(Some((name, id))) => Some((String::from_utf8_lossy(name).into_owned(), id.to_vec())),
        _ => debug_sup(elf),
    }
}

/// DWARF 5's form of the link: a version, a flag, a file name and a checksum with its length.
fn debug_sup(elf: &Elf) -> Option<(String, Vec<u8>)> {
    let section = elf.section(".debug_sup").ok()?;
    let name = bytes::str_at(&section, 3)?;
    let (&length, checksum) = section.get(3 + name.len() + 1..)?.split_first()?;
    Some((name.to_owned(), checksum.get(..length.into())?.to_vec()))
}

struct BoundedBytes(Vec<u8>);

impl Write for BoundedBytes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_MINI_DEBUG_INFO_BYTES {
            return Err(io::Error::other(".gnu_debugdata inflates to more than 256 MiB"));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
