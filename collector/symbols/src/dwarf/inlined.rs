//! Finds all the code of a function, wherever it was inlined.

use super::DebugInfo;
use memlens_rows::names::outlined_from;
use std::ops::Range;

impl DebugInfo {
    /// The code of the functions for whose symbols `which` gives a number, with that number.
    pub fn code_of(&self, which: &dyn Fn(&str) -> Option<usize>) -> Vec<(usize, Range<u64>)> {
        (0..self.tables.len()).flat_map(|unit| self.code_in(unit, which)).collect()
    }

    fn code_in(
        &self,
        unit: usize,
        which: &dyn Fn(&str) -> Option<usize>,
    ) -> Vec<(usize, Range<u64>)> {
        let scopes = &self.tables(unit).scopes;
        let entry = |scope: usize| self.entry(unit, Some(scopes.all[scope].entry));
        let names = Vec::from_iter((0..scopes.all.len()).map(|it| entry(it)?.function_name()));
        let is_nameless_body =
            |scope: usize| names[scope].as_deref().and_then(outlined_from) == Some("");
        let declared = |scope: usize| {
            let number = |name| entry(scope)?.number(name);
            number(gimli::DW_AT_decl_file).zip(number(gimli::DW_AT_decl_line))
        };
        // Before version 17, Clang does not name an OpenMP body after its function.
        let enclosing = |body: usize| {
            let (file, line) = declared(body)?;
            let others = (0..names.len()).filter(|&scope| !is_nameless_body(scope));
            let above = others.filter_map(|scope| Some((declared(scope)?, scope)));
            Some(above.filter(|&(at, _)| at.0 == file && at.1 <= line).max()?.1)
        };
        let mut numbers: Vec<Option<usize>> = Vec::with_capacity(names.len());
        for (index, scope) in scopes.all.iter().enumerate() {
            let named = if is_nameless_body(index) { enclosing(index) } else { Some(index) };
            let own = named.and_then(|named| which(names[named].as_deref()?));
            numbers.push(own.or_else(|| numbers[scope.caller?.0]));
        }
        let code = scopes.innermost.iter();
        code.filter_map(|(range, &scope)| Some((numbers[scope]?, range.clone()))).collect()
    }
}
