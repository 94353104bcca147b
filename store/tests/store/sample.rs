//! A small run with a row in every table.

use memlens_rows::*;
use memlens_store::sql::Session;
use memlens_store::{Catalog, RunId, RunWriter, Store};
use tempfile::TempDir;

pub const TEXT: &str = "// it's \0 é\nsum += v[i];\n";
pub const MAIN: FileId = FileId(0);
pub const HEADER: FileId = FileId(1);

/// The quote and the space in its name must not reach SQL unescaped.
pub fn empty_store() -> (TempDir, Store) {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::at(directory.path().join("it's a store"));
    (directory, store)
}

pub fn add_run(store: &Store, name: &str) -> RunId {
    writer(store).finish(info(name)).unwrap().id
}

pub fn info(name: &str) -> RunInfo {
    RunInfo {
        fleet_id: None,
        name: Some(name.into()),
        source: "trace".into(),
        command: vec!["./app".into(), "a b".into()],
        started_unix_ns: 86_400_000_000_000,
        wall_ns: Some(5000),
        exit_code: Some(3),
        machine: serde_json::json!({"l1": 32768}),
        ..RunInfo::default()
    }
}

pub fn chase() -> Measures {
    let mut measures = Measures {
        counts: Some(Counts { loads: 100, stores: 1 }),
        pattern: Some(Pattern::Chase),
        stride: Some(-64),
        footprint_bytes: Some(6400),
        l1_misses: Some(90),
        l2_misses: Some(80),
        llc_misses: Some(70),
        tlb_misses: Some(60),
        time_ns: Some(900),
        cost_ns: Some(800),
        samples: 3,
        ..Measures::default()
    };
    measures.detail.finding = Some(Finding::PointerChase);
    measures
}

fn unknown() -> Measures {
    Measures { counts: Some(Counts { loads: 7, stores: 0 }), ..Measures::default() }
}

/// The chase is inlined from line 40 of a header into line 2 of the project's file.
pub fn lines(file: FileId, line: u32, function: &str) -> Vec<LineMeasures> {
    let (file, line, function) = (Some(file), Some(line), Some(function.into()));
    vec![
        LineMeasures {
            file: None,
            line: None,
            function: None,
            module: ModuleId(1),
            measures: unknown(),
        },
        LineMeasures { file, line, function, module: ModuleId(0), measures: chase() },
    ]
}

pub fn locations() -> Vec<Location> {
    let frame = |function: &str, file, line| Frame {
        function: Some(function.into()),
        file: Some(file),
        line: Some(line),
        column: None,
    };
    let frames = vec![frame("at", HEADER, 40), frame("main", MAIN, 2)];
    vec![
        Location {
            id: LocationId(0),
            module: ModuleId(0),
            function: Some("main".into()),
            function_file: None,
            frames,
        },
        Location {
            id: LocationId(1),
            module: ModuleId(1),
            function: None,
            function_file: None,
            frames: Vec::new(),
        },
    ]
}

pub fn sites() -> Vec<Site> {
    let site = |id, measures: Measures| Site {
        id: SiteId(id),
        module: ModuleId(id),
        ip: ModuleAddress(0x1000 + u64::from(id)),
        instruction: "mov rax, [rax]".into(),
        location: LocationId(id),
        loads: measures.loads().unwrap(),
        stores: measures.stores().unwrap(),
        basis: Basis::Exact,
    };
    vec![site(0, chase()), site(1, unknown())]
}

fn bursts() -> Vec<Burst> {
    use AccessKind::*;
    let access = |&(addr, kind): &(u64, _)| Access {
        addr: RuntimeAddress(addr),
        site: SiteId(0),
        size: 8,
        kind,
        operand: 0,
    };
    let burst = |id, weight, accesses: &[_]| Burst {
        id,
        pid: 10,
        thread: 10 + id,
        cpu: None,
        time_ns: Some(u64::from(id) * 1000),
        weight,
        accesses: accesses.iter().map(access).collect(),
    };
    vec![
        burst(0, 2.5, &[(4096, Load), (9999, Prefetch), (4032, Store)]),
        burst(1, 96.0, &[(64, Load)]),
    ]
}

pub fn writer(store: &Store) -> RunWriter {
    let module = |id, path: &str| Module {
        id: ModuleId(id),
        path: path.into(),
        build_id: None,
        has_lines: id == 0,
    };
    let file = |id, path: &str, text: Option<&str>| SourceFile {
        id,
        path: path.into(),
        is_project: text.is_some(),
        text: text.map(Into::into),
    };
    let function = Some("main".into());
    let mut writer = RunWriter::create(store).unwrap();
    for batch in [
        Batch::Bursts(&bursts()),
        Batch::Modules(&[module(0, "/p/app"), module(1, "/lib/libc.so.6")]),
        Batch::Files(&[
            file(MAIN, "/p/main.cc", Some(TEXT)),
            file(HEADER, "/usr/include/vector", None),
        ]),
        Batch::Locations(&locations()),
        Batch::Sites(&sites()),
        Batch::Threads(&[Thread { pid: 10, thread: 11, loads: Some(96), ..Thread::default() }]),
        Batch::Stats(&[StatCount { name: Stat::LostSamples, value: 2 }]),
        Batch::SiteMeasures(&[SiteMeasures { site: SiteId(0), measures: chase() }]),
        Batch::Lines(&lines(HEADER, 40, "at")),
        Batch::ProjectLines(&lines(MAIN, 2, "main")),
        Batch::Functions(&[FunctionMeasures {
            file: None,
            function,
            module: ModuleId(0),
            measures: chase(),
        }]),
    ] {
        writer.accept(batch).unwrap();
    }
    writer
}

/// Over all runs of the store.
pub fn session(store: &Store) -> Session {
    let catalog = Catalog::open(store).unwrap();
    let runs: Vec<_> = catalog.runs().unwrap().iter().map(|run| run.id).collect();
    Session::open(&catalog, &runs).unwrap()
}

/// Each row as its values with spaces between.
pub fn select(session: &Session, query: &str) -> Vec<String> {
    let answer = session.query(query).unwrap().unwrap();
    answer
        .rows()
        .map(|row| row.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "))
        .collect()
}
