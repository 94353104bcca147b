//! Adds a region to the code cache: finds its blocks, has them emitted, and lets others reach them.

use super::cache::{CodeCache, Region, Settings};
use super::discover::{self, Discovery, Obstacle, Reach, Text};
use super::emitter::Emitter;
use super::{count_plan, plt, rseq};
use crate::layout::{CodeOffset, Flavor, MAX_COUNTERS, STUBS_START};
use crate::shared_memory::SharedMemory;
use std::sync::Arc;

/// Translating code that never runs takes time and spreads out the code that does, so it is worth
/// it only to save requests. Bursts and generated code use less of what lies ahead.
///
/// Larger pieces also run a tenth faster, with fewer jumps between them. That is given up for a
/// process's first blocks, which may be all it runs, and in huge programs.
fn reach(requests_are_cheap: bool, fleeting: bool, blocks: usize) -> Reach {
    let (instructions, bytes_ahead) = match (requests_are_cheap, fleeting) {
        (true, true) => (16, 32),
        (_, false) if (8_000..100_000).contains(&blocks) => (600, 2000),
        (true, false) => (100, 64),
        (false, true) => (60, 128),
        (false, false) => (400, 512),
    };
    Reach { instructions, bytes_ahead }
}

/// No instruction becomes more code, counters or stubs than this.
const MOST_BYTES: usize = 1024;
const MOST_COUNTERS: usize = 10;
const MOST_STUBS: usize = 4;
/// Nor does a landing take more bytes than this.
const MOST_LANDING_BYTES: u32 = 128;

impl CodeCache {
    pub fn new(memory: Arc<SharedMemory>, settings: Settings) -> Self {
        let mut cache = Self::empty(memory, settings);
        Emitter::new(&mut cache, Flavor::Counting).emit_routines();
        cache.links.fill_tables();
        cache
    }

    /// Translates the code at `root`, which must have no translation yet, and what it branches to.
    /// `looked_up` says that an indirect branch led here.
    pub fn translate(
        &mut self,
        root: u64,
        flavor: Flavor,
        looked_up: bool,
        text: &mut dyn Text,
        origin: u32,
    ) -> Result<CodeOffset, Obstacle> {
        let limit = reach(
            self.settings.requests_are_cheap,
            flavor == Flavor::Tracing || text.is_volatile(),
            self.blocks.len(),
        );
        let mut found =
            discover::discover(root, text, limit, |at| self.links.code(flavor, at).is_some())?;
        let may_skip = flavor == Flavor::Counting && !text.is_volatile();
        let skipped_stubs = if may_skip { plt::skip_stubs(&mut found, text) } else { Vec::new() };
        let section = rseq::set_apart(&mut found, root, text);
        self.split_blocks(&mut found, text);
        if !text.is_volatile() {
            count_plan::look_ahead(&mut found, text);
        }
        let mut section_text;
        let text: &dyn Text = match &section {
            Some(section) => {
                section_text = rseq::SectionText { text, section };
                found = rseq::discover_section(
                    &mut section_text,
                    self.memory.placement.address(self.end),
                )?;
                &section_text
            }
            None => text,
        };
        let size = found.instructions.len();
        if self.end.0 as usize + size * MOST_BYTES > STUBS_START as usize
            || self.counters.len() + size * MOST_COUNTERS > MAX_COUNTERS as usize
            || !self.links.has_room_for(size * MOST_STUBS)
        {
            return Err(Obstacle::CacheFull);
        }
        let (first_block, first_guard) = (self.blocks.len() as u32, self.return_guards.len());
        let mut emitter = Emitter::new(self, flavor);
        let start = emitter.begin_region(section.clone(), skipped_stubs);
        emitter.emit_region(&found, root, looked_up, text, origin);
        let landings = emitter.finish();
        let region = Region {
            flavor,
            code: start..self.end,
            blocks: first_block..self.blocks.len() as u32,
            landings,
            return_guards: first_guard..self.return_guards.len(),
            live: true,
        };
        self.add_region(region, &found.constants);
        Ok(self.links.code(flavor, root).expect("the root was emitted"))
    }

    /// Lets look-ups find `code`, the existing translation of `address`.
    pub fn make_reachable(&mut self, flavor: Flavor, address: u64, code: CodeOffset) {
        if self.links.has_landing(flavor, address) || self.end.0 + MOST_LANDING_BYTES > STUBS_START
        {
            return;
        }
        let region = self.regions.partition_point(|region| region.code.end <= code);
        let Some(state) = self.marks.at(code) else { return };
        let mut emitter = Emitter::new(self, flavor);
        emitter.emit_landing_for(address, state, code);
        let landings = emitter.finish();
        self.regions[region].landings.extend(landings);
    }

    /// At hooks, and where the recorded code begins or ends, as that of an inlined function does.
    fn split_blocks(&self, found: &mut Discovery, text: &dyn Text) {
        let address = |index: usize| found.instructions[index].instruction.ip();
        let is_hooked = |index: usize| self.is_hooked(address(index));
        let is_edge = |index: usize| {
            self.settings.is_selective
                && text.is_recorded(address(index)) != text.is_recorded(address(index - 1))
        };
        let mut blocks = Vec::with_capacity(found.blocks.len());
        for mut block in found.blocks.iter().cloned() {
            // The hooked instruction stands alone, so that the rest of its block is as any other.
            let mut after_hook = is_hooked(block.start);
            for index in block.clone().skip(1) {
                let hooked = is_hooked(index);
                if std::mem::replace(&mut after_hook, hooked) || hooked || is_edge(index) {
                    blocks.push(std::mem::replace(&mut block.start, index)..index);
                }
            }
            blocks.push(block);
        }
        found.blocks = blocks;
    }
}
