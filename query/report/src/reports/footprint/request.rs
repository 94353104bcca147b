//! What a view is asked, and the columns that several views have.

use crate::sheet::Kind::{Real, Text};
use crate::sheet::{Builder, Cell, Kind, Table, both, data};
use crate::text::trim_end;
use crate::wording::{bytes, file_name, real};
use memlens_model::locality::{Label, Locality};
use memlens_rows::Module;
use memlens_rows::names::short_name;

pub const REAL: Kind = Real(real);
pub const FUNCTIONS: &str = "Functions, without their callees";
pub const CONTEXTS: &str = "Calling contexts, with their callees";
/// So many columns stay on any terminal. Of the others, the last go first.
const KEPT_COLUMNS: usize = 4;
const LONGEST_NAME: usize = 60;
const MAX_INDENT: u32 = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum RowKind {
    Run,
    Window,
    Function,
    Context,
    Size,
    Distance,
    Block,
    Region,
}

#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub locality: &'a Locality,
    pub modules: &'a [Module],
    /// `None` for all tables.
    pub only: Option<RowKind>,
    pub bits: u32,
    pub limit: usize,
}

/// What a view answers: the lines above its tables, and those.
pub type ViewTables<'a> = (Vec<String>, Vec<(RowKind, Table<'a>)>);

/// Sums of fractions leave noise in the last digits.
pub fn tidy(value: impl Into<Option<f64>>) -> Option<f64> {
    value.into().map(|value| format!("{value:.9e}").parse().unwrap_or(value) + 0.0)
}

pub fn whole(value: Option<f64>) -> Option<u64> {
    value.map(|value| value.round() as u64)
}

pub fn finished<'a, R: 'a>(table: Builder<'a, R>, caption: impl Into<String>) -> Table<'a> {
    table.optional_from(KEPT_COLUMNS).finish().captioned(caption)
}

impl<'a> Question<'a> {
    pub fn wants(self, by: RowKind) -> bool {
        self.only.is_none_or(|only| only == by)
    }

    /// How many calling contexts to work out.
    pub fn contexts(self) -> usize {
        if self.wants(RowKind::Context) { self.limit } else { 0 }
    }

    /// `64 B blocks`
    pub fn blocks(self) -> String {
        if self.bits == 0 {
            "addresses".into()
        } else {
            format!("{} blocks", bytes(1 << self.bits))
        }
    }

    pub fn size(self, blocks: Option<f64>) -> Option<u64> {
        whole(blocks.map(|blocks| blocks * (1u64 << self.bits) as f64))
    }

    /// A figure about the whole run, which is unknown if the trace's period is.
    pub fn scaled(self, value: f64) -> Option<f64> {
        self.locality.sampling.ratio.map(|_| value)
    }

    fn module(self, label: &Label) -> Option<&'a str> {
        self.modules.iter().find(|it| Some(it.id) == label.module).map(|it| &*it.path)
    }

    /// People see the module of a function that has no name, and a context's depth.
    pub fn function(self, label: &Label) -> Cell {
        let module = || format!("? in {}", file_name(self.module(label).unwrap_or("?")));
        let name =
            trim_end(&label.function.as_deref().map_or_else(module, short_name), LONGEST_NAME);
        let indent = "· ".repeat(label.depth.min(MAX_INDENT) as usize);
        Cell::worded(label.function.clone(), indent + &name)
    }

    /// Begins a table of functions or contexts with the columns that name a row.
    pub fn labelled<R: 'a>(
        self,
        by: RowKind,
        rows: Vec<R>,
        of: fn(&R) -> &Label,
    ) -> Builder<'a, R> {
        let of_context = |name| data(name).only_if(by == RowKind::Context);
        let function = both("function", "function", Text).only_if(by != RowKind::Run);
        Table::of(rows)
            .with(of_context("context"), move |row| of(row).context)
            .with(of_context("parent"), move |row| of(row).parent)
            .with(of_context("depth"), move |row| of(row).depth)
            .with(function, move |row| self.function(of(row)))
            .with(data("module").only_if(by != RowKind::Run), move |row| self.module(of(row)))
    }
}
