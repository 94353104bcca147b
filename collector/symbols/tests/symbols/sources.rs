//! The text of the project's files.

use crate::workshop::{Reading, Workshop};
use memlens_rows::{ModuleAddress, ModuleId, Stat};
use memlens_symbols::{Contents, ModuleImage, ModuleSymbols, SourceMap};
use std::fs::{self, File};

fn read_walk(shop: &Workshop) -> Reading {
    shop.read("walk", &shop.addresses("walk", "<walk"))
}

#[test]
fn text_is_kept_even_if_it_is_not_utf8() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    let text = fs::read_to_string(shop.path.join("walk.c")).unwrap();
    fs::write(shop.path.join("walk.c"), [text.as_bytes(), b"// caf\xe9\r\n"].concat()).unwrap();
    shop.run("mkdir out; cd out; gcc -O2 -g ../walk.c -o ../walk");
    let reading = read_walk(&shop);
    assert_eq!(reading.file("walk.c").path, shop.path.join("walk.c").to_str().unwrap());
    assert_eq!(reading.file("walk.c").text, Some(format!("{text}// caf\u{fffd}\r\n")));
    assert_eq!(reading.stat(Stat::SourcesNewerThanBinary), 0);
}

#[test]
fn sources_that_are_newer_too_large_or_gone_are_counted() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    shop.run("gcc -O2 -g walk.c -o walk; touch -d tomorrow walk.c; truncate -s 17M walk.h");
    let reading = read_walk(&shop);
    assert_eq!(reading.stat(Stat::SourcesNewerThanBinary), 1);
    assert_eq!(reading.stat(Stat::SourcesTooLarge), 1);
    assert_eq!(reading.file("walk.h").text, None);

    shop.run("rm walk.c walk.h; mkfifo walk.h");
    let reading = read_walk(&shop);
    assert_eq!(reading.stat(Stat::SourcesMissing), 2);
    assert_eq!(reading.project_files(), ["walk.c", "walk.h"]);
}

#[test]
fn remapped_sources_are_found_near_the_binary() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    for (prefix, binary, is_found) in [
        (".", "out/walk", true),
        ("/ci/job/build", "out/walk", true),
        ("/ci/other", "walk", true),
        ("/ci/other", "out/walk", false),
    ] {
        shop.run(&format!(
            "mkdir -p out; gcc -O2 -g -ffile-prefix-map=\"$PWD\"={prefix} walk.c -o {binary}"
        ));
        let reading = shop.read(binary, &shop.addresses(binary, "<walk"));
        assert_eq!(reading.project_files(), ["walk.c", "walk.h"], "{prefix}");
        assert_eq!(reading.file("walk.c").text.is_some(), is_found, "{prefix} {binary}");
    }
}

#[test]
fn a_trimmed_go_build_has_only_its_main_module_as_the_project() {
    let Some(shop) = Workshop::with(&["go"]) else { return };
    shop.run(
        "mkdir -p app/slices; cp search.go app; cd app; echo 'package slices' > slices/slices.go
         go mod init app; go build -trimpath -buildvcs=false",
    );
    let reading = shop.read("app/app", &shop.addresses("app/app", "<main."));
    assert!(reading.charges_library_code_to(shop.call_line("search.go")));
    assert_eq!(reading.project_files(), ["search.go"]);
    assert!(reading.file("search.go").text.is_some());
}

#[test]
fn a_containers_file_comes_before_ours() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    shop.run("gcc -O2 -g walk.c -o walk; mkdir -p \"root$PWD\"; echo inside > \"root$PWD/walk.c\"");
    let symbols = ModuleSymbols::load(ModuleImage {
        path: "/walk".into(),
        root: Some(shop.path.join("root")),
        contents: Contents::File(File::open(shop.path.join("walk")).unwrap()),
    });
    let reading = Reading::of(&symbols, &shop.addresses("walk", "<walk"));
    assert_eq!(reading.file("walk.c").text.as_deref(), Some("inside\n"));
}

#[test]
fn a_statically_linked_c_library_is_not_the_project() {
    let Some(shop) = Workshop::with(&["musl-gcc"]) else { return };
    shop.run("musl-gcc -O2 -g -static walk.c -o walk");
    let reading = shop.read("walk", &shop.addresses("walk", ""));
    assert_eq!(reading.project_files(), ["walk.c", "walk.h"]);
}

#[test]
fn locations_are_shared_within_a_module_and_files_across_modules() {
    let Some(shop) = Workshop::with(&["gcc"]) else { return };
    shop.run("gcc -O2 -g walk.c -o walk");
    let (symbols, main) = (shop.load("walk"), shop.addresses("walk", "<main>")[0]);
    let mut map = SourceMap::default();
    let ids = [0, 0, 1].map(|module| map.locate(ModuleId(module), &symbols, ModuleAddress(main)).0);
    assert_eq!(ids, [0, 0, 1]);
    let (files, locations, _) = map.finish();
    assert_eq!((files.len(), locations.len()), (1, 2));
}
