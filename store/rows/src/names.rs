//! Function names without what only a compiler needs.

/// A longer path loses its start, and keeps the type and the function.
const MOST_SEGMENTS: usize = 3;
/// What glibc calls its variants of `memmove` and the like.
const VARIANTS: [&str; 5] = ["_sse", "_ssse3", "_avx", "_evex", "_erms"];

/// `HashMap::insert` for `std::collections::hash::map::HashMap<K, V, S>::insert`.
pub fn short_name(name: &str) -> String {
    if !name.contains("::") && !name.contains('<') {
        return short_plain_name(name);
    }
    // A slice or a tuple has no name to keep, so its trait stands in.
    let of_trait =
        name.starts_with('<') && name[1..].trim_start_matches('&').starts_with(['[', '(']);
    let name_of_trait = name.split_once(" as ").filter(|_| of_trait).map(|it| format!("<{}", it.1));
    let plain = without_generics(
        &name_of_trait.as_deref().unwrap_or(name).replace("(anonymous namespace)::", ""),
    );
    let plain = without_parentheses(&plain).replace("__cxx11::", "");
    let segments = Vec::from_iter(plain.split("::").filter(|segment| !segment.is_empty()));
    let is_closure = |segment: &&&str| segment.starts_with('{') || **segment == "operator()";
    let named = segments.len() - segments.iter().rev().take_while(is_closure).count();
    let first = if named > MOST_SEGMENTS { named - 2 } else { 0 };
    Some(segments[first..].join("::")).filter(|it| !it.is_empty()).unwrap_or_else(|| name.into())
}

/// Of C or Go, or of C++ outside any namespace.
fn short_plain_name(name: &str) -> String {
    let name = name.strip_prefix("__GI_").unwrap_or(name);
    let variant = VARIANTS.iter().filter_map(|variant| name.find(variant)).min();
    if let Some(own) = variant.and_then(|end| name[..end].strip_prefix("__"))
        && ["mem", "str", "stp", "wcs", "wmem", "rawmem"].iter().any(|it| own.starts_with(it))
    {
        return own.into();
    }
    // Go has the package's path before it, and parentheses round a receiver.
    let is_go =
        name.split('(').next().is_some_and(|start| start.contains('.') && !start.contains(' '));
    if is_go {
        let name = without_generics(name);
        return name.rsplit('/').next().unwrap_or_default().into();
    }
    Some(without_parentheses(name)).filter(|it| !it.is_empty()).unwrap_or_else(|| name.into())
}

