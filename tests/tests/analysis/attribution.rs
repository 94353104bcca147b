//! Whose cost it is: lines that call, callers of helpers, and the sums of cells.

use crate::{line, number};
use memlens_tests::{LspClient, Sandbox, file_uri, have_tools, mark, program};
use serde_json::{Value, json};

/// A program of `tests/programs/attribution` that has been recorded.
struct Case {
    sandbox: Sandbox,
    source: String,
    binary: String,
    cost_ns: u64,
}

impl Case {
    fn record(name: &str, flags: &[&str]) -> Self {
        let (sandbox, source) = (Sandbox::new(), format!("attribution/{name}"));
        let binary = sandbox.compile(&source, flags);
        sandbox.record(&[], &[&binary]).success();
        let cost_ns = sandbox.number("select sum(cost_ns)::bigint from project_lines");
        Self { sandbox, source, binary, cost_ns }
    }

    fn indirect_calls() -> Self {
        Self::record("indirect_calls.c", &[&program("attribution/twin.c")])
    }

    #[track_caller]
    fn line(&self, name: &str) -> Value {
        line(&self.sandbox, &self.source, name)
    }

    /// A marked line's total, as a share of the run's cost. A line with no row has none.
    fn share(&self, name: &str) -> f64 {
        let at = self.sandbox.at(&self.source, name);
        let total = self
            .sandbox
            .number(&format!("select sum(total_cost_ns)::bigint from project_lines where {at}"));
        total as f64 / self.cost_ns as f64
    }

    fn place(&self, name: &str) -> String {
        format!("{}:{}", self.source.trim_start_matches("attribution/"), mark(&self.source, name))
    }

    #[track_caller]
    fn assert_hover(&self, name: &str, parts: &[&str]) {
        let (mut client, path) = (LspClient::start(&self.sandbox), program(&self.source));
        client.open(&path);
        let hover =
            client.hover(&path, mark(&self.source, name)).unwrap_or_default().replace('\\', "");
        assert!(parts.iter().all(|part| hover.contains(part)), "{parts:?} in {name}: {hover}");
    }

    fn report(&self, options: &[&str]) -> Vec<Value> {
        report(&self.sandbox, options)
    }

    fn objects(&self) -> Vec<Value> {
        self.sandbox.sql(&format!(
            "from objects where kind = 'heap' and file = '{}'",
            program(&self.source)
        ))
    }

    /// Each is a name, and the bytes of its largest block.
    #[track_caller]
    fn assert_objects(&self, expected: &[(&str, u64)]) {
        let all = Vec::from_iter(
            self.objects().iter().map(|row| (row["name"].clone(), number(row, "largest_bytes"))),
        );
        assert!(
            expected.iter().all(|&(name, bytes)| all.contains(&(name.into(), bytes))),
            "{expected:?} in {all:?}"
        );
    }

    #[track_caller]
    fn assert_mostly_on_own_lines(&self) {
        let own = format!(
            "select sum(coalesce(cost_ns, 0) + library_cost_ns)::bigint from project_lines where file = '{}'",
            program(&self.source)
        );
        assert_near(self.sandbox.number(&own), self.cost_ns, 0.05, "the project's lines");
    }
}

fn report(sandbox: &Sandbox, options: &[&str]) -> Vec<Value> {
    let output = sandbox.memlens(&[&["report", "--format", "json"], options].concat()).success();
    serde_json::from_str(&output.stdout).expect("rows in JSON")
}

fn sum(rows: &[Value], column: &str) -> u64 {
    rows.iter().filter_map(|row| row[column].as_u64()).sum()
}

#[track_caller]
fn assert_near(found: u64, expected: u64, tolerance: f64, what: &str) {
    assert!(
        found.abs_diff(expected) as f64 <= expected as f64 * tolerance,
        "{what}: {found}, not {expected}"
    );
}

