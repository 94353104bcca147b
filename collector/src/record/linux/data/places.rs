//! The source of places in the code: their lines, and the variables that those lines name.

use memlens_rows::tokens::is_word;
use memlens_rows::{FileId, Frame, LocationExpressions, LocationId, ModuleAddress, ModuleId};
use memlens_symbols::multiple_assignment::assignments;
use memlens_symbols::receiver::{Receiver, receiver};
use memlens_symbols::{ModuleSymbols, SourceMap, Variables, expressions};
use memlens_tracer::CodePlace;
use rustc_hash::FxHashMap;

/// Only so many of the project's busiest locations have their text looked at.
const MAX_DESCRIBED: usize = 5000;

pub struct Places<'a> {
    pub modules: &'a [ModuleSymbols],
    pub sources: &'a mut SourceMap,
    variables: Vec<Option<Variables<'a>>>,
    located: FxHashMap<(ModuleId, ModuleAddress), LocationId>,
    /// Where each line starts.
    line_starts: FxHashMap<FileId, Vec<usize>>,
}

/// An address in a module.
#[derive(Clone, Copy)]
pub struct LocatedIp {
    pub module: ModuleId,
    pub ip: ModuleAddress,
    pub location: LocationId,
}

/// What is kept of a site that ran.
#[derive(Clone, Copy)]
pub struct SiteFacts {
    pub module: ModuleId,
    pub ip: ModuleAddress,
    pub location: LocationId,
    pub executions: u64,
}

impl<'a> Places<'a> {
    pub fn new(modules: &'a [ModuleSymbols], sources: &'a mut SourceMap) -> Self {
        let variables = modules.iter().map(ModuleSymbols::variables).collect();
        Self {
            modules,
            sources,
            variables,
            located: Default::default(),
            line_starts: Default::default(),
        }
    }

    pub fn locate(&mut self, place: CodePlace) -> LocatedIp {
        self.locate_ip(place.module, self.modules[place.module.index()].address_of(place.offset))
    }

    pub fn locate_ip(&mut self, module: ModuleId, ip: ModuleAddress) -> LocatedIp {
        let locate = || self.sources.locate(module, &self.modules[module.index()], ip);
        LocatedIp { module, ip, location: *self.located.entry((module, ip)).or_insert_with(locate) }
    }

    pub fn variables(&mut self, module: ModuleId) -> Option<&mut Variables<'a>> {
        self.variables[module.index()].as_mut()
    }

    pub fn frames(&self, location: LocationId) -> &[Frame] {
        &self.sources.location(location).frames
    }

    pub fn is_project(&self, frame: &Frame) -> bool {
        frame.line.is_some() && frame.file.is_some_and(|file| self.sources.file(file).is_project)
    }

    pub fn path(&self, frame: &Frame) -> Option<String> {
        Some(self.sources.file(frame.file?).path.clone())
    }

    /// The depth of the innermost frame that is the project's.
    pub fn project_depth(&self, location: LocationId) -> Option<usize> {
        self.frames(location).iter().position(|frame| self.is_project(frame))
    }

    /// Reads the line of the frame at `depth`, knowing its variables.
    fn read<T>(
        &mut self,
        (spot, depth): (LocatedIp, usize),
        is_target: bool,
        reading: impl FnOnce(&str, Option<u32>, expressions::Names<'_, '_>) -> T,
    ) -> Option<T> {
        let frames = &self.sources.location(spot.location).frames;
        let (frame, outer) = (&frames[depth], frames.len() - 1 - depth);
        let text = self.sources.file(frame.file?).text.as_deref()?;
        let starts = self.line_starts.entry(frame.file?).or_insert_with(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let line = text[*starts.get((frame.line? as usize).checked_sub(1)?)?..].lines().next()?;
        let variables = self.variables[spot.module.index()].as_mut()?;
        let at = (frame.line?, is_target);
        Some(reading(line, frame.column, &mut |name| variables.find(spot.ip, outer, at, name)))
    }

    /// `field` is one of the receiver's, whose type is wanted. `turn` says which of how many calls
    /// that allocate on the line this is, for Go, which has no columns.
    pub fn receiver(
        &mut self,
        spot: LocatedIp,
        depth: usize,
        field: Option<&str>,
        turn: Option<(usize, usize)>,
    ) -> Option<Receiver> {
        self.read((spot, depth), true, |line, column, names| {
            let of_turn = || {
                let ((turn, count), pairs) = (turn?, assignments(line));
                (pairs.len() == count).then(|| pairs[turn].value as u32 + 1)
            };
            receiver(line, column.filter(|&column| column > 0).or_else(of_turn), field, names)
        })?
    }

    pub fn is_return(&mut self, spot: LocatedIp, depth: usize) -> bool {
        let returns = |line: &str| line.split(|c| !is_word(c)).any(|word| word == "return");
        self.read((spot, depth), false, |line, _, _| returns(line)) == Some(true)
    }

    pub fn expressions(&mut self, sites: &[Option<SiteFacts>]) -> Vec<LocationExpressions> {
        let mut busiest = FxHashMap::<LocationId, SiteFacts>::default();
        for site in
            sites.iter().flatten().filter(|site| self.project_depth(site.location).is_some())
        {
            let known = busiest.entry(site.location).or_insert(*site);
            if site.executions > known.executions {
                *known = *site;
            }
        }
        let mut busiest: Vec<SiteFacts> = busiest.into_values().collect();
        busiest.sort_unstable_by_key(|site| (std::cmp::Reverse(site.executions), site.location));
        let row = |SiteFacts { module, ip, location, .. }| {
            let depth = self.project_depth(location)?;
            let expressions = self.read(
                (LocatedIp { module, ip, location }, depth),
                false,
                expressions::accessed,
            )?;
            (!expressions.is_empty()).then_some(LocationExpressions { location, expressions })
        };
        busiest.into_iter().take(MAX_DESCRIBED).filter_map(row).collect()
    }
}
