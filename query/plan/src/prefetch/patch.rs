//! Differences between two texts of a file.

use similar::{DiffOp, TextDiff};

/// What `patch -p1` takes. `path` is relative to the directory in which that runs.
pub fn unified_diff(path: &str, old: &str, new: &str) -> String {
    let name = |side: &str| {
        if path.contains(|c: char| c <= ' ' || c == '"' || c == '\\') {
            format!("\"{side}/{}\"", path.chars().map(escaped).collect::<String>())
        } else {
            format!("{side}/{path}")
        }
    };
    TextDiff::from_lines(old, new).unified_diff().header(&name("a"), &name("b")).to_string()
}

fn escaped(c: char) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '\0'..' ' => format!("\\{:03o}", c as u32),
        _ => c.to_string(),
    }
}

/// Where line `line` of the recorded text is in the present one, unless it has changed.
pub fn line_now(recorded: &str, present: &str, line: u32) -> Option<u32> {
    let index = (line as usize).checked_sub(1)?;
    let [old, new] =
        [recorded, present].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let changes = similar::capture_diff_slices(similar::Algorithm::Patience, &old, &new);
    changes.into_iter().find_map(|change| match change {
        DiffOp::Equal { old_index, new_index, len }
            if (old_index..old_index + len).contains(&index) =>
        {
            u32::try_from(new_index + index - old_index + 1).ok()
        }
        _ => None,
    })
}
