//! The cost of each function, by the lines that call it.

use super::breakdown::Breakdown;
use super::stacks::{Link, Stacks};
use crate::cell_table::CellTable;
use crate::numbering::NumberedMap;
use crate::place::line_row;
use crate::source::Source;
use memlens_rows::{Cell, LineMeasures, Measures, ModuleId};

/// What one function does for one line.
pub struct CallerMeasures {
    /// A function of the project's with the library code that is inlined in it, or one of a
    /// library's with all that it calls outside the project.
    pub function: Option<String>,
    pub module: ModuleId,
    /// A row without measures.
    pub caller: Option<LineMeasures>,
    pub measures: Measures,
}

/// Each cell is in one row. `like` says which figures the run has.
pub fn bottom_up(
    table: &CellTable,
    source: &Source,
    cells: &[Cell],
    like: &Measures,
) -> Vec<CallerMeasures> {
    let mut stacks = Stacks::new(table, source);
    let place = |call: &memlens_rows::Call| {
        Some(line_row(source, source.location(call.location)?, Source::project_frame))
    };
    let call_lines =
        Vec::from_iter(table.chains.calls().iter().map(|call| Some(stacks.number(place(call)?))));
    let mut sums = NumberedMap::<_, (ModuleId, Breakdown)>::default();
    stacks.for_each(&stacks.sorted(cells.iter()), |stack, cells, stacks| {
        let own = &stacks.lines[stack.own as usize];
        let caller = |link: Link<'_>| (link.line, stacks.function_name(link));
        let key = match stack.holder {
            Some(holder) if holder.line != stack.own => {
                (holder.callee.map(String::from), Some(caller(holder)))
            }
            Some(holder) => (stacks.function_name(holder), stack.caller().map(caller)),
            // Without a frame of the project's, the nearest call has to do.
            None => {
                let function =
                    source.function_name(table.parts[cells[0].part as usize].location, None);
                let line = cells[0].call.and_then(|call| *call_lines.get(call.index())?);
                (function, line.map(|line| (line, stacks.lines[line as usize].function.clone())))
            }
        };
        let (_, sum) = sums.entry(key).or_insert((own.module, Breakdown::default()));
        cells.iter().for_each(|cell| sum.add(cell, table.amount(cell)));
    });
    let row = |((function, caller), (module, sum)): ((_, Option<(u32, _)>), (_, Breakdown))| {
        CallerMeasures {
            function,
            module,
            caller: caller.map(|(line, function)| LineMeasures {
                function,
                ..stacks.lines[line as usize].clone()
            }),
            measures: sum.measures(table, &[], like),
        }
    };
    sums.into_iter().map(row).collect()
}
