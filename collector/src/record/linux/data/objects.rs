//! Turns the owners of sampled accesses into objects.

use super::blocks::name_blocks;
use super::places::{Places, SiteFacts};
use iced_x86::{Decoder, DecoderOptions, OpKind, Register};
use memlens_rows::{
    Access, ModuleAddress, ModuleId, Object, ObjectId, ObjectKind, RuntimeAddress, SiteId,
    SiteObject,
};
use memlens_symbols::GlobalTable;
use memlens_tracer::{self as tracer, Callers, Data, Owner, Region};
use rustc_hash::FxHashMap;

const STACK: Key = Key::Named(ObjectKind::Stack, "stack");
const THREAD_LOCALS: Key = Key::Named(ObjectKind::Global, "thread-local variables");
const ANONYMOUS: Key = Key::Named(ObjectKind::Unknown, "anonymous memory of unknown origin");
const HEAP: Key = Key::Named(ObjectKind::Unknown, "heap outside known blocks");
const UNMAPPED: Key = Key::Named(ObjectKind::Unknown, "memory that was gone when looked for");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'r> {
    Named(ObjectKind, &'r str),
    /// An index into the named blocks.
    Blocks(usize),
    Global {
        module: ModuleId,
        index: usize,
    },
    File {
        path: &'r str,
        mapped_by: Option<usize>,
    },
}

pub struct Objects<'r, 'a> {
    data: &'r Data,
    places: &'r mut Places<'a>,
    pub rows: Vec<Object>,
    ids: FxHashMap<Key<'r>, ObjectId>,
    blocks: Vec<Object>,
    /// By allocation.
    block_indices: Vec<Option<usize>>,
    globals: Vec<Option<GlobalTable<'a>>>,
    /// By site: what its machine code says that it touches.
    fixed: Vec<Option<ObjectId>>,
}

impl<'r, 'a> Objects<'r, 'a> {
    pub fn new(data: &'r Data, places: &'r mut Places<'a>) -> Self {
        let (blocks, block_indices) = name_blocks(data, places);
        let globals = places.modules.iter().map(|_| None).collect();
        let mut objects = Self {
            data,
            places,
            rows: Vec::new(),
            ids: Default::default(),
            blocks,
            block_indices,
            globals,
            fixed: Vec::new(),
        };
        objects.id(STACK);
        // Blocks are listed even if no sample touches them. A file is known only from a sample.
        for index in 0..objects.blocks.len() {
            if matches!(objects.blocks[index].kind, ObjectKind::Heap | ObjectKind::Mmap) {
                objects.id(Key::Blocks(index));
            }
        }
        objects
    }

    pub(super) fn of_sites(
        &mut self,
        sites: &[Option<SiteFacts>],
        code: &[tracer::Instruction],
    ) -> Vec<SiteObject> {
        let mut fixed = |(site, instruction): (&Option<SiteFacts>, &tracer::Instruction)| {
            let SiteFacts { module, ip, .. } = (*site)?;
            let decoded =
                Decoder::with_ip(64, instruction.bytes(), ip.0, DecoderOptions::NONE).decode();
            let has_operand = decoded.op_kinds().any(|kind| kind == OpKind::Memory);
            let key = match decoded.memory_base() {
                _ if decoded.segment_prefix() == Register::FS => THREAD_LOCALS,
                Register::RSP => STACK,
                // With another operand it touches two objects.
                _ if decoded.is_stack_instruction() => Some(STACK).filter(|_| !has_operand)?,
                Register::RIP => {
                    self.global(module, ModuleAddress(decoded.ip_rel_memory_address()))?
                }
                _ => return None,
            };
            Some(self.id(key))
        };
        self.fixed = sites.iter().zip(code).map(&mut fixed).collect();
        let row = |(site, object): (u32, &Option<ObjectId>)| {
            Some(SiteObject { site: SiteId(site), object: (*object)? })
        };
        (0..).zip(&self.fixed).filter_map(row).collect()
    }

