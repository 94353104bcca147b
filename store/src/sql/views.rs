//! The list of public views.

use crate::run_file::tables::column_names;
use itertools::Itertools;
use memlens_rows::table::TableRow;
use memlens_rows::*;

#[derive(Debug, Clone, Copy)]
pub struct View {
    pub name: &'static str,
    definition: Definition,
}

#[derive(Debug, Clone, Copy)]
enum Definition {
    /// A comment that says what a row is, then a query. In that, `{measures}` stands for the
    /// [`Measures`] of a table `m` from `pattern` to `samples`, and `{added_measures}` for those
    /// that are declared last.
    File(&'static str),
    /// All the columns of the table with the view's name.
    Table { summary: &'static str, columns: fn() -> Vec<&'static str> },
}

impl View {
    const fn of_table<R: TableRow>(summary: &'static str) -> Self {
        let definition = Definition::Table { summary, columns: column_names::<R> };
        Self { name: R::TABLE, definition }
    }

    /// What one row is.
    pub fn summary(&self) -> &'static str {
        match self.definition {
            Definition::File(text) => {
                text.lines().next().unwrap_or_default().trim_start_matches("-- ")
            }
            Definition::Table { summary, .. } => summary,
        }
    }

    pub(crate) fn query(&self) -> String {
        match self.definition {
            Definition::File(text) if text.contains("{measures}") => with_measures(text),
            Definition::File(text) => text.into(),
            Definition::Table { columns, .. } => {
                format!("SELECT run, {} FROM stored.{}", columns().join(", "), self.name)
            }
        }
    }
}

fn with_measures(text: &str) -> String {
    let all = column_names::<Measures>();
    let after = |name| all.iter().skip_while(move |&&own| own != name).skip(1);
    let first = after("stores").take_while(|&&name| name != "basis");
    let first = first.map(|name| format!("m.{name}")).join(", ");
    let added = String::from_iter(after("detail").map(|name| format!(", m.{name}")));
    text.replace("{measures}", &first).replace("{added_measures}", &added)
}

macro_rules! from_file {
    ($name:literal) => {
        View {
            name: $name,
            definition: Definition::File(include_str!(concat!("views/", $name, ".sql"))),
        }
    };
}

/// A view may use those before it.
pub const VIEWS: &[View] = &[
    from_file!("runs"),
    from_file!("lines"),
    from_file!("project_lines"),
    from_file!("functions"),
    from_file!("sites"),
    from_file!("findings"),
    from_file!("frames"),
    from_file!("accesses"),
    from_file!("events"),
    View::of_table::<Thread>("a thread"),
    from_file!("modules"),
    View::of_table::<StatCount>("a count of something lost, skipped or guessed"),
    from_file!("objects"),
    from_file!("contexts"),
    from_file!("zones"),
    from_file!("zone_measures"),
    from_file!("ops"),
    View::of_table::<Mark>("an instant: message, frame, event"),
    View::of_table::<Counter>("a reading: temperature, frequency, load, power, plot"),
    View::of_table::<Tensor>("a tensor of a model that was imported, or that the program used"),
    from_file!("faults"),
    from_file!("io"),
    View::of_table::<Syscall>("a system call"),
    View::of_table::<Wait>("a time that a thread was off the CPU"),
    from_file!("phases"),
    View::of_table::<Metric>("a result of the run"),
];

#[cfg(test)]
mod tests {
    #[test]
    fn the_view_names_the_levels_in_their_stored_order() {
        let names = super::Level::ALL.iter().map(|level| format!("'{}'", level.as_str()));
        let view = Vec::from_iter(include_str!("views/accesses.sql").split_whitespace()).join(" ");
        assert!(view.contains(&Vec::from_iter(names).join(", ")));
    }
}
