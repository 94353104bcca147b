use super::resource_use::{Curve, ResourceUse};
use super::*;
use memlens_rows::{Batch, Sink, SinkError, Zone};

#[derive(Default)]
struct Kept {
    zones: Vec<Zone>,
    metrics: Vec<Metric>,
}

impl Sink for Kept {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        match batch {
            Batch::Zones(rows) => self.zones.extend_from_slice(rows),
            Batch::Metrics(rows) => self.metrics.extend_from_slice(rows),
            _ => {}
        }
        Ok(())
    }
}

/// The run lasts a second, at 10 W.
fn finish(timeline: Timeline) -> Kept {
    let (mut kept, mut energy) = (Kept::default(), Curve::default());
    energy.add(0, 0.0);
    energy.add(1_000_000_000, 10.0);
    let used = ResourceUse { energy_j: Some(energy), ..ResourceUse::default() };
    timeline.finish(0..1_000_000_000, &used, &mut kept).unwrap();
    kept
}

fn spans(kept: &Kept) -> Vec<(&str, i64, Option<u64>)> {
    kept.zones.iter().map(|zone| (&*zone.name, zone.start_ns.unwrap(), zone.duration_ns)).collect()
}

fn with_events(events: &[(i64, &str)]) -> Timeline {
    let mut timeline = Timeline::default();
    events
        .iter()
        .for_each(|&(time, name)| timeline.add_fact(time, PrintedFact::Event(name.into())));
    timeline
}

#[test]
fn a_probe_wins_over_a_marker_of_the_same_span() {
    let mut timeline = with_events(&[
        (0, "ModelLoadStart"),
        (100, "PrefillStart"),
        (200, "DecodingStart"),
        (400, "End"),
    ]);
    for (name, start, end) in [("Prompt", 101, 199), ("Decode_0", 201, 250), ("Decode_1", 300, 350)]
    {
        timeline.add_hit(start, (1, 1), Meaning::PhaseStart(name.into()), [0; 2], None);
        timeline.add_hit(end, (1, 2), Meaning::PhaseEnd(name.into()), [0; 2], None);
    }
    let expected = [
        ("Load", 0, Some(100)),
        ("Prompt", 101, Some(98)),
        ("Decode_0", 201, Some(49)),
        ("Decode_1", 300, Some(50)),
    ];
    assert_eq!(spans(&finish(timeline)), expected);
}

#[test]
fn only_a_whole_word_ends_a_phase() {
    let events =
        [(0, "Backend"), (5, "begin sort"), (9, "sort_done"), (12, "SEND"), (20, "Restart")];
    let expected = [
        ("Backend", 0, Some(5)),
        ("sort", 5, Some(4)),
        ("SEND", 12, Some(8)),
        ("Restart", 20, None),
    ];
    assert_eq!(spans(&finish(with_events(&events))), expected);
}

#[test]
fn a_recursive_function_is_one_span_and_an_unwound_one_has_no_end() {
    let mut timeline = Timeline::default();
    for (time, enters, stack) in [
        (1, true, 90),
        (2, true, 80),
        (3, false, 80),
        (4, false, 90),
        (5, true, 90),
        (7, true, 90),
        (8, false, 98),
    ] {
        let meaning = if enters { Meaning::Enter } else { Meaning::Leave };
        timeline.add_hit(time, (1, 1), meaning(ZoneKind::Phase, "f".into()), [stack, 0], None);
    }
    assert_eq!(spans(&finish(timeline)), [("f", 1, Some(3)), ("f", 5, None), ("f", 7, Some(1))]);
}

#[test]
fn energy_is_shared_among_the_tokens_that_the_timing_implies() {
    let mut timeline = with_events(&[(200_000_000, "DecodingStart"), (600_000_000, "End")]);
    timeline.metric("tbt_ms", 50.0, "ms");
    let kept = finish(timeline);
    let value = |name| kept.metrics.iter().find(|metric| metric.name == name).unwrap().value;
    assert_eq!((value("energy_j"), value("energy_per_token_j")), (10.0, 0.5));
}
