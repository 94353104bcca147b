//! Go's own table of functions and lines, which stripping leaves because the runtime needs it.
//! The layout is that of `runtime/symtab.go`, from Go 1.18 on.

use super::{
    RawFrame,
    bytes::{Reader, str_at, u32_at, u64_at},
    elf::{Elf, Layout},
};
use gimli::{EndianSlice, LittleEndian, leb128};
use object::{Object, ObjectSection};
use std::ops::Range;

const MAGIC_1_18: u32 = 0xffff_fff0;
const MAGIC_1_20: u32 = 0xffff_fff1;

// Words of `runtime.moduledata`.
const MODULE_TEXT: usize = 22;
const MODULE_FUNCTION_DATA: usize = 40;

// Offsets in `runtime._func`.
const FUNC_NAME: usize = 4;
const FUNC_FILES: usize = 20;
const FUNC_LINES: usize = 24;
const FUNC_TABLE_COUNT: usize = 28;
const FUNC_UNIT: usize = 32;
const FUNC_DATA_COUNT: usize = 43;
const FUNC_TABLES: usize = 44;

const INLINE_INDEX_TABLE: usize = 2;
const INLINE_TREE_DATA: usize = 3;
const INLINED_CALL_BYTES: usize = 16;
const MAX_INLINE_DEPTH: usize = 100;

/// What tells a Go program's own files from the others.
#[derive(Debug)]
pub(super) struct GoBuild {
    /// The directory of its sources.
    pub standard_library: Option<String>,
    /// Its import path.
    pub main_module: Option<String>,
}

#[derive(Debug)]
pub(super) struct GoTable {
    text: u64,
    count: usize,
    names: Reader,
    units: Reader,
    files: Reader,
    values: Reader,
    functions: Reader,
    /// Holds the inline trees, whose present form dates from Go 1.20.
    function_data: Option<Reader>,
}

impl GoTable {
    pub fn new(elf: &Elf) -> Option<Self> {
        let object = elf.object()?;
        let name =
            [".gopclntab", ".data.rel.ro.gopclntab"].into_iter().find(|n| elf.has_section(n))?;
        let (address, table) = (object.section_by_name(name)?.address(), elf.section(name).ok()?);
        let magic = u32_at(&table, 0)?;
        if ![MAGIC_1_18, MAGIC_1_20].contains(&magic) || table.get(7) != Some(&8) {
            return None;
        }
        let header = |word: usize| u64_at(&table, word * 8);
        let part = |word| {
            let offset = header(word)? as usize;
            (offset <= table.len()).then(|| table.range_from(offset..))
        };
        let module = module_data(&object, address, address.checked_add(header(4)?)?);
        let module_word = |word: usize| u64_at(module?, word * 8);
        let function_data = module_word(MODULE_FUNCTION_DATA)
            .filter(|_| magic == MAGIC_1_20)
            .and_then(|start| elf.window(Layout::of(elf).offsets_of(start..u64::MAX)?));
        let functions = part(8)?;
        Some(Self {
            text: module_word(MODULE_TEXT).or(header(3)).filter(|&text| text != 0)?,
            count: (header(1)? as usize).min(functions.len() / 8),
            names: part(4)?,
            units: part(5)?,
            files: part(6)?,
            values: part(7)?,
            functions,
            function_data,
        })
    }

    pub fn functions(&self) -> impl Iterator<Item = (Range<u64>, &str)> {
        (0..self.count).filter_map(|index| {
            let name = self.name(u32_at(self.function(index)?, FUNC_NAME)?)?;
            Some((self.start(index)?..self.start(index + 1)?, name))
        })
    }

