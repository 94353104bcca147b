//! Every target: it imports its input as the format that it is named after. `detect` tries them all.

#![no_main]

use memlens_collector::import::{Discard, FORMATS, Input, Job, Options};

const NAME: &str = env!("CARGO_BIN_NAME");
/// What follows this in an input is a further file of the same run, such as a trace's side file.
const NEXT_FILE: &[u8] = b"\n--next file--\n";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let format = FORMATS.iter().copied().find(|format| format.name == NAME);
    assert!(format.is_some() || NAME == "detect", "no format is called {NAME}");
    let split = bytes.windows(NEXT_FILE.len()).position(|window| window == NEXT_FILE);
    let (first, second) = bytes.split_at(split.unwrap_or(bytes.len()));
    let Ok(first) = Input::from_bytes("first", first, format) else { return };
    let second = second
        .strip_prefix(NEXT_FILE)
        .and_then(|bytes| Input::from_bytes("second", bytes, None).ok());
    let inputs = [first].into_iter().chain(second).collect();
    let _ = Job { inputs }.run(&Options::default(), &mut Discard, &mut Discard);
});
