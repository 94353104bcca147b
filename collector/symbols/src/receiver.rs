//! Finds the variable that gets the memory which a line allocates.

use super::dwarf::Shape;
use super::expressions::{Chain, Names, Typed, chains, follow};
use super::multiple_assignment::{Assignment, assignments};
use memlens_rows::tokens::{Tokens, is_word, nesting};

/// How a line gives memory to a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Assigned,
    /// A container that is constructed or added to.
    Used,
    /// A field of a value that is being built.
    InLiteral,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Receiver {
    pub binding: Binding,
    pub name: String,
    pub type_name: Option<String>,
    /// It is a field of the object that the function builds or is a method of.
    pub is_member: bool,
    /// The type of the field of it that was asked about.
    pub field_type: Option<String>,
}

/// The pointer or container that is assigned, constructed or added to at `column`.
pub fn receiver(
    line: &str,
    column: Option<u32>,
    field: Option<&str>,
    names: Names<'_, '_>,
) -> Option<Receiver> {
    let at = column.map_or(line.len(), |column| column as usize - 1);
    let statement = statement_start(line, at);
    let (mut best, pairs) = (None, assignments(line));
    let paired = pairs.iter().rfind(|it| column.is_some() && it.value <= at).map(|it| it.variable);
    let may_be_meant = |chain: &&Chain<'_>| {
        if pairs.is_empty() { chain.start >= statement } else { Some(chain.start) == paired }
    };
    for chain in chains(line).iter().filter(may_be_meant) {
        let before = &line[..chain.start];
        let is_filled = before.ends_with('&') && line.contains("posix_memalign")
            || before.ends_with("(&mut ") && before.contains(".read_");
        if chain.start > at && !is_filled {
            continue;
        }
        let steps = follow(chain, names);
        let is_member = ["this", "self"].contains(&chain.root)
            || steps.first().is_some_and(|root| root.field.is_some());
        let is_map = steps.first().is_some_and(|root| root.of.name().starts_with("map["));
        let rank = |typed: Typed<'_>| {
            // In `index[key] = value`, it may be the subscript that allocates.
            let is_inserted = line[..typed.end].ends_with(']') && (at < typed.end || is_map);
            is_assigned(line, chain, &typed, is_filled || paired.is_some(), is_member)
                .filter(|_| !is_inserted || !line[typed.end..].trim_start().starts_with('='))
        };
        let ranked = steps.into_iter().rev().find_map(|typed| Some((rank(typed.clone())?, typed)));
        // Of several assignments the last is meant, and of several containers the first.
        if let Some((is_assigned, typed)) =
            ranked.filter(|(is_assigned, _)| *is_assigned || best.is_none())
        {
            best = Some((
                typed,
                is_member,
                if is_assigned { Binding::Assigned } else { Binding::Used },
            ));
        }
    }
    let Some((typed, is_member, binding)) = best else {
        return field_of_literal(line, at).or_else(|| unlisted(line, &pairs, paired, names));
    };
    let field_type = field.and_then(|name| Some(typed.of.field(name)?.0.name()));
    let expression = typed.expression(line);
    let own = ["this->", "self."].iter().find_map(|it| expression.text.strip_prefix(it));
    let name = own.unwrap_or(&expression.text).to_owned();
    Some(Receiver { binding, name, type_name: Some(expression.type_name), is_member, field_type })
}

/// `Some(false)` for a container that is constructed or added to, and `None` for a bystander.
fn is_assigned(
    line: &str,
    chain: &Chain<'_>,
    typed: &Typed<'_>,
    is_filled: bool,
    is_member: bool,
) -> Option<bool> {
    let (before, after) = (line[..chain.start].trim_end(), line[typed.end..].trim_start());
    let is_declared = before.ends_with("let") || before.ends_with("let mut");
    let is_set = after.starts_with('=') && !after.starts_with("==") || after.starts_with(":=");
    let is_initialized = is_member && after.starts_with(['(', '{']);
    let is_used = after.starts_with(['.', '(', '{', '[', ';', '+']) || after.starts_with("->");
    // Pointers of C have nothing to add to, and pointers of Rust have names.
    let is_container =
        typed.is_record() && !typed.of.name().ends_with('*') || typed.of.name().starts_with("map[");
    match typed.of.shape() {
        Shape::Scalar | Shape::Array => None,
        _ if is_declared || is_set || is_filled || is_initialized => Some(true),
        _ => (is_used && is_container).then_some(false),
    }
}

