//! Tests of the workspace on runs that are made up, so that every figure is known.

mod actions;
mod expressions;
mod features;
mod matching;
mod stores;
mod zones;

use crate::{
    features::{hints, hover},
    workspace::{Notice, Workspace},
};
use memlens_rows::{Batch, Sink, *};
use memlens_store::{RunWriter, Store};
use std::{fs, path::PathBuf};
use tower_lsp_server::ls_types::{
    HoverContents, InlayHintLabel, Position, Range, TextDocumentContentChangeEvent, Uri,
};

const SOURCE: &str = "\
#include <list.h>

long walk(struct node *node) {
    long sum = first->value;
    while (node) {
        sum += node->value;
        node = node->next; // é😀
    }
    return sum;
}
";

/// Lines of [`SOURCE`], from 0 as in the protocol.
const HEADING: u32 = 2;
const CHEAP: u32 = 3;
const STRIDED: u32 = 5;
const CHASE: u32 = 6;

fn row(line: u32, cost_ns: u64, pattern: Pattern, finding: Option<Finding>) -> LineMeasures {
    let detail = Detail { finding, ..Detail::default() };
    let (pattern, cost_ns) = (Some(pattern), Some(cost_ns));
    LineMeasures {
        file: Some(FileId(0)),
        line: Some(line + 1),
        function: Some("walk".into()),
        module: ModuleId(0),
        measures: Measures {
            counts: Some(Counts { loads: 1000, stores: 0 }),
            pattern,
            cost_ns,
            detail,
            ..Measures::default()
        },
    }
}

/// A run that has not been written yet.
struct Recording {
    files: Vec<SourceFile>,
    lines: Vec<LineMeasures>,
    project_lines: Vec<LineMeasures>,
    columns: Vec<ColumnMeasures>,
    zones: Vec<Zone>,
    info: RunInfo,
}

impl Recording {
    /// [`SOURCE`] at `path`, whose chase takes this many milliseconds beside 200 others.
    fn of(path: impl Into<PathBuf>, chase_ms: u64) -> Self {
        let (path, text) = (path.into().display().to_string(), Some(SOURCE.to_owned()));
        let lines = vec![
            row(CHEAP, 10, Pattern::Constant, None),
            row(STRIDED, 200_000_000, Pattern::Strided, None),
            row(CHASE, chase_ms * 1_000_000, Pattern::Chase, Some(Finding::PointerChase)),
        ];
        let started_unix_ns = std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64;
        Self {
            files: vec![SourceFile { id: FileId(0), path, is_project: true, text }],
            project_lines: lines.clone(),
            lines,
            columns: Vec::new(),
            zones: Vec::new(),
            info: RunInfo { started_unix_ns, command: vec!["walk".into()], ..RunInfo::default() },
        }
    }

    fn write(self, store: &Store) {
        let mut writer = RunWriter::create(store).unwrap();
        writer.accept(Batch::Files(&self.files)).unwrap();
        writer.accept(Batch::Lines(&self.lines)).unwrap();
        writer.accept(Batch::ProjectLines(&self.project_lines)).unwrap();
        writer.accept(Batch::Columns(&self.columns)).unwrap();
        writer.accept(Batch::Zones(&self.zones)).unwrap();
        writer.finish(self.info).unwrap();
    }
}

/// An editor whose one folder is `project`, in a temporary directory.
struct Editor {
    workspace: Workspace,
    top: tempfile::TempDir,
}

impl Editor {
    fn new() -> Self {
        let mut editor =
            Self { workspace: Workspace::new(None), top: tempfile::tempdir().unwrap() };
        // Keeps the search for a store inside the directory.
        fs::create_dir_all(editor.path("../.memlens")).unwrap();
        fs::create_dir_all(editor.path(".memlens")).unwrap();
        editor.workspace.change_folders(&[editor.uri("")], &[]);
        editor
    }

    /// With `walk.c` recorded, at a cost of 800 ms for the chase, and open.
    fn with_run() -> Self {
        let mut editor = Self::new();
        Recording::of(editor.path("walk.c"), 800).write(&editor.store());
        editor.open("walk.c", SOURCE);
        editor
    }

    /// `name` is relative to the project, or after `../` to the directory above it.
    fn path(&self, name: &str) -> PathBuf {
        let top = self.top.path();
        name.strip_prefix("../")
            .map_or_else(|| top.join("project").join(name), |name| top.join(name))
    }

    fn uri(&self, name: &str) -> Uri {
        Uri::from_file_path(self.path(name)).unwrap()
    }

    fn store(&self) -> Store {
        Store::at(self.path(".memlens"))
    }

    fn save(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn open(&mut self, name: &str, text: &str) {
        if !self.path(name).exists() {
            self.save(name, text);
        }
        self.workspace.open(self.uri(name), text, 1);
    }

    fn edit(&mut self, from: (u32, u32), to: (u32, u32), text: &str) {
        let range = Some(Range::new(Position::new(from.0, from.1), Position::new(to.0, to.1)));
        let change =
            TextDocumentContentChangeEvent { range, range_length: None, text: text.into() };
        self.workspace.edit(&self.uri("walk.c"), &[change], 2);
    }

    fn hover_at(&mut self, name: &str, line: u32, column: u32) -> Option<String> {
        let position = Position::new(line, column);
        match self.workspace.view(&self.uri(name), |view| hover(view, position))??.contents {
            HoverContents::Markup(markup) => Some(markup.value),
            other => panic!("not markup: {other:?}"),
        }
    }

    fn hover(&mut self, name: &str, line: u32) -> Option<String> {
        self.hover_at(name, line, 0)
    }

    /// Each as `line:column label`.
    fn hints(&mut self, name: &str) -> Vec<String> {
        let all = Range::new(Position::new(0, 0), Position::new(u32::MAX, 0));
        let hints =
            self.workspace.view(&self.uri(name), |view| hints(view, all)).unwrap_or_default();
        hints
            .into_iter()
            .map(|hint| match hint.label {
                InlayHintLabel::String(label) => {
                    format!("{}:{} {label}", hint.position.line, hint.position.character)
                }
                parts => panic!("not a string: {parts:?}"),
            })
            .collect()
    }

    /// The messages since the last call, after some polls.
    fn messages(&mut self) -> Vec<String> {
        (0..3).for_each(|_| self.workspace.poll());
        let text = |notice| if let Notice::Message(_, text) = notice { Some(text) } else { None };
        self.workspace.take_notices().into_iter().filter_map(text).collect()
    }
}
