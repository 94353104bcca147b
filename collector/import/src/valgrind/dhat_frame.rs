//! A frame of an allocation's stack, and whether it is the user's own code.

const ALLOCATOR_ENDS: [&str; 6] =
    ["malloc", "calloc", "realloc", "memalign", "aligned_alloc", "strdup"];
const ALLOCATOR_STARTS: [&str; 6] =
    ["operator new", "__rust_", "__rg_", "__rdl_", "dhat::", "<dhat::"];
const LIBRARY_NAMESPACES: [&str; 7] =
    ["alloc::", "core::", "std::", "hashbrown::", "__gnu_cxx::", "mem.Allocator.", "heap."];
/// Valgrind names an inlined C++ function without its namespace.
const LIBRARY_FILES: [&str; 10] = [
    "stl_",
    "new_allocator.h",
    "alloc_traits.h",
    "allocator.h",
    "vector.tcc",
    "basic_string.",
    "hashtable",
    "unique_ptr.h",
    "shared_ptr",
    "Allocator.zig",
];

#[derive(Debug)]
pub struct StackFrame<'a> {
    pub function: Option<&'a str>,
    pub line: Option<(&'a str, u32)>,
    pub is_allocator: bool,
    /// The profile gives only the last names of files, so their paths cannot tell.
    pub is_library: bool,
}

/// Every object has a copy of its names, and C++ makes some very long.
pub fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(512)]
}

impl<'a> StackFrame<'a> {
    /// `0x4848899: f(int) (a.c:12)`, `… (a.rs:12:9)` or `… (in /lib/libc.so.6)`
    pub fn parse(text: &'a str) -> Self {
        let text =
            text.split_once(": ").filter(|_| text.starts_with("0x")).map_or(text, |parts| parts.1);
        let (name, place) =
            text.strip_suffix(')').and_then(|text| text.rsplit_once(" (")).unwrap_or((text, ""));
        let numbered = |text: &'a str| {
            text.rsplit_once(':').and_then(|(file, line)| Some((short(file), line.parse().ok()?)))
        };
        let line = numbered(place).map(|line| numbered(line.0).unwrap_or(line));
        let line = line.filter(|&(file, line)| line > 0 && file != "???");
        let file = line.map(|line| line.0.rsplit('/').next().unwrap_or(line.0));

        let starts =
            |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        let is_allocator = ALLOCATOR_ENDS.iter().any(|end| name.ends_with(end))
            || starts(name, &ALLOCATOR_STARTS)
            || starts(name.rsplit("::").next().unwrap_or(name), &ALLOCATOR_STARTS);
        let bare = name.trim_start_matches(['<', '&']).trim_start_matches("void ");
        let is_blanket_impl = bare
            .split_once(" as ")
            .is_some_and(|(own, of)| !own.contains("::") && starts(of, &LIBRARY_NAMESPACES));
        let is_library = is_allocator
            || is_blanket_impl
            || starts(bare, &LIBRARY_NAMESPACES)
            || file.is_none_or(|file| starts(file, &LIBRARY_FILES));
        Self {
            function: Some(name).filter(|name| !matches!(*name, "???" | "")),
            line,
            is_allocator,
            is_library,
        }
    }

    pub fn describe(&self) -> String {
        let place = self.line.map(|(file, line)| format!(" at {file}:{line}"));
        format!("{}{}", short(self.function.unwrap_or("?")), place.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_both_producers_are_understood() {
        for (text, function, line, is_library) in [
            (
                "0x48: malloc (in /usr/libexec/valgrind/vgpreload_dhat.so)",
                Some("malloc"),
                None,
                true,
            ),
            (
                "0x10: grow(int (*)(int)) (a.cc:12)",
                Some("grow(int (*)(int))"),
                Some(("a.cc", 12)),
                false,
            ),
            (
                "0x10: allocate (new_allocator.h:137)",
                Some("allocate"),
                Some(("new_allocator.h", 137)),
                true,
            ),
            (
                "0x55: <T as alloc::X>::f (slice.rs:1:9)",
                Some("<T as alloc::X>::f"),
                Some(("slice.rs", 1)),
                true,
            ),
            (
                "0x55: app::load (src/main.rs:7:5)",
                Some("app::load"),
                Some(("src/main.rs", 7)),
                false,
            ),
            ("0x55: ??? (???:0:0)", None, None, true),
        ] {
            let frame = StackFrame::parse(text);
            assert_eq!(
                (frame.function, frame.line, frame.is_library),
                (function, line, is_library),
                "{text}"
            );
        }
    }
}