#[test]
fn a_line_has_the_cost_of_the_library_that_it_calls() {
    let case = Case::record("library_calls.c", &[]);
    let [far, near, length] = ["far", "near", "length"].map(|name| case.share(name));
    assert!(
        far + length > 0.9 && far > length && length > 0.05 && near < 0.02,
        "{far} {near} {length}"
    );
    case.assert_mostly_on_own_lines();
    case.assert_hover("far", &["Arises in memcpy", "(records: char *)"]);
    assert_eq!(case.report(&[])[0]["line"], mark(&case.source, "far"));
    let used_by = case.sandbox.memlens(&["annotate", "library_calls.c"]).success().stdout;
    assert!(used_by.contains(&format!("Used by {}", case.place("far"))), "{used_by}");
    let text = case.sandbox.memlens(&["report"]).success().stdout;
    assert!(!text.contains(".S:") && !text.contains("_dl_"), "{text}");
}

#[test]
fn a_line_that_only_calls_an_inlined_helper_has_its_cost() {
    let case = Case::record("inlined_helper.cc", &[]);
    assert!(case.share("big") > 0.95 && case.share("small") < 0.02);
    case.assert_hover("big", &["Arises in bump", "(big: Vec<long"]);
    case.assert_hover("small", &["30 M loads"]);
    case.assert_hover("helper", &[&format!("For {} in main", case.place("big"))]);
    case.assert_objects(&[("small", 2048), ("big", 256 << 20)]);
}

#[test]
fn a_cheap_caller_of_a_dear_helper_is_not_charged() {
    let case = Case::record("one_table.c", &[]);
    assert!(case.share("hot") < 0.02 && case.share("cold") > 0.9);
    let callers = case.report(&["--by", "caller"]);
    let of = |caller: &str| {
        callers.iter().find(|row| row["function"] == "get" && row["caller"] == caller).unwrap()
    };
    assert!(
        of("hot")["pattern"] == "constant" && of("cold")["pattern"] == "indirect",
        "{callers:#?}"
    );
    assert_eq!(of("cold")["line"], mark(&case.source, "cold"));
    let stacks =
        case.sandbox.memlens(&["flamegraph", "--inverted", "--format", "folded"]).success().stdout;
    let weight = |stack: &str| stack.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    assert!(
        stacks.lines().max_by_key(|it| weight(it)).unwrap().starts_with("get;cold;main;"),
        "{stacks}"
    );
    assert_eq!(stacks.lines().map(weight).sum::<u64>(), case.cost_ns);
}

#[test]
fn each_caller_of_a_helper_has_its_own_finding() {
    let case = Case::record("shared_helper.cc", &[]);
    assert_eq!(case.line("columns")["finding_kind"], "large_stride");
    let findings = |name| {
        format!("select count(*) from findings where {}", case.sandbox.at(&case.source, name))
    };
    assert_eq!(case.sandbox.number(&findings("small")), 0);
    case.assert_hover(
        "sum",
        &["stride 32 KiB · Large stride", &format!("For {} in main", case.place("rows"))],
    );
    let objects = case.objects();
    for (name, bytes, stores) in [
        ("cells", 4100 * 4100 * 8, true),
        ("weights", 4100 * 8, false),
        ("parent", 4 << 24, true),
        ("depth", 1024, false),
    ] {
        let row = objects
            .iter()
            .find(|row| row["name"] == name)
            .unwrap_or_else(|| panic!("no {name}: {objects:#?}"));
        assert_eq!(row["bytes"], bytes);
        assert!(!stores || number(row, "stores") > bytes / 8, "{row}");
    }
}

#[test]
fn what_a_method_allocates_is_not_named_after_its_result() {
    let objects = Case::record("members.cc", &[]).objects();
    let name = |blocks| objects.iter().find(|row| row["blocks"] == blocks).map(|row| &row["name"]);
    assert_eq!(
        [name(1000), name(11)],
        [Some(&"index".into()), Some(&"log".into())],
        "{objects:#?}"
    );
}

