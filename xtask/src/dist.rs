//! Packs the release tarball.

use crate::{cargo, root};
use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "memlens.bash"), ("zsh", "_memlens"), ("fish", "memlens.fish")];

const ALSO_INSIDE: &str = "\
memlens contains DuckDB (MIT), SQLite (public domain), Zstandard (BSD-3-Clause), the DejaVu fonts
(Bitstream Vera licence) and these crates:
";

/// Returns the tarball's path.
pub fn pack(target: &Path) -> Result<PathBuf> {
    let binary = target.join("release/memlens");
    let says = |arguments: &[&str]| output(Command::new(&binary).args(arguments));
    let (arch, os) = (std::env::consts::ARCH, std::env::consts::OS);
    let name = format!("{}-{arch}-{os}", says(&["--version"])?.trim().replace(' ', "-"));
    let top = Path::new(&name);
    let path = target.join("dist").join(format!("{name}.tar.gz"));
    let partial = path.with_extension("partial");
    fs::create_dir_all(target.join("dist"))?;

    let mut archive =
        tar::Builder::new(GzEncoder::new(File::create(&partial)?, Compression::new(6)));
    archive.mode(tar::HeaderMode::Deterministic);
    archive.append_path_with_name(&binary, top.join("memlens"))?;
    for file in ["README.md", "LICENSE"] {
        archive.append_path_with_name(root().join(file), top.join(file))?;
    }
    archive.append_dir_all(top.join("docs"), root().join("docs"))?;
    let mut add = |name: &str, text: String| {
        let mut header = tar::Header::new_gnu();
        header.set_metadata_in_mode(
            &fs::metadata(root().join("LICENSE"))?,
            tar::HeaderMode::Deterministic,
        );
        header.set_size(text.len() as u64);
        archive.append_data(&mut header, top.join(name), text.as_bytes())
    };
    add("man/memlens.1", says(&["man"])?)?;
    for (shell, file) in COMPLETIONS {
        add(&format!("completions/{file}"), says(&["completions", shell])?)?;
    }
    add("THIRD-PARTY", third_parties()?)?;
    archive.into_inner()?.finish()?;
    fs::rename(partial, &path)?;
    Ok(path)
}

fn third_parties() -> Result<String> {
    let tree =
        "tree --locked --package memlens --edges normal,no-proc-macro --prefix none --format";
    let crates = output(cargo().args(tree.split(' ')).arg("{p}: {l}"))?;
    let others = crates.lines().filter(|line| !line.starts_with("memlens"));
    let distinct: BTreeSet<_> = others.map(|line| line.trim_end_matches(" (*)")).collect();
    Ok(distinct.into_iter().fold(ALSO_INSIDE.to_owned(), |text, line| text + "\n" + line) + "\n")
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
