//! Steps along chains of calls, from one call of the project's to the next.

use crate::source::Source;
use memlens_rows::{Call, CallId, LocationId};

#[derive(Default)]
pub struct Chains {
    calls: Vec<Call>,
    /// By call: the innermost that the project makes, of itself and those outside it.
    own: Vec<Option<CallId>>,
    /// By call: the innermost of the project's outside it that another function makes.
    outer: Vec<Option<CallId>>,
    /// By call: the function that makes it.
    functions: Vec<Option<u32>>,
}

impl Chains {
    /// Takes the calls as far as they are in order of id, with parents before their children.
    pub fn new(mut calls: Vec<Call>, source: &Source) -> Self {
        let is_sound =
            |(at, call): &(usize, &Call)| call.id.index() == *at && call.parent < Some(call.id);
        calls.truncate(calls.iter().enumerate().take_while(is_sound).count());
        let mut chains = Self::default();
        for call in &calls {
            let function = source.function_at(call.location);
            let is_own = source.project_frames(call.location).next().is_some();
            chains.outer.push(chains.first_outside(function, call.parent));
            chains.own.push(is_own.then_some(call.id).or_else(|| chains.own[call.parent?.index()]));
            chains.functions.push(function);
        }
        Self { calls, ..chains }
    }

    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The innermost call of a chain that the project makes.
    pub fn own_call(&self, call: Option<CallId>) -> Option<&Call> {
        Some(&self.calls[(*self.own.get(call?.index())?)?.index()])
    }

    fn first_outside(&self, function: Option<u32>, call: Option<CallId>) -> Option<CallId> {
        let own = (*self.own.get(call?.index())?)?;
        if self.functions[own.index()] == function { self.outer[own.index()] } else { Some(own) }
    }

    /// Where the project makes the calls that lead to `function`, innermost first. A function's
    /// calls of itself are left out.
    pub fn project_calls(
        &self,
        function: Option<u32>,
        call: Option<CallId>,
    ) -> impl Iterator<Item = LocationId> {
        let calls = std::iter::successors(self.first_outside(function, call), |call| {
            self.outer[call.index()]
        });
        calls.map(|call| self.calls[call.index()].location)
    }
}
