//! Hooks must report each execution once, signals or not, and change nothing.

use crate::program::Program;
use crate::{counts, first_difference, traced};
use memlens_rows::FileOffset;
use memlens_tracer::*;
use std::collections::BTreeMap;
use std::sync::Mutex;

struct Counter {
    hooks: Vec<Hook>,
    /// By tag: points or entries, and returns.
    hits: Mutex<BTreeMap<u64, (u64, u64)>>,
}

/// Random code has no frames to speak of, so the walks read whatever is on the stack.
impl Unwinder for Counter {
    fn caller(
        &self,
        _: CodePlace,
        _: FrameRegisters,
        _: bool,
        _: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters> {
        None
    }

    fn rule(&self, call: CodePlace) -> Option<FrameRule> {
        Some(FrameRule { from_bp: call.offset.0.is_multiple_of(2), bytes: 8, bp_at: 0 })
    }

    fn worth(&self, _: CodePlace) -> u8 {
        ENOUGH_TO_NAME / 2
    }
}

impl Observer for Counter {
    fn unwinder(&self) -> Option<&dyn Unwinder> {
        Some(self)
    }

    fn hooks(&self, _: &Module) -> Vec<Hook> {
        self.hooks.clone()
    }

    fn hit(&self, hit: &Hit<'_>) {
        let mut hits = self.hits.lock().unwrap();
        let (arrivals, returns) = hits.entry(hit.tag.into()).or_default();
        match hit.moment {
            Moment::Point | Moment::Entry => *arrivals += 1,
            Moment::Return { .. } => *returns += 1,
            Moment::Unwound { .. } => {}
        }
    }
}

pub fn report_each_execution(seed: u64) {
    const ROUNDS: u64 = 25;
    let calm = Program::new(seed, ROUNDS, 0);
    let plain = traced(&calm, Mode::Counting, None, 20);
    let expected = counts(&calm, &plain.trace);
    // A hooked handler takes so long that a faster timer would leave the program hardly any time.
    let stormy = Program::new(seed, ROUNDS, 1000);
    let points = expected.keys().skip(seed as usize % 11).step_by(11);
    let mut hooks: Vec<Hook> = points
        .map(|&offset| Hook {
            offset: FileOffset(offset),
            kind: HookKind::Point { tag: offset as u32 },
        })
        .collect();
    let allocator = HookKind::Allocator(Allocator { size: Size::Fixed(8), style: Style::Returns });
    let allocators = expected.keys().skip(seed as usize % 5).step_by(5);
    hooks.extend(allocators.map(|&offset| Hook { offset: FileOffset(offset), kind: allocator }));
    let tag = stormy.handler as u32;
    hooks.push(Hook { offset: FileOffset(stormy.handler), kind: HookKind::Function { tag } });

    let mode = if seed.is_multiple_of(3) { Mode::Exact } else { Mode::Counting };
    let options = Options::new(Target::Command(vec![stormy.path.clone().into()]), mode);
    let counter = Counter { hooks, hits: Mutex::default() };
    let trace = trace(&options, &counter, &mut |_| {}).unwrap();
    assert_eq!(first_difference(plain.state, stormy.take_final_state()), None, "{stormy}");
    assert_eq!(first_difference(&expected, &counts(&stormy, &trace)), None, "{stormy}");
    let hits = counter.hits.into_inner().unwrap();
    for Hook { offset, kind } in counter.hooks.into_iter().filter(|hook| hook.kind != allocator) {
        let ran = trace.instructions.iter().find(|each| each.place.offset == offset);
        let ran = ran.map_or(0, |each| each.executions);
        let returns = if matches!(kind, HookKind::Function { .. }) { ran } else { 0 };
        let seen = hits.get(&offset.0).copied().unwrap_or_default();
        assert_eq!(seen, (ran, returns), "{stormy} at {offset:#x}");
    }
}
