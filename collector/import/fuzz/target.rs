//! Every target: it imports its input as the format that it is named after. `detect` tries them all.

#![no_main]

use memlens_import::tracy::live::{PROTOCOLS, import_frame};
use memlens_import::{Discard, FORMATS, Input, Job, Options, Rows};
use memlens_rows::{Batch, Sink, SinkError};

const NAME: &str = env!("CARGO_BIN_NAME");
/// What follows this in an input is a further file of the same run, such as a trace's side file.
const NEXT_FILE: &[u8] = b"\n--next file--\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| match bytes {
    [protocol, events @ ..] if NAME == "tracy-live" => frame(*protocol, events),
    [] => {}
    // Hardly any change to a compressed capture would get as far as its sections.
    _ if NAME == "tracy" && bytes.starts_with(b"tracy") => files(&packed(bytes)),
    _ => files(bytes),
});

fn files(bytes: &[u8]) {
    let format = FORMATS.iter().copied().find(|format| format.name == NAME);
    assert!(format.is_some() || NAME == "detect", "no format is called {NAME}");
    let split = memchr::memmem::find(bytes, NEXT_FILE);
    let (first, second) = bytes.split_at(split.unwrap_or(bytes.len()));
    let Ok(first) = Input::from_bytes("first", first, format) else { return };
    let second = second
        .strip_prefix(NEXT_FILE)
        .and_then(|bytes| Input::from_bytes("second", bytes, None).ok());
    let inputs = [first].into_iter().chain(second).collect();
    let _ = Job { inputs }.run(&Options::default(), &mut SoundZones, &mut Discard);
}

fn frame(protocol: u8, events: &[u8]) {
    let (options, mut store, mut analysis) = (Options::default(), SoundZones, Discard);
    let mut rows = Rows::new(&options, &mut store, &mut analysis);
    let _ = import_frame(PROTOCOLS[usize::from(protocol) % PROTOCOLS.len()].0, events, &mut rows);
    let _ = rows.finish();
}

fn packed(capture: &[u8]) -> Vec<u8> {
    let mut file = b"tlZ\x04".to_vec();
    for block in capture.chunks(64 << 10).map(lz4_flex::block::compress) {
        file.extend((block.len() as u32).to_le_bytes());
        file.extend(block);
    }
    file
}

/// Checks what reports rely on.
struct SoundZones;

impl Sink for SoundZones {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        let Batch::Zones(zones) = batch else { return Ok(()) };
        let is_json = |args: &str| serde_json::from_str::<serde::de::IgnoredAny>(args).is_ok();
        for zone in zones {
            assert!(zone.self_ns <= zone.duration_ns, "{zone:?}");
            assert!(zone.args.as_deref().is_none_or(is_json), "{zone:?}");
        }
        Ok(())
    }
}