/// Drops all lists of parameters, and the qualifiers after them.
fn without_parentheses(name: &str) -> String {
    let (mut plain, mut depth, mut rest) = (String::new(), 0usize, name);
    while let Some(character) = rest.chars().next() {
        if depth == 0 && plain.ends_with("operator") && rest.starts_with("()") {
            plain += "()";
            rest = &rest[2..];
            continue;
        }
        rest = &rest[character.len_utf8()..];
        match character {
            '(' => depth += 1,
            ')' => {
                depth = depth.saturating_sub(1);
                rest = rest.trim_start_matches(" const").trim_start_matches([' ', '&']);
            }
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain.trim_end().into()
}

/// Drops a final parameter list and the qualifiers after it.
pub fn without_parameters(name: &str) -> &str {
    let Some(close) = name.rfind(')').filter(|&at| !name[at..].contains([':', '>'])) else {
        return name;
    };
    let mut depth = 0;
    for (at, byte) in name.bytes().enumerate().take(close + 1).rev() {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        if depth == 0 {
            return if name[..at].ends_with("operator") { name } else { &name[..at] };
        }
    }
    name
}

/// Drops generic arguments and ABI tags, and reads Rust's `<Type as Trait>::f` as `Type::f`.
pub fn without_generics(name: &str) -> String {
    let mut plain = String::new();
    let is_qualified = name.starts_with('<');
    let (mut depth, mut in_trait) = (0usize, false);
    // Whether we are still inside the leading angle brackets.
    let mut in_self_type = is_qualified;
    for (at, character) in name.char_indices().skip(is_qualified.into()) {
        let is_operator = plain.trim_end_matches(['<', '>', '=', '-', '[']).ends_with("operator");
        match character {
            '<' | '>' | '[' | ']' if depth == 0 && is_operator => plain.push(character),
            '>' if name[..at].ends_with('-') => {}
            '<' | '[' => depth += 1,
            '>' if depth == 0 && in_self_type => (in_self_type, in_trait) = (false, false),
            '>' | ']' => depth = depth.saturating_sub(1),
            ' ' if depth == 0 && in_self_type && name[at..].starts_with(" as ") => in_trait = true,
            _ if depth == 0 && !in_trait => plain.push(character),
            _ => {}
        }
    }
    plain.replace("::::", "::").trim_end_matches("::").to_owned()
}

/// `HashMap<String, Vec<u32>>`: without namespaces, and without the allocators and the like that
/// the standard libraries fill in.
pub fn short_type(name: &str) -> String {
    const DEFAULTS: &str =
        "allocator char_traits less hash equal_to default_delete Global RandomState";
    let mut short = String::new();
    for piece in name.split_inclusive("::") {
        match piece.strip_suffix("::") {
            Some(path) if !path.ends_with('>') => {
                short += path.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_')
            }
            _ => short += piece,
        }
    }
    for default in DEFAULTS.split(' ') {
        for next in ['<', ',', '>'] {
            while let Some(start) = short.find(&format!(", {default}{next}")) {
                let mut depth = 0;
                let ends_argument = |c: char| {
                    depth += i32::from(c == '<') - i32::from(c == '>');
                    depth < 0 || depth == 0 && c == ','
                };
                let end =
                    short[start + 1..].find(ends_argument).map_or(short.len(), |at| start + 1 + at);
                short.replace_range(start..end, "");
            }
        }
    }
    short.replace(" >", ">").replace("basic_string<char>", "string")
}

/// What tells a function from others of its short name: its generic arguments, or its parameters.
pub fn variant(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let start = name
        .char_indices()
        .skip(1)
        .find(|it| matches!(it.1, '<' | '(' | '['))
        .map_or(name.len(), |it| it.0);
    let mut depth = 0;
    let closes = |c: char| {
        depth += i32::from(matches!(c, '<' | '(' | '[')) - i32::from(matches!(c, '>' | ')' | ']'));
        depth == 0
    };
    short_type(&name[start..name[start..].find(closes).map_or(name.len(), |at| start + at + 1)])
}

/// For a body that an OpenMP compiler has moved out of a function: what is left of that one's name.
pub fn outlined_from(name: &str) -> Option<&str> {
    let at =
        ["._omp_fn.", ".omp_outlined", ".omp_task_entry"].iter().find_map(|it| name.find(it))?;
    Some(name[..at].trim_end_matches(" [clone "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn generics_go_and_operators_stay() {
        for (name, expected) in [
            ("<app::List<T> as core::ops::Drop>::drop", "app::List::drop"),
            ("<app::List>::walk::<fn() -> u8>", "app::List::walk"),
            ("Grid<int>::operator[]", "Grid::operator[]"),
            ("Grid<int>::operator<<", "Grid::operator<<"),
            ("label[abi:cxx11]", "label"),
        ] {
            assert_eq!(without_generics(name), expected);
        }
        assert_eq!(without_parameters("Less::operator()(int, int) const"), "Less::operator()");
        assert_eq!(without_parameters("Less::operator()"), "Less::operator()");
    }

    #[test]
    fn a_variant_is_the_first_list() {
        let names = [
            "total<long>(long*)",
            "walk(ns::Node*)",
            "std::vector<ns::A, std::allocator<ns::A> >::size()",
            "main",
        ];
        assert_eq!(names.map(variant), ["<long>", "(Node*)", "<A>", ""]);
    }

    #[test]
    fn a_short_type_keeps_what_the_user_wrote() {
        for (name, expected) in [
            ("std::vector<int, std::allocator<int> >", "vector<int>"),
            (
                "HashMap<alloc::string::String, alloc::vec::Vec<u32, alloc::alloc::Global>, std::hash::random::RandomState>",
                "HashMap<String, Vec<u32>>",
            ),
            ("basic_string<char, std::char_traits<char>, std::allocator<char> > *", "string *"),
            ("Grid<int>::Row", "Grid<int>::Row"),
        ] {
            assert_eq!(short_type(name), expected);
        }
    }

    #[test]
    fn a_short_name_keeps_the_type_and_the_function() {
        for (name, expected) in [
            ("std::collections::hash::map::HashMap<K,V,S>::insert", "HashMap::insert"),
            ("core::slice::<impl [T]>::sort_unstable", "core::slice::sort_unstable"),
            ("app::index::words::build::{{closure}}", "words::build::{{closure}}"),
            (
                "std::vector<int, std::allocator<int> >::push_back(int const&)",
                "std::vector::push_back",
            ),
            ("run(int)::{lambda(long)#1}::operator()(long) const", "run::{lambda#1}::operator()"),
            ("(anonymous namespace)::total(Array<double>&, unsigned long)", "total"),
            ("walk(Node*)", "walk"),
            ("<[u64] as app::Sum>::sum", "app::Sum::sum"),
            ("operator new(unsigned long)", "operator new"),
            ("__memmove_avx512_unaligned_erms", "memmove"),
            ("ggml_vec_dot_avx2", "ggml_vec_dot_avx2"),
            ("scale._omp_fn.0", "scale._omp_fn.0"),
            ("example.com/app/index.(*Tree[go.shape.int]).Find", "index.(*Tree).Find"),
            ("(unknown callers)", "(unknown callers)"),
        ] {
            assert_eq!(short_name(name), expected);
        }
    }
}
