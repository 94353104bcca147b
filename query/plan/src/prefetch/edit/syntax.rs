//! A parsed file, and the questions that hold for all three grammars.

use rustc_hash::FxHashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use tree_sitter::{Node, Parser, Tree};

const MOST_HEADERS: usize = 32;
const LARGEST_HEADER: u64 = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    Rust,
}

impl Language {
    pub fn of(path: &Path, text: &str) -> Option<Self> {
        let looks_like_cpp = || contains_any(text, &["::", "template", "class ", "namespace"]);
        match path.extension()?.to_str()? {
            "h" if looks_like_cpp() => Some(Self::Cpp),
            "c" | "h" => Some(Self::C),
            "C" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "inl" | "ipp" | "tcc" => {
                Some(Self::Cpp)
            }
            "rs" => Some(Self::Rust),
            _ => None,
        }
    }

    pub fn parse(self, text: &str) -> Option<Tree> {
        let grammar = match self {
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        parser.parse(text, None)
    }
}

/// The text, followed by that of the headers which it includes in quotes. They declare its types
/// and functions, and at the end they shift no offset.
pub fn with_headers(path: &Path, text: &str, language: Language) -> String {
    let mut whole = format!("{text}\n");
    let mut seen: Vec<PathBuf> = Vec::new();
    let mut pending = vec![(path.to_owned(), text.to_owned())];
    while let Some((from, text)) = pending.pop().filter(|_| language != Language::Rust) {
        let names = text.lines().filter_map(|line| {
            let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
            rest.trim_start().strip_prefix('"')?.split('"').next()
        });
        for name in names {
            let folders = from.ancestors().skip(1).take(3);
            let mut places = folders.flat_map(|at| [at.join(name), at.join("include").join(name)]);
            let is_fit = |at: &PathBuf| {
                at.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_HEADER)
            };
            let Some(header) = places.find(is_fit).and_then(|at| at.canonicalize().ok()) else {
                continue;
            };
            if seen.len() < MOST_HEADERS
                && !seen.contains(&header)
                && let Ok(bytes) = std::fs::read(&header)
            {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                whole += &text;
                whole.push('\n');
                seen.push(header.clone());
                pending.push((header, text));
            }
        }
    }
    whole
}

pub struct Syntax<'t> {
    pub source: &'t str,
    pub language: Language,
    pub root: Node<'t>,
    pub has_no_std: bool,
    /// The identifiers that declare something, by name.
    declared: FxHashMap<&'t str, Vec<Node<'t>>>,
}

impl<'t> Syntax<'t> {
    pub fn new(source: &'t str, root: Node<'t>, language: Language) -> Self {
        let mut declared: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for name in descendants(root).flat_map(names_declared_by) {
            declared.entry(&source[name.byte_range()]).or_default().push(name);
        }
        Self { source, language, root, has_no_std: false, declared }
    }

    pub fn is_rust(&self) -> bool {
        self.language == Language::Rust
    }

    pub fn text(&self, node: Node) -> &'t str {
        &self.source[node.byte_range()]
    }

    /// Every declaration of the name, in any scope.
    pub fn declared(&self, name: &str) -> &[Node<'t>] {
        self.declared.get(name).map_or(&[], Vec::as_slice)
    }

    /// The nodes that begin on a row, apart from comments, each before its children.
    pub fn nodes_on(&self, row: usize) -> Vec<Node<'t>> {
        let (mut found, mut pending) = (Vec::new(), vec![self.root]);
        while let Some(node) = pending.pop() {
            if node.start_position().row == row {
                found.push(node);
            }
            let spans = |n: &Node| (n.start_position().row..=n.end_position().row).contains(&row);
            pending.extend(children(node).into_iter().rev().filter(spans));
        }
        found
    }

    pub fn operator(&self, node: Node<'t>) -> &'t str {
        let mut cursor = node.walk();
        let token = node.child_by_field_name("operator");
        let token = token.or_else(|| node.children(&mut cursor).find(|child| !child.is_named()));
        token.map_or("", |token| self.text(token))
    }

    /// Whether the node reads or names a variable, and not a function or a part of a path.
    pub fn is_variable(&self, node: Node<'t>) -> bool {
        let paths =
            ["scoped_identifier", "qualified_identifier", "template_function", "macro_invocation"];
        let is_value_in = |parent: Node| {
            !paths.contains(&parent.kind()) && field(parent, "function") != Some(node)
        };
        node.kind() == "identifier" && node.parent().is_some_and(is_value_in)
    }

    /// The variable or field that an expression ends in: `slots` for `table->slots[i]`.
    pub fn last_name(&self, mut node: Node<'t>) -> Option<&'t str> {
        loop {
            node = match node.kind() {
                "identifier" | "field_identifier" | "self" | "this" => {
                    return Some(self.text(node));
                }
                "field_expression" => field(node, "field")?,
                "scoped_identifier"
                | "qualified_identifier"
                | "template_function"
                | "template_method" => field(node, "name")?,
                "generic_function" => field(node, "function")?,
                "call_expression" => self.call(node)?.receiver?,
                _ => operand(node)?,
            };
        }
    }

    pub fn call(&self, node: Node<'t>) -> Option<Call<'t>> {
        let mut function = field(node, "function").filter(|_| node.kind() == "call_expression")?;
        if function.kind() == "generic_function" {
            function = field(function, "function")?;
        }
        let is_named = !matches!(
            function.kind(),
            "parenthesized_expression"
                | "call_expression"
                | "subscript_expression"
                | "index_expression"
        );
        Some(Call {
            name: self.last_name(function).filter(|_| is_named).unwrap_or(self.text(function)),
            function,
            receiver: operand(function).filter(|_| function.kind() == "field_expression"),
            arguments: field(node, "arguments").map(children).unwrap_or_default(),
        })
    }

    /// A positive whole number.
    pub fn literal(&self, node: Node<'t>) -> Option<u64> {
        let text = self.text(bare(node)).replace(['_', '\''], "");
        let is_number = matches!(bare(node).kind(), "number_literal" | "integer_literal");
        let digits = text.split(['u', 'U', 'l', 'L', 'i']).next().filter(|_| is_number)?;
        match digits.strip_prefix("0x") {
            Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16).ok(),
            None if digits.starts_with('0') && !self.is_rust() => {
                u64::from_str_radix(digits, 8).ok()
            }
            None => digits.parse().ok(),
        }
        .filter(|&value| value > 0)
    }
}

pub struct Call<'t> {
    pub name: &'t str,
    pub function: Node<'t>,
    pub receiver: Option<Node<'t>>,
    pub arguments: Vec<Node<'t>>,
}

