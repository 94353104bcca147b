//! A run's rows, indexed for the analyses. Sites are numbered by their place in the list.

use crate::Machine;
use crate::code::{Code, Movement};
use crate::source::Source;
use memlens_store::rows::{Instruction, MemoryHint, Site, SiteId};

pub struct Run {
    pub machine: Machine,
    pub source: Source,
    pub code: Code,
    pub sites: Vec<Site>,
    /// By site: its place in the code. Imported traces have none.
    pub instruction_of: Vec<Option<u32>>,
    /// By [`SiteId`].
    numbers: Vec<Option<u32>>,
}

impl Run {
    pub fn new(
        machine: Machine,
        source: Source,
        sites: Vec<Site>,
        instructions: Vec<Instruction>,
    ) -> Self {
        let code = Code::new(instructions, |instruction| source.function_at(instruction.location?));
        let mut numbers = vec![None; sites.iter().map(|s| s.id.index() + 1).max().unwrap_or(0)];
        for (number, site) in (0..).zip(&sites) {
            numbers[site.id.index()] = Some(number);
        }
        let mut instruction_of = vec![None; sites.len()];
        for (at, instruction) in (0..).zip(&code.instructions) {
            if let Some(number) = instruction.site.and_then(|id| *numbers.get(id.index())?) {
                instruction_of[number as usize] = Some(at);
            }
        }
        Self { machine, source, code, sites, instruction_of, numbers }
    }

    pub fn number(&self, id: SiteId) -> Option<u32> {
        *self.numbers.get(id.index())?
    }

    pub fn instruction(&self, site: usize) -> Option<&Instruction> {
        self.instruction_of[site].map(|at| &self.code.instructions[at as usize])
    }

    pub fn movement(&self, site: usize) -> Option<Movement> {
        self.code.movements[self.instruction_of[site]? as usize]
    }

    /// Whether the site touches only frame slots and globals.
    pub fn is_fixed(&self, site: usize) -> bool {
        self.instruction_of[site].is_some_and(|at| self.code.is_fixed[at as usize])
    }

    pub fn hint(&self, site: usize) -> MemoryHint {
        self.instruction(site).map_or(MemoryHint::None, |instruction| instruction.semantics.hint)
    }

    pub fn accesses(&self, site: usize) -> u64 {
        self.sites[site].loads.saturating_add(self.sites[site].stores)
    }

    /// How many [events](crate::samples::Event) the site had in the whole run.
    pub fn events(&self, site: usize) -> u64 {
        let Some(instruction) = self.instruction(site) else { return self.accesses(site) };
        let operands = || instruction.semantics.operands.iter().flatten();
        if matches!(instruction.semantics.hint, MemoryHint::Repeated | MemoryHint::Prefetch) {
            let ranges = instruction.executions.saturating_mul(operands().count() as u64);
            ranges.min(self.accesses(site).max(instruction.executions))
        } else if operands().any(|operand| operand.loads && operand.stores) {
            self.sites[site].loads
        } else {
            self.accesses(site)
        }
    }
}
