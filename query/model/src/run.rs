//! A run's rows, indexed for the analyses. Sites are numbered by their place in the list.

use crate::code::{Code, Movement};
use crate::sharing::Running;
use crate::source::Source;
use crate::split::Split;
use memlens_rows::{
    Instruction, LINE_BYTES, LoadClass, Machine, MemoryHint, Site, SiteClass, SiteId,
};

pub const HUGE_PAGE_BITS: u32 = 21;

pub struct Run {
    pub machine: Machine,
    pub source: Source,
    pub code: Code,
    /// With the parts of those that are split.
    pub sites: Vec<Site>,
    pub split: Split,
    /// The timer samples that have a stack.
    pub timed: Vec<TimedCaller>,
    pub running: Running,
    /// By site: its place in the code. Imported traces have none.
    pub instruction_of: Vec<Option<u32>>,
    pub numbers: SiteNumbers,
    /// By site: the share of its accesses that go to the program's own huge pages. Often empty.
    pub huge_shares: Vec<f32>,
    /// The peaks of all processes together.
    pub resident_bytes: Option<u64>,
    /// By site. They are asked for all the time, and instructions are large and far apart.
    facts: Vec<Facts>,
}

/// CPU time at an instruction, under a [group](Split::group) of callers.
pub struct TimedCaller {
    pub instruction: u32,
    pub group: u32,
    pub cpu_ns: f64,
}

/// By [`SiteId`].
pub struct SiteNumbers(Vec<Option<u32>>);

impl SiteNumbers {
    pub fn new(sites: &[Site]) -> Self {
        let mut numbers = vec![None; sites.iter().map(|s| s.id.index() + 1).max().unwrap_or(0)];
        for (number, site) in (0..).zip(sites) {
            numbers[site.id.index()] = Some(number);
        }
        Self(numbers)
    }

    pub fn first_unused(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn get(&self, id: SiteId) -> Option<u32> {
        *self.0.get(id.index())?
    }
}

#[derive(Clone, Copy, Default)]
struct Facts {
    events: u64,
    hint: MemoryHint,
    is_fixed: bool,
    class: Option<LoadClass>,
}

impl Run {
    pub fn new(
        machine: Machine,
        source: Source,
        sites: Vec<Site>,
        instructions: Vec<Instruction>,
    ) -> Self {
        let code = Code::of_source(instructions, &source);
        Self::of_parts(machine, source, code, sites, Split::default())
    }

    pub fn of_parts(
        machine: Machine,
        source: Source,
        code: Code,
        sites: Vec<Site>,
        split: Split,
    ) -> Self {
        let numbers = SiteNumbers::new(&sites);
        let mut instruction_of = vec![None; sites.len()];
        let mut facts = Vec::from_iter(
            sites.iter().map(|site| Facts { events: site.accesses(), ..Facts::default() }),
        );
        for (at, instruction) in code.instructions.iter().enumerate() {
            let Some(site) = instruction.site.and_then(|id| numbers.get(id)) else { continue };
            let (site, hint) = (site as usize, instruction.semantics.hint);
            instruction_of[site] = Some(at as u32);
            let events = events(&sites[site], instruction);
            facts[site] = Facts { events, hint, is_fixed: code.is_fixed[at], class: None };
        }
        for (part, &whole) in (sites.len() - split.wholes().len()..).zip(split.wholes()) {
            instruction_of[part] = instruction_of[whole as usize];
            facts[part] = Facts { events: 0, ..facts[whole as usize] };
        }
        let (huge_shares, timed) = Default::default();
        Self {
            machine,
            source,
            code,
            sites,
            split,
            timed,
            running: Running::new(&[]),
            instruction_of,
            numbers,
            huge_shares,
            resident_bytes: None,
            facts,
        }
    }

    /// The sites that the run has rows for.
    pub fn whole_sites(&self) -> &[Site] {
        &self.sites[..self.sites.len() - self.split.wholes().len()]
    }

    /// The sum of a figure over all parts of the site that `part` belongs to.
    pub fn of_whole(&self, part: usize, figure: fn(&Self, usize) -> u64) -> u64 {
        let whole = self.split.whole(part as u32);
        self.split.parts_of(&whole).iter().map(|&part| figure(self, part as usize)).sum()
    }

