//! Packs the timeline for `assets/timeline.js`, at the finest level of detail that fits.

use super::markup::note;
use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use memlens_report::pictures::Selection;
use memlens_report::pictures::timeline::{Block, Timeline, merge};
use memlens_report::text::{printable, trim_end};
use memlens_report::wording::{count, counted, duration};
use serde_json::{Value, json};

const NAME_BYTES: usize = 1_000_000;
const LONGEST_NAME: usize = 120;
/// The blocks get this much even if a `--limit` has let the tables take all the room.
const LEAST_ROOM: usize = 1_000_000;

/// All lanes, one after another.
#[derive(Default)]
struct Packed {
    bytes: Vec<u8>,
    /// By track, the number of blocks in each lane.
    lanes: Vec<Vec<usize>>,
    /// Neighbours that together span no more than this are one block.
    merged_ns: Option<i64>,
}

pub fn draw(run: &Selection, room: usize) -> Result<String> {
    let Some(timeline) = Timeline::read(run)? else { return Ok(String::new()) };
    let names = names(&timeline.names);
    let named = names.len();
    let counter = |it: &memlens_store::CounterOutline| {
        // Six digits are more than a pixel or a tooltip shows.
        let short = |value: f64| format!("{value:.5e}").parse().unwrap_or(value);
        let (times, values): (Vec<_>, Vec<f64>) =
            it.points.iter().map(|it| (it.0, short(it.1))).unzip();
        json!({ "title": name(&it.name), "unit": it.unit.as_deref().map(name), "times": times, "values": values })
    };
    let mut data = json!({
        "from": timeline.span_ns.start,
        "to": timeline.span_ns.end,
        "names": names,
        "counters": Vec::from_iter(timeline.counters.iter().map(counter)),
    });
    let tracks = |packed: &Packed| -> Value {
        let tracks = timeline.tracks.iter().zip(&packed.lanes);
        tracks
            .map(|(it, lanes)| json!({ "kind": it.kind, "title": name(&it.title), "lanes": lanes }))
            .collect()
    };
    let mut packed = pack(&timeline, named, None);
    data["tracks"] = tracks(&packed);
    let room = room.saturating_sub(inert(&data).len()).max(LEAST_ROOM) / 4 * 3;
    let span_ns = timeline.span_ns.end - timeline.span_ns.start;
    // 1, 2, 5, 10 and so on, from about a hundred-millionth of the run.
    let widths = (0..=16).flat_map(|power| [1, 2, 5].map(|factor| factor * 10i64.pow(power)));
    for width_ns in widths.skip_while(|&width| width < span_ns / 100_000_000) {
        if packed.bytes.len() <= room {
            break;
        }
        packed = pack(&timeline, named, Some(width_ns));
    }
    data["tracks"] = tracks(&packed);
    Ok(format!(
        "<div class=\"timeline\"><noscript>The timeline is drawn by a script.</noscript></div>\n{}\
         <script type=\"application/json\" id=\"timeline-index\">{}</script>\n\
         <script type=\"application/octet-stream\" id=\"timeline-blocks\">{}</script>\n",
        note(&caption(&timeline, &packed, named)),
        inert(&data),
        BASE64_STANDARD.encode(&packed.bytes)
    ))
}

fn name(text: &str) -> String {
    trim_end(&printable(text), LONGEST_NAME)
}

fn names(all: &[String]) -> Vec<String> {
    let mut bytes = 0;
    let fits = |name: &String| {
        bytes += inert(&json!(name)).len() + 1;
        bytes <= NAME_BYTES
    };
    all.iter().map(|text| name(text)).take_while(fits).collect()
}

/// JSON in which nothing can end its element.
fn inert(data: &Value) -> String {
    data.to_string().replace('<', "\\u003c")
}

/// Each block is three or four LEB128 numbers: the gap since the last one's end or the timeline's
/// start, its length, twice its name's number plus 1 if it is merged, and then its count.
fn pack(timeline: &Timeline, named: usize, merged_ns: Option<i64>) -> Packed {
    let mut packed = Packed { merged_ns, ..Packed::default() };
    for track in &timeline.tracks {
        let mut counts = Vec::new();
        for lane in &track.lanes {
            let merged = merged_ns.map(|width| merge(lane, width));
            let (lane, mut last) = (merged.as_ref().unwrap_or(lane), timeline.span_ns.start);
            for &Block { start_ns, end_ns, name, count } in lane {
                let name = 2 * u64::from(name).min(named as u64) + u64::from(count > 1);
                let numbers =
                    [start_ns.abs_diff(last), end_ns.abs_diff(start_ns), name, count.into()];
                for &number in &numbers[..if count > 1 { 4 } else { 3 }] {
                    push_number(&mut packed.bytes, number);
                }
                last = end_ns;
            }
            counts.push(lane.len());
        }
        packed.lanes.push(counts);
    }
    packed
}

fn push_number(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

fn caption(timeline: &Timeline, packed: &Packed, named: usize) -> String {
    let events: usize = timeline.tracks.iter().flat_map(|track| &track.lanes).map(Vec::len).sum();
    let (events, blocks) =
        (counted(events as u64, "event"), packed.lanes.iter().flatten().sum::<usize>());
    let mut words = String::from("Times are measured.");
    match packed.merged_ns {
        None if blocks == 0 => {}
        None => words += &format!(" {events}, none merged."),
        Some(width) => {
            words += &format!(
                " {events} are merged into {} blocks, to keep the file small: neighbours that together \
                 last at most {} are one block, named after the longest. Longer ones are exact.",
                count(blocks as u64),
                duration(width.unsigned_abs())
            )
        }
    }
    let thinned = timeline.counters.iter().filter(|it| (it.points.len() as u64) < it.readings);
    let omissions = [
        (thinned.count() as u64, "counter", "Thinned to the lows and highs"),
        (timeline.untimed, "event", "Left out for lack of a time"),
        (timeline.left_out, "event", "Left out for lying too deep or on too many tracks"),
        (timeline.counters_left_out, "counter", "Left out for lack of room"),
        ((timeline.names.len() - named) as u64, "name", "Shown as “other”, having the least time"),
    ];
    for (number, noun, reason) in omissions.into_iter().filter(|omission| omission.0 > 0) {
        words += &format!(" {reason}: {}.", counted(number, noun));
    }
    words
}