    /// Its source files. Their names end where the next part of the table starts.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let names = &self.files.bytes()[..self.files.len().saturating_sub(self.values.len())];
        let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        names.filter_map(|name| str::from_utf8(name).ok())
    }

    pub fn build(&self, elf: &Elf) -> GoBuild {
        // The text that `go version -m` prints.
        let section = elf.section(".go.buildinfo");
        let info = String::from_utf8_lossy(section.as_deref().unwrap_or_default());
        let main_module = info.split_once("\nmod\t").and_then(|(_, rest)| rest.split('\t').next());
        GoBuild {
            standard_library: self.standard_library().map(str::to_owned),
            main_module: main_module.map(str::to_owned),
        }
    }

    fn standard_library(&self) -> Option<&str> {
        let start = self.functions().find(|(_, name)| *name == "runtime.main")?.0.start;
        let directory = self.frames(start)?.last()?.file?.strip_suffix("runtime/proc.go")?;
        Some(directory).filter(|directory| !directory.is_empty())
    }

    /// The inline chain at `address`, innermost first.
    pub fn frames(&self, address: u64) -> Option<Vec<RawFrame<'_>>> {
        let (mut index, mut end) = (0, self.count);
        while end - index > 1 {
            let middle = index.midpoint(end);
            if self.start(middle)? <= address { index = middle } else { end = middle }
        }
        let function = self.function(index)?;
        let mut offset = address.checked_sub(self.start(index)?)?;
        let mut frames = Vec::new();
        while frames.len() < MAX_INLINE_DEPTH {
            let file = self.value(u32_at(function, FUNC_FILES)?, offset)?;
            let file = u32_at(function, FUNC_UNIT)? as usize + file as usize;
            let call = self.inlined_call(function, offset);
            frames.push(RawFrame {
                function: self.name(u32_at(call.unwrap_or(function), FUNC_NAME)?),
                file: str_at(&self.files, u32_at(&self.units, file * 4)? as usize),
                line: self.value(u32_at(function, FUNC_LINES)?, offset).filter(|&line| line > 0),
                column: None,
            });
            // An inlined call names an instruction whose position is that of the call.
            let Some(call) = call else { break };
            offset = u32_at(call, 8)?.into();
        }
        Some(frames)
    }

    fn inlined_call(&self, function: &[u8], offset: u64) -> Option<&[u8]> {
        let tables = u32_at(function, FUNC_TABLE_COUNT)? as usize;
        let data_count = usize::from(*function.get(FUNC_DATA_COUNT)?);
        if tables <= INLINE_INDEX_TABLE || data_count <= INLINE_TREE_DATA {
            return None;
        }
        let index = self.value(u32_at(function, FUNC_TABLES + 4 * INLINE_INDEX_TABLE)?, offset)?;
        let tree = u32_at(function, FUNC_TABLES + 4 * (tables + INLINE_TREE_DATA))? as usize;
        self.function_data.as_ref()?.get(tree + index as usize * INLINED_CALL_BYTES..)
    }

    /// Decodes a table of (change of value, run length) pairs. Negative values mean "none".
    fn value(&self, table: u32, offset: u64) -> Option<u32> {
        let bytes = self.values.get(table as usize..).filter(|_| table != 0)?;
        let mut bytes = EndianSlice::new(bytes, LittleEndian);
        let mut next = || u32::try_from(leb128::read::unsigned(&mut bytes).ok()?).ok();
        let (mut value, mut end) = (-1i32, 0u64);
        while end <= offset {
            let change = next().filter(|&change| change != 0 || end == 0)?;
            value = value.wrapping_add((change >> 1) as i32 ^ -((change & 1) as i32));
            end += u64::from(next()?);
        }
        value.try_into().ok()
    }

    fn start(&self, index: usize) -> Option<u64> {
        self.text.checked_add(u32_at(&self.functions, index * 8)?.into())
    }

    fn function(&self, index: usize) -> Option<&[u8]> {
        self.functions.get(u32_at(&self.functions, index * 8 + 4)? as usize..)
    }

    fn name(&self, offset: u32) -> Option<&str> {
        str_at(&self.names, offset as usize)
    }
}

/// `runtime.moduledata` has no symbol here, but starts with pointers to the table and its names.
fn module_data<'a>(object: &object::File<'a>, table: u64, names: u64) -> Option<&'a [u8]> {
    [".go.module", ".noptrdata"].into_iter().find_map(|name| {
        let data = object.section_by_name(name)?.data().ok()?;
        let is_start =
            |&at: &usize| u64_at(data, at) == Some(table) && u64_at(data, at + 8) == Some(names);
        Some(&data[(0..data.len()).step_by(8).find(is_start)?..])
    })
}
