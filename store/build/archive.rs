//! Fetches the `libduckdb.so` that DuckDB's makers publish on npm, which spares a long C++ build.
//! xtask has a link to this file, which `cargo package` follows.

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

const PACKAGE: &str = "@duckdb/node-bindings-linux-x64";
const ARCHIVE: &str = "node-bindings-linux-x64-2.0.0-r.1.tgz";
pub const SHA256: &str = "2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556";
const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org";
pub const LIBRARY: &str = "libduckdb.so";
/// The only target that the archive serves.
pub const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The archive at `path`, downloaded to there unless it has the pinned checksum already.
pub fn fetch(path: &Path) -> Result<Vec<u8>> {
    if let Some(kept) = fs::read(path).ok().filter(|kept| checksum(kept) == SHA256) {
        return Ok(kept);
    }
    let archive = download()?;
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| fs::write(&partial, &archive))
        .and_then(|()| fs::rename(&partial, path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(archive)
}

/// The library, and its offset in the inflated archive.
pub fn library(archive: &[u8]) -> Result<(Vec<u8>, u64)> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.path()?.ends_with(LIBRARY) {
            let mut library = Vec::new();
            entry.read_to_end(&mut library)?;
            return Ok((library, entry.raw_file_position()));
        }
    }
    bail!("{ARCHIVE} holds no {LIBRARY}")
}

fn checksum(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

fn download() -> Result<Vec<u8>> {
    let url = format!("{}/{PACKAGE}/-/{ARCHIVE}", registry().trim_end_matches('/'));
    eprintln!("Fetching {PACKAGE} (28 MB)");
    let fetchers: [(&str, &[&str]); 2] = [
        ("curl", &["-fsSL", "--retry", "3", "--connect-timeout", "20", "--max-time", "900"]),
        ("wget", &["-qO-", "--tries=3", "--timeout=20"]),
    ];
    for (program, flags) in fetchers {
        let Ok(output) =
            Command::new(program).args(flags).arg(&url).stderr(Stdio::inherit()).output()
        else {
            continue;
        };
        ensure!(output.status.success(), "{program} could not fetch {url}");
        let digest = checksum(&output.stdout);
        ensure!(digest == SHA256, "{url} has checksum {digest}, not the pinned {SHA256}");
        return Ok(output.stdout);
    }
    bail!("neither curl nor wget is installed")
}

/// Honours a mirror that npm is set up to use; the checksum makes any mirror safe.
fn registry() -> String {
    let from_npm = || {
        let output = Command::new("npm").args(["config", "get", "registry"]).output().ok()?;
        let text = String::from_utf8(output.stdout).ok()?;
        text.starts_with("http").then(|| text.trim().to_owned())
    };
    std::env::var("NPM_CONFIG_REGISTRY").ok().or_else(from_npm).unwrap_or(PUBLIC_REGISTRY.into())
}
