//! The `memlens` binary: arguments, wiring and rendering.

mod arguments;
mod budget;
mod commands;
mod filter;
mod first_use;
mod render;
mod sessions;
mod sharing;
mod shell;
mod status_line;

use clap::Parser;
use memlens_os::signals::{self, Caught};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: memlens_os::huge_pages::HugePages = memlens_os::huge_pages::HugePages;

/// Shows what each line's memory accesses cost, and why.
#[derive(Debug, Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Examples:
  memlens demo
  memlens record -- ./app && memlens report"
)]
struct Cli {
    /// Where runs are kept, or a folder of exported Parquet [default: $MEMLENS_STORE, else the nearest .memlens]
    #[arg(long, global = true, alias = "parquet", value_name = "DIR", display_order = 100)]
    store: Option<PathBuf>,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    signals::exit_when_out_of_memory(memlens_store::Resource::Memory.remedy());
    let Cli { store, command } = Cli::parse();
    let _caught = Caught::new(&[signals::FILE_TOO_LARGE]);
    command.run(store).unwrap_or_else(|error| {
        let kind = error.downcast_ref::<std::io::Error>().map(std::io::Error::kind);
        // The reader, such as `head`, has all that it wanted.
        if kind == Some(ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        render::tell(&format!("{error:#}"));
        ExitCode::FAILURE
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_options_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
