//! A trace gives a zone's file and line, but no source text. The line itself must vouch for it.

use crate::text::Text;
use memlens_store::ZoneSummary;

/// Parts of the names of the macros that open zones.
const MACRO_WORDS: [&str; 5] = ["zone", "trace", "tracy", "profil", "span"];

/// Whether the zone's line in `text` names the zone, or opens one without naming another.
pub fn is_opened_in(zone: &ZoneSummary, text: &Text) -> bool {
    let Some(line) = text.lines().get(zone.line.wrapping_sub(1) as usize) else { return false };
    let lowered = line.to_lowercase();
    let has_macro = MACRO_WORDS.iter().any(|word| lowered.contains(word));
    match line.split('"').nth(1) {
        // A program can add to the name as it runs.
        Some(quoted) => {
            line.replace("\\\"", "\"").contains(&format!("\"{}\"", zone.name))
                || has_macro && !quoted.is_empty() && zone.name.starts_with(quoted)
        }
        // In Python, a whole function is a zone.
        None => has_macro || line.contains(&format!("def {}(", zone.name)),
    }
}
