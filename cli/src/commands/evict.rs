//! `memlens evict`

use anyhow::Result;
use memlens_collector::conditions;
use memlens_report::wording::counted;
use std::io::Write;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens evict model.gguf && ./app model.gguf")]
pub struct Args {
    /// Files to drop from the page cache [default: flush the CPU caches instead]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Drop the whole page cache, which needs root
    #[arg(long, conflicts_with = "files")]
    all: bool,
}

pub fn run(args: Args) -> Result<()> {
    if args.all || !args.files.is_empty() {
        return drop_pages(&args.files);
    }
    let processors = counted(conditions::flush_cpu_caches()? as u64, "processor");
    Ok(writeln!(std::io::stdout(), "Flushed the caches of {processors}.")?)
}

/// All pages, if no file is named. One file that stays does not keep the others.
#[cfg(target_os = "linux")]
fn drop_pages(files: &[PathBuf]) -> Result<()> {
    use conditions::page_cache;
    use memlens_report::wording::bytes;

    if files.is_empty() {
        page_cache::drop_all(&conditions::system_root())?;
        writeln!(std::io::stdout(), "Dropped the page cache, apart from what is mapped.")?;
    }
    let mut failures = Vec::new();
    for path in files {
        match page_cache::evict(path) {
            Ok(eviction) => {
                let dropped =
                    eviction.dropped_bytes.map(|dropped| format!("dropped {}; ", bytes(dropped)));
                let (dropped, size) = (dropped.unwrap_or_default(), bytes(eviction.file_bytes));
                let line = format!("{}: {dropped}none of its {size} is cached", path.display());
                writeln!(std::io::stdout(), "{}", memlens_report::text::printable(&line))?;
            }
            Err(error) => failures.push(error.to_string()),
        }
    }
    anyhow::ensure!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn drop_pages(_: &[PathBuf]) -> Result<()> {
    anyhow::bail!("the page cache can be dropped only on Linux")
}
