//! `memlens demo`

use super::{annotate, record};
use crate::render::{OutputArgs, tell};
use crate::sharing::ChosenRun;
use anyhow::{Context, Result, bail, ensure};
use memlens_collector::{RecordOptions, Target};
use memlens_os::ownership::open_private;
use memlens_report::wording::short_path;
use memlens_store::Store;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::Command;

const SOURCE: &str = include_str!("demo.c");
const NAME: &str = "memlens-demo";

pub fn run(store: &Store) -> Result<()> {
    // The source stays in the store, so that an editor can open it and show the same figures.
    store.create()?;
    let source = store.path().join(NAME).with_extension("c");
    let cannot_write = || format!("cannot write the example to {}", store.path().display());
    open_private(&source)
        .and_then(|mut file| file.set_len(0).and_then(|()| file.write_all(SOURCE.as_bytes())))
        .with_context(cannot_write)?;
    let build = tempfile::tempdir_in(store.path()).with_context(cannot_write)?;
    let program = build.path().join(NAME);
    compile(&source, &program)?;

    tell("recording the example");
    let options = RecordOptions::new(Target::Command(vec![program.into()]));
    let run = record::record(&options, Some("demo".into()), None, store)?;
    ensure!(
        run.info.exit_code == Some(0),
        "the example ended early. It needs 200 MB of memory; `memlens doctor` checks the rest"
    );
    let file = source.to_string_lossy().into_owned();
    let next = format!(
        "try `memlens report` and `memlens sql` on this run, hover the lines of {} in your editor, \
         or `memlens record -- ./your-program`",
        short_path(&file)
    );
    let chosen = ChosenRun { run: Some(run.id.to_string()), ..ChosenRun::default() };
    let output = OutputArgs::default();
    annotate::run(annotate::Args { file, chosen, context: None, output }, store)?;
    tell(&next);
    Ok(())
}

fn compile(source: &Path, program: &Path) -> Result<()> {
    let mut compiler = Command::new("cc");
    // Vectors would hide that each loop makes one load for each number.
    compiler.args(["-O1", "-g", "-fno-tree-vectorize", "-o"]).arg(program).arg(source);
    match compiler.output() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => bail!(
            "the demo needs a C compiler, and there is no `cc` on PATH. Install gcc or clang, or \
             record a program that you have: `memlens record -- ls -lR /usr/share`"
        ),
        Err(cause) => bail!("cannot start the C compiler `cc`: {cause}. Install gcc or clang"),
        Ok(output) if !output.status.success() => bail!(
            "`cc` cannot build the example. Check that the C library's headers are installed \
             (libc6-dev or glibc-devel). It said:\n{}",
            String::from_utf8_lossy(&output.stderr)
        ),
        Ok(_) => Ok(()),
    }
}
