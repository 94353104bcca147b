//! Builds the calling-context tree from the callers of sampled accesses.

use super::places::{Places, SiteFacts};
use memlens_rows::{Context, ContextId, ContextSpan, LocationId, ModuleId};
use memlens_tracer::{Call, CallId, Callers, Data, Trace};
use rustc_hash::FxHashMap;

pub struct Contexts<'r, 'a> {
    data: &'r Data,
    places: &'r mut Places<'a>,
    rows: Vec<Context>,
    /// By parent and the number of a function.
    children: FxHashMap<(Option<ContextId>, u32), ContextId>,
    /// For each row, the number of its function.
    functions: Vec<u32>,
    numbers: FxHashMap<(ModuleId, Option<String>), u32>,
    number_at: FxHashMap<LocationId, u32>,
    /// The context that each call is made in.
    of_calls: Vec<Option<ContextId>>,
    unknown: Option<ContextId>,
}

impl<'r, 'a> Contexts<'r, 'a> {
    /// The tree, the spans, and how many bursts lack their outer callers.
    pub(super) fn of(
        trace: &'r Trace,
        sites: &[Option<SiteFacts>],
        places: &'r mut Places<'a>,
    ) -> (Vec<Context>, Vec<ContextSpan>, u64) {
        let mut tree = Self {
            data: &trace.data,
            places,
            rows: Vec::new(),
            children: Default::default(),
            functions: Vec::new(),
            numbers: Default::default(),
            number_at: Default::default(),
            of_calls: vec![None; trace.data.calls.len()],
            unknown: None,
        };
        let (mut spans, mut rootless) = (Vec::new(), 0);
        for (burst, attribution) in trace.bursts.iter().zip(&trace.attributions) {
            let (mut latest, mut context) = (None, None);
            for (first, access) in (0..).zip(&burst.accesses) {
                let Some(SiteFacts { location, .. }) = sites[access.site.index()] else { continue };
                let callers = attribution.get(first as usize).map_or(Callers::Unknown, |at| at.1);
                if latest.replace((callers, location)) != Some((callers, location)) {
                    let id = tree.context(callers, location);
                    if context.replace(id) != Some(id) {
                        spans.push(ContextSpan { burst: burst.id, first, context: id });
                    }
                }
            }
            let root = std::iter::successors(context, |id| tree.rows[id.index()].parent).last();
            rootless += u64::from(root.is_some() && root == tree.unknown);
        }
        (tree.rows, spans, rootless)
    }

    /// The context of code at `location` that has these callers.
    fn context(&mut self, callers: Callers, location: LocationId) -> ContextId {
        let parent = match callers {
            Callers::None => None,
            Callers::Unknown => Some(self.unknown()),
            Callers::Some(call) => Some(self.of_call(call)),
        };
        let sources = &*self.places.sources;
        let place = sources.location(location);
        let function = *self.number_at.entry(location).or_insert_with(|| {
            let next = self.numbers.len() as u32;
            *self
                .numbers
                .entry((place.module, place.function.as_deref().map(String::from)))
                .or_insert(next)
        });
        // A function that calls itself stays one node, however deep it goes.
        if let Some(parent) = parent.filter(|parent| self.functions[parent.index()] == function) {
            return parent;
        }
        let id = *self.children.entry((parent, function)).or_insert_with(|| {
            let id = ContextId(self.rows.len() as u32);
            let (name, module) = (place.function.as_deref().map(String::from), Some(place.module));
            self.rows.push(Context { id, parent, function: name, module, file: None, line: None });
            self.functions.push(function);
            id
        });
        if let Callers::Some(call) = callers
            && let Call { place, is_exact: true, .. } = self.data.calls[call.0 as usize]
            && self.rows[id.index()].line.is_none()
        {
            let location = self.places.locate(place).location;
            let depth = self.places.project_depth(location).unwrap_or(0);
            if let Some(frame) = self.places.frames(location).get(depth) {
                let row = &mut self.rows[id.index()];
                (row.file, row.line) = (self.places.path(frame), frame.line);
            }
        }
        id
    }

    fn of_call(&mut self, innermost: CallId) -> ContextId {
        // From the outside in, since a stack may be too deep to recurse over.
        let (mut missing, mut next) = (Vec::new(), Callers::Some(innermost));
        while let Callers::Some(call) = next
            && self.of_calls[call.0 as usize].is_none()
        {
            missing.push(call.0 as usize);
            next = self.data.calls[call.0 as usize].caller;
        }
        for index in missing.into_iter().rev() {
            let Call { caller, place, .. } = self.data.calls[index];
            let location = self.places.locate(place).location;
            self.of_calls[index] = Some(self.context(caller, location));
        }
        self.of_calls[innermost.0 as usize].expect("just filled in")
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
