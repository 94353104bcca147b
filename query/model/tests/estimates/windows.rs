//! Misses and footprints from windows, on runs whose reuse is too far for a burst to see.

use crate::synthetic::*;
use crate::{assert_near, assert_same_misses, extreme, footprint};
use memlens_rows::*;
use proptest::prelude::*;

const RUN: u64 = 1_200_000;
/// They hold a tenth of the run.
const WINDOWS: usize = 20;
const LENGTH: usize = 6000;

fn run(line: impl Fn(u64) -> u64) -> Vec<Access> {
    (0..RUN).map(|i| load(0, line(i) * 64)).collect()
}

proptest! {
    #![proptest_config(seeded(4))]

    /// A tile fits L2, and is used for longer than a window but not until the next.
    #[test]
    fn tiles_that_are_used_for_a_while(tile in 300..600u64, seed: u64) {
        let accesses = run(|i| i / 30_000 * tile + mix(seed ^ i) % tile);
        let found = &windowed(&accesses, WINDOWS, LENGTH, seed).sites[0];
        assert_same_misses(found, &exact(&accesses).sites[0], 0.05);
        assert_near(found.footprint_bytes, footprint(&accesses), 0.3);
    }

    #[test]
    fn random_draws_from_within_and_beyond_each_cache(bits in 9..17u32, seed: u64) {
        let accesses = run(|i| mix(seed ^ i) % (1 << bits));
        let found = &windowed(&accesses, WINDOWS, LENGTH, seed).sites[0];
        assert_near(found.footprint_bytes, footprint(&accesses), 0.05);
        assert_same_misses(found, &exact(&accesses).sites[0], 0.12);
    }

    /// Each line is first met in some window, and would be a miss that stands for ten.
    #[test]
    fn data_that_fits_the_last_level_misses_it_once(lines in 6000..10_000u64, seed: u64) {
        let accesses = run(|i| if i % 20 == 0 { mix(seed ^ i) % lines } else { i % 8 });
        let found = &windowed(&accesses, WINDOWS, LENGTH, seed).sites[0];
        assert_near(found.llc_misses, footprint(&accesses) / 64, 0.15);
    }

    /// As in an interpreter: each new object is in use for longer than a burst.
    #[test]
    fn objects_that_are_made_one_after_another(spacing in 2..6u64, seed: u64) {
        let accesses = run(|i| (i / 40 + mix(seed ^ i) % 32) * spacing);
        let found = &windowed(&accesses, WINDOWS, LENGTH, seed).sites[0];
        assert_near(found.footprint_bytes, footprint(&accesses), 0.2);
        assert_near(found.l2_misses, footprint(&accesses) / 64, 0.2);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn any_pieces_at_all_give_misses_in_order(
        pieces in prop::collection::vec(
            (0..3u32, extreme(), 0..60u64, prop::collection::vec((0..5u32, extreme()), 0..80)),
            0..40,
        ),
    ) {
        let touches = Vec::from_iter(pieces.iter().map(|piece| {
            Vec::from_iter(piece.3.iter().map(|&(site, line)| touch(SiteId(site), line)))
        }));
        let inputs = pieces.iter().zip(&touches).map(|(&(thread, start, length, _), touches)| {
            let window = Some(StreamWindow { start, length });
            AnalysisInput::Stream(StreamPiece { pid: thread / 2, thread, window, touches })
        });
        let accesses = Vec::from_iter((0..4000).map(|i| load(i % 4, u64::from(i) * 64)));
        let (sites, bursts) = (sites_of(&accesses), bursts_of(&accesses, 1, 1));
        let batches = [Batch::Bursts(&bursts), Batch::Sites(&sites)];
        for found in analyse(&batches, &Vec::from_iter(inputs)).sites {
            let counts = [found.loads(), found.l1_misses, found.l2_misses, found.llc_misses];
            prop_assert!(counts.is_sorted_by(|a, b| a >= b), "{found:?}");
        }
    }
}

#[test]
fn a_whole_run_has_no_more_than_was_resident_unless_windows_show_it() {
    let accesses = run(|i| mix(i) % 50_000);
    let (sites, touches) = (sites_of(&accesses), touches(&accesses));
    let window = |start: usize| {
        let window = Some(StreamWindow { start: start as u64, length: LENGTH as u64 });
        let touches = &touches[start..start + LENGTH];
        AnalysisInput::Stream(StreamPiece { pid: 1, thread: 1, window, touches })
    };
    // These bursts are of a run over ten times as much.
    let bursts = bursts_of(&run(|i| mix(i) % 500_000), 40, 1);
    let whole = |resident_lines: u64| {
        let mut inputs = Vec::from_iter((0..WINDOWS).map(|number| window(number * 60_000)));
        inputs.push(AnalysisInput::ResidentBytes(resident_lines * 64));
        analyse(&[Batch::Bursts(&bursts), Batch::Sites(&sites)], &inputs).footprint_bytes
    };
    assert_eq!(whole(70_000), Some(70_000 * 64));
    assert_near(whole(1000), 50_000 * 64, 0.15);
}
