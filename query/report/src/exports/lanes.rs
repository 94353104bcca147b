//! Spreads the spans of one track over lanes, because Perfetto drops those that overlap without nesting.

/// Beyond this many, the search for a lane would make the export quadratic.
const MOST_LANES: usize = 256;

/// For each lane, the ends of its open spans, outermost first.
#[derive(Default)]
pub struct Lanes(Vec<Vec<i64>>);

impl Lanes {
    /// Spans must come in order of start, and the longer of two that start together first.
    /// `None` if every lane is taken.
    pub fn place(&mut self, start: i64, end: i64) -> Option<usize> {
        for lane in 0..MOST_LANES {
            if lane == self.0.len() {
                self.0.push(Vec::new());
            }
            let open = &mut self.0[lane];
            while open.pop_if(|outer| *outer <= start).is_some() {}
            if open.last().is_none_or(|&outer| end <= outer) {
                open.push(end);
                return Some(lane);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_spans_that_cross_another_leave_the_first_lane() {
        let mut lanes = Lanes::default();
        let spans = [(0, 10), (0, 4), (4, 10), (5, 12), (6, 11), (7, 13), (10, 20)];
        assert_eq!(
            spans.map(|(start, end)| lanes.place(start, end)),
            [0, 0, 0, 1, 1, 2, 0].map(Some)
        );
    }
}
