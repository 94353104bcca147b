//! A line or a function, with what names it.

use crate::text::trim_end;
use crate::wording::{UNKNOWN, file_and_line, file_name};
use memlens_model::callers::blank;
use memlens_rows::names::short_name;
use memlens_rows::{Amount, Measures, Module, Totals};
use memlens_store::IndexedFile;
use std::rc::Rc;

/// A row is negligible below one such part of the accesses, the cost and the time.
const NEGLIGIBLE_PARTS: u64 = 500;

/// A function has no `line`.
#[derive(Clone)]
pub struct Row {
    pub file: Option<Rc<IndexedFile>>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub module: Option<Rc<Module>>,
    pub measures: Rc<Measures>,
}

impl Row {
    /// With the library code that it calls.
    pub fn totals(&self) -> Totals {
        Totals::of([self.measures.charged()])
    }

    pub fn is_project(&self) -> bool {
        self.file.as_ref().is_some_and(|file| file.is_project)
    }

    /// Whether it is a library's, and lines of the project are charged with all of it.
    pub fn is_passed_on(&self) -> bool {
        let Totals { cost_ns, time_ns, .. } = self.totals();
        !self.is_project()
            && self.measures.detail.charged.is_some()
            && self.totals().accesses() + self.totals().faults() == 0
            && cost_ns.max(time_ns).unwrap_or(0) <= 1
    }

    /// Such as the lines that start a program, which would fill the table of a small one.
    pub fn is_negligible(&self, whole: &Totals, by_line: bool) -> bool {
        let [part, whole] = [&self.totals(), whole]
            .map(|it| [it.accesses(), it.waited_ns(), it.time_ns.unwrap_or(0)]);
        (by_line || self.is_loader())
            && !self.is_project()
            && self.measures.detail.faults.is_none()
            && std::iter::zip(part, whole).all(|(part, whole)| part < whole / NEGLIGIBLE_PARTS)
    }

    /// Musl's loader is its C library too, and so is not meant.
    pub fn is_loader(&self) -> bool {
        let name = self.module.as_ref().map_or("", |module| file_name(&module.path));
        (name.starts_with("ld-linux") || name.starts_with("ld-2.") || name == "linker64")
            && !self.is_project()
    }

    /// One row for all of the dynamic loader's.
    pub fn of_loader(rows: &[Self]) -> Option<Self> {
        let parts = rows.iter().map(|row| row.measures.charged());
        let mut measures = blank(parts.clone());
        parts.clone().map(Amount::of).sum::<Amount>().fill(&mut measures);
        measures.counts.take_if(|_| parts.clone().all(|part| part.counts.is_none()));
        for faults in parts.filter_map(|part| part.detail.faults.as_deref()) {
            measures.detail.faults.get_or_insert_default().add(faults);
        }
        let (function, module) = (Some("(dynamic loader)".into()), rows.first()?.module.clone());
        Some(Self { file: None, line: None, function, module, measures: measures.into() })
    }

    /// The line, or the module for code that has none.
    pub fn place(&self) -> String {
        let module = self.module.as_ref().map_or(UNKNOWN, |module| file_name(&module.path));
        file_and_line(self.file.as_ref().map(|file| &*file.path), self.line)
            .unwrap_or(module.into())
    }

    /// The line, or the function for code that has none.
    pub fn name(&self) -> String {
        let function = self.function.as_ref().filter(|_| self.line.is_none());
        function.map_or_else(|| self.place(), |function| trim_end(&short_name(function), 60))
    }
}
