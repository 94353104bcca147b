//! Turns bytes into text: UTF-8, or UTF-16 after a byte order mark.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::Read;

/// The same text with no byte order mark. Bytes that claim to be UTF-8 are not checked.
pub fn decode<R: Read>(bytes: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Bytes that are no text are replaced.
pub fn decode_all(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
