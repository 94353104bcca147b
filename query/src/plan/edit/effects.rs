//! What a piece of code may change, by the names of variables and fields.

use super::declarations::{declaration_of, initializer};
use super::syntax::{
    Call, Language, Syntax, ancestors, bare, descendants, field, is_function, is_within, operand,
};
use rustc_hash::FxHashSet;
use tree_sitter::Node;

const DEEPEST_CALL: u32 = 4;

/// Functions and methods of the standard libraries that change nothing.
const HARMLESS: &str = "at get_unchecked get_unchecked_mut size length len is_empty empty data begin end cbegin cend min max abs labs \
    llabs fabs sqrt sqrtf floor ceil exp expf log logf sin cos tanh pow powf powi rotl rotr popcount \
    static_cast reinterpret_cast const_cast bit_cast from into as_ptr as_slice as_bytes rotate_left \
    rotate_right swap_bytes reverse_bits count_ones leading_zeros trailing_zeros to_bits to_le to_be \
    iter copied cloned enumerate zip rev skip take step_by chunks chunks_exact windows bytes get \
    __builtin_popcount __builtin_popcountll __builtin_clz __builtin_clzll __builtin_ctz \
    __builtin_ctzll __builtin_bswap32 __builtin_bswap64 __builtin_expect _mm_crc32_u32 _mm_crc32_u64 \
    int unsigned long size_t uint8_t uint16_t uint32_t uint64_t int32_t int64_t double float";
/// They have effects, but none on their arguments.
const OBSERVERS: &str =
    "printf fprintf puts putchar assert __builtin_prefetch _mm_prefetch black_box";
const GROWERS: &str = "push push_back emplace_back";
const ENDERS: &str = "exit _exit _Exit abort quick_exit longjmp siglongjmp pthread_exit";
const PLAIN_MACROS: &str = "print println eprint eprintln format vec assert assert_eq assert_ne \
    debug_assert debug_assert_eq debug_assert_ne matches";

fn is_among(name: &str, list: &str) -> bool {
    list.split(' ').any(|word| word == name)
}

#[derive(Debug, Default, Clone)]
pub struct Effects<'t> {
    /// The variables and fields that may get another value, each with the place.
    pub assigned: Vec<(&'t str, Node<'t>)>,
    /// Those whose elements, or what they point at, may be written.
    pub stored: FxHashSet<&'t str>,
    /// Whether anything but the code's own variables may change.
    pub is_impure: bool,
    /// Whether a call or a macro may leave the loop.
    pub may_leave: bool,
}

/// What running a function that changes nothing involves.
#[derive(Debug, Default)]
pub struct Pure<'t> {
    /// It reads through a pointer or divides, and so needs arguments that the program would give.
    pub may_fail: bool,
    pub reads_memory: bool,
    pub has_loop: bool,
    /// The globals and fields that it reads.
    pub reads: Vec<&'t str>,
}

impl<'t> Effects<'t> {
    pub fn of(syntax: &Syntax<'t>, code: Node<'t>) -> Self {
        Self::at_depth(syntax, code, 0)
    }

    pub fn assigns(&self, name: &str) -> bool {
        self.assigned.iter().any(|(assigned, _)| *assigned == name)
    }

    fn at_depth(syntax: &Syntax<'t>, code: Node<'t>, depth: u32) -> Self {
        let mut effects = Self::default();
        for node in descendants(code) {
            match node.kind() {
                "assignment_expression" | "compound_assignment_expr" | "update_expression" => {
                    effects.write(syntax, field(node, "left").or(operand(node)), node, code);
                }
                "reference_expression" if syntax.text(node).starts_with("&mut") => {
                    effects.write(syntax, operand(node), node, code);
                }
                "pointer_expression" if syntax.operator(node) == "&" => {
                    let variable = operand(node).filter(|&it| bare(it).kind() == "identifier");
                    effects.write(syntax, variable, node, code);
                }
                "call_expression" => effects.call(syntax, node, code, depth),
                "macro_invocation" => {
                    let name = field(node, "macro").map_or("", |name| syntax.text(name));
                    effects.is_impure |= !name.contains("assert");
                    effects.may_leave |= !is_among(name, PLAIN_MACROS);
                }
                "identifier" if !syntax.is_rust() => effects.expand(syntax, node),
                "gnu_asm_expression" | "new_expression" | "delete_expression"
                | "throw_statement" => {
                    effects.is_impure = true;
                    effects.may_leave |= node.kind() == "throw_statement";
                }
                "storage_class_specifier" => effects.is_impure |= node.parent() != Some(code),
                "binary_expression" if syntax.language == Language::Cpp => {
                    let stream = field(node, "left").and_then(|left| syntax.type_of(left, 0));
                    let text = syntax.text(node).trim_start_matches("std::");
                    if stream.is_some_and(|name| name.contains("stream"))
                        || ["cout", "cerr", "cin"].iter().any(|name| text.starts_with(name))
                    {
                        effects.is_impure = true;
                        effects.write(
                            syntax,
                            field(node, "right").filter(|_| syntax.operator(node) == ">>"),
                            node,
                            code,
                        );
                    }
                }
                _ => {}
            }
        }
        effects
    }

