//! A table that can be shown to people or given to programs.

use super::View;
use crate::render::{Fit, Format, Heading, Output, Table, number, string};
use clap::ValueEnum;
use memlens_report::wording::bytes;
use serde_json::Value;
use std::io::{self, Write};

pub struct Sheet {
    pub view: View,
    pub title: String,
    pub columns: Vec<&'static str>,
    /// Each a JSON array.
    pub rows: Vec<Value>,
}

/// In JSON, several sheets are an object with an array for each.
pub fn write(
    output: &mut Output,
    sheets: &[Sheet],
    is_alone: bool,
    limit: usize,
) -> io::Result<()> {
    let limit = if limit == 0 { usize::MAX } else { limit };
    if output.format == Format::Json {
        let name =
            |sheet: &Sheet| sheet.view.to_possible_value().map(|it| it.get_name().to_owned());
        let all: Value =
            sheets.iter().filter_map(|sheet| Some((name(sheet)?, sheet.json(limit)))).collect();
        serde_json::to_writer_pretty(
            &mut *output,
            &if is_alone { sheets[0].json(limit) } else { all },
        )?;
        return writeln!(output);
    }
    if output.format == Format::Csv {
        let cell = |value: &Value| {
            if value.is_number() { number(Some(value)) } else { string(text(value)) }
        };
        return output.data(
            &sheets[0].columns,
            sheets[0].cells(limit).map(|row| row.iter().map(cell).collect()),
        );
    }
    for (position, sheet) in
        sheets.iter().filter(|sheet| is_alone || !sheet.rows.is_empty()).enumerate()
    {
        if position > 0 {
            writeln!(output)?;
        }
        output.heading(std::slice::from_ref(&sheet.title))?;
        output.table(sheet.table(limit))?;
        if sheet.rows.len() > limit {
            output.prose(&format!("and {} more; --limit 0 shows all", sheet.rows.len() - limit))?;
        }
    }
    Ok(())
}

fn text(value: &Value) -> Option<String> {
    Some(value)
        .filter(|it| !it.is_null())
        .map(|it| it.as_str().map_or_else(|| it.to_string(), String::from))
}

impl Sheet {
    fn cells(&self, limit: usize) -> impl Iterator<Item = &Vec<Value>> + Clone {
        self.rows.iter().filter_map(Value::as_array).take(limit)
    }

    fn json(&self, limit: usize) -> Value {
        let object = |row: &Vec<Value>| {
            self.columns.iter().copied().zip(row.iter().cloned()).collect::<Value>()
        };
        match self.view {
            View::Summary => self
                .cells(usize::MAX)
                .filter_map(|row| Some((text(&row[0])?, row[1].clone())))
                .collect(),
            _ => self.cells(limit).map(object).collect(),
        }
    }

    /// Without the columns that hold nothing.
    fn table(&self, limit: usize) -> Table {
        let is_blank =
            |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let shown: Vec<_> = (0..self.columns.len())
            .filter(|&at| self.cells(limit).any(|row| !is_blank(&row[at])))
            .collect();
        let heading = |&at: &usize| {
            let fit = match self.columns[at] {
                "name" if self.view != View::Summary => Fit::TrimStart,
                _ if self.cells(limit).any(|row| row[at].is_string() || row[at].is_array()) => {
                    Fit::TrimEnd
                }
                _ => Fit::Number,
            };
            let heading = Heading::new(&self.columns[at].replace('_', " "), fit);
            if ["scales", "arena_offset", "inputs", "outputs", "peak_op", "variable_bytes"]
                .contains(&self.columns[at])
            {
                heading.optional(0)
            } else {
                heading
            }
        };
        let cell = |row: &Vec<Value>, at: usize| match row[at].as_u64() {
            Some(size)
                if self.view == View::Summary
                    && size >= 1024
                    && text(&row[0]).is_some_and(|it| it.ends_with("bytes")) =>
            {
                format!("{size} ({})", bytes(size))
            }
            _ => text(&row[at])
                .filter(|_| !is_blank(&row[at]))
                .map_or("-".into(), |it| crate::render::text::trim_start(&it, 100)),
        };
        let rows =
            self.cells(limit).map(|row| shown.iter().map(|&at| cell(row, at)).collect()).collect();
        Table { headings: shown.iter().map(heading).collect(), rows }
    }
}