    pub(super) fn of_burst(
        &mut self,
        accesses: &[Access],
        attribution: &[(Owner, Callers)],
    ) -> Vec<ObjectId> {
        let object = |(index, access): (usize, &Access)| {
            let owner = attribution.get(index).map_or(Owner::Unknown, |at| at.0);
            self.fixed[access.site.index()].unwrap_or_else(|| {
                let key = self.key(owner, access.addr);
                self.id(key)
            })
        };
        accesses.iter().enumerate().map(object).collect()
    }

    fn key(&mut self, owner: Owner, address: RuntimeAddress) -> Key<'r> {
        let blocks = |allocation: u32| self.block_indices[allocation as usize];
        let region = match owner {
            Owner::Unknown => return UNMAPPED,
            Owner::Allocation(allocation) => {
                return blocks(allocation).map_or(ANONYMOUS, Key::Blocks);
            }
            Owner::Region(region) => &self.data.regions[region as usize],
        };
        match region {
            Region::Image { code, code_address } => {
                let start = self.places.modules[code.module.index()].address_of(code.offset);
                let address = start.plus(address.bytes_since(*code_address));
                self.global(code.module, address).unwrap_or(ANONYMOUS)
            }
            Region::File { path, mapped_by, .. } => {
                Key::File { path, mapped_by: mapped_by.and_then(blocks) }
            }
            Region::Stack => STACK,
            Region::Heap => HEAP,
            Region::Anonymous => ANONYMOUS,
            Region::Special(name) => Key::Named(ObjectKind::Global, name),
        }
    }

    fn global(&mut self, module: ModuleId, address: ModuleAddress) -> Option<Key<'r>> {
        let symbols = &self.places.modules[module.index()];
        let index =
            self.globals[module.index()].get_or_insert_with(|| symbols.globals()).find(address)?;
        Some(Key::Global { module, index })
    }

    fn id(&mut self, key: Key<'r>) -> ObjectId {
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let id = ObjectId(self.rows.len() as u32);
        let object = match key {
            Key::Named(kind, name) => Object { kind, name: name.into(), ..Object::default() },
            Key::Blocks(index) => self.blocks[index].clone(),
            Key::Global { module, index } => self.describe_global(module, index),
            Key::File { path, mapped_by } => self.describe_file(path, mapped_by),
        };
        self.rows.push(Object { id, ..object });
        self.ids.insert(key, id);
        id
    }

    fn describe_file(&self, wanted: &str, mapped_by: Option<usize>) -> Object {
        let sizes = self.data.regions.iter().filter_map(|region| match region {
            Region::File { path, bytes, .. } if path == wanted => Some(*bytes),
            _ => None,
        });
        let (mapped, call) =
            (sizes.max(), mapped_by.map(|index| self.blocks[index].clone()).unwrap_or_default());
        // One call may map many files, and then its size is not this one's.
        let bytes = call.bytes.filter(|_| call.blocks == Some(1)).or(mapped);
        let (kind, name) = (ObjectKind::File, wanted.into());
        Object { kind, name, bytes, blocks: None, largest_bytes: None, type_name: None, ..call }
    }

    fn describe_global(&mut self, module: ModuleId, index: usize) -> Object {
        let symbols = &self.places.modules[module.index()];
        let global = self.globals[module.index()].as_ref().expect("it gave the index").get(index);
        let bytes = Some(global.bytes);
        let mut object =
            Object { kind: ObjectKind::Global, name: global.name, bytes, ..Object::default() };
        if global.is_section {
            object.name = format!("{} of {}", object.name, symbols.file_name());
        } else if let Some(declared) =
            self.places.variables(module).and_then(|variables| variables.global_at(global.start))
        {
            // A static of a function has a symbol such as `table.0`.
            if let Some(name) = declared.name.filter(|_| object.name.contains('.')) {
                object.name = name;
            }
            object.file = declared.file.map(|path| symbols.normalize(path));
            (object.type_name, object.line) = (declared.type_name, declared.line);
        }
        object
    }
}
