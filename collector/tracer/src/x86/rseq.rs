//! Finds the critical sections of restartable sequences.
//!
//! The kernel restarts a section only while the instruction pointer is inside the range that its
//! descriptor names. So a section is copied in one piece, with nothing added that a restart would
//! leave half done, and the program is made to arm a descriptor of the copy. Its accesses go
//! unrecorded.

use super::discover::{Decoded, Discovery, Flow, Obstacle, Reach, Text, discover};
use iced_x86::{Code, OpKind};
use std::ops::Range;

/// A little less than a displacement spans, since the copy has a length too.
const RIP_RELATIVE_REACH: u64 = 2000 << 20;

#[derive(Debug, Clone)]
pub struct Section {
    /// The `lea` that takes the descriptor's address; the store that arms it follows.
    pub armed_at: u64,
    pub critical: Range<u64>,
    pub abort: u64,
    pub signature: [u8; 4],
    pub flags: u32,
    /// Whether it is armed in the usual way, which the copy can imitate.
    is_usual: bool,
}

impl Section {
    /// Where a thread goes on that is taken out of the copy at `address`.
    pub fn exit(&self, address: u64) -> Option<u64> {
        match address {
            _ if self.critical.contains(&address) => Some(self.abort),
            _ => (self.armed_at..self.critical.start).contains(&address).then_some(self.armed_at),
        }
    }
}

/// Ends blocks before they arm a section, so that each is asked for by itself. Returns the section
/// that starts at `root`, if one does.
pub fn set_apart(found: &mut Discovery, root: u64, text: &mut dyn Text) -> Option<Section> {
    for block in &mut found.blocks {
        let code = &found.instructions[block.clone()];
        if let Some((index, section)) =
            (0..code.len()).find_map(|index| Some((index, armed_by(&code[index..], text)?)))
        {
            if section.armed_at == root {
                return Some(section);
            }
            block.end = block.start + index;
        }
    }
    found.blocks.retain(|block| !block.is_empty());
    None
}

/// Looks for the store of a pointer to a `struct rseq_cs` whose section starts right after it.
fn armed_by(code: &[Decoded], text: &mut dyn Text) -> Option<Section> {
    let first = &code[0].instruction;
    let descriptor = match first.code() {
        Code::Lea_r64_m if first.is_ip_rel_memory_operand() => first.ip_rel_memory_address(),
        Code::Mov_rm64_imm32 | Code::Mov_r32_imm32 | Code::Mov_r64_imm64 => first.immediate(1),
        _ => return None,
    };
    if descriptor % 32 != 0 || descriptor < 1 << 16 {
        return None;
    }
    let store = code.iter().take(4).map(|decoded| &decoded.instruction).find(|store| {
        let stores_it = store.code() == Code::Mov_rm64_r64
            && store.op1_register() == first.op0_register().full_register();
        store.op0_kind() == OpKind::Memory && (store.ip() == first.ip() || stores_it)
    })?;
    let [version_and_flags, start, length, abort] = text.peek(descriptor)?;
    let is_plausible = version_and_flags as u32 == 0
        && start.wrapping_sub(first.ip()) < 128
        && (1..4096).contains(&length);
    if !is_plausible || !text.span().contains(&abort) {
        return None;
    }
    Some(Section {
        armed_at: first.ip(),
        critical: start..start + length,
        abort,
        signature: *text.bytes(abort - 4).first_chunk()?,
        flags: (version_and_flags >> 32) as u32,
        is_usual: first.op0_kind() == OpKind::Register
            && store.ip() == first.next_ip()
            && store.next_ip() == start,
    })
}

/// Shows a section alone, as code that is not recorded.
pub struct SectionText<'a> {
    pub text: &'a mut dyn Text,
    pub section: &'a Section,
}

impl Text for SectionText<'_> {
    fn span(&self) -> Range<u64> {
        self.section.armed_at..self.section.critical.end
    }

    fn is_volatile(&self) -> bool {
        false
    }

    fn bytes(&mut self, address: u64) -> &[u8] {
        self.text.bytes(address)
    }

    fn constant(&mut self, _: u64) -> Option<u64> {
        None
    }

    fn peek(&mut self, _: u64) -> Option<[u64; 4]> {
        None
    }

    fn is_recorded(&self, _: u64) -> bool {
        false
    }
}

/// `copy` is about where the copy will be.
pub fn discover_section(text: &mut SectionText, copy: u64) -> Result<Discovery, Obstacle> {
    let whole = Reach { instructions: usize::MAX, bytes_ahead: u64::MAX };
    let found = discover(text.section.armed_at, text, whole, |_| false)?;
    let borrows_nothing = |decoded: &Decoded| {
        let (instruction, target) =
            (&decoded.instruction, decoded.instruction.ip_rel_memory_address());
        let in_reach = !instruction.is_ip_rel_memory_operand()
            || instruction.code() == Code::Lea_r64_m
            || target <= i32::MAX as u64
            || target.abs_diff(copy) < RIP_RELATIVE_REACH;
        in_reach
            && matches!(decoded.flow, Flow::Next | Flow::Trap | Flow::Jump(_) | Flow::Branch(..))
    };
    let can_be_copied = text.section.is_usual && found.instructions.iter().all(borrows_nothing);
    if can_be_copied { Ok(found) } else { Err(Obstacle::RestartableSequence) }
}
