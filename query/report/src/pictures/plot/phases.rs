//! Phases as shading, in llm_rs2's colours: load gray, prefill orange and decode green.

use crate::overlap::Spans;
use crate::pictures::chart::Band;
use crate::wording::seconds_text;
use std::ops::Range;

/// A label, a colour and an opacity.
type Shade<'a> = (&'a str, &'static str, f64);

/// By what a phase's name contains.
const STAGES: [(&str, Shade<'static>); 3] = [
    ("prefill", ("Prefill", "#ffa500", 0.34)),
    ("decod", ("Decode", "#008000", 0.14)),
    ("load", ("Load", "#808080", 0.2)),
];
/// For the first few other names, and for the rest.
const SPARE_COLOURS: [&str; 3] = ["#4a90d9", "#a070d0", "#e070a0"];
const REST: Shade<'static> = ("Other phases", "#30b0c0", 0.16);

/// A span that never ended reaches to infinity.
pub fn bands(spans: &[(String, Range<f64>)]) -> Vec<Band> {
    let mut groups: Vec<(Shade<'_>, Vec<Range<f64>>)> = Vec::new();
    let mut spare = SPARE_COLOURS.into_iter();
    for (name, span) in spans {
        let lower = name.to_lowercase();
        let stage = STAGES.iter().find(|stage| lower.contains(stage.0)).map(|stage| stage.1);
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || "_- ".contains(c));
        let label = if stem.is_empty() { name } else { stem };
        let shade = stage
            .or_else(|| groups.iter().map(|group| group.0).find(|shade| shade.0 == label))
            .or_else(|| spare.next().map(|colour| (label, colour, REST.2)))
            .unwrap_or(REST);
        match groups.iter_mut().find(|group| group.0 == shade) {
            Some(group) => group.1.push(span.clone()),
            None => groups.push((shade, vec![span.clone()])),
        }
    }
    let band = |((label, colour, opacity), spans): (Shade<'_>, Vec<Range<f64>>)| {
        let spans: Spans = spans.into_iter().collect();
        let length = match spans.seconds() {
            f64::INFINITY => "never ended".into(),
            seconds => seconds_text(seconds),
        };
        Band { label: format!("{label} ({length})"), colour, opacity, spans }
    };
    groups.into_iter().map(band).collect()
}
