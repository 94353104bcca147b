//! A trace gives a zone's file and line, but no source text. The line itself must vouch for it.

use crate::text::Text;
use memlens_store::ZoneSummary;

/// Parts of the names of the macros that open zones.
const MACRO_WORDS: [&str; 5] = ["zone", "trace", "tracy", "profil", "span"];

/// Whether the zone's line in `text` names the zone, or opens one without naming another.
pub fn is_opened_in(zone: &ZoneSummary, text: &Text) -> bool {
    let Some(line) = text.lines().get(zone.line.wrapping_sub(1) as usize) else { return false };
    if line.contains('"') {
        return line.contains(&format!("\"{}\"", zone.name));
    }
    // In Python, a whole function is a zone.
    let lowered = line.to_lowercase();
    MACRO_WORDS.iter().any(|word| lowered.contains(word))
        || line.contains(&format!("def {}(", zone.name))
}
