//! Names the stubs through which calls reach other modules.

use super::{code_symbols::CodeSymbol, demangle::demangle, elf::Elf};
use iced_x86::{Code, Decoder, DecoderOptions};
use object::elf::{R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, R_X86_64_JUMP_SLOT, Rela64};
use object::read::elf::Rela;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable};
use rustc_hash::FxHashMap;
use std::ops::Range;

const SECTIONS: [&str; 4] = [".plt", ".plt.sec", ".plt.got", ".iplt"];

/// Each stub section under its own name, followed by its stubs as `foo@plt`. Linkers lay stubs
/// out differently, but every stub jumps through the slot that its function's relocation fills.
pub(super) fn stubs(module: &Elf, symbols: &[CodeSymbol<'_>]) -> Vec<(Range<u64>, String)> {
    let mut stubs = Vec::new();
    let object = module.object().filter(|object| object.architecture() == Architecture::X86_64);
    let Some(object) = object else { return stubs };
    let slots = slot_names(&object, symbols);
    for name in SECTIONS {
        let Some(section) = object.section_by_name(name) else { continue };
        let (start, code) = (section.address(), section.data().unwrap_or_default());
        let Some(end) = start.checked_add(code.len() as u64) else { continue };
        stubs.push((start..end, name.to_owned()));
        let jumps: Vec<_> = Decoder::with_ip(64, code, start, DecoderOptions::NONE)
            .into_iter()
            .filter(|jump| jump.code() == Code::Jmp_rm64 && jump.is_ip_rel_memory_operand())
            .map(|jump| (jump.ip() - start, jump.ip_rel_memory_address()))
            .collect();
        let size = if jumps.windows(2).any(|pair| pair[1].0 - pair[0].0 == 8) { 8 } else { 16 };
        for (offset, slot) in jumps {
            if let Some(symbol) = slots.get(&slot) {
                let stub = start + offset / size * size;
                let range = stub..stub.saturating_add(size).min(end);
                stubs.push((range, format!("{}@plt", demangle(symbol))));
            }
        }
    }
    stubs
}

fn slot_names<'a>(
    object: &object::File<'a>,
    symbols: &[CodeSymbol<'a>],
) -> FxHashMap<u64, &'a str> {
    let imports = object.dynamic_symbol_table();
    let slot_name = |relocation: &Rela64<LittleEndian>| {
        let name = match relocation.r_type(LittleEndian, false) {
            R_X86_64_GLOB_DAT | R_X86_64_JUMP_SLOT => {
                let index = relocation.symbol(LittleEndian, false)?;
                imports.as_ref()?.symbol_by_index(index).ok()?.name().ok()?
            }
            // The addend is the resolver, which shares its address with the function's symbol.
            R_X86_64_IRELATIVE => {
                let resolver = relocation.r_addend(LittleEndian).cast_unsigned();
                let aliases = symbols.iter().filter(|symbol| symbol.range.start == resolver);
                aliases.map(|symbol| symbol.name).min_by_key(|name| name.len())?
            }
            _ => return None,
        };
        Some((relocation.r_offset(LittleEndian), name))
    };
    [".rela.plt", ".rela.dyn", ".rela.iplt"]
        .into_iter()
        .filter_map(|name| object.section_by_name(name)?.data().ok())
        .flat_map(|table| object::pod::slice_from_all_bytes(table).unwrap_or_default())
        .filter_map(slot_name)
        .collect()
}
