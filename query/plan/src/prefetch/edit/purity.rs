//! Which calls, macros and variables may be evaluated twice.

use super::declarations::{declaration_of, initializer};
use super::effects::{DEEPEST_CALL, Effects, is_among};
use super::syntax::{
    Call, Syntax, ancestors, children, contains_any, descendants, ends_word, field, is_function,
    is_within,
};
use tree_sitter::Node;

/// Functions and methods of the standard libraries that change nothing.
const HARMLESS: &str = "at get_unchecked get_unchecked_mut size length len is_empty empty data begin end cbegin cend min max abs labs \
    llabs fabs sqrt sqrtf floor ceil exp expf log logf sin cos tanh pow powf powi rotl rotr popcount \
    static_cast reinterpret_cast const_cast bit_cast from into as_ptr as_slice as_bytes rotate_left \
    rotate_right swap_bytes reverse_bits count_ones leading_zeros trailing_zeros to_bits to_le to_be \
    iter copied cloned enumerate zip rev skip take step_by chunks chunks_exact windows bytes get get_mut \
    __builtin_popcount __builtin_popcountll __builtin_clz __builtin_clzll __builtin_ctz \
    __builtin_ctzll __builtin_bswap32 __builtin_bswap64 __builtin_expect _mm_crc32_u32 _mm_crc32_u64 \
    int unsigned long size_t uint8_t uint16_t uint32_t uint64_t int32_t int64_t double float";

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

impl<'t> Syntax<'t> {
    pub fn macro_bodies(&self, name: &str) -> Vec<&'t str> {
        let definitions = self.declared(name).iter().filter_map(Node::parent);
        let macros = definitions.filter(|node| node.kind().starts_with("preproc"));
        macros.map(|node| field(node, "value").map_or("", |value| self.text(value))).collect()
    }

    /// The names that a macro takes from the place of its use, also through other macros.
    pub fn words_of_macro(&self, name: &'t str) -> Vec<&'t str> {
        let (mut words, mut next) = (vec![name], 0);
        while let Some(&name) = words.get(next) {
            next += 1;
            for definition in self.declared(name).iter().filter_map(Node::parent) {
                let body = field(definition, "value");
                let Some(body) = body.filter(|_| definition.kind().starts_with("preproc")) else {
                    continue;
                };
                let parameters = field(definition, "parameters").map(children).unwrap_or_default();
                for word in self.text(body).split(ends_word) {
                    if !words.contains(&word) && !parameters.iter().any(|&it| self.text(it) == word)
                    {
                        words.push(word);
                    }
                }
            }
        }
        words.split_off(1)
    }

    /// Whether a macro's text is an expression that assigns nothing and calls nothing that might.
    pub fn is_plain_macro(&self, body: &str, depth: u32) -> bool {
        let compared =
            ["==", "!=", "<=", ">="].iter().fold(body.to_owned(), |text, it| text.replace(it, ""));
        let is_plain = |piece: &str| {
            let name = piece.trim_end_matches(ends_word);
            let bodies = self.macro_bodies(name);
            if bodies.is_empty() {
                !piece.ends_with('(')
                    || name.is_empty()
                    || name == "sizeof"
                    || is_among(name, HARMLESS)
            } else {
                depth < DEEPEST_CALL
                    && bodies.iter().all(|body| self.is_plain_macro(body, depth + 1))
            }
        };
        let tight = body.replace(" (", "(");
        !contains_any(body, &["++", "--", "<<=", ">>=", ";", "volatile"])
            && !compared.contains('=')
            && tight.split_inclusive(ends_word).all(is_plain)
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
            let may_fail =
                bodies.iter().any(|body| contains_any(body, &["[", "->", "(*", "/", "%"]));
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
                && !contains_any(call.name, &["div", "rem"]);
            // `get` may read from a stream in C++, and `take` may empty a queue or an `Option`.
            let is_reading = match call.name {
                "take" if self.is_rust() => call.receiver.is_none() || call.arguments.is_empty(),
                "get" | "take" | "skip" | "iter" | "bytes" | "into" | "from" => {
                    !self.is_rust() && call.receiver.and_then(|it| self.container(it)).is_none()
                }
                _ => false,
            };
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
                pure.has_loop |= super::loop_kinds::is_loop(self, node);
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
        let is_marked = |words: &str| contains_any(words, &["volatile", "_Atomic", "atomic"]);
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

/// Whether a loop's step or bound has one value in all iterations. `effects` are the loop's.
pub fn is_steady<'t>(
    syntax: &Syntax<'t>,
    value: Node<'t>,
    body: Node<'t>,
    effects: &Effects<'t>,
) -> bool {
    let is_inner = |name: &str| syntax.declared(name).iter().any(|&it| is_within(it, body));
    let changes = |node: Node<'t>| {
        let text = syntax.text(node);
        if node.child_count() == 0 {
            let is_hidden = |word: &&str| effects.assigns(word) || is_inner(word);
            return effects.assigns(text)
                || syntax.is_volatile(node)
                || (node.kind() == "identifier" && is_within(value, body) && is_inner(text))
                || syntax.words_of_macro(text).iter().any(is_hidden);
        }
        let reads = syntax.call(node).and_then(|call| syntax.pure(&call, 0)).map(|it| it.reads);
        reads.is_some_and(|reads| reads.iter().any(|name| effects.assigns(name)))
            || (super::access::is_load(syntax, node)
                && node.kind() != "field_expression"
                && syntax.last_name(node).is_some_and(|name| effects.stored.contains(name)))
    };
    !Effects::of(syntax, value).is_impure && !descendants(value).any(changes)
}