pub fn field<'t>(node: Node<'t>, name: &str) -> Option<Node<'t>> {
    node.child_by_field_name(name)
}

/// The named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// What a unary expression, a cast, a subscript or a field is applied to.
pub fn operand(node: Node) -> Option<Node> {
    field(node, "argument").or(field(node, "value")).or_else(|| children(node).first().copied())
}

/// Without parentheses.
pub fn bare(mut node: Node) -> Node {
    while matches!(node.kind(), "parenthesized_expression" | "condition_clause")
        && let [inner] = children(node)[..]
    {
        node = inner;
    }
    node
}

/// From the parent outwards.
pub fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

/// The node and all the named nodes in it, each before its children.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(children(node).into_iter().rev());
        Some(node)
    })
}

pub fn is_within(inner: Node, outer: Node) -> bool {
    outer.start_byte() <= inner.start_byte() && inner.end_byte() <= outer.end_byte()
}

/// A part of `text` with some of its ranges replaced, which come in order.
pub fn splice(
    text: &str,
    part: Range<usize>,
    changes: impl Iterator<Item = (Range<usize>, impl AsRef<str>)>,
) -> String {
    let (mut result, mut done) = (String::new(), part.start);
    for (range, new) in changes {
        result += &text[done..range.start.max(done)];
        result += new.as_ref();
        done = done.max(range.end);
    }
    result + &text[done..part.end.max(done)]
}

pub fn contains_any(text: &str, marks: &[&str]) -> bool {
    marks.iter().any(|mark| text.contains(mark))
}

pub fn ends_word(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

pub fn is_block(node: Node) -> bool {
    matches!(node.kind(), "compound_statement" | "block")
}

pub fn is_function(node: Node) -> bool {
    matches!(
        node.kind(),
        "function_definition" | "function_item" | "lambda_expression" | "closure_expression"
    )
}

/// The identifiers that a node itself declares.
pub fn names_declared_by(node: Node) -> Vec<Node> {
    match node.kind() {
        "declaration"
        | "field_declaration"
        | "parameter_declaration"
        | "optional_parameter_declaration"
        | "function_definition"
        | "type_definition"
        | "for_range_loop" => {
            let mut cursor = node.walk();
            let declarators = node.children_by_field_name("declarator", &mut cursor);
            declarators.flat_map(names_in_declarator).chain(field(node, "name")).collect()
        }
        "let_declaration" | "parameter" | "for_expression" | "let_condition" | "match_arm" => {
            field(node, "pattern").map(names_in_pattern).unwrap_or_default()
        }
        "closure_parameters" => {
            let untyped = children(node).into_iter().filter(|child| child.kind() != "parameter");
            untyped.flat_map(names_in_pattern).collect()
        }
        "alias_declaration"
        | "enumerator"
        | "preproc_def"
        | "preproc_function_def"
        | "function_item"
        | "const_item"
        | "static_item"
        | "type_item" => field(node, "name").into_iter().collect(),
        _ => Vec::new(),
    }
}

pub fn names_in_pattern(pattern: Node) -> Vec<Node> {
    let binds = |node: &Node| {
        matches!(node.kind(), "identifier" | "shorthand_field_identifier")
            && node.parent().is_none_or(|parent| field(parent, "type") != Some(*node))
    };
    descendants(pattern).filter(binds).collect()
}

pub fn names_in_declarator(mut node: Node) -> Vec<Node> {
    loop {
        let inner = match node.kind() {
            "identifier" | "field_identifier" | "type_identifier" => return vec![node],
            "structured_binding_declarator" => return children(node),
            "qualified_identifier" => field(node, "name"),
            _ => field(node, "declarator").or_else(|| children(node).last().copied()),
        };
        let Some(inner) = inner else { return Vec::new() };
        node = inner;
    }
}

/// The statement before which a second iterator is declared.
pub fn statement_of(node: Node) -> Node {
    let is_statement = |it: &Node| {
        let is_whole = |parent: Node| {
            is_block(parent) || field(parent, "body") == Some(*it) || parent.kind() == "match_arm"
        };
        it.kind() == "for_range_loop" || it.parent().is_none_or(is_whole)
    };
    std::iter::once(node).chain(ancestors(node)).find(is_statement).unwrap_or(node)
}
