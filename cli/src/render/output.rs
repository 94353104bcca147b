//! A terminal, a pipe or a file, with the format that it is written in.

use super::{data, table};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use memlens_report::sheet::{Audience, Grid};
use memlens_report::text;
use memlens_store::sql::Value;
use std::io::{self, BufWriter, IsTerminal, Write};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

impl Format {
    pub fn audience(self) -> Audience {
        if matches!(self, Self::Csv | Self::Json) { Audience::Data } else { Audience::People }
    }
}

/// For a command that has one format of its own beside those of a sheet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FormatOr {
    Sheet(Format),
    Own,
}

impl FormatOr {
    pub fn parser(own: &'static str) -> impl TypedValueParser<Value = Self> {
        let usual = Format::value_variants().iter().filter_map(Format::to_possible_value);
        PossibleValuesParser::new(usual.chain([own.into()]))
            .map(|name| Format::from_str(&name, false).map_or(Self::Own, Self::Sheet))
    }
}

pub struct Output {
    writer: BufWriter<Box<dyn Write>>,
    pub format: Format,
    is_terminal: bool,
    /// The columns that text should fit in, if there is a limit.
    pub width: Option<usize>,
    has_blocks: bool,
}

impl Output {
    pub(super) fn to_file(file: impl Write + 'static, format: Format) -> Self {
        let writer = BufWriter::with_capacity(1 << 16, Box::new(file) as _);
        Self { writer, format, is_terminal: false, width: None, has_blocks: false }
    }

    pub(super) fn standard(format: Format) -> Self {
        let chosen = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = chosen.or_else(|| comfy_table::Table::new().width()).filter(|&width| width > 0);
        let (width, is_terminal) = (width.map(usize::from), io::stdout().is_terminal());
        Self { is_terminal, width, ..Self::to_file(io::stdout(), format) }
    }

    /// Wraps printable `text` in a Select Graphic Rendition code, where that is welcome.
    pub fn styled(&self, code: &str, text: &str) -> String {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let is_welcome = self.is_terminal && self.format == Format::Table && !is_refused;
        if is_welcome { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }

    /// Writes a blank line between a table or a paragraph and the one before it.
    pub fn begin_block(&mut self) -> io::Result<()> {
        if std::mem::replace(&mut self.has_blocks, true) { writeln!(self) } else { Ok(()) }
    }

    /// Writes CSV or JSON.
    pub(super) fn data(
        &mut self,
        names: &[&str],
        rows: impl Iterator<Item = Vec<Value>>,
    ) -> io::Result<()> {
        match self.format {
            Format::Json => data::json(&mut self.writer, names, rows),
            _ => data::csv(&mut self.writer, names, rows, self.is_terminal),
        }
    }

    /// Writes a text or Markdown table.
    pub fn grid(&mut self, grid: Grid) -> io::Result<()> {
        match self.format {
            Format::Markdown => table::write_markdown(&grid, &mut self.writer),
            _ => table::write_text(grid, &mut self.writer, self.width),
        }
    }

    /// On a terminal they make one block.
    pub fn paragraphs<'a>(
        &mut self,
        texts: impl IntoIterator<Item = &'a String>,
    ) -> io::Result<()> {
        for (position, paragraph) in texts.into_iter().filter(|it| !it.is_empty()).enumerate() {
            if self.format == Format::Markdown {
                self.begin_block()?;
                writeln!(self, "{}", text::markdown(paragraph))?;
                continue;
            }
            if position == 0 {
                self.begin_block()?;
            }
            let lines = text::wrap(&text::printable(paragraph), self.width);
            lines.iter().try_for_each(|line| writeln!(self, "{line}"))?;
        }
        Ok(())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Says something on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn tell(message: &str) {
    let line = format!("memlens: {}\n", text::printable_lines(message));
    let _ = io::stderr().write_all(line.as_bytes());
}
