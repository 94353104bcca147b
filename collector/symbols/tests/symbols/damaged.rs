//! No input makes the readers panic, and what they return still refers to rows that exist.

use crate::workshop::{Reading, Workshop};
use memlens_rows::{FileOffset, ModuleId, Stat};
use memlens_symbols::{Contents, ModuleImage, ModuleSymbols, functions_named};
use object::{Object, ObjectSection};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};
use std::{fs, ops::Range};

/// `PROPTEST_CASES` multiplies the effort.
fn runner(share: u32) -> TestRunner {
    let default = Config::default();
    let (cases, rng_seed) = (default.cases * share / 8, RngSeed::Fixed(1));
    TestRunner::new(Config { cases, rng_seed, failure_persistence: None, ..default })
}

fn check(shop: &Workshop, contents: Contents, addresses: &[u64]) {
    let path = shop.path.join("mutant").display().to_string();
    let symbols = ModuleSymbols::load(ModuleImage { path: path.clone(), root: None, contents });
    assert_eq!(symbols.row(ModuleId(0)).path, path);
    let extremes = [0, u64::MAX].map(|offset| symbols.address_of(FileOffset(offset)).0);
    let reading = Reading::of(&symbols, &[addresses, &extremes].concat());
    for frame in reading.locations.iter().flat_map(|location| &location.frames) {
        assert!(frame.file.is_none_or(|file| file.index() < reading.files.len()));
        assert_ne!(frame.line, Some(0));
    }
}

/// The headers and each section, so that small but vital ones are hit as often as large ones.
fn regions(image: &[u8]) -> Vec<Range<usize>> {
    let object = object::File::parse(image).unwrap();
    let sections = object.sections().filter_map(|section| section.file_range());
    let sections = sections.map(|(start, size)| start as usize..(start + size) as usize);
    let section_headers = u64::from_le_bytes(image[40..48].try_into().unwrap()) as usize;
    let headers = [0..1024, section_headers..section_headers + 64 * object.sections().count()];
    sections.chain(headers.clone()).chain(headers).filter(|range| !range.is_empty()).collect()
}

fn mutate(shop: &Workshop, binary: &str, addresses: &[u64], share: u32) {
    let original = fs::read(shop.path.join(binary)).unwrap();
    let regions = regions(&original);
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff)];
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), byte, 1..9usize), 1..12);
    let cut = prop::option::weighted(0.05, any::<Index>());
    let outcome = runner(share).run(&(edits, cut), |(edits, cut)| {
        let mut image = original.clone();
        for (region, offset, byte, length) in edits {
            let region = region.get(&regions);
            let start = region.start + offset.index(region.len());
            image[start..region.end.min(start + length)].fill(byte);
        }
        image.truncate(cut.map_or(image.len(), |cut| cut.index(image.len())));
        let path = shop.path.join("mutant");
        fs::write(&path, &image).unwrap();
        let found = functions_named(&fs::File::open(path).unwrap(), &["sum".into(), "main".into()]);
        assert!(found.iter().all(|(index, range)| *index < 2 && !range.is_empty()));
        check(shop, Contents::Bytes(image), addresses);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn mutated_c_and_cpp_binaries() {
    let Some(shop) = Workshop::with(&["gcc", "clang++"]) else { return };
    for (build, share) in [
        ("gcc -gdwarf-4 walk.c", 16),
        ("gcc -g -gz -gsplit-dwarf walk.c", 8),
        ("clang++ -gdwarf-5 grid.cc", 4),
    ] {
        shop.run(&format!("{build} -O2 -o original"));
        mutate(&shop, "original", &shop.addresses("original", ""), share);
    }
}

#[test]
fn a_mutated_go_binary() {
    let Some(shop) = Workshop::with(&["go", "strip"]) else { return };
    shop.run("go build search.go; strip search -o stripped");
    mutate(&shop, "stripped", &shop.addresses("search", "<main."), 2);
}

#[test]
fn arbitrary_perf_maps() {
    let Some(shop) = Workshop::with(&[]) else { return };
    let outcome =
        runner(16).run(&"((0x)?[0-9f]{0,17}[ \t]{0,2}[0-9f]{0,17} ?\\PC{0,6}\r?\n){0,9}", |map| {
            check(&shop, Contents::Generated { perf_map: Some(map) }, &[1, 0x99, 0xffff]);
            Ok(())
        });
    outcome.unwrap();
}

#[test]
fn damage_is_reported_and_symbols_remain() {
    let Some(shop) = Workshop::with(&["gcc", "objcopy"]) else { return };
    shop.run(
        "gcc -O2 -g walk.c -o walk; objcopy --update-section .debug_info=walk.h walk; : > empty",
    );
    let reading = shop.read("walk", &shop.addresses("walk", "<main>"));
    assert_eq!((reading.functions(), reading.stat(Stat::DebugInfoProblems)), (vec!["main"], 1));
    for name in ["walk", "walk.c", "empty"] {
        let symbols = shop.load(name);
        assert!(symbols.problems()[0].contains(&format!("{name}: cannot read its debug info")));
    }
}
