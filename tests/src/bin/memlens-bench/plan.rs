//! What the command line asks to be measured.

use crate::SECTIONS;
use crate::workloads::{WORKLOADS, Workload};
use memlens_tests::have_tools;

const DEFAULT_RUNS: usize = 3;
/// Stands for several sections.
const ACCURACY: &str = "accuracy";
const PARTS_OF_ACCURACY: [&str; 6] =
    ["costs", "profile", "estimates", "twins", "analysis", "scale"];

#[derive(Debug, PartialEq)]
pub struct Plan {
    pub runs: usize,
    /// For a section that can measure any program.
    pub command: Option<Vec<String>>,
    sections: Vec<String>,
    workloads: Vec<String>,
}

impl Plan {
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        let mut plan =
            Self { runs: DEFAULT_RUNS, command: None, sections: Vec::new(), workloads: Vec::new() };
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            if argument == "--runs" {
                let runs = arguments.next().and_then(|text| text.parse().ok());
                plan.runs = runs.filter(|&runs| runs > 0).ok_or("--runs needs a number above 0")?;
            } else if argument == "--" {
                plan.command =
                    Some(Vec::from_iter(arguments.by_ref().cloned())).filter(|it| !it.is_empty());
            } else if argument == ACCURACY {
                plan.sections.extend(PARTS_OF_ACCURACY.map(String::from));
            } else if SECTIONS.iter().any(|section| section.name == argument) {
                plan.sections.push(argument.clone());
            } else if WORKLOADS.iter().any(|workload| workload.name == argument) {
                plan.workloads.push(argument.clone());
            } else {
                return Err(format!("`{argument}` is neither a section nor a workload"));
            }
        }
        Ok(plan)
    }

    /// Naming only workloads asks for their overhead, which is the quick loop when tuning.
    pub fn wants_section(&self, name: &str) -> bool {
        match self.sections.is_empty() {
            true => self.workloads.is_empty() || ["overhead", "jit"].contains(&name),
            false => self.sections.iter().any(|section| section == name),
        }
    }

    /// Those of a section's workloads that are wanted and can run here.
    pub fn among(&self, names: &[&str]) -> Vec<&'static Workload> {
        let wanted = |name| self.workloads.is_empty() || self.workloads.iter().any(|w| w == name);
        let chosen = WORKLOADS.iter().filter(|w| names.contains(&w.name) && wanted(w.name));
        chosen.filter(|workload| have_tools(workload.tools)).collect()
    }
}

pub fn usage() -> String {
    let entry = |name: &str, about: &str| format!("  {name:13}{about}\n");
    let sections: String = SECTIONS.iter().map(|s| entry(s.name, s.about)).collect();
    let sections = sections + &entry(ACCURACY, &PARTS_OF_ACCURACY.join(", "));
    let workloads: String = WORKLOADS.iter().map(|w| entry(w.name, w.about)).collect();
    format!(
        "usage: cargo xtask bench [--runs N] [SECTION]... [WORKLOAD]... [-- COMMAND]\n\n\
         sections:\n{sections}\nworkloads:\n{workloads}\n\
         With no names, all is measured, which takes most of an hour. With only workloads, their\n\
         overhead is. Each time is the least of N runs ({DEFAULT_RUNS} by default)."
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Plan, String> {
        Plan::parse(&line.split_whitespace().map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn names_narrow_the_plan() {
        let sections = |line| {
            let plan = parse(line).unwrap();
            SECTIONS.iter().map(|s| s.name).filter(|s| plan.wants_section(s)).collect::<Vec<_>>()
        };
        assert_eq!(sections("").len(), SECTIONS.len());
        assert_eq!(sections("zstd"), ["overhead", "jit"]);
        assert_eq!(sections("hover zstd --runs 1 exact"), ["exact", "hover"]);
    }

    #[test]
    fn mistakes_are_refused() {
        for line in ["--runs", "--runs 0", "--runs many", "sqlight"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
