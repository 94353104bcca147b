//! Puts back the frames that tail calls have taken off the stack.
//!
//! A call names its target. If the next frame is in another function, the target has jumped there,
//! and the jumps that ran say from which line.

use super::places::{LocatedIp, Places};
use memlens_rows::{Flow, Instruction, ModuleAddress, ModuleId};

use memlens_symbols::ModuleSymbols;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::cmp::Reverse;
use std::ops::Range;

/// A longer row of tail calls is left as it is.
const MAX_JUMPS: usize = 4;
/// Only the busiest so many functions are tried as the target of a pointer.
const MAX_ENTRIES: usize = 32;
/// Of the entries of all that fit, the one that is taken must have this share.
const LEAST_SHARE: f64 = 0.9;
/// And it must have been entered at least one such part as often as the pointer was called.
const MOST_TARGETS: u64 = 8;

#[derive(Clone, Copy)]
struct Jump {
    module: ModuleId,
    ip: ModuleAddress,
    /// `None` if it is indirect.
    target: Option<ModuleAddress>,
    executions: u64,
}

/// The calls and jumps that ran.
#[derive(Default)]
pub struct Transfers {
    /// The targets of direct calls, by the call's last byte.
    targets: FxHashMap<(ModuleId, ModuleAddress), ModuleAddress>,
    /// In order of address.
    jumps: Vec<Jump>,
    /// How often each address was called or jumped to directly.
    arrivals: FxHashMap<(ModuleId, ModuleAddress), u64>,
    /// How often each indirect call ran, by its last byte.
    indirect_calls: FxHashMap<(ModuleId, ModuleAddress), u64>,
    /// The instructions that follow no other that ran, with their executions. Functions begin so.
    starts: Vec<(ModuleId, ModuleAddress, u64)>,
    falls_through_to: Option<(ModuleId, ModuleAddress)>,
    /// See [`Self::indirect_entries`].
    entries: OnceCell<Vec<(ModuleId, ModuleAddress, u64)>>,
}

/// A call or a tail call, and the name of the stub that it goes through, if it does.
pub type Link<'a> = (LocatedIp, Option<&'a str>);

/// How a row of jumps ends. Later ones are the better explanations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Arrival {
    Anywhere,
    InAnotherModule,
    AtItsStub,
    There,
}

impl Transfers {
    /// They come in order of address.
    pub fn add(&mut self, instruction: &Instruction) {
        let Instruction { module, ip, length, executions, .. } = *instruction;
        let (flow, end) = (instruction.semantics.flow, ip.plus(length.into()));
        if self.falls_through_to != Some((module, ip)) {
            self.starts.push((module, ip, executions));
        }
        let ends = matches!(flow, Flow::Jump(_) | Flow::IndirectJump | Flow::Return | Flow::Trap);
        self.falls_through_to = (!ends).then_some((module, end));
        if let Flow::Call(target) | Flow::Jump(target) = flow {
            *self.arrivals.entry((module, target)).or_default() += executions;
        }
        match flow {
            Flow::IndirectCall => {
                _ = self.indirect_calls.insert((module, end.minus(1)), executions)
            }
            Flow::Call(target) => {
                _ = self.targets.insert((module, ip.plus(u64::from(length) - 1)), target)
            }
            Flow::Jump(target) => {
                self.jumps.push(Jump { module, ip, target: Some(target), executions })
            }
            Flow::IndirectJump => self.jumps.push(Jump { module, ip, target: None, executions }),
            _ => {}
        }
    }

