//! Finds the loads behind a line, and the loop in which to prefetch them.

use super::access::Access;
use super::helpers::{self, Helper};
use super::loop_kinds::is_loop;
use super::loops::Counted;
use super::path::last_value;
use super::slice::Slice;
use super::syntax::{Syntax, ancestors, descendants, ends_word, is_function, is_within};
use super::{Prefetch, Refusal};
use crate::prefetch::Hint;
use std::rc::Rc;
use tree_sitter::Node;

/// Bounds the recursion and the work in one loop.
const LARGEST_LOOP: usize = 5000;
const DEEPEST_LOOP: usize = 200;
const MOST_PREFETCHES: usize = 4;
/// Computing an address twice must not cost more than the miss.
const SPEEDUP_TO_REPEAT_WORK: f64 = 3.0;

/// One prefetch to write.
pub struct Ahead<'t> {
    pub counted: Rc<Counted<'t>>,
    pub access: Access<'t>,
    pub slice: Slice<'t>,
    pub advice: Prefetch,
    /// Set if the access is in a function that the loop calls.
    pub helper: Option<Helper<'t>>,
    /// The same for all the fields of one element.
    element: &'t str,
}

impl<'t> Ahead<'t> {
    pub fn is_same(&self, other: &Self) -> bool {
        let key =
            |it: &Self| (it.counted.node, it.element, it.helper.as_ref().map(|helper| helper.call));
        key(self) == key(other)
    }

    pub fn function(&self) -> Option<Node<'t>> {
        ancestors(self.counted.node).filter(|&node| is_function(node)).last()
    }
}

struct Search<'a, 't> {
    syntax: &'a Syntax<'t>,
    on_line: &'a [Node<'t>],
    advice: Prefetch,
    helper: Option<Helper<'t>>,
}

/// Only the first `length` bytes are the file's own, and may be edited.
pub fn find<'t>(
    syntax: &Syntax<'t>,
    row: usize,
    advice: &Prefetch,
    length: usize,
) -> Result<Vec<Ahead<'t>>, Refusal> {
    let on_line = syntax.nodes_on(row);
    let loops_round =
        |node: Node<'t>| ancestors(node).filter(|&it| is_loop(syntax, it)).collect::<Vec<_>>();
    let rank = |&node: &Node<'t>| (loops_round(node).len(), Access::at(syntax, node).is_some());
    let inner = on_line.iter().copied().take(DEEPEST_LOOP).max_by_key(rank);
    let inner = inner.ok_or(Refusal::NoAccess)?;
    let around = loops_round(inner);
    let search = |helper| Search { syntax, on_line: &on_line, advice: *advice, helper };
    let reason =
        match search(None).in_loops(&around[usize::from(advice.is_outer && around.len() > 1)..]) {
            Err(reason @ (Refusal::NoLoop | Refusal::NotCounted | Refusal::NoAccess)) => reason,
            settled => return settled,
        };
    let calls = helpers::calls(syntax, inner).into_iter();
    let calls = calls.filter(|it| {
        it.call.end_byte() <= length && !is_within(it.call, it.function) && is_bounded(it.function)
    });
    let attempts: Vec<_> = calls
        .map(|helper| search(Some(helper.clone())).in_loops(&loops_round(helper.call)))
        .collect();
    if attempts.iter().any(Result::is_ok) {
        Ok(attempts.into_iter().flatten().flatten().collect())
    } else {
        let mut refusals = attempts.into_iter().filter_map(Result::err);
        Err(refusals.find(|it| *it != Refusal::NoLoop).unwrap_or(reason))
    }
}

fn is_bounded(code: Node) -> bool {
    let mut pending = vec![(code, 0)];
    while let Some((node, depth)) = pending.pop() {
        if depth > DEEPEST_LOOP || node.has_error() || node.descendant_count() > LARGEST_LOOP {
            return false;
        }
        pending.extend(node.named_children(&mut node.walk()).map(|child| (child, depth + 1)));
    }
    true
}

