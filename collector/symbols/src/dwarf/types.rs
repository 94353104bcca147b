//! Types: their names, their fields, and what indexing or following one gives.

use super::entry::Entry;
use gimli::AttributeValue;
use memlens_rows::Field;

/// Damaged references can form a cycle.
const MAX_DEPTH: usize = 12;
/// Enough for a reference to a smart pointer to a pointer.
const MAX_INDIRECTIONS: usize = 3;
const MAX_NAME_CHARS: usize = 80;

/// Containers whose index gives their first and their second type parameter.
const SEQUENCES: [&str; 11] = [
    "vector<",
    "array<",
    "span<",
    "deque<",
    "valarray<",
    "unique_ptr<",
    "shared_ptr<",
    "basic_string<",
    "basic_string_view<",
    "Vec<",
    "VecDeque<",
];
const MAPS: [&str; 4] = ["map<", "unordered_map<", "HashMap<", "BTreeMap<"];

#[derive(Clone, Copy)]
pub struct Type<'a> {
    entry: Entry<'a>,
    /// How many dimensions of an array have been indexed.
    indexed: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Pointer,
    /// Of C++. Rust's are pointers.
    Reference,
    Array,
    Record,
    Scalar,
}

impl<'a> Type<'a> {
    /// That of a variable or a member, or the one that a function returns or a type is built on.
    pub(super) fn of(entry: Entry<'a>) -> Option<Self> {
        Some(Self { entry: entry.reference(gimli::DW_AT_type)?, indexed: 0 })
    }

    /// Without typedefs and qualifiers.
    fn plain(mut self) -> Self {
        use gimli::*;
        const ALIASES: [DwTag; 5] = [
            DW_TAG_typedef,
            DW_TAG_const_type,
            DW_TAG_volatile_type,
            DW_TAG_restrict_type,
            DW_TAG_atomic_type,
        ];
        for _ in 0..MAX_DEPTH {
            let is_alias = self.entry.tag().is_some_and(|tag| ALIASES.contains(&tag));
            match is_alias.then(|| Self::of(self.entry)).flatten() {
                Some(inner) => self = inner,
                None => break,
            }
        }
        self
    }

    pub fn shape(self) -> Shape {
        match self.plain().entry.tag() {
            Some(gimli::DW_TAG_pointer_type) => Shape::Pointer,
            Some(gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type) => {
                Shape::Reference
            }
            Some(gimli::DW_TAG_array_type) => Shape::Array,
            Some(
                gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type,
            ) => Shape::Record,
            _ => Shape::Scalar,
        }
    }

    /// What a pointer or reference leads to.
    pub fn target(self) -> Option<Self> {
        let leads = matches!(self.shape(), Shape::Pointer | Shape::Reference);
        Self::of(self.plain().entry).filter(|_| leads)
    }

    fn lengths(self) -> Vec<Option<u64>> {
        let length = |range: Entry| {
            let bound = || range.number(gimli::DW_AT_upper_bound)?.checked_add(1);
            range.number(gimli::DW_AT_count).or_else(bound)
        };
        self.entry
            .children_with(gimli::DW_TAG_subrange_type)
            .skip(self.indexed)
            .map(length)
            .collect()
    }

    fn parameter(self, index: usize) -> Option<Self> {
        Self::of(
            self.plain().entry.children_with(gimli::DW_TAG_template_type_parameter).nth(index)?,
        )
    }

    pub fn element(self) -> Option<Self> {
        let mut plain = self.plain();
        // Rust indexes through its references and boxes, which have names.
        for _ in 0..MAX_INDIRECTIONS {
            let is_transparent = plain.shape() == Shape::Reference
                || plain.shape() == Shape::Pointer && plain.entry.name().is_some();
            if is_transparent {
                plain = plain.target()?.plain();
            }
        }
        match plain.shape() {
            Shape::Array if plain.lengths().len() > 1 => {
                Some(Self { indexed: plain.indexed + 1, ..plain })
            }
            Shape::Array | Shape::Pointer => Self::of(plain.entry),
            Shape::Record => {
                let name = plain.entry.name()?;
                if let Some(index) = [&SEQUENCES[..], &MAPS]
                    .iter()
                    .position(|all| all.iter().any(|start| name.starts_with(start)))
                {
                    let element = plain.parameter(index)?;
                    let owns_array = name.contains("_ptr<") && element.shape() == Shape::Array;
                    return if owns_array { element.element() } else { Some(element) };
                }
                // A slice of Rust's.
                plain.own_field("data_ptr", 0)?.0.target()
            }
            _ => None,
        }
    }

