//! `memlens summary`

mod markers;

use crate::render::{Format, OutputArgs, picture, tell, write_file, write_markdown};
use crate::sessions::{named_or_all, unless_removed};
use crate::sharing::Sharing;
use anyhow::{Context, Result, ensure};
use markers::Surroundings;
use memlens_os::ownership::{create_directories, inherit_owner};
use memlens_report::figures::RunFigures;
use memlens_report::pictures::plot::{self, Window, run::PlotView};
use memlens_report::reports::summary::{self, Row};
use memlens_store::{Run, RunFile, Store};
use std::cmp::Reverse;
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens summary
  memlens summary --update README.md")]
pub struct Args {
    /// Rewrite the table in FILE, between the lines `<!-- memlens:summary:start -->` and
    /// `<!-- memlens:summary:end -->`. A file without them gets them at its end
    #[arg(long, value_name = "FILE", conflicts_with_all = ["output", "format"])]
    update: Option<PathBuf>,
    /// Only this run; repeatable [default: all, the latest first]
    #[arg(long = "run", value_name = "NAME_OR_ID")]
    runs: Vec<String>,
    /// Where the plots go [default: `plots` beside the file, or else in the store]
    #[arg(long, value_name = "DIR")]
    plots: Option<PathBuf>,
    /// The format of the plots
    #[arg(long, value_name = "FORMAT", value_parser = ["svg", "png"], default_value = "svg")]
    plot_format: String,
    /// Only markdown draws plots unasked
    #[arg(long, value_enum, default_value = "markdown")]
    format: Format,
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: Sharing,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let Some(path) = &args.update else {
        let rows = rows(&args, store, args.output.as_deref().filter(|path| *path != "-"))?;
        return OutputArgs { format: args.format, output: args.output }.draw(&summary::sheet(rows));
    };
    // Drawing takes a while. A bad file fails before it, and an edit made meanwhile is kept.
    surroundings_of(path)?;
    let (sheet, mut table) = (summary::sheet(rows(&args, store, Some(path))?), Vec::new());
    match sheet.notes.first() {
        Some(no_runs) => writeln!(table, "{}", no_runs.text)?,
        None => write_markdown(&sheet.tables[0].grid(), &mut table)?,
    }
    let surroundings = surroundings_of(path)?;
    let has_changed = replace(path, &surroundings.around(&String::from_utf8_lossy(&table)))?;
    tell(&match (has_changed, surroundings.had_markers) {
        (true, true) => format!("updated {}", path.display()),
        (true, false) => {
            format!("added the table and its markers at the end of {}", path.display())
        }
        (false, _) => format!("{} needs no change", path.display()),
    });
    Ok(())
}

/// Leaves a file alone that has these bytes already. Says whether it wrote.
fn replace(path: &Path, bytes: &[u8]) -> Result<bool> {
    let is_same = fs::read(path).is_ok_and(|old| old == bytes);
    if !is_same {
        write_file(path, |mut file| file.write_all(bytes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(!is_same)
}

fn surroundings_of(path: &Path) -> Result<Surroundings> {
    let read = || match fs::metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Surroundings::of(&[]),
        Ok(file) if !file.is_file() => anyhow::bail!("it is not a regular file"),
        _ => Surroundings::of(&fs::read(path)?),
    };
    read().with_context(|| format!("cannot update {}", path.display()))
}

/// Also draws the plots. Links are relative to `file`, or else to the current directory.
fn rows(args: &Args, store: &Store, file: Option<&Path>) -> Result<Vec<Row>> {
    let catalog = args.sharing.catalog(store)?;
    let mut runs = named_or_all(&catalog, &args.runs, true)?;
    if args.runs.is_empty() {
        runs.sort_by_key(|run| Reverse((run.info.started_unix_ns, run.id)));
    }
    let base = file.and_then(Path::parent).filter(|path| *path != "").unwrap_or(Path::new("."));
    let base = base.canonicalize().with_context(|| format!("cannot open {}", base.display()))?;
    let is_in_store = file.is_none() && args.plots.is_none();
    let usual = if file.is_some() { &base } else { store.path() }.join("plots");
    let directory = args.plots.clone().or((args.format == Format::Markdown).then_some(usual));
    let row = |run: Run| {
        let file = RunFile::open(store, run.id)?;
        let figures = RunFigures::read(&run, &file)?;
        let mut plot = None;
        if let Some(directory) = &directory
            && let Some(picture) =
                plot::run::picture(&catalog, &run, &file, PlotView::Auto, Window::default())?
        {
            let path = keep(picture, &run, directory, &args.plot_format)?;
            if is_in_store {
                inherit_owner(&path);
            }
            plot = Some(relative(&path, &base));
        }
        Ok(Row { run, figures, plot })
    };
    runs.into_iter().filter_map(|run| unless_removed(store, run.id, row(run)).transpose()).collect()
}

/// Gives the real path of the file.
fn keep(picture: String, run: &Run, directory: &Path, format: &str) -> Result<PathBuf> {
    let directory =
        create_directories(directory).and_then(|_| directory.canonicalize()).with_context(
            || format!("cannot put plots in {}; choose a folder with --plots", directory.display()),
        )?;
    let name = run.info.name.as_deref().unwrap_or_default();
    let words =
        name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|it| !it.is_empty());
    let name: String = words.flat_map(|word| ["-", word]).collect();
    let path = directory.join(format!("run-{}{name:.80}.{format}", run.id));
    // The user did not choose this name, and a cloned project may have a link there.
    ensure!(
        !path.is_symlink(),
        "{} is a symbolic link. Remove it, or choose a folder with --plots",
        path.display()
    );
    replace(&path, &picture::encode(picture, &path)?)?;
    Ok(path)
}

/// Both paths are real ones.
fn relative(path: &Path, base: &Path) -> String {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    let steps = up.chain(path.components().skip(shared));
    steps.map(|step| step.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}
