//! Random instruction sequences must do the same translated as natively, and the tracer must report
//! the accesses that single-stepping the native run shows.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod generator;
mod hooks;
mod program;
mod stepper;

use memlens_rows::{Access, AccessKind, Stat, TOUCH_SITE_SHIFT};
use memlens_tracer::{Mode, Observer, Options, Period, Target, Trace, trace};
use program::Program;
use std::collections::BTreeMap;
use std::sync::Mutex;

/// An access as `(instruction, address, bytes, is a store)`.
type Seen = (u64, u64, u64, bool);

#[derive(Default)]
struct Log(Mutex<Vec<u64>>);

impl Observer for Log {
    fn stream(&self, piece: memlens_rows::StreamPiece<'_>) {
        if piece.window.is_none() {
            self.0.lock().unwrap().extend_from_slice(piece.touches);
        }
    }
}

struct Outcome {
    trace: Trace,
    /// Each instruction, and the line that it touched.
    stream: Vec<(u64, u64)>,
    state: Vec<u8>,
}

fn traced(program: &Program, mode: Mode, period: Option<u64>, burst: u32) -> Outcome {
    let target = Target::Command(vec![program.path.clone().into()]);
    let options = Options { period: Period::Loads(period), burst, ..Options::new(target, mode) };
    let log = Log::default();
    let trace = trace(&options, &log, &mut |_| {}).unwrap();
    assert_eq!((trace.exit_code, &trace.warnings[..]), (Some(0), &[][..]), "{program} in {mode:?}");
    let unpack = |touch: u64| {
        let site = &trace.instructions[(touch >> TOUCH_SITE_SHIFT) as usize];
        (site.place.offset.0, touch % (1 << TOUCH_SITE_SHIFT))
    };
    let stream = log.0.into_inner().unwrap().into_iter().map(unpack);
    let stream = stream.filter(|(at, _)| program.body.contains(at)).collect();
    Outcome { trace, stream, state: program.take_final_state() }
}

fn in_body(program: &Program, trace: &Trace, accesses: &[Access]) -> Vec<Seen> {
    let seen = |access: &Access| {
        let at = trace.instructions[access.site.index()].place.offset.0;
        (at, access.addr.0, access.size.into(), access.kind == AccessKind::Store)
    };
    let real = accesses.iter().filter(|access| access.kind != AccessKind::Prefetch).map(seen);
    real.filter(|seen| program.body.contains(&seen.0)).collect()
}

fn touches(accesses: &[Seen]) -> Vec<(u64, u64)> {
    let lines = |&(at, address, bytes, _): &Seen| {
        (address / 64..=(address + bytes - 1) / 64).map(move |line| (at, line))
    };
    accesses.iter().flat_map(lines).collect()
}

/// For each instruction and line that it touches, its misses in a small direct-mapped cache.
fn effects(touches: &[(u64, u64)]) -> BTreeMap<(u64, u64), u32> {
    let (mut cache, mut effects) = ([0; 64], BTreeMap::new());
    for &(at, line) in touches {
        let missed = std::mem::replace(&mut cache[line as usize % 64], line) != line;
        *effects.entry((at, line)).or_default() += u32::from(missed);
    }
    effects
}

/// Executions, loads and stores by instruction.
fn counts(program: &Program, trace: &Trace) -> BTreeMap<u64, [u64; 3]> {
    let ran = trace
        .instructions
        .iter()
        .filter(|each| each.executions > 0 && program.body.contains(&each.place.offset.0));
    ran.map(|each| (each.place.offset.0, [each.executions, each.loads, each.stores])).collect()
}

fn first_difference<T: PartialEq>(
    left: impl IntoIterator<Item = T>,
    right: impl IntoIterator<Item = T>,
) -> Option<(usize, Option<T>, Option<T>)> {
    let (mut left, mut right) = (left.into_iter(), right.into_iter());
    let pairs = (0..).map(|index| (index, left.next(), right.next()));
    pairs
        .take_while(|(_, left, right)| left.is_some() || right.is_some())
        .find(|(_, left, right)| left != right)
}

fn matches_single_stepping(seed: u64) {
    let program = Program::new(seed, 12, 0);
    let expected = stepper::run(&program);
    let state = program.take_final_state();
    // The first has one burst of everything.
    for (mode, period, burst) in [
        (Mode::Exact, Some(1), 1 << 20),
        (Mode::Counting, None, 20),
        (Mode::Counting, Some(50), 20),
    ] {
        let Outcome { trace, stream, state: translated } = traced(&program, mode, period, burst);
        assert_eq!(first_difference(&state, &translated), None, "state of {program} in {mode:?}");
        let counted = counts(&program, &trace);
        assert_eq!(
            first_difference(&expected.counts, &counted),
            None,
            "counts of {program} in {mode:?}"
        );
        let mut bursts =
            trace.bursts.iter().map(|burst| in_body(&program, &trace, &burst.accesses));
        if mode == Mode::Exact {
            assert_eq!(
                first_difference(&expected.accesses, &bursts.next().unwrap()),
                None,
                "accesses of {program}"
            );
            assert_eq!(
                first_difference(effects(&touches(&expected.accesses)), effects(&stream)),
                None,
                "stream of {program}"
            );
        }
        for burst in bursts.filter(|burst| !burst.is_empty()) {
            assert!(
                expected.accesses.windows(burst.len()).any(|window| window == burst),
                "a burst of {program}"
            );
        }
    }
}

/// A timer takes the thread out of the cache at whatever position it is in.
fn survives_signals(seed: u64) {
    let (mode, rounds) =
        if seed.is_multiple_of(3) { (Mode::Exact, 10_000) } else { (Mode::Counting, 100_000) };
    let calm = Program::new(seed, rounds, 0);
    assert!(std::process::Command::new(&calm.path).status().unwrap().success(), "{calm}");
    let state = calm.take_final_state();
    let expected = counts(&calm, &traced(&calm, Mode::Counting, None, 20).trace);
    let stormy = Program::new(seed, rounds, 150);
    let Outcome { trace, state: translated, .. } = traced(&stormy, mode, None, 500);
    assert_eq!(first_difference(&state, &translated), None, "state of {stormy}");
    assert_eq!(first_difference(&expected, &counts(&stormy, &trace)), None, "counts of {stormy}");
    assert_eq!(trace.stats.get(&Stat::DamagedLogs), None, "{stormy}");
    let handled = trace.instructions.iter().find(|each| each.place.offset.0 == stormy.handler);
    assert!(handled.is_some_and(|handler| handler.executions > 0), "{stormy} got no signal");
}

/// One test, because a process holds one recording at a time.
#[test]
fn random_programs_run_and_count_as_they_do_natively() {
    let seeds = std::env::var("MEMLENS_SEEDS").map_or(48, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(matches_single_stepping);
    (0..seeds / 2).for_each(survives_signals);
    (0..seeds / 6).for_each(hooks::report_each_execution);
}
