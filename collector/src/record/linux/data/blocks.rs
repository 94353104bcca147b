//! Names heap blocks after the user's own line that wanted them.

use super::places::{LocatedIp, Places};
use memlens_rows::{Frame, LocationId, Object, ObjectKind};
use memlens_tracer::{Allocation, BlockKind, Callers, Data};
use rustc_hash::FxHashMap;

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
}

/// The frames of a call stack that matter.
struct NamingFrames {
    /// Those of the project that only hand the memory on.
    wrappers: Vec<StackLevel>,
    naming: StackLevel,
    /// The nearest other function that led there.
    caller: Option<StackLevel>,
}

/// The objects, and for each allocation the index of its own. One that never succeeded has none.
pub fn name_blocks(data: &Data, places: &mut Places<'_>) -> (Vec<Object>, Vec<Option<usize>>) {
    let mut namer = Namer { places, is_wrapper: Default::default() };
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
    let (mut objects, mut indices) = (Vec::<Object>::new(), FxHashMap::default());
    let mut place = |(allocation, choice): (&Allocation, Option<NamingFrames>)| {
        let NamingFrames { wrappers, naming, caller } = choice?;
        let caller = caller.or_else(|| *only_caller.get(&namer.identity(naming))?);
        let key = (allocation.kind, namer.identity(naming), caller.map(|at| namer.identity(at)));
        let index = *indices.entry(key).or_insert_with(|| {
            objects.push(namer.object(allocation.kind, naming, caller));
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

fn is_standard(function: &str) -> bool {
    let scope = function.trim_start_matches("void ").trim_start_matches('<');
    ["std::", "alloc::", "core::", "hashbrown::", "__gnu_cxx::"]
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

    fn choose(&mut self, data: &Data, allocation: &Allocation) -> NamingFrames {
        let (mut levels, mut next) = (Vec::new(), Callers::Some(allocation.call));
        while let Callers::Some(call) = next {
            let call = data.calls[call.0 as usize];
            let spot = self.places.locate(call.place);
            let depths = 0..self.places.frames(spot.location).len().max(1);
            levels.extend(depths.map(|depth| StackLevel { spot, depth }));
            next = call.caller;
        }
        if levels.iter().any(|&level| self.is_project(level)) {
            levels.retain(|&level| self.is_project(level));
        } else {
            let first =
                levels.iter().position(|&level| !self.function(level).is_some_and(is_standard));
            levels.drain(..first.unwrap_or(0));
        }
        let at =
            levels.iter().position(|&level| !self.is_wrapper(level)).unwrap_or(levels.len() - 1);
        let is_other = |&caller: &StackLevel| self.function(caller) != self.function(levels[at]);
        let wrappers =
            levels[..at].iter().copied().filter(|&level| self.is_project(level)).collect();
        NamingFrames {
            wrappers,
            naming: levels[at],
            caller: levels[at..].iter().copied().find(is_other),
        }
    }

    fn object(&mut self, kind: BlockKind, level: StackLevel, caller: Option<StackLevel>) -> Object {
        let receiver =
            self.is_project(level).then(|| self.places.receiver(level.spot, level.depth)).flatten();
        let function = self.function(level).map(str::to_owned);
        let (name, type_name) = receiver.map(|it| (it.text, it.type_name)).unzip();
        let module = || self.places.modules[level.spot.module.index()].file_name();
        let words = |level: StackLevel| {
            let place = self.line(level).map(|(path, line)| {
                format!(" at {}:{line}", path.rsplit('/').next().unwrap_or_default())
            });
            format!("{}{}", self.function(level).unwrap_or("?"), place.unwrap_or_default())
        };
        let (file, line) = self.line(level).unzip();
        Object {
            kind: match kind {
                BlockKind::Heap => ObjectKind::Heap,
                BlockKind::Anonymous => ObjectKind::Mmap,
                BlockKind::File => ObjectKind::File,
                BlockKind::Stack => ObjectKind::Stack,
            },
            name: name.or(function.clone()).unwrap_or_else(module),
            type_name,
            file,
            line,
            function,
            caller: caller.map(words),
            ..Object::default()
        }
    }
}
