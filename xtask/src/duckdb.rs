//! Unpacks DuckDB beside the binaries, where they look first. A test's home has no cache.

use crate::archive::{self, LIBRARY, SHA256, TARGET};
use anyhow::{Result, ensure};
use std::fs;
use std::path::Path;

/// Keeps the download in `directory`, where `.cargo/config.toml` points the build script.
pub fn install(directory: &Path, target: &Path) -> Result<()> {
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")),
        "it is pinned for {TARGET} only"
    );
    let library = directory.join(LIBRARY);
    let stamp = directory.join("sha256");
    let fresh = !library.exists() || fs::read_to_string(&stamp).ok().as_deref() != Some(SHA256);
    if fresh {
        let (bytes, _) = archive::library(&archive::fetch(&directory.join("duckdb.tgz"))?)?;
        // A running program may have the old one mapped.
        let _ = fs::remove_file(&library);
        fs::write(&library, bytes)?;
        fs::write(&stamp, SHA256)?;
    }
    for folder in ["release", "release/deps", "debug", "debug/deps"] {
        let copy = target.join(folder).join(LIBRARY);
        if fresh || !copy.exists() {
            fs::create_dir_all(target.join(folder))?;
            let _ = fs::remove_file(&copy);
            fs::hard_link(&library, &copy).or_else(|_| fs::copy(&library, &copy).map(drop))?;
        }
    }
    Ok(())
}