    fn write(
        &mut self,
        syntax: &Syntax<'t>,
        place: Option<Node<'t>>,
        at: Node<'t>,
        code: Node<'t>,
    ) {
        let Some(place) = place.map(bare) else { return };
        if place.kind() == "tuple_expression" {
            for part in super::syntax::children(place) {
                self.write(syntax, Some(part), at, code);
            }
            return;
        }
        let is_own =
            |name: Node<'t>| is_within(name, code) && !syntax.words_before(name).contains('&');
        self.is_impure |= place.kind() != "identifier" || !syntax.local(place).is_some_and(is_own);
        if matches!(place.kind(), "identifier" | "field_expression" | "qualified_identifier") {
            self.assigned.extend(syntax.last_name(place).map(|name| (name, at)));
        }
        let holder = match place.kind() {
            "identifier" => syntax
                .local(place)
                .filter(|&name| syntax.words_before(name).contains('&'))
                .and_then(initializer),
            _ => operand(place),
        };
        self.store(syntax, holder);
    }

    /// A store through a local pointer is also one to what the pointer was made from.
    fn store(&mut self, syntax: &Syntax<'t>, mut holder: Option<Node<'t>>) {
        while let Some(node) = holder.map(bare) {
            self.stored.extend(syntax.last_name(node));
            holder = match node.kind() {
                "identifier" => syntax
                    .local(node)
                    .and_then(initializer)
                    .filter(|value| value.end_byte() <= node.start_byte()),
                "field_expression" => None,
                "call_expression" => syntax.call(node).and_then(|call| call.receiver),
                _ => operand(node),
            };
        }
    }

    /// A macro may do whatever its text says, to any name in that text.
    fn expand(&mut self, syntax: &Syntax<'t>, used: Node<'t>) {
        for body in syntax.macro_bodies(syntax.text(used)) {
            let mut words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
            self.may_leave |= words.clone().any(|word| {
                is_among(word, "break continue return goto throw") || is_among(word, ENDERS)
            });
            if !syntax.is_plain_macro(body, 0) {
                self.is_impure = true;
                self.assigned.extend(words.by_ref().map(|word| (word, used)));
            }
        }
    }

    fn call(&mut self, syntax: &Syntax<'t>, node: Node<'t>, code: Node<'t>, depth: u32) {
        let Some(call) = syntax.call(node) else { return };
        if syntax.pure(&call, depth).is_some() {
            return;
        }
        self.is_impure = true;
        self.may_leave |= is_among(call.name, ENDERS);
        if is_among(call.name, OBSERVERS) || is_among(call.name, GROWERS) {
            return;
        }
        let callees = syntax.functions(&call);
        for &callee in callees.iter().filter(|_| depth < DEEPEST_CALL) {
            let inner = Self::at_depth(syntax, callee, depth + 1);
            let is_own = |name: &str| syntax.declared(name).iter().any(|&it| is_within(it, callee));
            self.assigned.extend(inner.assigned.iter().filter(|(name, _)| !is_own(name)));
            self.stored.extend(inner.stored.iter().filter(|name| !is_own(name)));
            self.may_leave |= inner.may_leave;
        }
        if let Some(receiver) = call.receiver.filter(|_| callees.is_empty()) {
            self.write(syntax, Some(receiver), node, code);
            self.store(syntax, Some(receiver));
        }
        let takes_reference = |callee: &Node<'t>| {
            let head = syntax.text(*callee).split('{').next().unwrap_or_default();
            head.split(',').any(|parameter| parameter.contains('&') && !parameter.contains("const"))
        };
        let may_assign = !syntax.macro_bodies(call.name).is_empty()
            || (syntax.language == Language::Cpp
                && (callees.is_empty() || callees.iter().any(takes_reference)));
        for argument in call.arguments {
            if may_assign
                && matches!(
                    argument.kind(),
                    "identifier" | "field_expression" | "subscript_expression"
                )
            {
                self.write(syntax, Some(argument), node, code);
            }
            // An element that is passed by value cannot be changed.
            if !matches!(argument.kind(), "subscript_expression" | "index_expression") {
                self.store(syntax, Some(argument));
            }
        }
    }
}

