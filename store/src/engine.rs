//! Loads the DuckDB library that the build script packed into the binary. That waits until the
//! first connection, so the language server and `--help` never pay for it.

use memlens_os::ownership::user;
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::{CStr, CString, c_void};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

include!(concat!(env!("OUT_DIR"), "/packed_duckdb.rs"));

// SAFETY: the build script defines both, with these sizes, and only atomics write to the slots.
unsafe extern "C" {
    safe static memlens_duckdb_archive: [u8; ARCHIVE_BYTES];
    safe static memlens_duckdb_slots: [AtomicPtr<c_void>; FUNCTION_COUNT];
}

/// Must succeed before any other use of DuckDB.
pub(crate) fn load() -> Result<(), &'static io::Error> {
    static OUTCOME: OnceLock<io::Result<()>> = OnceLock::new();
    let load = || beside_the_binary().or_else(|_| from_the_cache()).or_else(|_| from_memory());
    OUTCOME.get_or_init(load).as_ref().copied()
}

fn beside_the_binary() -> io::Result<()> {
    let binary = std::env::current_exe()?;
    let owner = binary.metadata()?.uid();
    bind_if_trusted(&binary.with_file_name("libduckdb.so"), owner)
}

fn from_the_cache() -> io::Result<()> {
    let directory = memlens_os::cache_directory().ok_or(io::ErrorKind::NotFound)?;
    let path = directory.join(format!("libduckdb-{CHECKSUM}.so"));
    if bind_if_trusted(&path, 0).is_ok() {
        return Ok(());
    }
    // Under `sudo -E`, the cache is someone else's, who could then no longer write to it.
    let nearest = directory.ancestors().find_map(|ancestor| ancestor.metadata().ok());
    if nearest.is_none_or(|nearest| nearest.uid() != user()) {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    fs::create_dir_all(&directory)?;
    let mut partial = tempfile::NamedTempFile::new_in(&directory)?;
    unpack(partial.as_file_mut())?;
    partial.as_file().sync_all()?;
    partial.persist(&path)?;
    bind(&path)
}

/// For a home that is missing, full or mounted `noexec`. It costs every start a third of a second.
fn from_memory() -> io::Result<()> {
    let mut file = File::from(memfd_create("libduckdb.so", MemfdFlags::CLOEXEC)?);
    unpack(&mut file)?;
    bind(Path::new(&format!("/proc/self/fd/{}", file.as_raw_fd())))
}

fn unpack(file: &mut File) -> io::Result<()> {
    let mut inflated = flate2::bufread::GzDecoder::new(&memlens_duckdb_archive[..]);
    io::copy(&mut inflated.by_ref().take(LIBRARY_OFFSET), &mut io::sink())?;
    let mut output = io::BufWriter::with_capacity(1 << 20, file);
    io::copy(&mut inflated.take(LIBRARY_BYTES), &mut output)?;
    io::Write::flush(&mut output)
}

/// Passes over a library that is cut off or of another version, or that a stranger put there.
fn bind_if_trusted(path: &Path, other_owner: u32) -> io::Result<()> {
    let file = path.metadata()?;
    if file.len() != LIBRARY_BYTES || ![0, user(), other_owner].contains(&file.uid()) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    bind(path)
}

fn bind(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path is a C string, and the library's constructors only set up its own state.
    let library = or_loader_error(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) })?;
    for (name, slot) in FUNCTION_NAMES.split_inclusive(|&byte| byte == 0).zip(&memlens_duckdb_slots)
    {
        // SAFETY: the library is never closed, and each name ends with its NUL.
        let function = unsafe { libc::dlsym(library, name.as_ptr().cast()) };
        slot.store(or_loader_error(function)?, Ordering::Release);
    }
    Ok(())
}

fn or_loader_error(pointer: *mut c_void) -> io::Result<*mut c_void> {
    if !pointer.is_null() {
        return Ok(pointer);
    }
    // SAFETY: the message is this thread's, and is copied before the loader is called again.
    let cause = unsafe { libc::dlerror().as_ref().map(|text| CStr::from_ptr(text).to_owned()) };
    Err(io::Error::other(cause.unwrap_or_default().to_string_lossy()))
}
