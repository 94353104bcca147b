use super::Strategy::{Greedy, Optimal, Simple};
use super::grouping::Groups;
use super::*;
use proptest::prelude::*;
use proptest::strategy::Strategy;

/// Sizes are in pages. A chunk with a gap before it cannot join the one before.
fn table(chunks: &[(u64, u32, u32, bool)]) -> ChunkTable {
    let (mut table, mut offset) = (ChunkTable::default(), 0);
    for (index, &(pages, prefill, decode, has_gap)) in (0..).zip(chunks) {
        offset += if has_gap { 1 << 20 } else { 0 };
        for (list, ms) in table.modes.iter_mut().zip([prefill, decode]) {
            let chunk = Chunk::of_range(index, index, offset, pages * 4096);
            list.push(Chunk { compute_ms: Some(f64::from(ms)), ..chunk });
        }
        offset += pages * 4096;
    }
    table
}

fn all_groupings(count: usize) -> impl Iterator<Item = Groups> {
    (0..1u32 << (count - 1)).map(move |cuts| {
        let ends = (1..=count).filter(|&end| end == count || cuts >> (end - 1) & 1 != 0);
        ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end)).collect()
    })
}

fn problems(table: &ChunkTable, plan: &Plan, setting: &Setting) -> Vec<String> {
    check(&plan_json(table, plan, setting).to_string(), Some(table), None, None).unwrap().problems
}

fn tables() -> impl Strategy<Value = ChunkTable> {
    let chunk = (1..9u64, 0..12u32, 0..8u32, prop::bool::weighted(0.15));
    prop::collection::vec(chunk, 1..8).prop_map(|chunks| table(&chunks))
}

/// A page takes a millisecond.
fn setting(table: &ChunkTable, spare: u64, kept: Option<u64>) -> Setting {
    let buffer = table.largest_pair().1 + spare * 4096;
    Setting::new(table, Some(buffer), kept.map(|pages| buffer + pages * 4096), 4096e3).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_plan_passes_the_check_and_lies_between_the_bounds(table in tables(), spare in 0..20u64, kept in prop::option::of(0..30u64)) {
        let setting = setting(&table, spare, kept);
        let bound = lower_bound(&table, &setting);
        for strategy in [Simple, Greedy, Optimal] {
            let plan = plan(&table, &setting, strategy);
            prop_assert_eq!(problems(&table, &plan, &setting), Vec::<String>::new());
            let score = score(&table, &plan, &setting);
            prop_assert!(score.prefill_ms >= bound.prefill_ms && score.token_ms >= bound.token_ms);
        }
    }

    #[test]
    fn no_valid_grouping_stalls_less_than_the_optimal_one(table in tables(), spare in 0..20u64) {
        let setting = setting(&table, spare, None);
        let best = plan(&table, &setting, Optimal);
        let least = score(&table, &best, &setting);
        for (groups, mode) in all_groupings(table.modes[0].len()).flat_map(|it| [(it.clone(), 0), (it, 1)]) {
            let mut other = best.clone();
            other.groups[mode] = groups;
            let theirs = score(&table, &other, &setting);
            let is_better = [theirs.prefill_ms < least.prefill_ms && best.groups[0].len() > 3, theirs.token_ms < least.token_ms][mode];
            prop_assert!(!is_better || !problems(&table, &other, &setting).is_empty(), "{other:?} beats {best:?}");
        }
    }

    #[test]
    fn damaged_plans_and_profiles_are_refused_without_a_panic(table in tables(), at in 0..4000usize, byte in "[-0-9\\[\\]{},.é]{0,12}") {
        let setting = setting(&table, 4, Some(4));
        let mut text = plan_json(&table, &plan(&table, &setting, Optimal), &setting).to_string();
        text.insert_str(at % text.len(), &byte);
        if let Ok(Checked { table, plan: Some(plan), .. }) = check(&text, None, None, None) {
            prop_assert!(score(&table, &plan, &setting).token_stall_ms.is_none_or(|ms| ms >= 0.0));
        }
        let _ = add_profile(&mut table.clone(), &text);
        let _ = add_profile(&mut table.clone(), &format!("Ops Count Avg({byte}\nDECODE[{byte}] {byte}"));
    }
}

#[test]
fn every_form_of_profile_gives_the_same_times() {
    let log = "Ops Count Avg(ms) Min(ms) Max(ms) Total(ms)\r\nPREFILL[0,0] 2 1.5 1 2 3\r\n\r\nDECODE[0,0] 2 0.25 0 1 0.5\r\n\
               -- Top-7 Ops by Avg(ms) --\r\nOps Avg(ms) Ratio(%) Cum(%)\r\nPREFILL[0,0] 1.5 85.7 85.7\r\n";
    for text in [
        log,
        "ops,avg (us),count\n\"prefill[0,0]\",1500,2\n\"decode[0,0]\",250,2",
        "Ops;Count;Avg(ms)\nPREFILL[0,0];2;1,5\nDECODE[0,0];2;0,25",
        "Ops;Total(ms);Avg(ms)\rPREFILL[0,0];1.063,5;1,5\rDECODE[0,0];2;0,25",
        r#"{"PREFILL": [1.5], "DECODE": {"0": 0.25}}"#,
        r#"{"PREFILL[0,0]": 1.5, "DECODE[0,0]": {"avg_ms": 0.25}}"#,
        r#"[{"mode": "PREFILL", "chunk_index": 0, "avg_compute_time": 1.5}, {"mode": "DECODE", "index": 0, "ms": 0.25}]"#,
    ] {
        let mut table = table(&[(1, 9, 9, false)]);
        add_profile(&mut table, text).unwrap();
        assert_eq!(
            table.modes.map(|chunks| chunks[0].compute_ms),
            [Some(1.5), Some(0.25)],
            "{text}"
        );
    }
}