/// Where the statement round `at` begins, or its declarator if it declares several variables.
fn statement_start(line: &str, at: usize) -> usize {
    let (tokens, mut depth, mut start) = (Tokens::of(line), 0, 0);
    for (token, span) in tokens.spans.iter().enumerate().take_while(|(_, span)| span.start < at) {
        let name = token + if tokens.text(token + 1) == "*" { 2 } else { 1 };
        let declares = tokens.text(name).starts_with(is_word)
            && matches!(tokens.text(name + 1), "(" | "{" | "[" | "=");
        match tokens.text(token) {
            ";" => start = span.start,
            "," if depth == 0 && declares => start = span.start,
            other => depth += nesting(other),
        }
    }
    start
}

/// The variable that a line begins by setting, if the debug info has dropped it.
fn unlisted(
    line: &str,
    pairs: &[Assignment],
    paired: Option<usize>,
    names: Names<'_, '_>,
) -> Option<Receiver> {
    let tokens = Tokens::of(&line[paired.unwrap_or(0)..]);
    let at = (0..3).find(|&token| !["let", "mut", "var"].contains(&tokens.text(token)))?;
    let (name, is_indexed) = (tokens.text(at), tokens.text(at + 1) == "[");
    let next = if is_indexed { tokens.partner(at + 1)? } else { at } + 1;
    let is_set = matches!(tokens.text(next), "=" | "+=" | "++")
        || tokens.text(next) == ":" && (at > 0 || tokens.text(next + 1) == "=");
    let is_meant = if pairs.is_empty() { is_set } else { paired.is_some() };
    (is_meant && name != "_" && name.starts_with(is_word) && names(name).is_none()).then(|| {
        Receiver {
            binding: if is_indexed { Binding::Used } else { Binding::Assigned },
            name: name.into(),
            type_name: None,
            is_member: false,
            field_type: None,
        }
    })
}

/// The field that a struct literal of Rust or Go sets at `at`, as in `keys: Vec::new()`.
fn field_of_literal(line: &str, at: usize) -> Option<Receiver> {
    let tokens = Tokens::of(line);
    let before = (0..tokens.spans.len()).take_while(|&token| tokens.spans[token].start < at);
    let is_field = |&token: &usize| {
        tokens.text(token).starts_with(is_word)
            && tokens.text(token + 1) == ":"
            && matches!(tokens.before(token), "" | "{" | ",")
    };
    let name = tokens.text(before.filter(is_field).last()?);
    let is_label = ["default", "public", "private", "protected"].contains(&name);
    (!is_label).then(|| Receiver {
        binding: Binding::InLiteral,
        name: name.into(),
        type_name: None,
        is_member: true,
        field_type: None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_declarator_of_a_line_stands_alone() {
        let line = "std::map<int, long> first(f(a, b(1))), *second = make<A, B>(2); third(3);";
        let from = |word| {
            line[statement_start(line, line.find(word).unwrap())..]
                .trim_start_matches([',', ';', ' '])
        };
        assert!(from("1").starts_with("std::map"));
        assert!(from("2").starts_with("*second"));
        assert!(from("3").starts_with("third"));
    }

    #[test]
    fn a_struct_literal_names_its_fields() {
        let line = "Self { keys: Vec::with_capacity(n), values: vec![0; n] }";
        let name = |word| field_of_literal(line, line.find(word).unwrap()).unwrap().name;
        assert_eq!([name("Vec"), name("vec!")], ["keys", "values"]);
    }
}