    /// The call, and the project's tail calls that lead from it to the function of `inner`.
    pub fn links<'a>(
        &self,
        places: &mut Places<'a>,
        call: LocatedIp,
        inner: LocatedIp,
    ) -> Vec<Link<'a>> {
        let found = match self.targets.get(&(call.module, call.ip)) {
            Some(&target) => {
                self.follow(places, call, (call.module, Some(target)), inner, MAX_JUMPS)
            }
            None => self.follow_pointer(places, call, inner),
        };
        found.map_or(vec![(call, None)], |found| found.1)
    }

    /// The project's functions that were entered through pointers and that jump out, with how often
    /// they were entered so.
    fn indirect_entries(&self, places: &mut Places<'_>) -> &[(ModuleId, ModuleAddress, u64)] {
        self.entries.get_or_init(|| {
            let entry = |&(module, ip, executions): &(ModuleId, ModuleAddress, u64)| {
                let times = executions
                    .saturating_sub(self.arrivals.get(&(module, ip)).copied().unwrap_or(0));
                let (name, code) = places.modules[module.index()]
                    .symbol_at(ip)
                    .filter(|it| times > 0 && it.1.start == ip)?;
                self.exits(places.modules, module, name, code).next()?;
                let location = places.locate_ip(module, ip).location;
                places.project_depth(location).map(|_| (module, ip, times))
            };
            let mut entries = Vec::from_iter(self.starts.iter().filter_map(entry));
            entries.sort_by_key(|it| Reverse(it.2));
            entries.truncate(MAX_ENTRIES);
            entries
        })
    }

    /// An indirect call names no target. One is taken if it alone can have jumped to `inner` by
    /// name, and nothing suggests that the call went there itself.
    fn follow_pointer<'a>(
        &self,
        places: &mut Places<'a>,
        call: LocatedIp,
        inner: LocatedIp,
    ) -> Option<(Arrival, Vec<Link<'a>>)> {
        let calls = *self.indirect_calls.get(&(call.module, call.ip))?;
        let mut ways = Vec::new();
        for &(module, entry, times) in self.indirect_entries(places) {
            let way = self.follow(places, call, (module, Some(entry)), inner, MAX_JUMPS);
            ways.extend(
                way.filter(|way| way.0 >= Arrival::AtItsStub && way.1.len() > 1)
                    .map(|way| (way, times)),
            );
        }
        let all: u64 = ways.iter().map(|it| it.1).sum();
        let (way, times) = ways.into_iter().max_by_key(|it| it.1)?;
        let is_alone = times as f64 >= LEAST_SHARE * all as f64;
        let is_likely = match way.0 {
            Arrival::There => !self.is_entered_indirectly(places, inner),
            // Another module's direct entries are not known, so the counts must fit.
            _ => times >= calls / MOST_TARGETS,
        };
        (is_alone && is_likely).then_some(way)
    }

    fn is_entered_indirectly(&self, places: &Places<'_>, inner: LocatedIp) -> bool {
        let Some((_, code)) = places.modules[inner.module.index()].symbol_at(inner.ip) else {
            return true;
        };
        let entry = (inner.module, code.start);
        let found = self.starts.binary_search_by_key(&entry, |it| (it.0, it.1));
        found
            .ok()
            .is_none_or(|at| self.starts[at].2 > self.arrivals.get(&entry).copied().unwrap_or(0))
    }

    /// The jumps that ran in a function, and that may leave it.
    fn exits<'s>(
        &'s self,
        modules: &'s [ModuleSymbols],
        module: ModuleId,
        name: &'s str,
        code: Range<ModuleAddress>,
    ) -> impl Iterator<Item = &'s Jump> {
        let before = |ip| self.jumps.partition_point(|jump| (jump.module, jump.ip) < (module, ip));
        let is_outside =
            move |to| modules[module.index()].symbol_at(to).is_some_and(|symbol| symbol.0 != name);
        self.jumps[before(code.start)..before(code.end)]
            .iter()
            .filter(move |jump| jump.target.is_none_or(is_outside))
    }

    /// `None` if the transfer at `from` cannot have led to `inner`.
    fn follow<'a>(
        &self,
        places: &mut Places<'a>,
        from: LocatedIp,
        (module, target): (ModuleId, Option<ModuleAddress>),
        inner: LocatedIp,
        jumps_left: usize,
    ) -> Option<(Arrival, Vec<Link<'a>>)> {
        let Some(target) = target else { return Some((Arrival::Anywhere, vec![(from, None)])) };
        let modules = places.modules;
        let symbol_at = |module: ModuleId, ip| modules[module.index()].symbol_at(ip);
        let (name, code) = symbol_at(module, target)?;
        let inner_name = symbol_at(inner.module, inner.ip).map_or("", |symbol| symbol.0);
        if let Some(stub) = name.strip_suffix("@plt") {
            let arrival = if inner_name.contains(stub) {
                Arrival::AtItsStub
            } else {
                Arrival::InAnotherModule
            };
            return Some((arrival, vec![(from, Some(stub))]));
        }
        if (module, name) == (inner.module, inner_name) {
            return Some((Arrival::There, vec![(from, None)]));
        }
        let entry = places.locate_ip(module, target).location;
        let jumps_left =
            jumps_left.checked_sub(1).filter(|_| places.project_depth(entry).is_some())?;
        let ways = self.exits(modules, module, name, code).filter_map(|jump| {
            let at = places.locate_ip(jump.module, jump.ip);
            Some((
                self.follow(places, at, (module, jump.target), inner, jumps_left)?,
                jump.executions,
            ))
        });
        let ((arrival, mut links), _) =
            ways.max_by_key(|((arrival, _), executions)| (*arrival, *executions))?;
        links.insert(0, (from, None));
        Some((arrival, links))
    }
}
