//! Picks the objects that a line's explanation names.

use memlens_rows::{DataUse, Object, ObjectId};

pub const MOST_NAMED: usize = 3;
const LEAST_PERCENT: f64 = 5.0;
/// A line that costs less than this is described by its accesses.
pub const NOTICEABLE_NS: f64 = 10_000.0;

/// The objects come with their percentages, the largest first.
pub fn named_objects<'a>(ranked: impl Iterator<Item = (&'a Object, f64)>) -> Vec<DataUse> {
    let large =
        ranked.enumerate().filter(|(rank, (_, percent))| *rank == 0 || *percent >= LEAST_PERCENT);
    let brief = |(_, (object, percent)): (usize, (&Object, f64))| DataUse {
        object: Object {
            function: None,
            wrappers: Vec::new(),
            id: ObjectId::default(),
            ..object.clone()
        },
        percent: percent.round() as u8,
    };
    let mut named = Vec::from_iter(large.take(MOST_NAMED).map(brief));
    // A caller is told only where the line and the name do not tell two objects apart.
    let places = Vec::from_iter(
        named.iter().map(|it| (it.object.file.clone(), it.object.line, it.object.name.clone())),
    );
    for (each, place) in named.iter_mut().zip(&places) {
        each.object.caller.take_if(|_| places.iter().filter(|other| *other == place).count() == 1);
    }
    named
}
