use super::call_paths::CallPaths;
use super::classes::Classes;
use super::row::Row;
use super::structure::{self, Structure};
use super::*;
use crate::{Discard, Options, import_bytes};
use memlens_rows::{Batch, Sink, SinkError};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

const STRUCTURE_TEXT: &str = r#"<?xml version="1.0"?>
<!DOCTYPE HPCToolkitStructure [ <!ELEMENT S EMPTY> ]>
<HPCToolkitStructure><LM n="/bin/app"><F n="/src/a.cc">
  <P n="f(int) [clone .isra.0] [app]" l="1" v="{[0x10-0x11)}">
    <S l="2" v="{[0x10-0x20) [0x40-0x48)}"/>
    <C l="3" v="{[0x18-0x1d)}"/>
    <A f="/src/a.cc" l="5" n=""><A f="/src/b.h" l="7" n="at"><L f="/src/b.h" l="8">
      <S l="9" v="{[0x20-0x30)}"/>
    </L></A></A>
    <S l="0" v="{[0x30-0x40)}"/>
  </P>
</F></LM></HPCToolkitStructure>"#;

#[derive(Default)]
struct Addresses(Vec<u64>);

impl Sink for Addresses {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::Bursts(bursts) = batch {
            self.0.extend(bursts.iter().flat_map(|burst| &burst.accesses).map(|a| a.addr.0));
        }
        Ok(())
    }
}

fn input_of(text: &str) -> Input {
    Input::from_bytes("side", text.as_bytes(), Some(&TRACE)).unwrap()
}

#[test]
fn the_narrowest_statement_names_an_address_with_its_inline_chain() {
    let mut text = String::new();
    let structure = Structure::read(&mut input_of(STRUCTURE_TEXT), &mut text).unwrap();
    let chain = |statement: Option<_>| {
        let (function, frames) = structure::place(statement?);
        assert_eq!(function, Some("f(int) [clone .isra.0]"));
        Some(
            frames
                .iter()
                .map(|frame| format!("{}:{}", frame.file.unwrap(), frame.line.unwrap()))
                .collect::<Vec<_>>()
                .join(" "),
        )
    };
    let found: Vec<_> =
        structure.statements(&[0x19, 0x20, 0x30, 0x47, 0x48]).into_iter().map(chain).collect();
    let expected =
        [Some("/src/a.cc:3"), Some("/src/b.h:9 /src/a.cc:5"), Some(""), Some("/src/a.cc:2"), None];
    assert_eq!(found.iter().map(Option::as_deref).collect::<Vec<_>>(), expected);
}

#[test]
fn deep_nesting_is_refused() {
    for tag in ["<L>", "<L n=\"/>\">"] {
        let error = Structure::read(&mut input_of(&tag.repeat(100_000)), &mut String::new()).err();
        assert!(error.unwrap().to_string().contains("nest"));
    }
}

#[test]
fn a_table_of_plain_numbers_is_no_trace() {
    for text in ["1 2 3 4.5\n6 7 8 9.5\n", "1000,2000,3,4.5\n"] {
        assert!(Input::from_bytes("table", text.as_bytes(), None).is_err(), "{text}");
    }
}

#[test]
fn the_real_side_files_have_their_known_counts() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples/memgaze");
    if !samples.exists() {
        let reason = "../shared/samples/memgaze is absent";
        let is_forbidden = std::env::var("MEMLENS_NO_SKIP").is_ok_and(|value| value == "1");
        assert!(!is_forbidden, "MEMLENS_NO_SKIP=1 forbids skipping: {reason}");
        // Unlike `eprintln!`, the handle is not captured by the test runner.
        let _ = writeln!(std::io::stderr(), "SKIPPED: {reason}");
        return;
    }
    for (name, expected) in [
        ("ubench-O3-n500k-buf8k-p100000", [86, 252, 14, 50, 218, 13]),
        ("minivite-v1-O3-n300k-buf8k-p10000000-part1", [24_342, 100, 2, 5845, 5951, 2579]),
        ("minivite-v1-O3-n300k-buf8k-p10000000-part2", [24_342, 98, 15, 5845, 5951, 2579]),
    ] {
        let input =
            |extension| Input::new(&samples.join(format!("{name}/{name}.{extension}"))).unwrap();
        let (options, mut store, mut analysis) = (Options::default(), Discard, Discard);
        let mut rows = Rows::new(&options, &mut store, &mut analysis);
        let classes = Classes::read(&mut input("binanlys"), &mut rows).unwrap();
        let paths = CallPaths::read(&mut input("callpath"), &mut rows).unwrap();
        let mut text = String::new();
        let structure = Structure::read(&mut input("hpcstruct"), &mut text).unwrap();
        let [p, s, c] = ["P", "S", "C"]
            .map(|tag| structure.0.descendants().filter(|node| node.has_tag_name(tag)).count());
        let distinct = paths.ends.values().collect::<HashSet<_>>().len();
        assert_eq!([classes.0.len(), paths.ends.len(), distinct, p, s, c], expected, "{name}");
        assert_eq!(rows.finish().unwrap().warnings, [""; 0]);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_trace_cut_anywhere_keeps_its_whole_rows(
        rows in prop::collection::vec((any::<u64>(), any::<u64>(), 0..3u32), 1..30),
        cut in any::<prop::sample::Index>(),
    ) {
        let line = |(at, &(ip, addr, cpu)): (usize, &(u64, u64, u32))| format!("{ip:#x} {addr:#x} {cpu} 7.{at:09} {}\n", 100 + at / 4);
        let text: String = rows.iter().enumerate().map(line).collect();
        let first = text.find('\n').unwrap() + 1;
        let text = &text[..first + cut.index(text.len() - first + 1)];
        let mut found = Addresses::default();
        import_bytes(text.as_bytes(), None, &mut found).unwrap();
        let whole = text.lines().filter(|line| line.split(' ').nth(4).is_some_and(|id| id.len() == 3));
        prop_assert_eq!(found.0, rows[..whole.count()].iter().map(|row| row.1).collect::<Vec<_>>());
    }

    #[test]
    fn no_text_makes_a_parser_panic(
        text in "((0x)?[0-9a-f]{1,20}|[0-9]{1,21}\\.[0-9]{0,12}|-1|[ ,\n]| | |DSO:|TRACE:|CG-LBR|:\\*:|é){0,80}",
        at in 0..STRUCTURE_TEXT.len(),
    ) {
        let _ = Row::parse(&text);
        let _ = import_bytes(text.as_bytes(), Some(&TRACE), &mut Discard);
        let input = || input_of(&text);
        let (options, mut store, mut analysis) = (Options::default(), Discard, Discard);
        let mut rows = Rows::new(&options, &mut store, &mut analysis);
        prop_assert!(Classes::read(&mut input(), &mut rows).is_ok() && CallPaths::read(&mut input(), &mut rows).is_ok());
        let damaged = format!("{}{text}{}", &STRUCTURE_TEXT[..at], &STRUCTURE_TEXT[at..]);
        if let Ok(structure) = Structure::read(&mut input_of(&damaged), &mut String::new()) {
            structure.statements(&[0x10, 0x20, u64::MAX]).into_iter().flatten().for_each(|node| _ = structure::place(node));
        }
    }
}
