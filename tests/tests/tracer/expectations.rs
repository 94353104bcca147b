//! What a program says that a tracer must have seen of it.

use memlens_tests::{Output, Sandbox, mark, program};
use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct MarkedLine {
    source: String,
    name: String,
}

/// Counts are loads, then stores.
#[derive(Debug, Default)]
pub struct Expectations {
    counts: BTreeMap<MarkedLine, [u64; 2]>,
    generated: Option<[u64; 2]>,
    addresses: Vec<(MarkedLine, Range<u64>)>,
}

impl Expectations {
    /// Reads what the last run stated, and clears it for the next.
    pub fn take(sandbox: &Sandbox) -> Self {
        let path = sandbox.path("expectations");
        let text = fs::read_to_string(&path).expect("the program states expectations");
        fs::remove_file(path).unwrap();
        let mut all = Self::default();
        for statement in text.lines() {
            let [kind, file, name, a, b] = statement.split(' ').collect::<Vec<_>>()[..] else {
                panic!("malformed expectation `{statement}`");
            };
            let line = MarkedLine { source: format!("tracer/{file}"), name: name.into() };
            let [a, b] = [a, b].map(|number| number.parse::<u64>().unwrap());
            let add = |sum: &mut [u64; 2]| *sum = [sum[0] + a, sum[1] + b];
            match kind {
                "counts" => add(all.counts.entry(line).or_default()),
                "generated" => add(all.generated.get_or_insert_default()),
                "within" => all.addresses.push((line, a..a + b)),
                _ => panic!("unknown expectation `{statement}`"),
            }
        }
        all
    }

    /// Compares with the latest run in the store, and reports all differences at once.
    pub fn check(&self, sandbox: &Sandbox, recorded: &Output) {
        let differences =
            [self.wrong_counts(sandbox), self.wrong_addresses(sandbox)].concat().join("\n");
        assert!(differences.is_empty(), "{differences}\nafter {recorded}");
    }

    fn wrong_counts(&self, sandbox: &Sandbox) -> Vec<String> {
        let rows = sandbox.sql(
            "select file, line, loads, stores from lines where file like '%/programs/tracer/%'
             union all select null, null, loads, stores from sites
             where (module like '[%' or module like '%memfd:%') and module <> '[vdso]'",
        );
        let counted = |file: Option<&str>, line: Option<u64>| {
            let here = |row: &&serde_json::Value| {
                row["file"].as_str() == file && row["line"].as_u64() == line
            };
            ["loads", "stores"].map(|column| {
                rows.iter().filter(here).map(|row| row[column].as_u64().unwrap()).sum::<u64>()
            })
        };
        let marked = self.counts.iter().map(|(MarkedLine { source, name }, &expected)| {
            let line = mark(source, name);
            let counted = counted(Some(&program(source)), Some(line.into()));
            (format!("{source}:{line} @{name}"), expected, counted)
        });
        let generated =
            self.generated.map(|expected| ("generated code".into(), expected, counted(None, None)));
        marked
            .chain(generated)
            .filter(|(_, expected, counted)| expected != counted)
            .map(|(place, expected, counted)| {
                format!("{place}: [loads, stores] should be {expected:?}, but are {counted:?}")
            })
            .collect()
    }

    fn wrong_addresses(&self, sandbox: &Sandbox) -> Vec<String> {
        let wrong = |(MarkedLine { source, name }, expected): &(MarkedLine, Range<u64>)| {
            let sampled = sampled_range(sandbox, source, name);
            let inside =
                |range: &Range<u64>| range.start >= expected.start && range.end <= expected.end;
            (!sampled.as_ref().is_some_and(inside)).then(|| {
                format!("{source} @{name}: should lie in {expected:x?}, but spans {sampled:x?}")
            })
        };
        self.addresses.iter().filter_map(wrong).collect()
    }
}

/// From the lowest to the highest byte that a marked line's sampled accesses touch.
pub fn sampled_range(sandbox: &Sandbox, source: &str, name: &str) -> Option<Range<u64>> {
    let rows = sandbox.sql(&format!(
        "select min(addr)::ubigint as low, max(addr + size)::ubigint as high from accesses
         where site in (select site from sites where {})",
        sandbox.at(source, name)
    ));
    Some(rows[0]["low"].as_u64()?..rows[0]["high"].as_u64()?)
}
