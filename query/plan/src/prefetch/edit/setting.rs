//! What surrounds a loop may rule a prefetch out: its function, a directive, or its crate's lints.

use super::Refusal;
use super::syntax::{Syntax, ancestors, field, is_function, is_within, statement_of};
use std::path::Path;
use tree_sitter::Node;

/// How far above a file its crate's root is looked for.
const DEEPEST_MODULE: usize = 12;

pub fn check_loop<'t>(syntax: &Syntax<'t>, node: Node<'t>) -> Result<(), Refusal> {
    for function in ancestors(node).filter(|&it| is_function(it)) {
        let name = field(function, "name").or(field(function, "declarator"));
        let head = name.map_or("", |it| &syntax.source[function.start_byte()..it.start_byte()]);
        let is_constant = |word: &str| {
            if syntax.is_rust() {
                word == "const"
            } else {
                ["constexpr", "consteval"].contains(&word)
            }
        };
        if head.split_whitespace().any(is_constant) {
            return Err(Refusal::CompileTime);
        }
    }
    // The second iterator is made before the statement, and so before a test in it.
    let statement = statement_of(node);
    let is_tested = |it: Node<'t>| {
        ["else_clause", "let_chain", "while_expression", "match_pattern"].contains(&it.kind())
            || (it.kind() == "binary_expression" && ["&&", "||"].contains(&syntax.operator(it)))
    };
    if node.kind() == "closure_expression"
        && ancestors(node).take_while(|&it| is_within(it, statement)).any(is_tested)
    {
        return Err(Refusal::Conditional);
    }
    // OpenMP allows nothing between the loops that it collapses into one.
    let directive = node.prev_named_sibling().filter(|it| it.kind() == "preproc_call");
    if directive.is_some_and(|it| syntax.text(it).contains("collapse")) {
        Err(Refusal::NotCounted)
    } else {
        Ok(())
    }
}

/// What a Rust file and the root of its crate say of the code that may be added.
#[derive(Default)]
pub struct Crate {
    pub forbids_unsafe: bool,
    pub has_no_std: bool,
}

impl Crate {
    pub fn of(path: &Path, text: &str) -> Self {
        let read = |path: &Path| {
            path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default()
        };
        let mut found = Self::default();
        found.note_attributes(text);
        let folders = || path.ancestors().skip(1).take(DEEPEST_MODULE);
        let mut manifests = folders().map(|it| it.join("Cargo.toml")).filter(|it| it.is_file());
        let Some(manifest) = manifests.next() else { return found };
        let is_root = path.ends_with("main.rs") || text.contains("fn main(");
        let roots = ["src/lib.rs", "src/main.rs"].map(|name| manifest.with_file_name(name));
        if let Some(root) = roots.iter().find(|root| root.is_file() && !is_root) {
            found.note_attributes(&read(root));
        }
        let own = read(&manifest);
        let inherits = own.contains("[lints]") || own.contains("lints.workspace");
        let workspace = manifests.filter(|_| inherits).map(|it| read(&it));
        found.forbids_unsafe |= workspace.chain([own]).any(|text| {
            text.lines().any(|line| line.trim_start().starts_with("unsafe_code") && refuses(line))
        });
        found
    }

    fn note_attributes(&mut self, text: &str) {
        for attribute in text.split("#![").skip(1).filter_map(|rest| rest.split(']').next()) {
            self.forbids_unsafe |= attribute.contains("unsafe_code") && refuses(attribute);
            self.has_no_std |= attribute.contains("no_std");
        }
    }
}

fn refuses(lint: &str) -> bool {
    lint.contains("forbid") || lint.contains("deny")
}