#[test]
fn large_fills_go_to_their_own_object() {
    let case = Case::record("large_fills.c", &["-O1"]);
    let objects = case.objects();
    let stores =
        |name: &str| number(objects.iter().find(|row| row["name"] == name).unwrap(), "stores");
    // The C library may fill the table with vector stores, which count once each.
    assert!(stores("weights") > 20 * stores("table"), "{objects:#?}");
}

#[test]
fn an_outlined_body_belongs_to_its_function_and_to_its_caller() {
    let case = Case::record("outlined.c", &["-fopenmp"]);
    let body = case.line("body");
    assert!(
        number(&case.line("call"), "total_cost_ns") as f64
            >= 0.95 * number(&body, "cost_ns") as f64
    );
    case.sandbox.record(&["--function", "scale"], &[&case.binary]).success();
    assert_eq!(case.line("body")["loads"], body["loads"]);
}

#[test]
fn totals_reach_through_tail_calls_recursion_and_callbacks() {
    let case = Case::indirect_calls();
    for names in [
        &["first", "tail"][..],
        &["second", "recursion", "bottom"],
        &["sort", "callback"],
        &["pointer", "pointed"],
    ] {
        let shares = Vec::from_iter(names.iter().map(|name| case.share(name)));
        assert!(
            shares.iter().all(|share| *share > 0.05 && (share / shares[0] - 1.0).abs() < 0.1),
            "{names:?}: {shares:?}"
        );
    }
    let sort = case.line("sort");
    assert!(number(&sort, "library_cost_ns") < number(&sort, "total_cost_ns") / 5, "{sort}");
}

#[test]
fn every_view_adds_up_to_the_run() {
    let case = Case::indirect_calls();
    case.assert_mostly_on_own_lines();
    for by in ["line", "function", "caller", "object", "thread", "process"] {
        assert_near(sum(&case.report(&["--by", by]), "cost_ns"), case.cost_ns, 0.01, by);
    }
    let mut threads = case.report(&["--by", "thread"]);
    threads.sort_by_key(|row| number(row, "thread"));
    let [_, chasing, cached] = &threads[..] else { panic!("{threads:?}") };
    assert!(number(cached, "cost_ns") < number(chasing, "cost_ns") / 20, "{threads:#?}");
    for by in ["line", "caller", "object"] {
        let inside = case.report(&["--by", by, "--thread", &chasing["thread"].to_string()]);
        assert_near(sum(&inside, "cost_ns"), number(chasing, "cost_ns"), 0.01, by);
    }
}

#[test]
fn functions_are_known_by_their_files_and_when_inlined() {
    let case = Case::indirect_calls();
    let files = case
        .sandbox
        .sql("select parse_filename(file) f from functions where function = 'walk' order by loads");
    assert_eq!(Vec::from_iter(files.iter().map(|row| &row["f"])), ["twin.c", "indirect_calls.c"]);
    let hops = case.line("hop")["loads"].clone();
    case.sandbox.record(&["--function", "hop"], &[&case.binary]).success();
    assert_eq!(case.line("hop")["loads"], hops);
    let refusal = case.sandbox.record(&["--function", "hopp"], &[&case.binary]);
    assert!(
        refusal.code != 0 && refusal.stdout.is_empty() && refusal.stderr.contains("`hopp`"),
        "{refusal}"
    );
}

#[test]
fn hints_lenses_and_hotspots_count_what_a_line_calls() {
    let case = Case::record("one_table.c", &[]);
    let (mut client, path) = (LspClient::start(&case.sandbox), program(&case.source));
    client.open(&path);
    let hints = client.inlay_hints(&path);
    let hint = |name| {
        hints
            .iter()
            .find(|it| it["position"]["line"] == mark(&case.source, name) - 1)
            .map(|it| it["label"].to_string())
    };
    assert!(
        hint("cold").unwrap().contains("total")
            && hint("get").unwrap().contains("indirect")
            && hint("hot").is_none(),
        "{hints:#?}"
    );
    let lenses =
        client.request("textDocument/codeLens", json!({"textDocument": {"uri": file_uri(&path)}}));
    assert_eq!(
        lenses.to_string().matches("with callees").count(),
        2,
        "`cold` and `main`: {lenses}"
    );

    let case = Case::record("library_calls.c", &[]);
    let spots = LspClient::start(&case.sandbox).execute("memlens.hotspots", json!({})).unwrap();
    let lines = [0, 1].map(|rank| spots[rank]["range"]["start"]["line"].clone());
    assert_eq!(lines, ["far", "length"].map(|name| mark(&case.source, name) - 1), "{spots}");
}

