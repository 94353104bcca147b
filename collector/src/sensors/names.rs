//! What sensors are called.

use super::snapshot::{Snapshot, beside};
use memlens_rows::Text;

/// A chip's name, and after it the label of the channel that `path` belongs to.
pub fn channel_name(files: &Snapshot, path: &str) -> String {
    let chip = files.text(&beside(path, "name")).unwrap_or("hwmon");
    let channel = path.rsplit_once('_').map_or(path, |(channel, _)| channel);
    files.text(&format!("{channel}_label")).map_or(chip.into(), |label| format!("{chip} {label}"))
}

/// `name`, with a number after it if it is taken.
pub fn distinct(name: String, is_taken: impl Fn(&str) -> bool) -> Text {
    let mut numbered = (2..).map(|number| format!("{name} {number}"));
    let free = if is_taken(&name) { numbered.find(|name| !is_taken(name)) } else { None };
    free.as_ref().unwrap_or(&name).as_str().into()
}
