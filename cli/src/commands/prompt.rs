//! `memlens prompt`

use crate::arguments;
use crate::render::{Draft, Format, OutputArgs, tell};
use anyhow::{Context, Result, anyhow, ensure};
use memlens_collector::prompt::{Item, PromptFile, SETTINGS, parse_setting};
use memlens_report::sheet::{Cell, Kind, Sheet, Table, both};
use memlens_report::text;
use memlens_store::sql;
use serde_json::Value;
use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens prompt show prompts.json --format json
  memlens prompt set prompts.json --item 0 --temperature 0.2 seed=7")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Print each prompt with its settings, by default as Flash-SLiM's scripts expect them
    #[command(after_help = "Example:\n  memlens prompt show prompts.json --format csv")]
    Show {
        file: PathBuf,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// Change settings, and nothing else. With none given, add the defaults that older files lack
    #[command(after_help = "Example:\n  memlens prompt set prompt/*.json --top-p 0.95 seed=7")]
    Set(Box<Set>),
}

#[derive(Debug, clap::Args)]
#[command(allow_negative_numbers = true)]
struct Set {
    /// The files, and any further keys to set
    #[arg(required = true, value_name = "FILE|KEY=VALUE")]
    words: Vec<PathBuf>,
    /// Change only this item, counted from 0
    #[arg(long, value_name = "N")]
    item: Option<usize>,
    /// The prompt's text
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Its nominal length
    #[arg(long, value_name = "N")]
    tokens: Option<String>,
    /// From 0
    #[arg(long, value_name = "X")]
    temperature: Option<String>,
    /// From 0
    #[arg(long, value_name = "N")]
    top_k: Option<String>,
    /// From 0 to 1
    #[arg(long, value_name = "X")]
    top_p: Option<String>,
    /// Above 0
    #[arg(long, value_name = "X")]
    repetition_penalty: Option<String>,
    /// true or false
    #[arg(long, value_name = "BOOL")]
    enable_repetition_penalty: Option<String>,
}

pub fn run(args: Args) -> Result<()> {
    match args.action {
        Action::Show { file, output } => show(&file, &output),
        Action::Set(args) => set(*args),
    }
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
    let length = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        length as u64 <= MAX_FILE_BYTES,
        "{} is over 256 MiB, too long for prompts",
        path.display()
    );
    Ok(text)
}

fn show(path: &Path, output: &OutputArgs) -> Result<()> {
    let text = read(path)?;
    let file = PromptFile::parse(&text).map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
    // Scripts need the prompt as it is, but a terminal must not act on it.
    let is_terminal = output.output.is_none() && std::io::stdout().is_terminal();
    let shown =
        |words: String| if is_terminal { text::printable_lines(&words).to_string() } else { words };
    if output.format != Format::Table {
        return output.draw(&Sheet::new(Vec::new(), table(&file.items)));
    }
    output.write(|output| {
        if file.is_array {
            writeln!(output, "ARRAY {}", file.items.len())?;
        }
        for (index, item) in file.items.iter().enumerate() {
            let head = if file.is_array { format!("ITEM {index}") } else { "SINGLE".into() };
            let settings = SETTINGS.map(|key| as_python_prints(item.get(key))).join(" ");
            let entry = format!("{head} {settings}\nPROMPT_START\n{}\nPROMPT_END", item.prompt());
            writeln!(output, "{}", shown(entry))?;
        }
        Ok(())
    })
}

fn as_python_prints(value: Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if flag { "True" } else { "False" }.into(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn table<'a>(items: &'a [Item<'_>]) -> Table<'a> {
    let cell = |value| match value {
        Value::Null => Cell::worded(sql::Value::Null, ""),
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => sql::Value::Number(number.to_string()).into(),
        other => as_python_prints(other).into(),
    };
    let column = |name| both(name, name, Kind::Word);
    let mut table = Table::of(items.iter().enumerate()).with(column("item"), |(index, _)| *index);
    for key in SETTINGS {
        table = table.with(column(key), move |(_, item)| cell(item.get(key)));
    }
    table
        .with(column("prompt"), |(_, item)| item.prompt().to_string())
        .with(column("description"), move |(_, item)| cell(item.get("description")))
        .finish()
}

fn set(args: Set) -> Result<()> {
    let flags = [
        args.tokens,
        args.temperature,
        args.top_k,
        args.top_p,
        args.repetition_penalty,
        args.enable_repetition_penalty,
    ];
    let flags = SETTINGS.into_iter().zip(flags).chain([("prompt", args.prompt)]);
    let mut pairs: Vec<_> = flags.filter_map(|(key, text)| Some((key, text?))).collect();
    let mut paths = Vec::new();
    for word in &args.words {
        match word.to_str().and_then(|word| word.split_once('=')).filter(|_| !word.exists()) {
            Some((key, text)) => pairs.push((key, text.into())),
            None => paths.push(word),
        }
    }
    let change = |(key, text): &(&str, String)| Ok((key.to_string(), parse_setting(key, text)?));
    let changes: anyhow::Result<Vec<_>> = pairs.iter().map(change).collect();
    let changes = changes.and_then(|all| paths.first().map(|_| all).context("name a file"));
    let changes = changes.unwrap_or_else(|mistake| arguments::refuse(mistake));
    // One bad file changes none.
    let mut drafts = Vec::new();
    for path in paths {
        let text = read(path)?;
        let new = PromptFile::parse(&text).and_then(|file| file.with(args.item, &changes));
        let new = new.map_err(|cause| anyhow!("{}: {cause}", path.display()))?;
        let draft = (new != text).then(|| draft(path, &new)).transpose();
        drafts.push((path, draft.with_context(|| format!("cannot write {}", path.display()))?));
    }
    for (path, draft) in drafts {
        let verdict = if draft.is_some() { "updated" } else { "needs no change" };
        if let Some(draft) = draft {
            draft.publish().with_context(|| format!("cannot replace {}", path.display()))?;
        }
        tell(&format!("{} {verdict}", path.display()));
    }
    Ok(())
}

fn draft(path: &Path, text: &str) -> std::io::Result<Draft> {
    let draft = Draft::of(path)?;
    draft.file().write_all(text.as_bytes())?;
    Ok(draft)
}
