//! What is needed of a module while the program waits: its unwind tables and its allocators.
//! Neither takes debug info, which is slow to load.

use super::allocators::{allocator, is_allocation_helper, is_of_go_standard_library};
use framehop::x86_64::{CacheX86_64, UnwindRegsX86_64, UnwinderX86_64};
use framehop::{ExplicitModuleSectionInfo, FrameAddress, Module, Unwinder};
use memlens_rows::{FileOffset, ModuleAddress};
use memlens_symbols::{CodeTables, SectionBytes};
use memlens_tracer::{Allocator, ENOUGH_TO_NAME, FrameRegisters, FrameRule};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Code without a file is unwound by its frame pointers.
#[derive(Default)]
pub struct ModuleFrames {
    code: CodeTables,
    tables: Option<Box<UnwindTables>>,
    /// framehop's own cache is too small for a large program.
    rules: FxHashMap<FileOffset, Option<FrameRule>>,
    allocation_helpers: Option<Vec<Range<FileOffset>>>,
}

struct UnwindTables {
    unwinder: UnwinderX86_64<SectionBytes>,
    cache: CacheX86_64,
    has_rules: bool,
}

impl ModuleFrames {
    pub fn new(code: CodeTables) -> Self {
        Self { code, ..Self::default() }
    }

    /// The well-known allocators, by the offset of their entry.
    pub fn allocators(&self) -> Vec<(FileOffset, Allocator)> {
        let mut found = Vec::new();
        self.code.each_function(|name, offsets| {
            found.extend(allocator(name).map(|it| (offsets.start, it)))
        });
        found
    }

    /// Whether a function that can be called starts here, as opposed to a piece split off one.
    pub fn is_entry(&self, offset: FileOffset) -> bool {
        let mut is_piece = false;
        self.code.each_function(|name, offsets| {
            is_piece |= offsets.start == offset && memchr::memmem::find(name, b".cold").is_some();
        });
        !is_piece
    }

    /// Four frames of a module's own are enough for a wrapper or two, the line that wants the
    /// memory, and its caller. A program without lines has less to tell.
    pub fn worth(&mut self, offset: FileOffset) -> u8 {
        let frames = if self.code.is_bare_program { 3 } else { 4 };
        if self.is_allocation_helper(offset) { 0 } else { ENOUGH_TO_NAME / frames }
    }

    fn is_allocation_helper(&mut self, offset: FileOffset) -> bool {
        let ranges = self.allocation_helpers.take().unwrap_or_else(|| {
            let mut ranges = Vec::new();
            let is_go = self.code.is_go();
            let is_helper =
                |name: &str| is_allocation_helper(name) || is_go && is_of_go_standard_library(name);
            self.code.each_function(|name, offsets| {
                ranges.extend(str::from_utf8(name).is_ok_and(is_helper).then_some(offsets));
            });
            ranges.sort_unstable_by_key(|range| range.start);
            ranges
        });
        let ranges = self.allocation_helpers.insert(ranges);
        let before = &ranges[..ranges.partition_point(|range| range.start <= offset)];
        before.last().is_some_and(|range| range.contains(&offset))
    }

    /// See [`memlens_tracer::Unwinder::caller`].
    pub fn caller(
        &mut self,
        offset: FileOffset,
        frame: FrameRegisters,
        is_innermost: bool,
        read: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters> {
        // In an epilogue, the tables may place a saved register below the stack pointer.
        let rule = if is_innermost { None } else { self.rule(offset.minus(1)) };
        let Some(FrameRule { from_bp, bytes, bp_at }) = rule else {
            return self.unwind(offset, frame, is_innermost, read);
        };
        let sp = if from_bp { frame.bp } else { frame.sp }.checked_add(bytes.into())?;
        let bp = if bp_at == 0 { frame.bp } else { read(sp.wrapping_add_signed(bp_at.into()))? };
        Some(FrameRegisters { ip: read(sp - 8).filter(|&ip| ip != 0)?, sp, bp })
    }

    /// framehop keeps its rules to itself, so this watches one work on a stack whose every word
    /// holds its own address.
    pub fn rule(&mut self, offset: FileOffset) -> Option<FrameRule> {
        const SP: u64 = 1 << 40;
        const BP: u64 = 2 << 40;
        if !self.tables().has_rules {
            // Go always keeps frame pointers.
            return self.code.is_go().then_some(FrameRule { from_bp: true, bytes: 16, bp_at: -16 });
        }
        if let Some(&rule) = self.rules.get(&offset) {
            return rule;
        }
        let frame = FrameRegisters { ip: 0, sp: SP, bp: BP };
        let caller = self.unwind(offset, frame, true, &mut |at| Some(!at));
        let caller = caller.filter(|caller| !caller.ip == caller.sp.wrapping_sub(8));
        let rule = caller.and_then(|FrameRegisters { sp, bp, .. }| {
            let from_bp = sp >= BP;
            let bytes = u32::try_from(sp.wrapping_sub(if from_bp { BP } else { SP })).ok()?;
            let bp_at = if bp == BP { 0 } else { (!bp).wrapping_sub(sp).cast_signed() };
            // A frame of nothing but its return address is the guess for code without an entry.
            (bytes > 8).then_some(FrameRule { from_bp, bytes, bp_at: bp_at.try_into().ok()? })
        });
        *self.rules.entry(offset).or_insert(rule)
    }

    fn unwind(
        &mut self,
        offset: FileOffset,
        frame: FrameRegisters,
        is_innermost: bool,
        read: &mut dyn FnMut(u64) -> Option<u64>,
    ) -> Option<FrameRegisters> {
        let ModuleAddress(ip) = self.code.address_of(offset);
        let address = if is_innermost {
            FrameAddress::from_instruction_pointer(ip)
        } else {
            FrameAddress::from_return_address(ip)?
        };
        let UnwindTables { unwinder, cache, .. } = self.tables();
        let mut registers = UnwindRegsX86_64::new(ip, frame.sp, frame.bp);
        let read = &mut |address| read(address).ok_or(());
        let ip = unwinder.unwind_frame(address, &mut registers, cache, read).ok()??;
        Some(FrameRegisters { ip, sp: registers.sp(), bp: registers.bp() })
    }

    fn tables(&mut self) -> &mut UnwindTables {
        self.tables.get_or_insert_with(|| {
            let (mut unwinder, sections) = (UnwinderX86_64::new(), sections(&self.code));
            let has_rules = sections.is_some();
            if let Some(sections) = sections {
                unwinder.add_module(Module::new(String::new(), 0..u32::MAX.into(), 0, sections));
            }
            Box::new(UnwindTables { unwinder, cache: CacheX86_64::new(), has_rules })
        })
    }
}

fn sections(code: &CodeTables) -> Option<ExplicitModuleSectionInfo<SectionBytes>> {
    let (addresses, data) = (|name| code.section_addresses(name), |name| code.section(name));
    let eh_frame = data(".eh_frame");
    let debug_frame = eh_frame.is_none().then(|| data(".debug_frame")).flatten();
    (eh_frame.is_some() || debug_frame.is_some()).then(|| ExplicitModuleSectionInfo {
        base_svma: 0,
        text_svma: addresses(".text"),
        text: None,
        stubs_svma: None,
        stub_helper_svma: None,
        got_svma: addresses(".got"),
        unwind_info: None,
        eh_frame_svma: addresses(".eh_frame"),
        eh_frame,
        eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        debug_frame,
        text_segment_svma: None,
        text_segment: None,
    })
}