impl<'t> Search<'_, 't> {
    /// From the inside out. The first loop's reason is the one to give.
    fn in_loops(&self, around: &[Node<'t>]) -> Result<Vec<Ahead<'t>>, Refusal> {
        let mut reason = None;
        for &node in around {
            if !is_bounded(node) {
                return Err(reason.unwrap_or(Refusal::Unparsed));
            }
            match Counted::new(self.syntax, node, self.advice.distance)
                .and_then(|it| self.in_loop(&Rc::new(it)))
            {
                Err(refusal @ (Refusal::NoAccess | Refusal::NotCounted)) => {
                    reason = reason.or(Some(refusal))
                }
                // The loop that moves the address is found, and one further out would not help.
                settled => return settled,
            }
        }
        Err(reason.unwrap_or(Refusal::NoLoop))
    }

    fn in_loop(&self, counted: &Rc<Counted<'t>>) -> Result<Vec<Ahead<'t>>, Refusal> {
        let syntax = self.syntax;
        let scope = self.helper.as_ref().map_or(counted.body, |helper| helper.function);
        let mut nodes: Vec<_> =
            self.on_line.iter().copied().filter(|&node| is_within(node, scope)).collect();
        let (mut aheads, mut reason) = (Vec::new(), None);
        // Compilers fold a load into the line that uses it, so look back through the line's variables.
        for _ in 0..4 {
            for access in nodes.iter().filter_map(|&node| Access::at(syntax, node)) {
                reason = reason.or(self.add(counted, access, self.advice, &mut aheads).err());
            }
            if !aheads.is_empty() || reason.is_some() {
                break;
            }
            let variables = nodes.iter().filter(|&&node| syntax.is_variable(node));
            let values =
                variables.filter_map(|&node| last_value(syntax, &counted.effects, scope, node));
            nodes = values.flat_map(descendants).take(LARGEST_LOOP).collect();
        }
        if aheads.is_empty() {
            return Err(reason.unwrap_or(Refusal::NoAccess));
        }
        let is_there = |line: &str| {
            let mut words = line.split(ends_word);
            let is_ours = |word: &str| {
                word.contains("ahead")
                    || word == "address"
                    || aheads.iter().any(|it| syntax.last_name(it.access.base) == Some(word))
            };
            line.contains("prefetch(") && words.any(is_ours)
        };
        if syntax.text(counted.body).lines().any(is_there) {
            return Err(Refusal::AlreadyThere);
        }
        aheads.truncate(MOST_PREFETCHES);
        Ok(aheads)
    }

    /// Adds the prefetch of an access, and those of the scattered loads that its address needs. They
    /// go further ahead, so that they have arrived when this one reads them.
    fn add(
        &self,
        counted: &Rc<Counted<'t>>,
        access: Access<'t>,
        advice: Prefetch,
        aheads: &mut Vec<Ahead<'t>>,
    ) -> Result<(), Refusal> {
        let syntax = self.syntax;
        let helper =
            self.helper.clone().filter(|helper| is_within(access.element, helper.function));
        let may_repeat_work = advice.speedup >= SPEEDUP_TO_REPEAT_WORK;
        let slice = Slice::new(syntax, counted, &access, helper.as_ref(), may_repeat_work)?;
        if !(slice.is_scattered || (slice.moves && advice.is_strided)) {
            return Ok(());
        }
        let (loads, element) = (slice.loads.clone(), syntax.text(access.element));
        let ahead = Ahead { counted: counted.clone(), access, slice, advice, helper, element };
        match aheads.iter_mut().find(|other| other.is_same(&ahead)) {
            Some(other) if other.advice.distance >= advice.distance => return Ok(()),
            Some(other) => other.advice.distance = advice.distance,
            None => aheads.push(ahead),
        }
        let distance = advice.distance + self.advice.distance;
        let further =
            Prefetch { distance, hint: Hint::Read, lines: 1, is_strided: false, ..advice };
        if distance <= self.advice.distance * MOST_PREFETCHES as u32 {
            for access in loads.into_iter().filter_map(|load| Access::at(syntax, load)) {
                // Without its own prefetch, the earlier load is only slower.
                let _ = self.add(counted, access, further, aheads);
            }
        }
        Ok(())
    }
}