    /// Gives each part its shares of a site's events and of its accesses. The site keeps the rest.
    pub fn divide(&mut self, site: usize, parts: impl Iterator<Item = (usize, [f64; 2])>) {
        let (counts, events) = (self.sites[site].counts(), self.events(site));
        let take = |left: &mut u64, all: u64, share: f64| {
            let taken = ((all as f64 * share).round() as u64).min(*left);
            *left -= taken;
            taken
        };
        for (part, [of_events, of_accesses]) in parts {
            self.facts[part].events = take(&mut self.facts[site].events, events, of_events);
            self.sites[part].loads = take(&mut self.sites[site].loads, counts.loads, of_accesses);
            self.sites[part].stores =
                take(&mut self.sites[site].stores, counts.stores, of_accesses);
        }
    }

    /// Classes stand in for the machine code of the sites that have none. They say nothing if all
    /// are unknown.
    pub fn classed(mut self, classes: &[SiteClass]) -> Self {
        if classes.iter().all(|row| row.class == LoadClass::Unknown) {
            return self;
        }
        for row in classes {
            let site = self.numbers.get(row.site).map(|site| site as usize);
            if let Some(site) = site.filter(|&site| self.instruction_of[site].is_none()) {
                self.facts[site].class = Some(row.class);
                self.facts[site].is_fixed = row.class == LoadClass::Constant;
            }
        }
        self
    }

    pub fn huge_share(&self, site: usize) -> f64 {
        self.huge_shares.get(site).copied().unwrap_or(0.0).into()
    }

    /// The size of most of the pages that the site touches, as a power of two.
    pub fn page_bits(&self, site: usize) -> u32 {
        let own = if self.huge_share(site) > 0.5 { HUGE_PAGE_BITS } else { 0 };
        own.max(self.machine.page_bytes.ilog2())
    }

    pub fn class(&self, site: usize) -> Option<LoadClass> {
        self.facts[site].class
    }

    pub fn instruction(&self, site: usize) -> Option<&Instruction> {
        self.instruction_of[site].map(|at| &self.code.instructions[at as usize])
    }

    pub fn movement(&self, site: usize) -> Option<Movement> {
        self.code.movements[self.instruction_of[site]? as usize]
    }

    /// The innermost loop in which its address changes.
    pub fn loop_of(&self, site: usize) -> Option<u32> {
        Some(self.movement(site)?.in_loop)
    }

    /// Those of `group` that were compiled from the same place as `site`, itself included.
    pub fn copies(&self, site: usize, group: &[u32]) -> impl Iterator<Item = usize> {
        let all = group.iter().map(|&other| other as usize);
        all.filter(move |&other| {
            self.sites[other].location == self.sites[site].location
                && self.split.have_same_callers(site, other)
        })
    }

    /// Whether the site touches only frame slots and globals.
    pub fn is_fixed(&self, site: usize) -> bool {
        self.facts[site].is_fixed
    }

    pub fn is_frame_slot(&self, site: usize) -> bool {
        let has_bases =
            |it: &Instruction| it.semantics.operands.iter().flatten().all(|it| it.base.is_some());
        self.is_fixed(site) && self.instruction(site).is_some_and(has_bases)
    }

    pub fn hint(&self, site: usize) -> MemoryHint {
        self.facts[site].hint
    }

    pub fn accesses(&self, site: usize) -> u64 {
        self.sites[site].accesses()
    }

    /// How many [events](crate::samples::Event) the site had in the whole run.
    pub fn events(&self, site: usize) -> u64 {
        self.facts[site].events
    }

    /// How many lines a string instruction went through in the whole run. `None` for other sites.
    pub fn range_lines(&self, site: usize) -> Option<f64> {
        (self.hint(site) == MemoryHint::Repeated).then_some(())?;
        let operand = self.instruction(site)?.semantics.operands[0]?;
        let bytes = self.accesses(site) as f64 * f64::from(operand.scale);
        Some((bytes / LINE_BYTES as f64).max(self.events(site) as f64))
    }

    /// Those that a string instruction made beyond one for each line.
    pub fn repeated_accesses(&self, site: usize) -> u64 {
        self.range_lines(site).map_or(0, |lines| self.accesses(site).saturating_sub(lines as u64))
    }
}

fn events(site: &Site, instruction: &Instruction) -> u64 {
    let accesses = site.accesses();
    let operands = || instruction.semantics.operands.iter().flatten();
    if matches!(instruction.semantics.hint, MemoryHint::Repeated | MemoryHint::Prefetch) {
        let ranges = instruction.executions.saturating_mul(operands().count() as u64);
        ranges.min(accesses.max(instruction.executions))
    } else if operands().any(|operand| operand.loads && operand.stores) {
        site.loads
    } else {
        accesses
    }
}
