//! Names heap blocks after the user's own line that wanted them.

use super::places::{LocatedIp, Places};
use memlens_rows::names::short_name;
use memlens_rows::{Frame, LocationId, ModuleAddress, Object, ObjectKind};
use memlens_symbols::receiver::{Binding, Receiver};
use memlens_tracer::{Allocation, BlockKind, Callers, Data};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// A frame of a call stack, inlined or not.
#[derive(Clone, Copy)]
struct StackLevel {
    spot: LocatedIp,
    /// In the inline chain.
    depth: usize,
}

/// Blocks make one object if they have the same naming frame, called from the same place.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    /// Whatever copies the compiler made of it.
    Line(Frame),
    Code(LocationId),
}

struct Namer<'r, 'a> {
    places: &'r mut Places<'a>,
    is_wrapper: FxHashMap<(LocationId, usize), bool>,
    /// The calls on each line that lead to allocations.
    calls_at: FxHashMap<LocationId, BTreeSet<ModuleAddress>>,
}

/// The frames of a call stack that matter.
struct NamingFrames {
    /// Those of the project that only hand the memory on.
    wrappers: Vec<StackLevel>,
    naming: StackLevel,
    variable: Option<Receiver>,
    /// The field of that variable which holds the memory.
    field: Option<Receiver>,
    /// The nearest other function that led there.
    caller: Option<StackLevel>,
}

/// The objects, and for each allocation the index of its own. One that never succeeded has none.
pub fn name_blocks(data: &Data, places: &mut Places<'_>) -> (Vec<Object>, Vec<Option<usize>>) {
    let mut namer = Namer { places, is_wrapper: Default::default(), calls_at: Default::default() };
    for allocation in data.allocations.iter().filter(|it| it.blocks > 0) {
        for StackLevel { spot, .. } in namer.levels(data, allocation) {
            namer.calls_at.entry(spot.location).or_default().insert(spot.ip);
        }
    }
    let choose =
        |allocation: &Allocation| (allocation.blocks > 0).then(|| namer.choose(data, allocation));
    let choices: Vec<_> = data.allocations.iter().map(choose).collect();
    // Recursion can hide the caller. If the line has just one, it is that.
    let mut only_caller = FxHashMap::<Identity, Option<StackLevel>>::default();
    for choice in choices.iter().flatten() {
        let Some(caller) = choice.caller else { continue };
        let known = only_caller.entry(namer.identity(choice.naming)).or_insert(Some(caller));
        *known = known.filter(|&known| namer.identity(known) == namer.identity(caller));
    }
    // A container has one buffer, which goes by the container's name. Others need their fields.
    let mut fields = FxHashMap::<Identity, FxHashSet<Option<String>>>::default();
    for choice in choices.iter().flatten() {
        let field = choice.field.as_ref().map(|field| field.name.clone());
        fields.entry(namer.identity(choice.naming)).or_default().insert(field);
    }
    let (mut objects, mut indices) = (Vec::<Object>::new(), FxHashMap::default());
    let mut place = |(allocation, choice): (&Allocation, Option<NamingFrames>)| {
        let NamingFrames { wrappers, naming, variable, field, caller } = choice?;
        let identity = namer.identity(naming);
        let caller = caller.or_else(|| *only_caller.get(&identity)?);
        let variable =
            variable.map(|variable| match field.filter(|_| fields[&identity].len() > 1) {
                Some(field) => member(variable, field),
                None => variable,
            });
        let name = variable.as_ref().map(|variable| variable.name.clone());
        let key = (allocation.kind, identity, name, caller.map(|at| namer.identity(at)));
        let index = *indices.entry(key).or_insert_with(|| {
            objects.push(namer.object(allocation.kind, naming, variable, caller));
            objects.len() - 1
        });
        let object = &mut objects[index];
        object.bytes = Some(object.bytes.unwrap_or(0).saturating_add(allocation.bytes));
        object.blocks = Some(object.blocks.unwrap_or(0) + allocation.blocks);
        object.largest_bytes = object.largest_bytes.max(Some(allocation.largest_bytes));
        for line in wrappers.into_iter().filter_map(|level| namer.line(level)) {
            object.wrappers.extend(Some(line).filter(|line| !object.wrappers.contains(line)));
        }
        Some(index)
    };
    let indices = data.allocations.iter().zip(choices).map(&mut place).collect();
    (objects, indices)
}

