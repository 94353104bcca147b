//! Builds the calling-context tree, whose nodes are functions, from the chains of call sites.

use super::calls::{Calls, Chain};
use memlens_rows::{CallId, Context, ContextId, LocationId};
use rustc_hash::FxHashMap;

pub struct Contexts<'c, 'r, 'a> {
    calls: &'c mut Calls<'r, 'a>,
    pub rows: Vec<Context>,
    /// By parent and the number of a function.
    children: FxHashMap<(Option<ContextId>, u32), ContextId>,
    /// For each row, the number of its function.
    functions: Vec<u32>,
    /// The context that each call is made in.
    of_calls: Vec<Option<ContextId>>,
    unknown: Option<ContextId>,
}

impl<'c, 'r, 'a> Contexts<'c, 'r, 'a> {
    pub fn new(calls: &'c mut Calls<'r, 'a>) -> Self {
        let (rows, children, functions) = Default::default();
        Self {
            of_calls: vec![None; calls.rows.len()],
            calls,
            rows,
            children,
            functions,
            unknown: None,
        }
    }

    /// The context of code at `location` that runs under `chain`.
    pub fn context(&mut self, chain: Chain, location: LocationId) -> ContextId {
        let parent = match chain.call {
            Some(call) => Some(self.of_call(call)),
            None => chain.is_cut.then(|| self.unknown()),
        };
        let function = self.calls.function_at(location);
        // A function that calls itself stays one node, however deep it goes.
        if let Some(parent) = parent.filter(|parent| self.functions[parent.index()] == function) {
            return parent;
        }
        *self.children.entry((parent, function)).or_insert_with(|| {
            let (id, places) = (ContextId(self.rows.len() as u32), &*self.calls.places);
            let called_at = chain.call.map(|call| self.calls.rows[call.index()].location);
            let frame = called_at
                .and_then(|at| places.frames(at).get(places.project_depth(at).unwrap_or(0)));
            let place = places.sources.location(location);
            self.rows.push(Context {
                id,
                parent,
                function: place.function.as_deref().map(String::from),
                module: Some(place.module),
                file: frame.and_then(|frame| places.path(frame)),
                line: frame.and_then(|frame| frame.line),
            });
            self.functions.push(function);
            id
        })
    }

    fn of_call(&mut self, innermost: CallId) -> ContextId {
        // From the outside in, since a stack may be too deep to recurse over.
        let outward =
            std::iter::successors(Some(innermost), |call| self.calls.rows[call.index()].parent);
        let missing =
            Vec::from_iter(outward.take_while(|call| self.of_calls[call.index()].is_none()));
        for call in missing.into_iter().rev() {
            let row = &self.calls.rows[call.index()];
            let outer = Chain { call: row.parent, ..self.calls.chain_of(call) };
            self.of_calls[call.index()] = Some(self.context(outer, row.location));
        }
        self.of_calls[innermost.index()].expect("just filled in")
    }

    fn unknown(&mut self) -> ContextId {
        *self.unknown.get_or_insert_with(|| {
            let id = ContextId(self.rows.len() as u32);
            self.rows.push(Context {
                id,
                function: Some("(unknown callers)".into()),
                ..Context::default()
            });
            self.functions.push(u32::MAX);
            id
        })
    }
}
