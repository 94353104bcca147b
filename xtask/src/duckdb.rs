//! Fetches the `libduckdb.so` that DuckDB's makers publish on npm, which spares a long C++ build.

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

const PACKAGE: &str = "@duckdb/node-bindings-linux-x64";
const ARCHIVE: &str = "node-bindings-linux-x64-2.0.0-r.1.tgz";
const SHA256: &str = "2f9b6e86ad150db10be37ba9488840ef80d13e5bc19cc9c38a67f0969ef3e556";
const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org";
const LIBRARY: &str = "libduckdb.so";

/// Puts the library in `directory` for the linker, and beside the binaries in `target`.
pub fn install(directory: &Path, target: &Path) -> Result<()> {
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu")),
        "it is pinned for x86-64 Linux with glibc only"
    );
    let library = directory.join(LIBRARY);
    let stamp = directory.join("sha256");
    let fresh = !library.exists() || fs::read_to_string(&stamp).ok().as_deref() != Some(SHA256);
    if fresh {
        fs::create_dir_all(directory)?;
        unpack(&download()?, &library)?;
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
        let digest = format!("{:x}", Sha256::digest(&output.stdout));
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

fn unpack(archive: &[u8], library: &Path) -> Result<()> {
    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(archive));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.path()?.ends_with(LIBRARY) {
            let partial = library.with_extension("partial");
            entry
                .unpack(&partial)
                .with_context(|| format!("cannot write {}", partial.display()))?;
            return Ok(fs::rename(partial, library)?);
        }
    }
    bail!("{ARCHIVE} holds no {LIBRARY}")
}