impl<'t> Syntax<'t> {
    pub fn macro_bodies(&self, name: &str) -> Vec<&'t str> {
        let definitions = self.declared(name).iter().filter_map(Node::parent);
        let macros = definitions.filter(|node| node.kind().starts_with("preproc"));
        macros.map(|node| field(node, "value").map_or("", |value| self.text(value))).collect()
    }

    /// Whether a macro's text is an expression that assigns nothing and calls nothing that might.
    pub fn is_plain_macro(&self, body: &str, depth: u32) -> bool {
        let compared =
            ["==", "!=", "<=", ">="].iter().fold(body.to_owned(), |text, it| text.replace(it, ""));
        let is_plain = |piece: &str| {
            let name = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
            let bodies = self.macro_bodies(name);
            match bodies.is_empty() {
                true => {
                    !piece.ends_with('(')
                        || name.is_empty()
                        || name == "sizeof"
                        || is_among(name, HARMLESS)
                }
                false => {
                    depth < DEEPEST_CALL
                        && bodies.iter().all(|body| self.is_plain_macro(body, depth + 1))
                }
            }
        };
        let tight = body.replace(" (", "(");
        !["++", "--", "<<=", ">>=", ";", "volatile"].iter().any(|mark| body.contains(mark))
            && !compared.contains('=')
            && tight.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').all(is_plain)
    }

    /// The definitions in this file that a call may reach.
    pub fn functions(&self, call: &Call<'t>) -> Vec<Node<'t>> {
        let definition = |&name: &Node<'t>| {
            let declaration = declaration_of(name);
            let function = Some(declaration).filter(|&node| is_function(node));
            function.or(initializer(name).filter(|&value| is_function(value)))
        };
        // A parameter of that name is a pointer to any function at all.
        let local = Some(call.function)
            .filter(|node| node.kind() == "identifier")
            .and_then(|node| self.local(node));
        match local {
            Some(name) => definition(&name).into_iter().collect(),
            None => self.declared(call.name).iter().filter_map(definition).collect(),
        }
    }

    /// `None` if the call may change something, or if that is not known.
    pub fn pure(&self, call: &Call<'t>, depth: u32) -> Option<Pure<'t>> {
        let bodies = self.macro_bodies(call.name);
        if !bodies.is_empty() {
            let may_fail = bodies
                .iter()
                .any(|body| ["[", "->", "(*", "/", "%"].iter().any(|mark| body.contains(mark)));
            return bodies.iter().all(|body| self.is_plain_macro(body, 0)).then(|| Pure {
                may_fail,
                reads_memory: may_fail,
                ..Pure::default()
            });
        }
        let callees = self.functions(call);
        if callees.is_empty() {
            let is_arithmetic = ["wrapping_", "saturating_", "checked_"]
                .iter()
                .any(|start| call.name.starts_with(start))
                && !["div", "rem"].iter().any(|word| call.name.contains(word));
            // In C++, `get` also reads from a stream.
            let is_reading = call.name == "get"
                && !self.is_rust()
                && call.receiver.and_then(|it| self.container(it)).is_none();
            let is_pointer =
                call.function.kind() == "identifier" && self.local(call.function).is_some();
            return ((is_arithmetic || is_among(call.name, HARMLESS))
                && !is_reading
                && !is_pointer)
                .then(Pure::default);
        }
        let mut pure = Pure { may_fail: self.is_rust(), ..Pure::default() };
        for callee in callees {
            let text = self.text(callee);
            if depth >= DEEPEST_CALL
                || callee.has_error()
                || text.contains("volatile")
                || text.contains("virtual")
                || Effects::at_depth(self, callee, depth + 1).is_impure
            {
                return None;
            }
            for node in descendants(field(callee, "body")?) {
                pure.has_loop |= super::loops::is_loop(self, node);
                pure.reads_memory |= super::access::is_load(self, node);
                pure.may_fail |= pure.reads_memory || self.may_divide_by_zero(node);
                let is_outer = node.kind() == "field_identifier"
                    || (self.is_variable(node)
                        && !self.local(node).is_some_and(|name| is_within(name, callee))
                        && !ancestors(node).any(|it| field(it, "declarator") == Some(node)));
                if is_outer {
                    if self.is_volatile(node) {
                        return None;
                    }
                    pure.reads.push(self.text(node));
                }
                if let Some(inner) = self.call(node).and_then(|inner| self.pure(&inner, depth + 1))
                {
                    pure.may_fail |= inner.may_fail;
                    pure.reads_memory |= inner.reads_memory;
                    pure.has_loop |= inner.has_loop;
                    pure.reads.extend(inner.reads);
                }
            }
        }
        Some(pure)
    }

    pub fn may_divide_by_zero(&self, node: Node<'t>) -> bool {
        let is_constant = |divisor: Node<'t>| {
            let name = self.text(divisor);
            self.literal(divisor).is_some()
                || (name.len() > 1 && name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
        };
        matches!(
            node.kind(),
            "binary_expression" | "assignment_expression" | "compound_assignment_expr"
        ) && self.operator(node).starts_with(['/', '%'])
            && !field(node, "right").is_some_and(is_constant)
    }

    /// Reading such a variable is an effect of its own.
    pub fn is_volatile(&self, used: Node<'t>) -> bool {
        let is_marked =
            |words: &str| ["volatile", "_Atomic", "atomic"].iter().any(|word| words.contains(word));
        self.candidates(used).into_iter().any(|name| {
            let aliases = field(declaration_of(name), "type")
                .map_or(&[][..], |written| self.declared(self.text(written)));
            is_marked(self.words_before(name))
                || aliases.iter().any(|&alias| {
                    alias.kind() == "type_identifier"
                        && !self.words_before(alias).contains('{')
                        && is_marked(self.text(declaration_of(alias)))
                })
        })
    }
}
