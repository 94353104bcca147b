//! What recording again would run. Runs and project settings can come from anyone, so a person
//! sees all of it first.

use crate::{arguments::Arguments, workspace::Workspace};
use memlens_rows::RunInfo;
use memlens_store::Store;
use std::path::{Path, PathBuf};

/// Editors cut a longer message short.
const MAX_SHOWN_CHARACTERS: usize = 900;

#[derive(Debug, thiserror::Error)]
pub enum NoRecipe {
    #[error(transparent)]
    Untrusted(#[from] memlens_store::Error),
    #[error("a quote is not closed in `{0}`")]
    UnclosedQuote(String),
    #[error("the command is too long to be shown. Put it in a script")]
    TooLong,
    #[error(
        "there is no recording to repeat. Give a command, such as \"./app input\", here or in the `record` setting"
    )]
    NothingToRepeat,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Recipe {
    pub store: Store,
    /// A shell command, and its directory.
    pub build: Option<(String, PathBuf)>,
    /// Those of `memlens record`.
    pub arguments: Vec<String>,
    pub directory: PathBuf,
}

impl Recipe {
    /// From the command that was given, else the `record` setting, else the run that is shown.
    pub fn of(workspace: &mut Workspace, arguments: &Arguments) -> Result<Self, NoRecipe> {
        let store = workspace.store_near(arguments.uri());
        // The recorder is given this store by name, and so takes it on trust.
        store.check_trust()?;
        let folder = workspace.folder_near(arguments.uri());
        let (arguments, directory) = match arguments.value().or(workspace.settings.record.clone()) {
            Some(line) => {
                let unclosed = || NoRecipe::UnclosedQuote(line.clone());
                (shlex::split(&line).ok_or_else(unclosed)?, folder.clone())
            }
            None => {
                let info = workspace.shown_run(arguments.uri()).map(|(_, run)| run.info);
                let info = info.unwrap_or_default();
                // A run from another machine names a directory that is not here.
                let directory =
                    info.directory.as_ref().map(|at| workspace.settings.mapped(Path::new(at)));
                (repeated(info)?, directory.filter(|at| at.is_dir()).unwrap_or(folder.clone()))
            }
        };
        let build = workspace.settings.build.clone().map(|build| (build, folder));
        let recipe = Self { store, build, arguments, directory };
        let fits = recipe.shown().chars().count() <= MAX_SHOWN_CHARACTERS;
        fits.then_some(recipe).ok_or(NoRecipe::TooLong)
    }

    /// One line, in which no character is invisible or makes a link.
    pub fn shown(&self) -> String {
        let command =
            RunInfo { command: self.arguments.clone(), ..RunInfo::default() }.command_line();
        let record = format!("`memlens record {command}` in {}", self.directory.display());
        let text = match &self.build {
            Some((build, directory)) => {
                format!("`{build}` in {}, then {record}", directory.display())
            }
            None => record,
        };
        let visible = |character: char| match character {
            '\'' | '"' | '\\' => character.to_string(),
            _ => character.escape_debug().to_string(),
        };
        text.chars().map(visible).collect::<String>().replace("](", "]\\(")
    }
}

fn repeated(info: RunInfo) -> Result<Vec<String>, NoRecipe> {
    if !info.record_arguments.is_empty() {
        return Ok(info.record_arguments);
    }
    if info.source != "trace" || info.command.is_empty() {
        return Err(NoRecipe::NothingToRepeat);
    }
    let mode = info.mode.filter(|mode| ["exact", "light"].contains(&mode.as_str()));
    let options = mode.map(|mode| format!("--{mode}")).into_iter().chain(["--".into()]);
    Ok(options.chain(info.command).collect())
}
