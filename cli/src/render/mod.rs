//! Where results go, and in which format.

pub mod chart;
mod data;
mod draft;
pub mod png;
pub mod svg;
mod table;
pub mod text;

pub use draft::{Draft, write_file};
pub use table::{Fit, Heading, Table};

use anyhow::{Context, Result};
use memlens_store::sql::Value;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
}

impl Format {
    /// Whether programs read it, so that it holds plain numbers and nothing but rows.
    pub fn is_data(self) -> bool {
        matches!(self, Self::Csv | Self::Json)
    }
}

#[derive(Debug, Clone, Default, clap::Args)]
pub struct OutputArgs {
    /// csv and json hold plain numbers; times are nanoseconds
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl OutputArgs {
    /// A failure leaves an existing file as it was.
    pub fn write(&self, body: impl FnOnce(&mut Output) -> io::Result<()>) -> Result<()> {
        let finish = |mut output: Output| body(&mut output).and_then(|()| output.flush());
        match self.output.as_ref().filter(|path| path.as_os_str() != "-") {
            None => finish(Output::standard(self.format)).context("cannot write the result"),
            Some(path) => write_file(path, |file| {
                finish(Output::new(Box::new(file), self.format, false, None))
            })
            .with_context(|| format!("cannot write --output {}", path.display())),
        }
    }
}

pub struct Output {
    writer: BufWriter<Box<dyn Write>>,
    pub format: Format,
    is_terminal: bool,
    /// The columns that text should fit in, if there is a limit.
    pub width: Option<usize>,
}

impl Output {
    fn new(to: Box<dyn Write>, format: Format, is_terminal: bool, width: Option<usize>) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, to), format, is_terminal, width }
    }

    fn standard(format: Format) -> Self {
        let chosen = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
        let width = chosen.or_else(|| comfy_table::Table::new().width()).filter(|&width| width > 0);
        Self::new(
            Box::new(io::stdout()),
            format,
            io::stdout().is_terminal(),
            width.map(usize::from),
        )
    }

    /// Wraps printable `text` in a Select Graphic Rendition code, where that is welcome.
    pub fn styled(&self, code: &str, text: &str) -> String {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        match self.is_terminal && self.format == Format::Table && !is_refused {
            true => format!("\x1b[{code}m{text}\x1b[0m"),
            false => text.into(),
        }
    }

    /// Writes CSV or JSON.
    pub fn data(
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
    pub fn table(&mut self, table: Table) -> io::Result<()> {
        match self.format {
            Format::Markdown => table.write_markdown(&mut self.writer),
            _ => table.write_text(&mut self.writer, self.width),
        }
    }

    /// Writes a paragraph and a blank line before it. Beside CSV or JSON it goes to standard error.
    pub fn note(&mut self, paragraph: &str) -> io::Result<()> {
        if self.format.is_data() {
            tell(paragraph);
            return Ok(());
        }
        writeln!(self)?;
        self.prose(paragraph)
    }

    /// Writes the lines above a table, and a blank line.
    pub fn heading(&mut self, lines: &[String]) -> io::Result<()> {
        for (position, line) in lines.iter().enumerate() {
            self.prose(line)?;
            if self.format == Format::Markdown || position + 1 == lines.len() {
                writeln!(self)?;
            }
        }
        Ok(())
    }

    pub fn prose(&mut self, paragraph: &str) -> io::Result<()> {
        if self.format == Format::Markdown {
            return writeln!(self, "{}", text::markdown(paragraph));
        }
        let lines = text::wrap(&text::printable(paragraph), self.width);
        lines.iter().try_for_each(|line| writeln!(self, "{line}"))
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

/// Writes a whole file, as `--output` does.
pub fn save(bytes: &[u8], path: &std::path::Path) -> Result<()> {
    let file = OutputArgs { output: Some(path.into()), ..OutputArgs::default() };
    file.write(|output| output.write_all(bytes))
}

/// Says something on standard error. Unlike `eprintln!`, it does not panic if that is closed.
pub fn tell(message: &str) {
    let line = format!("memlens: {}\n", text::printable_lines(message));
    let _ = io::stderr().write_all(line.as_bytes());
}

pub fn number(value: Option<impl ToString>) -> Value {
    value.map_or(Value::Null, |value| Value::Number(value.to_string()))
}

pub fn string(value: Option<impl ToString>) -> Value {
    value.map_or(Value::Null, |value| Value::Text(value.to_string()))
}
