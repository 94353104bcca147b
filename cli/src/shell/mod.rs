//! The interactive SQL shell.

mod completion;

use crate::render::{Format, OutputArgs, tell};
use anyhow::{Result, anyhow, bail, ensure};
use clap::ValueEnum;
use completion::as_command;
use itertools::Itertools;
use memlens_os::ownership::open_private;
use memlens_os::signals::{Caught, INTERRUPT};
use memlens_report::sheet::{Kind, Table, people};
use memlens_store::Store;
use memlens_store::queries::schema;
use memlens_store::sql::{Answer, Session, VIEWS, split_statements};
use rustyline::error::ReadlineError;
use std::io::Write;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// A careless `FROM accesses` should not flood the terminal.
const MOST_ROWS: usize = 1000;

const HELP: &str =
    "End a statement with a semicolon. Tab completes names, and Ctrl-C stops a query.
.views           list the views
.columns VIEW    list a view's columns
.format FORMAT   print results as table, csv, json or markdown
.quit            leave; so does Ctrl-D";

struct Shell<'a> {
    session: &'a Session,
    output: OutputArgs,
}

/// `subject` says what the views hold, such as `run 7`.
pub fn run(session: &Session, subject: &str, store: &Store, output: OutputArgs) -> Result<()> {
    ensure!(output.output.is_none(), "--output needs a query: `memlens sql --output FILE QUERY`");
    let mut shell = Shell { session, output };
    let config = rustyline::Config::builder()
        .max_history_size(1000)?
        .completion_type(rustyline::CompletionType::List);
    let mut editor =
        rustyline::Editor::<_, rustyline::history::DefaultHistory>::with_config(config.build())?;
    editor.set_helper(Some(completion::Helper { words: schema::names(session)? }));
    // A first session has no history, and neither a read-only store nor shared Parquet keeps one.
    let history = store.catalog_path().exists().then(|| store.path().join("sql-history"));
    let _ = history.as_ref().map(|path| editor.load_history(path));

    let views = VIEWS.iter().map(|view| view.name).join(", ");
    let greeting = [
        format!("SQL over {subject}. Views: {views}."),
        "End a statement with a semicolon; .help lists the commands.".into(),
    ];
    OutputArgs::default().write(|output| output.paragraphs(&greeting))?;
    loop {
        let input = match editor.readline("memlens> ") {
            Ok(input) => input,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(cause) => bail!("cannot read from the terminal: {cause}"),
        };
        let result = match as_command(&input).as_deref() {
            Some(["quit" | "exit" | "q"]) => return Ok(()),
            Some(command) => shell.command(command),
            None => split_statements(&input).complete.iter().try_for_each(|sql| shell.show(sql)),
        };
        if let Err(error) = result {
            tell(&format!("{error:#}"));
        }
        if editor.add_history_entry(input.trim())? {
            let _ = history
                .as_ref()
                .map(|path| open_private(path).map(|_| editor.append_history(path)));
        }
    }
}

impl Shell<'_> {
    fn command(&mut self, words: &[&str]) -> Result<()> {
        match words {
            ["help"] => self.output.write(|output| writeln!(output, "{HELP}")),
            ["views" | "tables"] => {
                let table = Table::of(VIEWS.iter())
                    .with(people("view", Kind::Word), |view| view.name)
                    .with(people("a row is", Kind::Prose), |view| view.summary());
                self.output.write(|output| output.grid(table.finish().grid()))
            }
            ["columns", view] => self.show(&schema::columns_of(view)),
            ["format", name] => {
                self.output.format = Format::from_str(name, true)
                    .map_err(|_| anyhow!("the formats are table, csv, json and markdown"))?;
                Ok(())
            }
            _ => bail!("no command `.{}`; .help lists the commands", words.join(" ")),
        }
    }

    fn show(&self, statement: &str) -> Result<()> {
        let Some(answer) = self.query_until_interrupted(statement)? else {
            return Ok(());
        };
        self.output.write(|output| output.rows(&answer.columns, answer.rows().take(MOST_ROWS)))?;
        if answer.row_count() > MOST_ROWS {
            let count = answer.row_count();
            tell(&format!("{MOST_ROWS} of {count} rows; `memlens sql QUERY` prints them all"));
        }
        Ok(())
    }

    fn query_until_interrupted(&self, statement: &str) -> Result<Option<Answer>> {
        let caught = &Caught::new(&[INTERRUPT]);
        let interrupt = self.session.interrupter();
        let (running, watched) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            // Stopping a query takes a lock, which a signal handler must not do.
            let watch = move || {
                while watched.recv_timeout(Duration::from_millis(50))
                    == Err(RecvTimeoutError::Timeout)
                {
                    if caught.take() {
                        interrupt();
                    }
                }
                caught.take();
            };
            if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, watch) {
                tell(&format!(
                    "Ctrl-C cannot stop this query: there is no thread for it ({cause})"
                ));
            }
            let answer = self.session.query(statement);
            drop(running);
            Ok(answer?)
        })
    }
}
