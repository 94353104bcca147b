//! Packs DuckDB into the binary, since `cargo install` installs nothing else. `src/engine.rs` loads it.

mod archive;
mod stubs;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(packed_duckdb)");
    println!("cargo::rerun-if-changed=build");
    if let Err(cause) = stubs::build() {
        println!(
            "cargo::error=no prebuilt DuckDB: {cause:#}. Compile it with `--features bundled`, \
             or set DUCKDB_LIB_DIR to a folder with your own"
        );
    }
}
