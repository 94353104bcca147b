//! Each language, compiler, DWARF version and linker.

use crate::workshop::Workshop;
use memlens_rows::{FileOffset, ModuleAddress, ModuleId, Stat};

#[test]
fn c_agrees_with_llvm_for_each_compiler_and_version() {
    let Some(shop) = Workshop::with(&["gcc", "clang"]) else { return };
    for compiler in ["gcc", "clang", "gcc -no-pie", "gcc -gdwarf64"] {
        for version in [4, 5] {
            shop.run(&format!("{compiler} -O2 -gdwarf-{version} walk.c -o walk"));
            let reading = shop.assert_agrees("walk", "walk", "");
            assert!(reading.has_chain(&["tag_of", "scaled", "walk"]), "{compiler} {version}");
            assert_eq!(reading.project_files(), ["walk.c", "walk.h"]);
        }
    }
}

#[test]
fn link_time_optimization_keeps_names_from_other_units() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    shop.run("gcc -O2 -g -flto walk.c -o walk");
    assert!(shop.assert_agrees("walk", "walk", "").has_chain(&["tag_of", "scaled", "walk"]));
}

#[test]
fn cpp_is_demangled_and_its_library_is_not_the_project() {
    let Some(shop) = Workshop::with(&["g++", "clang++"]) else { return };
    for compiler in ["g++", "clang++"] {
        shop.run(&format!("{compiler} -O2 -g grid.cc -o grid"));
        let reading = shop.assert_agrees("grid", "grid", "");
        assert!(reading.functions().contains(&"space::Grid<long>::sum(int) const"));
        assert!(reading.charges_library_code_to(shop.call_line("grid.cc")));
        assert_eq!(reading.project_files(), ["grid.cc"]);
        assert!(reading.file("stl_vector.h").path.starts_with("/usr/include/"), "{compiler}");
    }
}

#[test]
fn rust_is_demangled_without_hashes() {
    let Some(shop) = Workshop::with(&["rustc"]) else { return };
    let manglings =
        [("", "table::Table::total"), ("-Csymbol-mangling-version=v0", "<table::Table>::total")];
    for (mangling, name) in manglings {
        shop.run(&format!("rustc -O -g {mangling} table.rs"));
        let reading = shop.assert_agrees("table", "table", "");
        assert!(reading.functions().contains(&name));
        assert!(reading.charges_library_code_to(shop.call_line("table.rs")));
        assert_eq!(reading.project_files(), ["table.rs"]);
    }
}

#[test]
fn go_has_the_same_chains_when_stripped() {
    let Some(shop) = Workshop::with(&["go", "strip"]) else { return };
    for mode in ["exe", "pie"] {
        shop.run(&format!(
            "go build -buildmode={mode} -ldflags=-compressdwarf=false -o search search.go
             strip search -o stripped"
        ));
        for binary in ["search", "stripped"] {
            shop.assert_agrees(binary, "search", "<runtime.mallocgc");
            let reading = shop.assert_agrees(binary, "search", "<main.(*Table).Find>");
            assert_eq!(reading.functions(), ["main.(*Table).Find"]);
            assert!(reading.charges_library_code_to(shop.call_line("search.go")));
            assert_eq!(reading.project_files(), ["search.go"]);
            assert!(shop.load(binary).row(ModuleId(0)).has_lines);
        }
    }
}

#[test]
fn file_offsets_become_addresses_with_each_linker() {
    let Some(shop) = Workshop::with(&["gcc", "ld.lld", "ld.mold", "ld.gold"]) else { return };
    for linker in ["bfd", "gold", "lld", "mold", "lld -no-pie", "bfd -static"] {
        shop.run(&format!("gcc -O2 -g -fuse-ld={linker} walk.c -o walk"));
        shop.assert_agrees("walk", "walk", "<walk");
        let symbols = shop.load("walk");
        let hex = |text: &str| u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap();
        // Such as `0000000000001080 <main> (File Offset: 0x80):`.
        for head in shop.run("objdump -dF walk | grep '^0.*File Offset'").lines() {
            let address = hex(head.split(' ').next().unwrap());
            let offset = hex(head.rsplit(' ').next().unwrap().trim_end_matches("):"));
            assert_eq!(
                symbols.address_of(FileOffset(offset)),
                ModuleAddress(address),
                "{linker}: {head}"
            );
        }
    }
}

#[test]
fn line_0_goes_to_a_line_of_the_same_function() {
    let Some(shop) = Workshop::with(&["clang"]) else { return };
    shop.run("clang -O2 -g walk.c -o walk");
    let addresses = shop.addresses("walk", "<merged>");
    let lines: Vec<_> = shop.llvm("walk", &addresses).iter().map(|(_, chain)| chain[0].1).collect();
    let zeros = lines.iter().filter(|&&line| line == 0).count();
    assert!(zeros > 0, "clang gave every instruction a line");
    let reading = shop.read("walk", &addresses);
    for index in 0..addresses.len() {
        let (_, line, _) = reading.chain(index)[0];
        assert!(line != 0 && lines.contains(&line), "{line} is not among {lines:?}");
    }
    assert_eq!(reading.stat(Stat::InstructionsWithGuessedLine), zeros as u64);
}

#[test]
fn discarded_code_lends_no_lines_to_the_code_that_stays() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    // Left at address 0, this function is long enough to overlap all the others.
    let body = "sink = sink + 1;\n".repeat(2000);
    let unused =
        format!("#include \"walk.c\"\nvolatile int sink;\nvoid unused(void) {{\n{body}}}\n");
    std::fs::write(shop.path.join("unused.c"), unused).unwrap();
    for version in [4, 5] {
        let build = format!("gcc -O2 -gdwarf-{version} -ffunction-sections -Wl,--gc-sections");
        shop.run(&format!("{build} unused.c -o collected; {build} walk.c -o walk"));
        shop.assert_agrees("collected", "walk", "");
        let everything = shop.read("collected", &shop.addresses("collected", ""));
        assert_eq!(everything.project_files(), ["walk.c", "walk.h"]);
    }
}
