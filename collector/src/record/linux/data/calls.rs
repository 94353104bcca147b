//! Turns the tracer's stacks into chains of call sites.

use super::garbage::is_collector;
use super::places::{LocatedIp, Places};
use super::tail_calls::{Link, Transfers};
use memlens_rows::names::outlined_from;
use memlens_rows::{Call, CallId, FileId, LocationId, ModuleAddress, ModuleId, Text};
use memlens_tracer::{self as tracer, Callers, Data};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// The innermost call of a stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Chain {
    pub call: Option<CallId>,
    /// Its outer calls are unknown.
    pub is_cut: bool,
}

/// What is known of a call and those outside it.
#[derive(Clone, Copy, Default)]
pub struct CallFacts {
    pub is_cut: bool,
    pub outermost_location: LocationId,
    /// The innermost of them that the project makes.
    pub project_call: Option<CallId>,
    /// Whether any of them enters Go's garbage collector.
    pub collects_garbage: bool,
    /// The innermost of them that enters an OpenMP body.
    pub body_entry: Option<CallId>,
}

pub struct Calls<'r, 'a> {
    pub data: &'r Data,
    transfers: &'r Transfers,
    pub places: &'r mut Places<'a>,
    pub rows: Vec<Call>,
    /// By call.
    pub facts: Vec<CallFacts>,
    ids: FxHashMap<(Chain, LocationId, Option<Text>), CallId>,
    /// By the tracer's call and the number of the function that was running under it.
    known: FxHashMap<(tracer::CallId, u32), Chain>,
    /// By the call's address and the number of that function.
    links: FxHashMap<(ModuleId, ModuleAddress, u32), Rc<[Link<'a>]>>,
    numbers: FxHashMap<(ModuleId, Option<Text>, Option<FileId>), u32>,
    number_at: FxHashMap<LocationId, u32>,
}

impl<'r, 'a> Calls<'r, 'a> {
    pub fn new(data: &'r Data, transfers: &'r Transfers, places: &'r mut Places<'a>) -> Self {
        let (rows, facts, ids, known, links, numbers, number_at) = Default::default();
        Self { data, transfers, places, rows, facts, ids, known, links, numbers, number_at }
    }

    /// Numbers the machine-code functions.
    pub fn function_at(&mut self, location: LocationId) -> u32 {
        *self.number_at.entry(location).or_insert_with(|| {
            let (place, next) = (self.places.sources.location(location), self.numbers.len() as u32);
            *self
                .numbers
                .entry((place.module, place.function.clone(), place.function_file))
                .or_insert(next)
        })
    }

    /// The chain of code at `inner` that has these callers.
    pub fn chain(&mut self, mut callers: Callers, mut inner: LocatedIp) -> Chain {
        // From the outside in, since a stack may be too deep to recurse over.
        let mut missing = Vec::new();
        let mut chain = loop {
            let Callers::Some(id) = callers else {
                break Chain { call: None, is_cut: callers == Callers::Unknown };
            };
            let key = (id, self.function_at(inner.location));
            if let Some(&chain) = self.known.get(&key) {
                break chain;
            }
            let tracer::Call { caller, place } = self.data.calls[id.0 as usize];
            let call = self.places.locate(place);
            missing.push((key, call, inner));
            (callers, inner) = (caller, call);
        };
        for (key, call, inner) in missing.into_iter().rev() {
            let links = self.links.entry((call.module, call.ip, key.1));
            let links = links
                .or_insert_with(|| self.transfers.links(self.places, call, inner).into())
                .clone();
            for (at, &(from, stub)) in links.iter().enumerate() {
                let entered = links.get(at + 1).map_or(inner, |next| next.0);
                let own_name = || self.places.sources.location(entered.location).function.clone();
                let callee = stub.map(Text::from).or_else(own_name);
                chain = self.extend(chain, from.location, callee);
            }
            self.known.insert(key, chain);
        }
        chain
    }

    /// A function that calls itself from several places has a path for nearly each access. Only
    /// which of those places are on the stack matters, and which is the innermost.
    fn without_repeats(&mut self, chain: Chain, location: LocationId) -> Chain {
        let (function, mut outer, mut inside) =
            (self.function_at(location), chain.call, Vec::new());
        while let Some((parent, location)) =
            outer.map(|call| (self.rows[call.index()].parent, self.rows[call.index()].location))
            && self.function_at(location) == function
        {
            inside.push(location);
            outer = parent;
        }
        let is_repeat = inside
            .split_first()
            .is_some_and(|(last, rest)| *last == location || rest.contains(last));
        Chain {
            call: if is_repeat {
                chain.call.and_then(|call| self.rows[call.index()].parent)
            } else {
                chain.call
            },
            ..chain
        }
    }

    pub fn extend(&mut self, chain: Chain, location: LocationId, callee: Option<Text>) -> Chain {
        let chain = self.without_repeats(chain, location);
        let id = *self.ids.entry((chain, location, callee.clone())).or_insert_with(|| {
            let id = CallId(self.rows.len() as u32);
            let outer = chain.call.map(|parent| self.facts[parent.index()]).unwrap_or_default();
            self.facts.push(CallFacts {
                is_cut: chain.is_cut,
                outermost_location: if chain.call.is_some() {
                    outer.outermost_location
                } else {
                    location
                },
                project_call: self
                    .places
                    .project_depth(location)
                    .map(|_| id)
                    .or(outer.project_call),
                collects_garbage: outer.collects_garbage
                    || callee.as_deref().is_some_and(is_collector),
                body_entry: callee
                    .as_deref()
                    .and_then(outlined_from)
                    .map(|_| id)
                    .or(outer.body_entry),
            });
            self.rows.push(Call { id, parent: chain.call, location, callee });
            id
        });
        Chain { call: Some(id), ..chain }
    }

    /// The calls of `chain` inside `from`, or else all of them, made under `base`.
    pub fn rebased(&mut self, chain: Chain, from: Option<CallId>, base: Chain) -> Chain {
        let inside = self
            .outward(chain)
            .take_while(|&call| Some(call) != from)
            .map(|call| self.rows[call.index()].clone());
        Vec::from_iter(inside)
            .into_iter()
            .rev()
            .fold(base, |chain, call| self.extend(chain, call.location, call.callee))
    }

    pub fn outward(&self, chain: Chain) -> impl Iterator<Item = CallId> {
        std::iter::successors(chain.call, |call| self.rows[call.index()].parent)
    }

    pub fn chain_of(&self, call: CallId) -> Chain {
        Chain { call: Some(call), is_cut: self.facts[call.index()].is_cut }
    }
}
