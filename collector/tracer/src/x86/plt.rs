//! Lets a call skip the PLT stub that it would only pass through.
//!
//! Shared libraries call even their own functions that way. The stub is still counted, as part of
//! the call. Only the counting copy does this, since the tracing copy logs the stub's load.

use super::discover::{Discovery, Flow, Text};
use iced_x86::Decoder;

const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
/// Linkers put the PLT at one end of the code. Looking at every callee would read many more pages.
const PLT_BYTES: u64 = 256 << 10;

pub struct Skipped {
    /// The address of the call.
    pub call: u64,
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl Skipped {
    pub fn instructions(&self) -> u8 {
        1 + u8::from(self.bytes.starts_with(ENDBR64))
    }
}

/// Points calls of stubs whose GOT entry is read-only at that entry's target.
pub fn skip_stubs(found: &mut Discovery, text: &mut dyn Text) -> Vec<Skipped> {
    let (span, mut skipped) = (text.span(), Vec::new());
    for decoded in &mut found.instructions {
        let Flow::Call(address) = decoded.flow else { continue };
        let may_be_stub =
            span.contains(&address) && (address - span.start).min(span.end - address) < PLT_BYTES;
        if !may_be_stub || text.is_recorded(address) != text.is_recorded(decoded.instruction.ip()) {
            continue;
        }
        let bytes = text.bytes(address);
        let lead = if bytes.starts_with(ENDBR64) { ENDBR64.len() } else { 0 };
        let jump = Decoder::with_ip(64, &bytes[lead..], address + lead as u64, 0).decode();
        if jump.code() != iced_x86::Code::Jmp_rm64
            || !jump.is_ip_rel_memory_operand()
            || jump.has_segment_prefix()
        {
            continue;
        }
        let bytes = bytes[..lead + jump.len()].to_vec();
        if let Some(target) = text.constant(jump.ip_rel_memory_address()) {
            decoded.flow = Flow::Call(target);
            found.constants.push(jump.ip_rel_memory_address());
            skipped.push(Skipped { call: decoded.instruction.ip(), address, bytes });
        }
    }
    skipped
}