/// `graph.edges`
fn member(holder: Receiver, field: Receiver) -> Receiver {
    let is_pointer = holder.type_name.as_ref().is_some_and(|name| name.ends_with('*'));
    Receiver {
        name: format!("{}{}{}", holder.name, if is_pointer { "->" } else { "." }, field.name),
        type_name: field.type_name.or(holder.field_type),
        field_type: None,
        ..holder
    }
}

/// As C++ names one, or as Rust and Go do by custom.
fn is_constructor(function: &str) -> bool {
    let short = short_name(function);
    let mut segments = short.rsplit([':', '.']).filter(|segment| !segment.is_empty());
    let (own, scope) = (segments.next().unwrap_or_default(), segments.next());
    let first_word = own.split('_').next().unwrap_or_default();
    scope == Some(own)
        || own.starts_with("New")
        || ["new", "with", "from", "default"].contains(&first_word)
}

fn is_standard(function: &str) -> bool {
    let scope = function.trim_start_matches("void ").trim_start_matches('<');
    ["std::", "alloc::", "core::", "hashbrown::", "__gnu_cxx::", "runtime."]
        .iter()
        .any(|it| scope.starts_with(it))
}

/// Whether a function's own name, without its scope and arguments, is that of an allocator.
fn sounds_like_wrapper(function: &str) -> bool {
    let plain = function.split(['(', '<']).find(|part| !part.is_empty()).unwrap_or_default();
    let own = plain.rsplit("::").next().unwrap_or_default().to_lowercase();
    let is_method = function.contains("GlobalAlloc") || function.contains(">::allocate(");
    is_method
        || ["alloc", "memalign", "strdup", "strndup", "operator new"]
            .iter()
            .any(|part| own.contains(part))
}

impl Namer<'_, '_> {
    fn frame(&self, level: StackLevel) -> Option<&Frame> {
        self.places.frames(level.spot.location).get(level.depth)
    }

    fn function(&self, level: StackLevel) -> Option<&str> {
        let outer = || self.places.sources.location(level.spot.location).function.as_deref();
        self.frame(level).and_then(|frame| frame.function.as_deref()).or_else(outer)
    }

    fn line(&self, level: StackLevel) -> Option<(String, u32)> {
        self.frame(level).and_then(|frame| Some((self.places.path(frame)?, frame.line?)))
    }

    fn is_project(&self, level: StackLevel) -> bool {
        self.frame(level).is_some_and(|frame| self.places.is_project(frame))
    }

    fn identity(&self, level: StackLevel) -> Identity {
        match self.frame(level).filter(|frame| frame.line.is_some()) {
            Some(frame) => Identity::Line(Frame { function: None, ..frame.clone() }),
            None => Identity::Code(level.spot.location),
        }
    }

    fn is_wrapper(&mut self, level: StackLevel) -> bool {
        let key = (level.spot.location, level.depth);
        if let Some(&known) = self.is_wrapper.get(&key) {
            return known;
        }
        let outer = self.places.frames(key.0).len().saturating_sub(level.depth + 1);
        let is_named_so = self.function(level).is_some_and(sounds_like_wrapper);
        let is_project = self.is_project(level);
        let is_wrapper = match self.places.variables(level.spot.module).filter(|_| is_project) {
            Some(variables) => variables.is_like_allocator(level.spot.ip, outer, is_named_so),
            None => is_named_so,
        };
        *self.is_wrapper.entry(key).or_insert(is_wrapper)
    }

    /// Innermost first.
    fn levels(&mut self, data: &Data, allocation: &Allocation) -> Vec<StackLevel> {
        let (mut levels, mut next) = (Vec::new(), Callers::Some(allocation.call));
        while let Callers::Some(call) = next {
            let call = data.calls[call.0 as usize];
            let spot = self.places.locate(call.place);
            let depths = 0..self.places.frames(spot.location).len().max(1);
            levels.extend(depths.map(|depth| StackLevel { spot, depth }));
            next = call.caller;
        }
        levels
    }

