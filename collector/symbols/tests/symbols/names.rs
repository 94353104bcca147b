//! Names for code without debug info, and code for the names that people type.

use crate::workshop::{Reading, Workshop};
use memlens_rows::{FileOffset, ModuleAddress, ModuleId, Stat};
use memlens_symbols::{Contents, ModuleImage, ModuleSymbols, functions_named};
use std::fs::File;

#[test]
fn stripped_code_is_never_charged_to_the_symbol_before_it() {
    let Some(shop) = Workshop::with(&["gcc", "strip"]) else { return };
    shop.run("gcc -O1 -rdynamic walk.c -o walk; strip walk -o stripped");
    assert!(!shop.load("stripped").row(ModuleId(0)).has_lines);
    let read = |function| shop.read("stripped", &shop.addresses("walk", function));
    assert_eq!(read("<merged>").functions(), ["merged"]);
    assert_eq!(
        read("<walk").functions(),
        [format!("sub_{:x}", shop.addresses("walk", "<walk")[0])]
    );
    // This follows `_start`, and has no unwind info.
    assert_eq!(read("<deregister_tm_clones>").functions(), ["?"]);
    assert!(read("<merged>").locations.iter().all(|location| location.frames.is_empty()));

    let unsized_label = shop.addresses("walk", "<deregister_tm_clones>");
    assert_eq!(shop.read("walk", &unsized_label).functions(), ["deregister_tm_clones"]);
}

#[test]
fn stubs_are_named_after_what_they_call() {
    let Some(shop) = Workshop::with(&["gcc", "ld.lld", "ld.mold"]) else { return };
    for linker in ["bfd", "bfd -fcf-protection -Wl,-z,ibtplt", "bfd -Wl,-z,now", "lld", "mold"] {
        shop.run(&format!("gcc -O2 -fuse-ld={linker} walk.c -o walk"));
        let call_target = |(_, text): (u64, String)| {
            u64::from_str_radix(text.strip_prefix("call")?.split_whitespace().next()?, 16).ok()
        };
        let main = shop.instructions("walk", "<main>");
        let targets: Vec<_> = main.into_iter().filter_map(call_target).collect();
        let reading = shop.read("walk", &targets);
        let mut stubs = reading.functions();
        stubs.retain(|name| name.contains('@'));
        assert_eq!(stubs, ["calloc@plt", "strlen@plt", "printf@plt"], "{linker}");
    }
}

#[test]
fn generated_code_takes_the_latest_name_in_the_perf_map() {
    let perf_map = "1000 100 JS:~old app.js:1\n0x1040 0x20 JS:*new app.js:9\r\n20".to_owned();
    let contents = Contents::Generated { perf_map: Some(perf_map) };
    let symbols = ModuleSymbols::load(ModuleImage { path: "[jit]".into(), root: None, contents });
    assert_eq!(symbols.address_of(FileOffset(0x1040)), ModuleAddress(0x1040));
    let reading = Reading::of(&symbols, &[0xfff, 0x103f, 0x1040, 0x1060, 0x1100]);
    let expected = ["?", "JS:~old app.js:1", "JS:*new app.js:9", "JS:~old app.js:1", "?"];
    assert_eq!(reading.functions(), expected);
    assert_eq!(reading.stat(Stat::DebugInfoProblems), 1);
}

#[test]
fn the_vdso_is_read_from_memory() {
    use std::os::unix::fs::FileExt;
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let Some(line) = maps.lines().find(|line| line.ends_with("[vdso]")) else {
        return crate::workshop::skip("this kernel has no vDSO").unwrap_or_default();
    };
    let mut bounds = line.split(['-', ' ']).map(|hex| u64::from_str_radix(hex, 16).unwrap());
    let (start, end) = (bounds.next().unwrap(), bounds.next().unwrap());
    let mut image = vec![0; (end - start) as usize];
    File::open("/proc/self/mem").unwrap().read_exact_at(&mut image, start).unwrap();
    let contents = Contents::Bytes(image);
    let symbols = ModuleSymbols::load(ModuleImage { path: "[vdso]".into(), root: None, contents });
    let addresses: Vec<_> =
        (0..end - start).map(|offset| symbols.address_of(FileOffset(offset)).0).collect();
    assert!(Reading::of(&symbols, &addresses).functions().contains(&"clock_gettime"));
}

/// The code that `name` selects is that of the symbols which objdump shows as `label`.
fn assert_selects(shop: &Workshop, binary: &str, reference: &str, name: &str, label: &str) {
    let file = File::open(shop.path.join(binary)).unwrap();
    let found = functions_named(&file, &["no_such_function".into(), name.into()]);
    assert!(found.iter().all(|(index, _)| *index == 1));
    let symbols = shop.load(binary);
    let is_selected = |address: &u64| {
        found.iter().any(|(_, offsets)| {
            (symbols.address_of(offsets.start)..=symbols.address_of(offsets.end.minus(1)))
                .contains(&ModuleAddress(*address))
        })
    };
    let selected: Vec<_> = shop.addresses(reference, "").into_iter().filter(is_selected).collect();
    assert_eq!(selected, shop.addresses(reference, label), "{name}");
}

#[test]
fn a_name_selects_all_pieces_of_a_c_or_cpp_function() {
    let Some(shop) = Workshop::with(&["gcc", "g++", "ld.lld", "nm"]) else { return };
    shop.run("gcc -O3 -fuse-ld=lld walk.c -o walk; g++ -O2 grid.cc -o grid");
    assert!(shop.run("nm walk").contains("walk.constprop.0.cold"));
    assert_selects(&shop, "walk", "walk", "walk", "<walk.");
    for name in
        ["sum", "Grid::sum", "space::Grid<long>::sum(int) const", "_ZNK5space4GridIlE3sumEi"]
    {
        assert_selects(&shop, "grid", "grid", name, "::sum(");
    }
}

#[test]
fn a_name_selects_a_rust_or_go_function() {
    let Some(shop) = Workshop::with(&["rustc", "go", "strip"]) else { return };
    for mangling in ["", "-Csymbol-mangling-version=v0"] {
        shop.run(&format!("rustc -O -Cstrip=debuginfo {mangling} table.rs"));
        for name in ["Table::total", "table::Table::total::h0123456789abcdef"] {
            assert_selects(&shop, "table", "table", name, "::total");
        }
    }
    shop.run("go build search.go; strip search -o stripped");
    for name in ["Table.Find", "main.(*Table).Find"] {
        assert_selects(&shop, "stripped", "search", name, "<main.(*Table).Find>");
    }
}