#[test]
fn another_machine_changes_what_a_line_s_callees_cost() {
    let case = Case::record("library_calls.c", &[]);
    let machine = case.sandbox.write("machine.json", r#"{"memory_latency_ns": 600}"#);
    let [own, slower] = [&[][..], &["--machine", &machine]].map(|options| case.report(options));
    assert!(
        number(&slower[0], "library_cost_ns") > number(&own[0], "library_cost_ns") / 10 * 11,
        "{}",
        slower[0]
    );
    assert_near(
        sum(&slower, "library_cost_ns"),
        sum(&slower, "cost_ns"),
        0.1,
        "the libraries' cost",
    );
}

#[test]
fn two_recordings_of_one_program_do_not_differ() {
    let case = Case::record("library_calls.c", &[]);
    case.sandbox.record(&[], &[&case.binary]).success();
    let text = case.sandbox.memlens(&["diff", "1", "2"]).success().stdout;
    assert!(text.contains("No line's work changed"), "{text}");
}

#[test]
fn rust_s_collections_are_charged_to_their_user() {
    let case = Case::record("collections.rs", &[]);
    case.assert_mostly_on_own_lines();
    assert!(case.share("sort") > 0.1 && case.share("count") > 0.1);
    case.assert_hover("sort", &["Arises in ", "sort"]);
    case.assert_objects(&[("left", 70_000), ("right", 90_000)]);
    let text = case.sandbox.memlens(&["report", "--by", "function"]).success().stdout;
    assert!(!text.contains("<T") && !text.contains("/rustc/"), "{text}");
}

#[test]
fn go_s_heap_is_known_by_line_and_its_collector_is_charged_to_what_allocates() {
    if !have_tools(&["go"]) {
        return;
    }
    let case = Case::record("heap.go", &[]);
    let objects = case.objects();
    let at = |name| {
        Vec::from_iter(
            objects.iter().filter(|row| row["line"] == mark(&case.source, name)).cloned(),
        )
    };
    // A small block is missed if its goroutine is set aside in the allocator.
    assert_near(sum(&at("nodes"), "bytes"), 128 << 20, 0.001, "nodes");
    assert_near(sum(&at("index"), "bytes"), 16 << 20, 0.001, "index");
    case.assert_objects(&[("left", 8 << 20), ("right", 4 << 20)]);
    assert!(
        objects.iter().any(|row| row["name"] == "ages" && number(row, "bytes") > 1 << 20),
        "{objects:#?}"
    );
    case.assert_hover("chase", &[&format!("allocated at {}", case.place("nodes"))]);
    case.assert_mostly_on_own_lines();
}

#[test]
fn a_phase_has_the_time_that_was_measured_in_it() {
    let sandbox = Sandbox::new();
    let (layers, weights) = (sandbox.compile("layers.c", &[]), sandbox.path("weights"));
    sandbox.run(&[&layers, "--make", &weights, "256"]).success();
    sandbox.record(&[], &[&layers, &weights]).success();
    let [prefill, decode] =
        ["Prefill", "Decode"].map(|phase| report(&sandbox, &["--phase", phase]));
    // Prefill has half the loads of Decode, but twice its multiplications.
    assert_near(2 * sum(&prefill, "loads"), sum(&decode, "loads"), 0.3, "loads");
    assert!(sum(&prefill, "time_ns") > sum(&decode, "time_ns"), "{prefill:#?} {decode:#?}");
    let whole = report(&sandbox, &[]);
    assert_near(
        sum(&prefill, "time_ns") + sum(&decode, "time_ns"),
        sum(&whole, "time_ns"),
        0.03,
        "time",
    );
}
