//! `.callpath`: `CG-LBR :*: function :*: id` for each frame of each path, the innermost first.

use crate::text::Lines;
use crate::{Head, Input, Result, Rows};
use memlens_rows::{Context, ContextId};
use rustc_hash::FxHashMap;

pub const MARK: &str = "CG-LBR";
const SEPARATOR: &str = ":*:";
/// The outer frames of a deeper path are dropped.
const MAX_DEPTH: usize = 1024;
const MAX_NAME_BYTES: usize = 256 << 20;

#[derive(Default)]
pub struct CallPaths {
    /// Paths are cut short, so this is a forest.
    pub contexts: Vec<Context>,
    children: FxHashMap<(Option<ContextId>, String), ContextId>,
    name_bytes: usize,
    /// By a path's id: its innermost frame.
    pub ends: FxHashMap<u64, ContextId>,
}

pub fn detect(head: &Head<'_>) -> bool {
    head.lines().take(3).any(|line| parse(line).is_some())
}

fn parse(line: &str) -> Option<(&str, u64)> {
    let (_, rest) = line.split_once(SEPARATOR).filter(|(mark, _)| mark.trim() == MARK)?;
    let (function, id) = rest.rsplit_once(SEPARATOR)?;
    Some((function.trim(), id.trim().parse().ok()?))
}

impl CallPaths {
    pub fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<Self> {
        let (mut lines, mut paths) = (Lines::open(input)?, Self::default());
        let (mut current, mut frames) = (0, Vec::new());
        while let Some(line) = lines.read()? {
            match parse(line.text) {
                // Ids rise, so a lower one at the very end has lost digits.
                Some((_, id)) if !line.is_ended && id < current => rows.cut_off(line.place()),
                Some((function, id)) => {
                    if id != current {
                        paths.add(std::mem::replace(&mut current, id), &mut frames);
                    }
                    frames.extend((frames.len() < MAX_DEPTH).then(|| function.to_owned()));
                    if paths.name_bytes + frames.len() * function.len() > MAX_NAME_BYTES {
                        return Err(line.error("the distinct call paths take more than 256 MiB"));
                    }
                }
                None if line.text.trim().is_empty() => {}
                None => line.reject(rows, "expected `CG-LBR :*: function :*: id`"),
            }
        }
        paths.add(current, &mut frames);
        Ok(paths)
    }

    fn add(&mut self, id: u64, frames: &mut Vec<String>) {
        let mut parent = None;
        for function in frames.drain(..).rev() {
            let new = |(parent, function): &(Option<ContextId>, String)| {
                let id = ContextId(self.contexts.len() as u32);
                self.name_bytes += 2 * function.len() + size_of::<Context>();
                let function = Some(function.clone());
                self.contexts.push(Context { id, parent: *parent, function, ..Context::default() });
                id
            };
            parent = Some(*self.children.entry((parent, function)).or_insert_with_key(new));
        }
        self.ends.extend(parent.map(|end| (id, end)));
    }

    /// A path is taken when a sample ends, and already has the next sample's id.
    pub fn of_sample(&self, sample: u64) -> Option<ContextId> {
        self.ends.get(&sample.checked_add(1)?).copied()
    }
}
