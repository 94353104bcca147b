//! The options that say where a result goes.

use super::draft::write_file;
use super::output::{Format, Output};
use anyhow::{Context, Result};
use memlens_report::sheet::Sheet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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
    pub fn write<T>(&self, body: impl FnOnce(&mut Output) -> io::Result<T>) -> Result<T> {
        let finish =
            |mut output: Output| body(&mut output).and_then(|it| output.flush().map(|()| it));
        match self.output.as_ref().filter(|path| path.as_os_str() != "-") {
            None => finish(Output::standard(self.format)).context("cannot write the result"),
            Some(path) => write_file(path, |file| finish(Output::to_file(file, self.format)))
                .with_context(|| format!("cannot write --output {}", path.display())),
        }
    }

    pub fn draw(&self, sheet: &Sheet<'_>) -> Result<()> {
        self.write(|output| output.sheet(sheet))
    }
}

// For a command whose formats are not those of a sheet.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Destination {
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Destination {
    pub fn in_format(&self, format: Format) -> OutputArgs {
        OutputArgs { format, output: self.output.clone() }
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.in_format(Format::Table).write(|output| output.write_all(bytes.as_ref()))
    }
}

/// Writes a whole file, as `--output` does.
pub fn save(bytes: &[u8], path: &Path) -> Result<()> {
    Destination { output: Some(path.into()) }.write(bytes)
}

/// Whether both exist and are one file, so that writing the one would destroy the other.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}
