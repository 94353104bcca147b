use super::*;
use memlens_rows::UseKind;
use proptest::prelude::*;

const TENSOR: u64 = 256 << 10;
const TENSORS: u64 = 512;

fn planned(uses: Vec<FileUse>) -> Option<ReadPlan> {
    let file = PlannedFile { bytes: TENSORS * TENSOR, ..PlannedFile::default() };
    let files = vec![(file, uses)];
    draft(Recording { files, ..Recording::default() })
}

/// Each tensor waits 3 ms and computes for 1 ms, and only its first page faults. Three more passes
/// of 128 ms are seen only in samples.
fn scattered() -> ReadPlan {
    let at = |kind, ms: f64, n: u64, bytes, wait_ns| FileUse {
        kind,
        time_ns: (ms * 1e6) as i64,
        offset: n * 389 % TENSORS * TENSOR,
        bytes,
        wait_ns,
    };
    let first = (0..TENSORS).flat_map(|n| {
        [
            at(UseKind::Fault, 4.0 * n as f64, n, 1, 3_000_000),
            at(UseKind::Readahead, 4.0 * n as f64, n, TENSOR, 0),
        ]
    });
    let later =
        (0..3 * TENSORS).step_by(7).map(|n| at(UseKind::Access, 2048.0 + n as f64 / 4.0, n, 1, 0));
    planned(first.chain(later).collect()).unwrap()
}

#[test]
fn the_steps_follow_the_faults_and_include_what_readahead_hid() {
    for (n, step) in (0..).zip(&scattered().steps) {
        assert_eq!(
            (step.offset, step.bytes, step.due_ms.round()),
            (n * 389 % TENSORS * TENSOR, TENSOR, n as f64)
        );
    }
}

#[test]
fn a_populated_mapping_is_in_the_files_order_unless_later_passes_fault() {
    let at = |kind, time_ns, offset, bytes| FileUse { kind, time_ns, offset, bytes, wait_ns: 0 };
    let mut uses = vec![at(UseKind::Readahead, 0, 0, TENSORS * TENSOR)];
    let steps = planned(uses.clone()).unwrap().steps;
    assert!(size(&steps) == TENSORS * TENSOR && steps.is_sorted_by_key(|step| step.offset));

    // Backwards: half a pass, then a whole one.
    let tensors = (0..TENSORS).rev().step_by(2).chain((0..TENSORS).rev());
    uses.extend(
        (1..).zip(tensors).map(|(ms, n)| at(UseKind::Fault, ms * 2_000_000, n * TENSOR, 1)),
    );
    let steps = planned(uses).unwrap().steps;
    let turns = steps.windows(2).filter(|pair| pair[0].offset < pair[1].offset).count();
    assert!(size(&steps) == TENSORS * TENSOR && turns <= 2, "{steps:?}");
}

#[test]
fn a_file_that_is_read_backwards_has_few_steps() {
    let read = |n: u64| FileUse {
        kind: UseKind::Read,
        time_ns: n as i64 * 1000,
        offset: TENSORS * TENSOR - (n + 1) * 4096,
        bytes: 4096,
        wait_ns: 0,
    };
    let steps = planned((0..1024).map(read).collect()).unwrap().steps;
    let places: Vec<_> = steps.iter().map(|step| (step.offset >> 20, step.bytes >> 20)).collect();
    assert_eq!(places, [(127, 1), (126, 1), (125, 1), (124, 1)]);
}

#[test]
fn small_reads_get_small_steps_and_one_pass_shows_no_second() {
    let offset = |n: u64| n * 389 % 2048 * (64 << 10) + 8192;
    for kind in [UseKind::Read, UseKind::Fault] {
        let at = |n| FileUse { kind, time_ns: n as i64, offset: offset(n), bytes: 99, wait_ns: 0 };
        let plan = planned((0..2048).map(at).collect()).unwrap();
        assert_eq!((plan.repeats_from, plan.token_ms), (0, None));
        assert_eq!(size(&plan.steps), 2048 * if kind == UseKind::Read { 4096 } else { 65536 });
    }
}

#[test]
fn major_faults_alone_show_how_long_the_run_waited() {
    let fault = |n: u64| FileUse {
        kind: UseKind::Fault,
        time_ns: n as i64 * 4_000_000,
        offset: n * 389 % TENSORS * TENSOR,
        bytes: 1,
        wait_ns: 3_000_000,
    };
    let plan = planned((0..2 * TENSORS).map(fault).collect()).unwrap();
    assert_eq!((plan.wait_ms_per_byte * TENSOR as f64).round(), 3.0);
}

#[test]
fn the_tracers_share_of_the_time_is_left_out_of_a_prediction() {
    let mut plan = scattered();
    speed_up(&mut plan, untraced_share(400, 1000.0, 100.0));
    let [_, with, _] = scores(&plan, 1e15);
    assert_eq!([with.prefill_ms, with.token_ms].map(|ms| ms.unwrap().round()), [256.0, 64.0]);
    assert_eq!(untraced_share(2000, 1000.0, 0.0), 1.0);
}

#[test]
fn a_budget_keeps_what_fits_and_streams_the_rest() {
    let mut plan = scattered();
    fit(&mut plan, Some(100 << 20), Some(8 << 20)).unwrap();
    let kept = size(plan.steps.iter().filter(|step| step.resident));
    let room = ReadPlan::room(100 << 20, 0) - (8 << 20);
    assert!(kept <= room && kept + 2 * TENSOR > room);

    // A tensor takes 2 ms to read.
    let [without, with, bound] = scores(&plan, TENSOR as f64 * 500.0);
    let near = |found: Option<f64>, expected: f64| (found.unwrap() / expected - 1.0).abs() < 0.02;
    assert!(
        near(without.token_ms, 128.0 + 3.0 * 512.0) && near(without.prefill_ms, 2048.0),
        "{without:?}"
    );
    assert!(
        near(with.token_ms, 2.0 * (TENSORS - kept / TENSOR) as f64)
            && near(with.prefill_ms, 1024.0),
        "{with:?}"
    );
    assert_eq!(bound.token_bytes, Some(28 << 20));
    assert!(fit(&mut plan, Some(1 << 20), None).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn steps_lie_in_the_file_without_overlap_and_cover_every_fault(
        mut events in prop::collection::vec((0..1i64 << 30, 0..4usize, 0..140u64 << 20, 1..4u64 << 20, 0..1u64 << 22), 0..60),
    ) {
        events.sort_unstable();
        let kinds = [UseKind::Fault, UseKind::Read, UseKind::Readahead, UseKind::Access];
        let uses: Vec<_> = events.iter().map(|&(time_ns, kind, offset, bytes, wait_ns)| FileUse { kind: kinds[kind], time_ns, offset, bytes, wait_ns }).collect();
        let mut steps = planned(uses.clone()).map_or(Vec::new(), |it| it.steps);
        prop_assert!(steps.is_sorted_by(|a, b| a.due_ms <= b.due_ms));
        steps.sort_by_key(|step| step.offset);
        prop_assert!(steps.is_sorted_by(|a, b| a.offset + a.bytes <= b.offset));
        prop_assert!(steps.iter().all(|step| step.offset + step.bytes <= TENSORS * TENSOR));
        for fault in uses.iter().filter(|it| it.kind == UseKind::Fault && it.offset < TENSORS * TENSOR) {
            prop_assert!(steps.iter().any(|step| (step.offset..step.offset + step.bytes).contains(&fault.offset)));
        }
    }
}