    fn choose(&mut self, data: &Data, allocation: &Allocation) -> NamingFrames {
        let mut levels = self.levels(data, allocation);
        if levels.iter().any(|&level| self.is_project(level)) {
            levels.retain(|&level| self.is_project(level));
        } else {
            let first =
                levels.iter().position(|&level| !self.function(level).is_some_and(is_standard));
            levels.drain(..first.unwrap_or(0));
        }
        let at =
            levels.iter().position(|&level| !self.is_wrapper(level)).unwrap_or(levels.len() - 1);
        let (at, variable, field) = self.holder(&levels, at);
        let is_other = |&caller: &StackLevel| self.function(caller) != self.function(levels[at]);
        let wrappers =
            levels[..at].iter().copied().filter(|&level| self.is_project(level)).collect();
        let caller = levels[at..].iter().copied().find(is_other);
        NamingFrames { wrappers, naming: levels[at], variable, field, caller }
    }

    /// Goes out from the level `first`, past constructors and members, to a variable of the user's.
    /// Returns its level, the variable and its field. Failing that, it stays at `first`.
    fn holder(
        &mut self,
        levels: &[StackLevel],
        first: usize,
    ) -> (usize, Option<Receiver>, Option<Receiver>) {
        let (mut field, mut innermost) = (None::<Receiver>, None);
        // What a method adds to its own object is no part of its result.
        let mut is_in_result = true;
        for (at, &level @ StackLevel { spot, depth }) in levels.iter().enumerate().skip(first) {
            let wanted = field.as_ref().map(|field| &*field.name);
            let turn = self
                .calls_at
                .get(&spot.location)
                .map(|calls| (calls.range(..spot.ip).count(), calls.len()));
            let receiver =
                self.is_project(level).then(|| self.places.receiver(spot, depth, wanted, turn));
            let is_constructor = self.function(level).is_some_and(is_constructor);
            match receiver.flatten() {
                Some(variable) if variable.binding != Binding::Used && !is_in_result => break,
                Some(variable) if !variable.is_member => return (at, Some(variable), field),
                // A container that a method adds to has a name of its own.
                Some(own) if own.binding == Binding::Used && !is_constructor => {
                    return (at, Some(own), field);
                }
                Some(own) => {
                    innermost.get_or_insert_with(|| (at, own.clone()));
                    is_in_result = is_constructor || own.binding == Binding::InLiteral;
                    field = Some(field.into_iter().fold(own, member));
                }
                None if is_constructor => {}
                None if self.is_project(level) && self.places.is_return(spot, depth) => {}
                None => break,
            }
        }
        let (at, variable) = innermost.unzip();
        (at.unwrap_or(first), variable, None)
    }

    fn object(
        &mut self,
        kind: BlockKind,
        level: StackLevel,
        variable: Option<Receiver>,
        caller: Option<StackLevel>,
    ) -> Object {
        let function = self.function(level).map(str::to_owned);
        let (name, type_name) = variable.map(|it| (it.name, it.type_name)).unzip();
        let module = || self.places.modules[level.spot.module.index()].file_name();
        let words = |level: StackLevel| {
            let place = self.line(level).map(|(path, line)| {
                format!(" at {}:{line}", path.rsplit('/').next().unwrap_or_default())
            });
            format!(
                "{}{}",
                short_name(self.function(level).unwrap_or("?")),
                place.unwrap_or_default()
            )
        };
        let (file, line) = self.line(level).unzip();
        Object {
            kind: match kind {
                BlockKind::Heap => ObjectKind::Heap,
                BlockKind::Anonymous => ObjectKind::Mmap,
                BlockKind::File => ObjectKind::File,
                BlockKind::Stack => ObjectKind::Stack,
            },
            name: name.or(function.as_deref().map(short_name)).unwrap_or_else(module),
            type_name: type_name.flatten(),
            file,
            line,
            function,
            caller: caller.map(words),
            ..Object::default()
        }
    }
}
