use super::*;

/// Line 1 has 1,000 loads, 8 µs of cost and 20 µs of time. Thread 11 makes three quarters of the
/// loads, but has a tenth of the cost and, by the timer, two fifths of the time. Line 2 has no samples.
fn slice(filter: Filter) -> Slice {
    let line = |line, loads| LineMeasures {
        file: Some(FileId(0)),
        line: Some(line),
        function: None,
        module: ModuleId(0),
        measures: Measures {
            counts: Some(Counts { loads, stores: 0 }),
            cost_ns: Some(loads * 8),
            time_ns: Some(loads * 20),
            footprint_bytes: Some(64),
            basis: Basis::Exact,
            ..Measures::default()
        },
    };
    let lines = vec![line(1, 1000), line(2, 7)];
    let frames = vec![Frame { function: None, file: Some(FileId(0)), line: Some(1), column: None }];
    let location = Location {
        id: LocationId(0),
        module: ModuleId(0),
        function: None,
        function_file: None,
        frames,
    };
    let source = Source::new(Vec::new(), vec![location]);
    let part = SitePart {
        stretch: Some(0),
        amount: Amount::of(&lines[0].measures),
        ..SitePart::default()
    };
    let cell = |thread, loads, cost| {
        let (accesses, cost) = (Share(loads), Share(cost));
        let cell = Cell { samples: 5, accesses, cost, time: accesses, ..Cell::default() };
        ThreadCell { cell, thread: Some((10, thread)), is_inside: filter.has_thread(10, thread) }
    };
    let sample = |thread, cpu_ns| TimeSample {
        pid: 10,
        thread,
        cpu_ns,
        stretch: Some(0),
        ..TimeSample::default()
    };
    let time_samples = vec![sample(10, 12_000.0), sample(11, 8000.0)];
    let counted =
        Thread { pid: 10, thread: 10, loads: Some(257), stores: Some(0), ..Thread::default() };
    let whole = Whole {
        table: CellTable::new(&source, Vec::new(), vec![part], &time_samples),
        functions: Vec::new(),
        threads: vec![counted],
        objects: Vec::new(),
        source,
        lines,
        time_samples,
    };
    Slice::new(
        whole,
        &[cell(10, 0.25, 0.9), cell(11, 0.75, 0.1)],
        Faults::default(),
        filter.clone(),
    )
}

#[test]
fn each_figure_of_a_line_has_its_own_share() {
    let slice = slice(Filter { threads: vec![11], ..Filter::default() });
    let [LineMeasures { measures, .. }] = &slice.lines()[..] else { panic!("one line") };
    assert_eq!(
        (measures.accesses(), measures.cost_ns, measures.time_ns),
        (750, Some(800), Some(8000))
    );
    assert_eq!(
        (measures.basis, measures.footprint_bytes, measures.samples),
        (Basis::Sampled, None, 5)
    );
    assert_eq!(slice.unplaced().loads, 7);
}

#[test]
fn threads_keep_their_own_counts_and_share_the_cost() {
    let slice = slice(Filter::default());
    let figures = |Task { totals, is_counted, .. }: &Task| {
        (totals.loads, totals.cost_ns, totals.time_ns, *is_counted)
    };
    let threads: Vec<_> = slice.threads().iter().map(figures).collect();
    assert_eq!(
        threads,
        [(257, Some(7200), Some(12_000), true), (750, Some(800), Some(8000), false)]
    );
    let processes: Vec<_> = slice.processes().iter().map(figures).collect();
    assert_eq!(processes, [(1007, Some(8000), Some(20_000), false)]);
}
