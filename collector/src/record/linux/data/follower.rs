//! Tells the tracer where the allocators are, and how to unwind stacks.

use super::unwind::ModuleFrames;
use crate::{AllocatorName, BlockSize, Mode};
use memlens_os::lock;
use memlens_symbols::{CodeTables, functions_named};
use memlens_tracer::{
    Allocator, CodePlace, Contents, FrameRegisters, FrameRule, Hook, HookKind, Module, Size, Style,
    Unwinder,
};
use std::sync::Mutex;

pub struct Follower<'a> {
    named: &'a [AllocatorName],
    state: Mutex<KnownModules>,
}

struct KnownModules {
    /// By module id.
    modules: Vec<ModuleFrames>,
    /// For each named allocator.
    is_found: Vec<bool>,
}

impl<'a> Follower<'a> {
    pub fn new(named: &'a [AllocatorName]) -> Self {
        Self {
            named,
            state: Mutex::new(KnownModules {
                modules: Vec::new(),
                is_found: vec![false; named.len()],
            }),
        }
    }

    /// Modules come in the order of their ids.
    pub fn hooks(&self, module: &Module) -> Vec<Hook> {
        let (frames, named) = match &module.contents {
            Contents::File(file) => {
                let names: Vec<_> = self.named.iter().map(|named| named.function.clone()).collect();
                (ModuleFrames::new(CodeTables::of_file(file)), functions_named(file, &names))
            }
            Contents::Bytes(image) => (ModuleFrames::new(CodeTables::of_bytes(image)), Vec::new()),
            Contents::Generated { .. } => Default::default(),
        };
        // What the dynamic loader maps are modules, whose parts have better names.
        let is_loader =
            module.path.rsplit('/').next().is_some_and(|name| name.starts_with("ld-linux"));
        let mut allocators = if is_loader { Vec::new() } else { frames.allocators() };
        let mut state = lock(&self.state);
        for (index, code) in named.into_iter().filter(|(_, code)| frames.is_entry(code.start)) {
            state.is_found[index] = true;
            let size = match self.named[index].size {
                BlockSize::Guess if allocators.iter().any(|known| known.0 == code.start) => {
                    continue;
                }
                BlockSize::Guess => Size::Guess,
                BlockSize::Argument(number) => Size::Argument(number),
                BlockSize::Product(first, second) => Size::Product(first, second),
                BlockSize::Fixed(bytes) => Size::Fixed(bytes),
            };
            allocators.push((code.start, Allocator { size, style: Style::Returns }));
        }
        state.modules.push(frames);
        let hook = |(offset, allocator)| Hook { offset, kind: HookKind::Allocator(allocator) };
        allocators.into_iter().map(hook).collect()
    }

    /// A warning for each named allocator that no module has.
    pub fn warnings(&self, mode: Mode) -> Vec<String> {
        if mode == Mode::Light && !self.named.is_empty() {
            return vec![
                "--allocator has no effect with --light or --pid, which do not see allocations."
                    .into(),
            ];
        }
        let state = lock(&self.state);
        let missing = self.named.iter().zip(&state.is_found).filter(|(_, is_found)| !**is_found);
        let warning = |(named, _): (&AllocatorName, _)| {
            format!(
                "no allocator named `{}` was found. If it was inlined, mark it `noinline` and build again.",
                named.function
            )
        };
        missing.map(warning).collect()
    }
}

impl Unwinder for Follower<'_> {
    fn caller(
        &self,
        place: CodePlace,
        frame: FrameRegisters,
        is_innermost: bool,
        read_stack: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters> {
        lock(&self.state).modules.get_mut(place.module.index())?.caller(
            place.offset,
            frame,
            is_innermost,
            read_stack,
        )
    }

    fn rule(&self, call: CodePlace) -> Option<FrameRule> {
        lock(&self.state).modules.get_mut(call.module.index())?.rule(call.offset)
    }

    fn worth(&self, call: CodePlace) -> u8 {
        let mut state = lock(&self.state);
        state.modules.get_mut(call.module.index()).map_or(0, |module| module.worth(call.offset))
    }
}
