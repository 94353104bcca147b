//! Writes the `libduckdb.a` that DuckDB's crate links to. It holds the compressed library and, for
//! each of its functions, a jump through a slot that is filled once the library is loaded.

use crate::archive;
use anyhow::{Result, ensure};
use object::{Object, ObjectSymbol, SymbolKind};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

const OWN_LIBRARY: &str = "DUCKDB_LIB_DIR";
/// Where the download is kept, or was put for a build without a network.
const KEPT_ARCHIVE: &str = "MEMLENS_DUCKDB_ARCHIVE";

pub fn build() -> Result<()> {
    println!("cargo::rerun-if-env-changed={OWN_LIBRARY}");
    if cfg!(feature = "bundled") || env::var_os(OWN_LIBRARY).is_some() {
        return Ok(());
    }
    ensure!(env::var("TARGET")? == archive::TARGET, "it is pinned for {} only", archive::TARGET);
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    let path = env::var_os(KEPT_ARCHIVE).map_or_else(|| out.join("duckdb.tgz"), PathBuf::from);
    let packed = archive::fetch(&path)?;
    let (library, offset) = archive::library(&packed)?;
    let functions: Vec<&str> = (object::File::parse(&*library)?.dynamic_symbols())
        .filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.is_definition())
        .filter_map(|symbol| symbol.name().ok().filter(|name| name.starts_with("duckdb_")))
        .collect();

    fs::write(out.join("stubs.s"), assembly(&functions, &std::path::absolute(path)?)?)?;
    cc::Build::new().file(out.join("stubs.s")).cargo_metadata(false).try_compile("duckdb")?;
    let facts = format!(
        "const CHECKSUM: &str = {:?};\nconst ARCHIVE_BYTES: usize = {};\n\
         const LIBRARY_OFFSET: u64 = {offset};\nconst LIBRARY_BYTES: u64 = {};\n\
         const FUNCTION_COUNT: usize = {};\nconst FUNCTION_NAMES: &[u8] = b\"{}\\0\";\n",
        &archive::SHA256[..16],
        packed.len(),
        library.len(),
        functions.len(),
        functions.join("\\0"),
    );
    fs::write(out.join("packed_duckdb.rs"), facts)?;
    println!("cargo::rustc-link-search=native={}", out.display());
    println!("cargo::rustc-cfg=packed_duckdb");
    Ok(())
}

fn assembly(functions: &[&str], archive: &Path) -> Result<String> {
    // Hidden, so that the library's calls to itself do not come through here.
    let label = |name: &str| format!(".globl {name}\n.hidden {name}\n{name}:");
    let mut text = String::from(".text\n");
    for (index, name) in functions.iter().enumerate() {
        writeln!(text, "{} jmp *memlens_duckdb_slots+{}(%rip)", label(name), 8 * index)?;
    }
    let slots = label("memlens_duckdb_slots");
    writeln!(text, ".bss\n.balign 8\n{slots} .zero {}", 8 * functions.len())?;
    let bytes = archive.as_os_str().as_encoded_bytes();
    let path: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
    // A section of its own, which the linker puts after the data that is in use.
    writeln!(text, ".section .memlens_duckdb, \"a\"")?;
    writeln!(text, "{} .incbin \"{path}\"", label("memlens_duckdb_archive"))?;
    Ok(text + ".section .note.GNU-stack, \"\", @progbits\n")
}
