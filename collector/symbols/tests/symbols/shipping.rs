//! Debug info in the forms in which it is shipped, each checked against the plain form.

use crate::workshop::{Reading, Workshop, skip};
use memlens_rows::{ModuleId, Stat};
use memlens_symbols::{Contents, ModuleImage, ModuleSymbols};
use std::fs::File;

const CHAIN: &[&str] = &["tag_of", "scaled", "walk"];

fn with_walk(tools: &[&str]) -> Option<Workshop> {
    let shop = Workshop::with(&[&["gcc", "objcopy"], tools].concat())?;
    shop.run("gcc -O2 -g -Wl,--build-id walk.c -o walk");
    Some(shop)
}

#[test]
fn compressed_sections() {
    let Some(shop) = with_walk(&[]) else { return };
    for format in ["zlib-gabi", "zlib-gnu", "zstd"] {
        shop.run(&format!("objcopy --compress-debug-sections={format} walk packed"));
        assert!(shop.assert_agrees("packed", "walk", "").has_chain(CHAIN), "{format}");
    }
}

#[test]
fn split_dwarf_in_files_and_packages() {
    let Some(shop) = Workshop::with(&["gcc", "clang", "llvm-dwp", "dwp"]) else { return };
    let builds = [
        ("gcc -gdwarf-4", "dwp"),
        ("clang -gdwarf-4", "llvm-dwp"),
        ("clang -gdwarf-5", "llvm-dwp"),
        ("gcc -gdwarf-5", ""),
    ];
    for (compiler, packer) in builds {
        shop.run(&format!(
            "rm -f split.dwp; {compiler} -O2 walk.c -o walk
             {compiler} -O2 -gsplit-dwarf -c walk.c; {compiler} walk.o -o split"
        ));
        assert!(shop.assert_agrees("split", "walk", "").has_chain(CHAIN), "{compiler}");
        if !packer.is_empty() {
            shop.run(&format!("{packer} walk.dwo -o split.dwp; rm walk.dwo"));
            assert!(shop.assert_agrees("split", "walk", "").has_chain(CHAIN), "{compiler}");
        }
    }
}

#[test]
fn rust_split_dwarf() {
    let Some(shop) = Workshop::with(&["rustc"]) else { return };
    for form in ["packed", "unpacked"] {
        shop.run(&format!("rm -f *.dw?; rustc -O -g -Csplit-debuginfo={form} table.rs"));
        let reading = shop.read("table", &shop.addresses("table", "Table::total"));
        assert!(reading.charges_library_code_to(shop.call_line("table.rs")), "{form}");
    }
}

#[test]
fn a_split_file_from_another_build_is_counted_and_lines_remain() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    shop.run(
        "gcc -O2 -g -gsplit-dwarf -c walk.c; gcc walk.o -o split; gcc -g -gsplit-dwarf -c walk.c",
    );
    let addresses = shop.addresses("split", "<walk");
    let reading = shop.read("split", &addresses);
    assert_eq!(reading.stat(Stat::InstructionsWithIncompleteDebugInfo), addresses.len() as u64);
    assert_eq!(reading.functions(), ["walk"]);
    assert!(reading.locations.iter().all(|at| at.frames.len() == 1 && at.frames[0].line.is_some()));
}

#[test]
fn debug_links_are_followed_and_checked() {
    let Some(shop) = with_walk(&[]) else { return };
    for build_id in ["none", "sha1"] {
        shop.run(&format!(
            "gcc -O2 -g -Wl,--build-id={build_id} walk.c -o walk
             objcopy --only-keep-debug walk walk.debug
             objcopy --strip-all --add-gnu-debuglink=walk.debug walk linked"
        ));
        assert!(shop.assert_agrees("linked", "walk", "").has_chain(CHAIN));
        shop.run("mkdir -p .debug; mv walk.debug .debug");
        assert!(shop.assert_agrees("linked", "walk", "").has_chain(CHAIN));

        shop.run("gcc -O1 -g walk.c -o .debug/walk.debug");
        let symbols = shop.load("linked");
        assert!(!symbols.row(ModuleId(0)).has_lines);
        let [problem] = symbols.problems() else { panic!("{:?}", symbols.problems()) };
        assert!(problem.contains("walk.debug") && problem.contains("another build"), "{problem}");
    }
}

#[test]
fn a_build_id_directory_in_a_container_is_a_distributions() {
    let Some(shop) = with_walk(&["readelf"]) else { return };
    let id = shop.run("readelf -n walk | sed -n 's/.*Build ID: //p'").trim().to_owned();
    let directory = format!("root/usr/lib/debug/.build-id/{}", &id[..2]);
    shop.run(&format!(
        "mkdir -p {directory}; objcopy --only-keep-debug walk {directory}/{}.debug
         objcopy --strip-all walk stripped",
        &id[2..]
    ));
    let symbols = ModuleSymbols::load(ModuleImage {
        path: "/usr/bin/walk".into(),
        root: Some(shop.path.join("root")),
        contents: Contents::File(File::open(shop.path.join("stripped")).unwrap()),
    });
    assert_eq!(symbols.row(ModuleId(0)).build_id, Some(id));
    let reading = Reading::of(&symbols, &shop.addresses("walk", "<walk"));
    assert!(reading.has_chain(CHAIN));
    assert!(reading.files.iter().all(|file| !file.is_project && file.text.is_none()));
}

#[test]
fn dwz_moves_names_to_a_shared_file() {
    let Some(shop) = with_walk(&["dwz"]) else { return };
    for form in ["", "--dwarf-5"] {
        shop.run(&format!("cp walk one; cp walk two; dwz {form} -m shared.debug one two"));
        assert!(shop.assert_agrees("one", "walk", "").has_chain(CHAIN), "{form}");
        shop.run("rm shared.debug");
        assert!(shop.load("one").problems()[0].contains("shared.debug is missing"));
    }
}

#[test]
fn mini_debug_info_names_static_functions() {
    let Some(shop) = with_walk(&["xz"]) else { return };
    shop.run(
        "objcopy --only-keep-debug walk mini; objcopy --strip-debug mini; xz mini
         objcopy --strip-all --add-section .gnu_debugdata=mini.xz walk stripped",
    );
    assert_eq!(shop.read("stripped", &shop.addresses("walk", "<walk")).functions(), ["walk"]);
}

#[test]
fn the_c_library_agrees_with_llvm_and_is_not_the_project() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    shop.run("cp \"$(gcc -print-file-name=libc.so.6)\" libc.so");
    if !shop.load("libc.so").row(ModuleId(0)).has_lines {
        return skip("the C library's debug package is not installed").unwrap_or_default();
    }
    let reading = shop.assert_agrees("libc.so", "libc.so", "");
    assert!(reading.functions().contains(&"malloc"));
    assert!(reading.project_files().is_empty());
}
