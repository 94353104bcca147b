//! A run's rows, indexed for the analyses. Sites are numbered by their place in the list.

use crate::code::{Code, Movement};
use crate::source::Source;
use memlens_rows::{Instruction, LoadClass, Machine, MemoryHint, Site, SiteClass, SiteId};

pub const HUGE_PAGE_BITS: u32 = 21;

pub struct Run {
    pub machine: Machine,
    pub source: Source,
    pub code: Code,
    pub sites: Vec<Site>,
    /// By site: its place in the code. Imported traces have none.
    pub instruction_of: Vec<Option<u32>>,
    pub numbers: SiteNumbers,
    /// By site: the share of its accesses that go to the program's own huge pages. Often empty.
    pub huge_shares: Vec<f32>,
    /// By site. They are asked for all the time, and instructions are large and far apart.
    facts: Vec<Facts>,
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
        let code = Code::new(instructions, |instruction| source.function_at(instruction.location?));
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
        let huge_shares = Vec::new();
        Self { machine, source, code, sites, instruction_of, numbers, huge_shares, facts }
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
        all.filter(move |&other| self.sites[other].location == self.sites[site].location)
    }

    /// Whether the site touches only frame slots and globals.
    pub fn is_fixed(&self, site: usize) -> bool {
        self.facts[site].is_fixed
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
