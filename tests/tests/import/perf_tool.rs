//! What the real perf records here, which needs no hardware counters.

use crate::common::table;
use memlens_tests::{Sandbox, have_tools, mark, skip_unavoidable};
use serde_json::json;

const SOURCE: &str = "perf/pages.c";
const PAGES: u64 = 300;
const RECORD: &str = "perf record -q -N --no-bpf-event";

fn shell(sandbox: &Sandbox, script: &str) -> String {
    sandbox.run(&["sh", "-ec", script]).success().stdout
}

fn built() -> Option<Sandbox> {
    if !have_tools(&["perf"]) {
        return None;
    }
    let sandbox = Sandbox::new();
    if sandbox.run(&["sh", "-c", &format!("{RECORD} -e page-faults:u -o probe true")]).code != 0 {
        skip_unavoidable("perf_event is not allowed");
        return None;
    }
    sandbox.compile(SOURCE, &["-O0"]);
    Some(sandbox)
}

fn faults_at_touch(sandbox: &Sandbox) -> serde_json::Value {
    let at = sandbox.at(SOURCE, "touch");
    table(
        sandbox,
        &format!(
            "select count(*), count(distinct addr), max(addr) - min(addr) from faults where {at}"
        ),
    )
}

#[test]
fn faults_come_with_their_lines_files_and_callers_in_every_container() {
    let Some(sandbox) = built() else { return };
    let record = format!("{RECORD} -e page-faults:u -c 1 -d -g");
    shell(
        &sandbox,
        &format!(
            "{record} -o plain ./pages; {record} -z -o packed ./pages; {record} --threads -o folder ./pages
             {record} -z -o - ./pages | gzip >piped; perf script -i plain -F +addr >text"
        ),
    );
    let listed = shell(&sandbox, "perf script -i plain -G -F time").lines().count() as u64;
    for file in ["text", "packed", "folder", "piped", "plain"] {
        sandbox.memlens(&["import", file]).success();
        assert_eq!(
            faults_at_touch(&sandbox),
            json!([[PAGES, PAGES, (PAGES - 1) * 4096]]),
            "{file}"
        );
        let query =
            "select samples, line, loads from contexts where path like '%main > prepare > touch'";
        assert_eq!(table(&sandbox, query), json!([[PAGES, mark(SOURCE, "call"), null]]), "{file}");
    }
    assert_eq!(sandbox.number("select count(*) from faults"), listed);
    let query =
        format!("select path, file_offset from faults where {}", sandbox.at(SOURCE, "file"));
    assert_eq!(table(&sandbox, &query), json!([[sandbox.path("pages"), 4096 + 5]]));
    let report = sandbox.memlens(&["report", "--limit=1"]).success().stdout;
    assert!(
        report.contains(&format!("pages.c:{}", mark(SOURCE, "touch"))) && report.contains("300"),
        "{report}"
    );
}

#[test]
fn a_binary_is_used_wherever_it_is_and_only_if_it_is_the_same_build() {
    let Some(sandbox) = built() else { return };
    shell(
        &sandbox,
        &format!(
            "{RECORD} -e page-faults:u -c 1 -d -o data ./pages; perf script -i data -F +addr >text; mv pages kept"
        ),
    );
    sandbox.compile(SOURCE, &["-O2"]);
    for file in ["data", "text"] {
        let output = sandbox.memlens(&["import", file]).success();
        assert!(output.stderr.contains("is not the build that was profiled"), "{output}");
        assert_eq!(faults_at_touch(&sandbox)[0][0], 0, "{file}");
        sandbox.memlens(&["import", file, "--binary", "kept"]).success();
        assert_eq!(faults_at_touch(&sandbox)[0][0], PAGES, "{file}");
    }
}

#[test]
fn clock_samples_give_each_function_the_time_that_perf_gives_it() {
    let Some(sandbox) = built() else { return };
    let script = format!(
        "{RECORD} -e cpu-clock:u -c 200000 -o data ./pages 2000; perf script -i data | tee text"
    );
    let in_sweep = shell(&sandbox, &script).matches(" sweep+0x").count() as u64;
    assert!(in_sweep > 0);
    for file in ["data", "text"] {
        sandbox.memlens(&["import", file]).success();
        let query = "select time_ns, loads, cost_ns from functions where function = 'sweep'";
        assert_eq!(table(&sandbox, query), json!([[in_sweep * 200_000, null, null]]), "{file}");
    }
}

#[test]
fn any_choice_of_fields_gives_the_same_places() {
    let Some(sandbox) = built() else { return };
    shell(&sandbox, &format!("{RECORD} -e page-faults:u -c 1 -d -o data ./pages"));
    let at = sandbox.at(SOURCE, "touch");
    for (fields, query) in [
        (
            "tid,addr,ip,sym,dso",
            format!("select count(distinct addr) from accesses join sites using (site) where {at}"),
        ),
        ("comm,tid,ip,sym,dso", format!("select sum(value)::bigint from events where {at}")),
    ] {
        shell(&sandbox, &format!("perf script -i data -F {fields} >text"));
        sandbox.memlens(&["import", "text"]).success();
        assert_eq!(sandbox.number(&query), PAGES, "{fields}");
    }
}

#[test]
fn the_other_events_of_a_sampled_group_count_as_perf_counts_them() {
    let Some(sandbox) = built() else { return };
    let script = format!(
        "{RECORD} -e '{{page-faults,minor-faults}}:Su' -c 7 -o data ./pages
         perf script -i data -F event,period | awk '/minor/ {{ sum += $1 }} END {{ print sum }}'"
    );
    let printed: u64 = shell(&sandbox, &script).trim().parse().unwrap();
    sandbox.memlens(&["import", "data"]).success();
    assert_eq!(sandbox.number("select value::bigint from metrics where name ^@ 'minor'"), printed);
}
