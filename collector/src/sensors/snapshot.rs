//! The sensors' files at one moment, and patterns for their paths.

use std::collections::BTreeMap;

/// The first lines of some files, by path. A file that could not be read is absent.
#[derive(Debug, Default, Clone)]
pub struct Snapshot(pub BTreeMap<String, String>);

impl Snapshot {
    pub fn text(&self, path: &str) -> Option<&str> {
        Some(self.0.get(path)?.trim()).filter(|text| !text.is_empty())
    }

    /// The number that a file starts with.
    pub fn number(&self, path: &str) -> Option<f64> {
        let text = self.text(path)?;
        text.split(|c: char| !c.is_ascii_digit() && !"-.".contains(c)).next()?.parse().ok()
    }

    /// The paths that fit a pattern, with `cpu2` before `cpu10`.
    pub fn matching(&self, pattern: &str) -> Vec<&str> {
        let mut paths: Vec<_> =
            self.0.keys().map(String::as_str).filter(|path| fits(pattern, path)).collect();
        paths
            .sort_by_key(|path| path.split('/').map(|name| (name.len(), name)).collect::<Vec<_>>());
        paths
    }
}

/// A `*` stands for any part of one name.
pub fn fits(pattern: &str, path: &str) -> bool {
    let Some((before, after)) = pattern.split_once('*') else { return pattern == path };
    let Some(rest) = path.strip_prefix(before) else { return false };
    (0..=rest.find('/').unwrap_or(rest.len()))
        .any(|at| rest.get(at..).is_some_and(|rest| fits(after, rest)))
}

/// The file `name` in the directory of `path`.
pub fn beside(path: &str, name: &str) -> String {
    format!("{}/{name}", path.rsplit_once('/').map_or("", |(directory, _)| directory))
}