    /// A field of this type, or of what it leads to as a pointer, smart pointer or iterator.
    /// Also says whether it had to be followed.
    pub fn field(mut self, name: &str) -> Option<(Self, Field, bool)> {
        for followed in 0..=MAX_INDIRECTIONS {
            if let Some((of_field, offset)) = self.own_field(name, 0) {
                let field = Field {
                    name: name.into(),
                    offset,
                    bytes: of_field.bytes(0),
                    of: self.name().trim_start_matches("const ").into(),
                    of_bytes: self.bytes(0),
                };
                return Some((of_field, field, followed > 0));
            }
            self = self.target().or_else(|| self.parameter(0))?;
        }
        None
    }

    fn own_field(self, name: &str, depth: usize) -> Option<(Self, u64)> {
        (depth < MAX_DEPTH && self.shape() == Shape::Record).then_some(())?;
        self.plain().entry.children().into_iter().find_map(|(tag, member)| {
            [gimli::DW_TAG_member, gimli::DW_TAG_inheritance].contains(&tag).then_some(())?;
            let (inner, within) = match member.name() {
                // Rust calls the fields of a tuple `__0` and so on.
                Some(own) if own == name || own.strip_prefix("__") == Some(name) => {
                    (Self::of(member)?, 0)
                }
                Some(_) => return None,
                None => Self::of(member)?.own_field(name, depth + 1)?,
            };
            let bits = || member.number(gimli::DW_AT_data_bit_offset).map(|bits| bits / 8);
            let offset = member.number(gimli::DW_AT_data_member_location).or_else(bits);
            Some((inner, offset.unwrap_or(0).saturating_add(within)))
        })
    }

    fn bytes(self, depth: usize) -> Option<u64> {
        let plain = self.plain();
        match plain.shape() {
            Shape::Pointer | Shape::Reference => Some(8),
            Shape::Array if depth < MAX_DEPTH => {
                let element = Self::of(plain.entry)?.bytes(depth + 1)?;
                let mut lengths = plain.lengths().into_iter();
                lengths.try_fold(element, |all, length| all.checked_mul(length?))
            }
            _ => plain.entry.number(gimli::DW_AT_byte_size),
        }
    }

    /// As a programmer would write it, without default allocators.
    pub fn name(self) -> String {
        let mut name = self.spell(0).replace(", alloc::alloc::Global", "");
        while let Some(start) = name.find(", std::allocator<") {
            let mut depth = 0;
            let closes = |(_, byte): &(usize, u8)| {
                depth += i32::from(*byte == b'<') - i32::from(*byte == b'>');
                *byte == b'>' && depth == 0
            };
            let Some((end, _)) = name.bytes().enumerate().skip(start).find(closes) else { break };
            name = format!("{}{}", &name[..start], name[end + 1..].trim_start());
        }
        match name.char_indices().nth(MAX_NAME_CHARS) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name,
        }
    }

    fn spell(self, depth: usize) -> String {
        let inner = || match Self::of(self.entry) {
            Some(inner) if depth < MAX_DEPTH => inner.spell(depth + 1),
            _ => "void".into(),
        };
        let suffixed = |mark: &str| {
            let inner = inner();
            format!("{inner}{}{mark}", if inner.ends_with('*') { "" } else { " " })
        };
        match (self.entry.tag(), self.entry.name()) {
            (Some(gimli::DW_TAG_array_type), _) => {
                let text = |length: Option<u64>| length.map_or("[]".into(), |n| format!("[{n}]"));
                inner() + &String::from_iter(self.lengths().into_iter().map(text))
            }
            (Some(gimli::DW_TAG_structure_type), Some(name)) if self.is_of_c() => {
                format!("struct {name}")
            }
            (_, Some(name)) => name,
            (Some(gimli::DW_TAG_pointer_type), _) => suffixed("*"),
            (Some(gimli::DW_TAG_reference_type), _) => suffixed("&"),
            (Some(gimli::DW_TAG_rvalue_reference_type), _) => suffixed("&&"),
            (Some(gimli::DW_TAG_const_type), _)
                if self.shape() == Shape::Record || self.shape() == Shape::Scalar =>
            {
                format!("const {}", inner())
            }
            (Some(gimli::DW_TAG_subroutine_type), _) => "function".into(),
            _ if Self::of(self.entry).is_some() || self.shape() != Shape::Record => inner(),
            _ => "struct".into(),
        }
    }

    fn is_of_c(self) -> bool {
        let Some(unit) = self.entry.units.get(self.entry.unit) else { return false };
        let root = Entry { offset: unit.header.root_offset(), ..self.entry };
        let language = root.attribute(gimli::DW_AT_language).map(|found| found.1);
        use gimli::{DW_LANG_C, DW_LANG_C11, DW_LANG_C17, DW_LANG_C89, DW_LANG_C99};
        let of_c = [DW_LANG_C, DW_LANG_C89, DW_LANG_C99, DW_LANG_C11, DW_LANG_C17];
        matches!(language, Some(AttributeValue::Language(language)) if of_c.contains(&language))
    }
}
