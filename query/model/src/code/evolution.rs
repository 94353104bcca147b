//! How each address changes from one iteration of its loop to the next.
//!
//! A cycle in the data flow carries a value round the loop. One of additions is an induction
//! variable; one that passes through a load and back into its address is a chase.

use super::Code;
use super::components::components;
use super::values::{Kind, Values};
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evolution {
    Invariant,
    /// A function of induction variables, with its step if that is a known constant.
    Counted(Option<i64>),
    /// Carried round the loop by other arithmetic, as a random number is.
    Irregular,
    /// Comes from a call.
    Unknown,
    /// Depends on data that the loop loads.
    Loaded,
    /// Computed from a pointer that the loop chases.
    Following,
    /// On a cycle through a load.
    Chased,
}

impl Evolution {
    fn step(self) -> Option<i64> {
        match self {
            Self::Invariant => Some(0),
            Self::Counted(step) => step,
            _ => None,
        }
    }
}

/// An instruction's address in the innermost loop in which it changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Movement {
    pub evolution: Evolution,
    pub in_loop: u32,
    /// How far the whole sweep of a counted address shifts in each iteration of the next loop out.
    pub outer_step: Option<i64>,
}

/// By instruction. `None` outside loops and for instructions that do not touch memory.
pub fn movements(code: &Code) -> Vec<Option<Movement>> {
    let mut found: Vec<Option<Movement>> = vec![None; code.instructions.len()];
    let loops = &code.loops.loops;
    let mut end = loops.len();
    for nest in (0..loops.len()).rev().filter(|&id| loops[id].parent.is_none()) {
        let values = Values::new(code, nest as u32);
        let first_value =
            |position: u32| values.first_of_block[(position - loops[nest].blocks.start) as usize];
        for id in (nest..end).rev() {
            let range = first_value(loops[id].blocks.start)..first_value(loops[id].blocks.end);
            let evolutions = Solver::solve(&values, id as u32, range.clone());
            for (value, evolution) in range.zip(evolutions) {
                let Kind::Address(at) = values.kinds[value as usize] else { continue };
                let here = Movement { evolution, in_loop: id as u32, outer_step: None };
                match &mut found[at as usize] {
                    Some(inner) if inner.in_loop == here.in_loop => {
                        inner.evolution = inner.evolution.max(evolution);
                    }
                    Some(inner) if inner.evolution != Evolution::Invariant => {
                        if loops[inner.in_loop as usize].parent == Some(id as u32) {
                            inner.outer_step = evolution.step();
                        }
                    }
                    unsettled => *unsettled = Some(here),
                }
            }
        }
        end = nest;
    }
    found
}

struct Solver<'a> {
    values: &'a Values,
    id: u32,
    /// The values that the loop defines. All others are invariant in it.
    range: Range<u32>,
    /// `None` for the component being solved, and for those after it.
    solved: Vec<Option<Evolution>>,
}

impl<'a> Solver<'a> {
    fn solve(values: &'a Values, id: u32, range: Range<u32>) -> impl Iterator<Item = Evolution> {
        let (first, count) = (range.start, range.len());
        let ordered = components(count, |index| {
            let inputs = values.inputs.get((first + index) as usize).iter();
            inputs
                .map(move |input| input.0.wrapping_sub(first))
                .filter(move |&i| (i as usize) < count)
        });
        let mut solver = Self { values, id, range, solved: vec![None; count] };
        for members in ordered.iter() {
            let evolution = match members[..] {
                [only] if solver.inputs(only).all(|input| input.0.is_some()) => solver.single(only),
                _ => solver.cycle(members),
            };
            for &member in members {
                solver.solved[member as usize] = Some(evolution);
            }
        }
        solver.solved.into_iter().map(|evolution| evolution.unwrap_or(Evolution::Unknown))
    }

    fn kind(&self, index: u32) -> Kind {
        self.values.kinds[(self.range.start + index) as usize]
    }

    /// The first input of this loop's own header is the value on entry, which says nothing about
    /// later iterations.
    fn inputs(&self, index: u32) -> impl Iterator<Item = (Option<Evolution>, i32)> + Clone {
        let inputs = self.values.inputs.get((self.range.start + index) as usize).iter();
        inputs.skip(usize::from(self.kind(index) == Kind::Header(self.id))).map(
            |&(value, factor)| {
                let inside = self.solved.get(value.wrapping_sub(self.range.start) as usize);
                (inside.copied().unwrap_or(Some(Evolution::Invariant)), factor)
            },
        )
    }

    fn single(&self, index: u32) -> Evolution {
        use Evolution::*;
        let mut inputs = self.inputs(index).filter_map(|(input, factor)| Some((input?, factor)));
        let widest = inputs.clone().map(|input| input.0).max().unwrap_or(Invariant);
        match (self.kind(index), widest) {
            (Kind::Unknown, _) => Unknown,
            // Control flow picks among values that are each invariant.
            (Kind::Merge, Invariant) => Irregular,
            (_, Invariant) => Invariant,
            (Kind::Load, _) => Loaded,
            (Kind::Linear(_) | Kind::Address(_), Counted(_)) => {
                Counted(inputs.try_fold(0i64, |sum, (input, factor)| {
                    sum.checked_add(input.step()?.checked_mul(i64::from(factor))?)
                }))
            }
            (Kind::Merge | Kind::Header(_), Counted(_)) if inputs.all(|i| i.0 == widest) => widest,
            (_, Counted(_)) => Counted(None),
            (_, Chased) => Following,
            (_, other) => other,
        }
    }

    fn cycle(&self, members: &[u32]) -> Evolution {
        use Evolution::*;
        let kinds = || members.iter().map(|&member| self.kind(member));
        let inputs = || members.iter().flat_map(|&member| self.inputs(member));
        let is_carried = kinds().any(|kind| kind == Kind::Header(self.id));
        if kinds().any(|kind| kind == Kind::Load) {
            return if is_carried { Chased } else { Loaded };
        }
        let widest = inputs().filter_map(|input| input.0).max().unwrap_or(Invariant);
        let adds = !kinds().any(|kind| kind == Kind::Computed)
            && inputs().all(|(input, factor)| input.is_some() || factor == 1);
        match widest {
            Chased | Following => Loaded,
            Irregular | Unknown | Loaded => widest,
            // An inner loop that does the same in each iteration of this one.
            Invariant if !is_carried => Invariant,
            _ if !adds => Irregular,
            _ if is_carried => Counted(self.own_step(members)),
            _ => Counted(self.inherited_step(members)),
        }
    }

    /// The step of a plain ring of constant additions.
    fn own_step(&self, members: &[u32]) -> Option<i64> {
        members.iter().try_fold(0i64, |sum, &member| match self.kind(member) {
            _ if self.inputs(member).count() != 1 => None,
            Kind::Linear(constant) => sum.checked_add(constant),
            _ => Some(sum),
        })
    }

    /// An inner loop's induction variable shifts as its starting value does.
    fn inherited_step(&self, members: &[u32]) -> Option<i64> {
        let mut start = None;
        for &member in members {
            for input in self.inputs(member).filter_map(|input| input.0) {
                match self.kind(member) {
                    Kind::Header(_) if start.is_none() => start = Some(input.step()?),
                    _ if input == Evolution::Invariant => {}
                    _ => return None,
                }
            }
        }
        start
    }
}
