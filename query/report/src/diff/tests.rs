use super::*;
use memlens_rows::Counts;
use proptest::prelude::*;

/// Each file's lines are separated by `|`. Every line runs, and is in the function `f`.
fn profile(files: &[(&str, &str)]) -> Profile {
    let mut profile = Profile::default();
    for (at, (path, text)) in files.iter().enumerate() {
        let lines: Vec<String> = text.split('|').map(Into::into).collect();
        let entry = |line| Entry {
            place: Some((at, line)),
            function: Some("f".into()),
            ..Entry::default()
        };
        profile.lines.extend((1..=lines.len() as u32).map(entry));
        profile.sources.push(Source { path: path.to_string(), lines });
    }
    profile
}

/// For each later line, then each removed one: its earlier file and line, and the edit's initial.
fn origins(old: &[(&str, &str)], new: &[(&str, &str)]) -> String {
    let profiles = [profile(old), profile(new)];
    let diff = Diff::new(profiles.each_ref());
    let origin = |&pair: &Pair<'_>| {
        let place = pair.0[0].and_then(|entry| entry.place);
        place.map_or(String::new(), |(file, line)| format!("{file}:{line}")) + &diff.edit(pair)[..1]
    };
    diff.lines.iter().map(origin).collect::<Vec<_>>().join(" ")
}

#[test]
fn lines_are_followed_through_edits_and_swaps() {
    let old = [("a.c", "top|s += p[i];|mid|gone|end")];
    assert_eq!(
        origins(&old, &[("a.c", "new|top|s += p[i] * 2;|mid|end")]),
        "a 0:1m 0:2e 0:3m 0:5k 0:4r"
    );
    let old = [("a.c", "top|for y|for x|load")];
    assert_eq!(origins(&old, &[("a.c", "top|for x|for y|load")]), "0:1k 0:3m 0:2m 0:4k");
}

#[test]
fn files_are_followed_through_moves_and_renames() {
    let old = [("/ci/1/a/mod.rs", "x"), ("/ci/1/b/mod.rs", "x"), ("/ci/1/old.rs", "p|q|r = 1")];
    let new = [("/pr/new.rs", "p|q|r = 2"), ("/pr/b/mod.rs", "x"), ("/pr/a/mod.rs", "x")];
    assert_eq!(origins(&old, &new), "2:1k 2:2k 2:3e 1:1k 0:1k");
    assert_eq!(origins(&[("a.c", "p|q")], &[("b.c", "r|s")]), "a a 0:1r 0:2r");
}

#[test]
fn every_spelling_of_a_measure_is_understood() {
    for measure in Measure::all() {
        assert_eq!(Measure::parse(measure.name()), Some(measure));
    }
    let parsed = ["cost", "Footprint", "l1-miss", "tlb", "tbt_ms"].map(Measure::parse);
    let names = parsed.map(|measure| measure.map_or("", Measure::name));
    assert_eq!(names, ["cost_ns", "footprint_bytes", "l1_misses", "tlb_misses", ""]);
}

fn row(loads: u64, l1_misses: Option<u64>, samples: u64) -> Measures {
    Measures {
        counts: Some(Counts { loads, stores: 0 }),
        l1_misses,
        samples,
        ..Measures::default()
    }
}

fn sum(measure: Measure, rows: &[[Measures; 2]]) -> Change {
    Change::of_sum(measure, rows.iter().map(|[old, new]| [Some(old), Some(new)]), None)
}

#[test]
fn a_clear_change_is_not_drowned_by_the_noise_of_other_lines() {
    let noisy = [row(9000, Some(8000), 9000), row(9000, Some(8100), 9000)];
    let swapped = [row(1000, Some(125), 9000), row(1000, Some(1000), 9000)];
    let total = sum(Measure::named("l1_misses").unwrap(), &[noisy, swapped]);
    assert!(total.difference() < total.noise);
    assert_eq!((total.harm, total.verdict()), (875.0, Verdict::Worse));
}

#[test]
fn more_counted_accesses_are_real_however_few_were_sampled() {
    let total = sum(Measure::Work, &[[row(1000, Some(500), 10), row(1100, Some(550), 10)]]);
    assert!(total.exceeds(0.09) && !total.exceeds(0.11));
}

#[test]
fn misses_that_only_one_run_sampled_are_no_change() {
    let rows = [[row(1000, None, 0), row(1000, Some(900), 500)]];
    assert_eq!(sum(Measure::Work, &rows).verdict(), Verdict::Noise);
    assert_eq!(sum(Measure::named("l1_misses").unwrap(), &rows).verdict(), Verdict::Unknown);
}

#[test]
fn a_longer_stride_gets_no_credit_for_fewer_estimated_outer_misses() {
    let sweep = |stride, misses| Measures {
        stride: Some(stride),
        l2_misses: Some(misses),
        ..row(9000, None, 9000)
    };
    assert_eq!(
        sum(Measure::named("l2_misses").unwrap(), &[[sweep(8, 1000), sweep(4000, 100)]]).verdict(),
        Verdict::Noise
    );
    assert_eq!(
        sum(Measure::named("l2_misses").unwrap(), &[[sweep(8, 1000), sweep(4000, 9000)]]).verdict(),
        Verdict::Worse
    );
}

proptest! {
    #[test]
    fn turning_the_runs_round_turns_the_verdict_round(
        rows in prop::collection::vec(prop::array::uniform2((0..9999u64, prop::option::of(0..9999u64), 0..999u64)), 1..6),
    ) {
        let rows: Vec<_> = rows.iter().map(|pair| pair.map(|it| row(it.0, it.1, it.2))).collect();
        let turned: Vec<_> = rows.iter().map(|[old, new]| [new.clone(), old.clone()]).collect();
        let same: Vec<_> = rows.iter().map(|[old, _]| [old.clone(), old.clone()]).collect();
        for measure in Measure::all() {
            let change = sum(measure, &rows);
            prop_assert!((change.harm + sum(measure, &turned).harm).abs() < 1e-6);
            prop_assert!(change.harm.abs() <= change.difference().unwrap_or(0.0).abs());
            prop_assert!(!sum(measure, &same).exceeds(0.0));
        }
    }
}

#[test]
fn faults_that_only_one_run_sampled_are_no_change() {
    let [mut old, mut new] = [(); 2].map(|()| profile(&[("a.c", "fill")]));
    old.lines[0].measures = Measures {
        counts: Some(Counts { loads: 0, stores: 1_000_000 }),
        time_ns: Some(1_000_000),
        ..Measures::default()
    };
    old.lines[0].measures.detail.time_samples = Some(400);
    let row = &mut new.lines[0].measures;
    *row = Measures {
        time_ns: Some(9_000_000),
        page_faults: Some(8000),
        ..old.lines[0].measures.clone()
    };
    row.detail.fault_ns = Some(8_000_000);
    new.drop_faults_unknown_to(&old);
    for name in ["work", "time_ns"] {
        let change = Diff::new([&old, &new]).total(Measure::named(name).unwrap());
        assert_eq!(change.verdict(), Verdict::Same, "{name}");
    }
}
