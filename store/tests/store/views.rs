//! What was written is what the views and the typed reads give.

use crate::sample::{self, add_run, empty_store, select, session};
use memlens_rows::*;
use memlens_store::sql::{Session, VIEWS};
use memlens_store::{Filter, RunFile, RunWriter, ThreadCell};

/// The rows of the sample as run 1. The committed files of old formats must give these too.
pub fn assert_shows_the_sample(session: &Session) {
    let chase = "100 1 chase -64 6400 90 80 70 60 900 800 3 sampled";
    let unknown = "7 0 NULL NULL NULL NULL NULL NULL NULL NULL NULL";
    let measures = "loads, stores, pattern, stride, footprint_bytes, l1_misses, l2_misses, \
                    llc_misses, tlb_misses, time_ns, cost_ns, samples, basis";
    let check = |columns: &str, view: &str, expected: &[&str]| {
        let query = format!("SELECT {columns} FROM {view} WHERE run = 1 ORDER BY ALL");
        assert_eq!(select(session, &query), expected, "{view}");
    };
    let run = "1 a trace ./app 'a b' 1970-01-02T00:00:00 5000 3";
    check("id, name, source, command, started_at, wall_ns, exit_code", "runs", &[run]);
    let line = format!("file, line, function, {measures}");
    let unlined = format!("NULL NULL NULL {unknown} 0 sampled");
    check(&line, "lines", &[&format!("/usr/include/vector 40 at {chase}"), &unlined]);
    check(&line, "project_lines", &[&format!("/p/main.cc 2 main {chase}"), &unlined]);
    check(
        &format!("function, module, {measures}"),
        "functions",
        &[&format!("main /p/app {chase}")],
    );
    let sites = [
        format!("0 /p/app 4096 mov rax, [rax] /usr/include/vector 40 at {chase}"),
        format!("1 /lib/libc.so.6 4097 mov rax, [rax] NULL NULL NULL {unknown} NULL exact"),
    ];
    check(&format!("site, module, ip, instruction, {line}"), "sites", &[&sites[0], &sites[1]]);
    check("site, depth, file, line", "frames", &["0 0 /usr/include/vector 40", "0 1 /p/main.cc 2"]);
    check(
        "burst, seq, pid, thread, cpu, time_ns, site, ip, addr, size, is_store, weight",
        "accesses",
        &[
            "0 0 10 10 NULL 0 0 4096 4096 8 false 2.5",
            "0 2 10 10 NULL 0 0 4096 4032 8 true 2.5",
            "1 0 10 11 NULL 1000 0 4096 64 8 false 96.0",
        ],
    );
    check("pid, thread, loads, stores", "threads", &["10 11 96 NULL"]);
    check("module, has_lines", "modules", &["/lib/libc.so.6 false", "/p/app true"]);
    check("name LIKE '%lost%', value", "stats", &["true 2"]);
}

#[test]
fn the_views_keep_runs_apart() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    add_run(&store, "b");
    let session = session(&store);
    assert_shows_the_sample(&session);
    for view in VIEWS.iter().map(|view| view.name) {
        let rows =
            |run| select(&session, &format!("SELECT count(*) FROM {view} WHERE run = {run}"));
        assert_eq!(rows(1), rows(2), "{view}");
    }
}

#[test]
fn a_session_neither_changes_runs_nor_loads_extensions() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    let session = session(&store);
    assert!(
        session.query("DELETE FROM run_1.sites").unwrap_err().to_string().contains("read-only")
    );
    let settings = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'";
    assert_eq!(select(&session, settings), ["false", "false"]);
}

#[test]
fn values_of_every_kind_are_readable() {
    let (_directory, store) = empty_store();
    add_run(&store, "a");
    let query = "SELECT sum(9223372036854775807) + 1, 1.50, [1, NULL], {a: 'x'}, MAP {1: true}, \
                 TIMESTAMPTZ '2020-01-02 03:04:05+00', 'b'::ENUM('a', 'b')";
    assert_eq!(
        select(&session(&store), query),
        ["9223372036854775808 1.50 [1, NULL] {a: x} {1: true} 2020-01-02T03:04:05Z b"]
    );
}

#[test]
fn typed_reads_give_back_the_rows() {
    let (_directory, store) = empty_store();
    let file = RunFile::open(&store, add_run(&store, "a")).unwrap();
    assert_eq!(file.sites().unwrap(), sample::sites());
    assert_eq!(file.locations().unwrap(), sample::locations());
    assert_eq!(file.sites_at(&[LocationId(0)], 1).unwrap()[0].measures, sample::chase());
    // The sample has no cells, so its bursts' weights stand in: 2 × 2.5 and 96.
    let sums = |filter| {
        let figures = |it: ThreadCell| {
            (it.thread.unwrap().1, it.is_inside, it.cell.samples, (it.cell.cost.0 * 101.0).round())
        };
        Vec::from_iter(file.cells(&filter).unwrap().into_iter().map(figures))
    };
    let (first, second) =
        ([(10, true, 2, 5.0), (11, false, 1, 96.0)], [(10, false, 2, 5.0), (11, true, 1, 96.0)]);
    assert_eq!(sums(Filter { to_ns: Some(1000), ..Filter::default() }), first);
    assert_eq!(sums(Filter { from_ns: Some(1000), ..Filter::default() }), second);
    assert_eq!(sums(Filter { threads: vec![11], pids: vec![10], ..Filter::default() }), second);
}

#[test]
fn bursts_of_any_length_survive_chunking() {
    let (_directory, store) = empty_store();
    let access =
        |addr| Access { addr, site: SiteId(0), size: 1, kind: AccessKind::Load, operand: 0 };
    let burst = |(id, length): (u32, u64)| Burst {
        id,
        pid: 1,
        thread: 1,
        cpu: None,
        time_ns: None,
        weight: 1.0,
        accesses: (0..length).map(RuntimeAddress).map(access).collect(),
    };
    let bursts: Vec<_> = (0..).zip([10_000, 0, 10_000, 130_000, 1]).map(burst).collect();
    let mut writer = RunWriter::create(&store).unwrap();
    writer.accept(Batch::Bursts(&bursts)).unwrap();
    writer.finish(RunInfo::default()).unwrap();
    let query = "SELECT burst, count(*) FROM accesses WHERE addr = seq GROUP BY ALL ORDER BY ALL";
    assert_eq!(select(&session(&store), query), ["0 10000", "2 10000", "3 130000", "4 1"]);
}

/// The writer uses a pause to compress what it has, and must then go on in the same tables.
#[test]
fn rows_on_both_sides_of_a_pause_appear_together_or_not_at_all() {
    let (_directory, store) = empty_store();
    let paused_writer = || {
        let mut writer = sample::writer(&store);
        for ids in [2..50_000, 50_000..50_002] {
            let site = |id| Site { id: SiteId(id), ..sample::sites().remove(0) };
            writer.accept(Batch::Sites(&ids.map(site).collect::<Vec<_>>())).unwrap();
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        writer
    };
    drop(paused_writer());
    paused_writer().finish_and_leak(sample::info("a")).unwrap();
    let query = "SELECT run, instruction, count(*), count(DISTINCT site) FROM sites GROUP BY ALL";
    assert_eq!(select(&session(&store), query), ["1 mov rax, [rax] 50002 50002"]);
}
