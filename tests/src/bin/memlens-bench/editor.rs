//! The language server on a real recording of 200,000 lines in 5,000 files.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{LspClient, Running, Sandbox, file_uri};
use serde_json::json;
use std::fmt::Write;
use std::time::{Duration, Instant};

const SHORT_FILES: u32 = 5000;
const SHORT_LINES: u32 = 36;
const LONG_LINES: u32 = 20_000;
const FUNCTION_LINES: u32 = 40;
const REQUESTS: u32 = 1000;
const LINES_ON_SCREEN: u32 = 100;
/// Between requests during a recording, so that they span all of it.
const PAUSE: Duration = Duration::from_millis(5);
const IDLE: Duration = Duration::from_secs(5);

/// A source file, and the lines that access memory, from 1.
struct File {
    name: &'static str,
    path: String,
    lines: Vec<u32>,
}

pub fn run(plan: &Plan) {
    let sandbox = Sandbox::new();
    let (app, files) = build(&sandbox);
    // The second run has a baseline, which each hover then reads too.
    (0..2).for_each(|_| _ = sandbox.record(&[], &[&app]).success());

    let mut latency = Table::new(
        "The editor: from start to the first hover, and 99th percentiles from request to answer",
        ["first hover", "hover", "hints", "typing", "recording"].map(|name| (name, Milliseconds)),
    );
    let mut upkeep = Table::new(
        "The editor: from a recording's end until it shows, peak memory, and CPU time in 5 idle seconds",
        [("new run", Milliseconds), ("memory", Megabytes), ("idle CPU", Milliseconds)],
    );
    for file in &files {
        let first = (0..plan.runs).map(|_| first_hover(&sandbox, file)).fold(f64::MAX, f64::min);
        let mut session = Session::start(&sandbox, file);
        let hover = p99((0..REQUESTS).map(|_| session.time(Session::hover)));
        let hints = p99((0..REQUESTS).map(|_| session.time(Session::hints)));
        let typing = p99((0..REQUESTS).map(|_| session.time(Session::keystroke)));
        let (recording, new_run) = session.beside_recording(&sandbox, &app);
        latency.add(file.name, [first, hover, hints, typing, recording]);
        let idle = session.idle_cpu();
        upkeep.add(file.name, [new_run, session.peak_memory(), idle]);
    }
    latency.print();
    latency.column("first hover").target_each_at_most(0.1);
    for heading in ["hover", "hints", "typing", "recording"] {
        latency.column(heading).target_each_at_most(0.005);
    }
    upkeep.print();
    upkeep.column("new run").target_each_at_most(1.0);
    upkeep.column("memory").target_each_at_most(100e6);
    upkeep.column("idle CPU").target_each_at_most(0.0);
}

/// Each line has a load and a store in different columns.
fn build(sandbox: &Sandbox) -> (String, [File; 2]) {
    let (mut includes, mut calls, mut functions) = (String::new(), String::new(), 0);
    let mut write = |name: &'static str, path: String, count: u32| {
        let (mut text, mut lines) = (String::new(), Vec::new());
        for first in (0..count).step_by(FUNCTION_LINES as usize) {
            functions += 1;
            _ = writeln!(text, "void step{functions}(void) {{");
            _ = writeln!(calls, "step{functions}();");
            for at in first..count.min(first + FUNCTION_LINES) {
                _ = writeln!(text, "    out[{at}] = in[{functions}];");
                lines.push(at + 2 + 2 * (first / FUNCTION_LINES));
            }
            text += "}\n";
        }
        _ = writeln!(includes, "#include \"{path}\"");
        File { name, path: sandbox.write(&path, text), lines }
    };
    let short =
        |number| write("36 lines", format!("src/{}/part{number}.h", number % 70), SHORT_LINES);
    let short = Vec::from_iter((0..SHORT_FILES).map(short)).swap_remove(2500);
    let long = write("20,000", "src/long.h".into(), LONG_LINES);
    let main = format!(
        "long in[{LONG_LINES}], out[{LONG_LINES}];\n{includes}int main(void) {{\n{calls}}}\n"
    );
    (sandbox.compile(&sandbox.write("app.c", main), &["-O0"]), [short, long])
}

fn first_hover(sandbox: &Sandbox, file: &File) -> f64 {
    let start = Instant::now();
    let mut editor = LspClient::start(sandbox);
    editor.open(&file.path);
    assert!(editor.hover_at(&file.path, file.lines[0], 5).is_some());
    start.elapsed().as_secs_f64()
}

fn p99(times: impl Iterator<Item = f64>) -> f64 {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times[times.len() * 99 / 100]
}

struct Session<'a> {
    editor: LspClient,
    file: &'a File,
    /// Where the cursor is.
    line: u32,
    steps: usize,
}

impl<'a> Session<'a> {
    /// With no threshold, every line has a hint.
    fn start(sandbox: &Sandbox, file: &'a File) -> Self {
        let mut editor = LspClient::start(sandbox);
        editor.notify("workspace/didChangeConfiguration", json!({"settings": {"threshold": 0}}));
        editor.open(&file.path);
        Self { editor, file, line: 1, steps: 0 }
    }

    /// Each time on another line.
    fn time(&mut self, action: impl Fn(&mut Self)) -> f64 {
        self.steps += 1;
        self.line = self.file.lines[self.steps * 7919 % self.file.lines.len()];
        let start = Instant::now();
        action(self);
        start.elapsed().as_secs_f64()
    }

    fn hover(&mut self) {
        assert!(self.editor.hover_at(&self.file.path, self.line, 5).is_some());
    }

    fn hints(&mut self) {
        let edge = |line: u32| json!({"line": line, "character": 0});
        let range = json!({"start": edge(self.line - 1), "end": edge(self.line + LINES_ON_SCREEN)});
        let parameters =
            json!({"textDocument": {"uri": file_uri(&self.file.path)}, "range": range});
        assert_ne!(self.editor.request("textDocument/inlayHint", parameters), json!([]));
    }

    /// Types a character on the second line or deletes it, then asks for a hover and for hints.
    fn keystroke(&mut self) {
        let (end, text) = if self.steps % 2 == 1 { (0, "x") } else { (1, "") };
        let at = |character| json!({"line": 1, "character": character});
        let change = json!({"range": {"start": at(0), "end": at(end)}, "text": text});
        let document = json!({"uri": file_uri(&self.file.path), "version": self.steps});
        let parameters = json!({"textDocument": document, "contentChanges": [change]});
        self.editor.notify("textDocument/didChange", parameters);
        self.hover();
        self.hints();
    }

    /// The percentile of hovers and hints until the new run shows, and how long after the end of a
    /// second recording an editor that asks nothing is told of it.
    fn beside_recording(&mut self, sandbox: &Sandbox, app: &str) -> (f64, f64) {
        let recorder = Running::start(&mut sandbox.memlens_command(&["record", "--", app]));
        let (mut times, mut has_ended) = (Vec::new(), false);
        while !has_ended {
            has_ended = recorder.has_ended();
            times.extend([self.time(Self::hover), self.time(Self::hints)]);
            std::thread::sleep(PAUSE);
        }
        recorder.wait().success();
        self.settle();
        sandbox.record(&[], &[app]).success();
        let end = Instant::now();
        self.editor.wait_for("workspace/inlayHint/refresh");
        (p99(times.into_iter()), end.elapsed().as_secs_f64())
    }

    fn settle(&mut self) {
        std::thread::sleep(Duration::from_secs(1));
        self.hover();
        self.editor.forget_messages();
    }

    fn idle_cpu(&mut self) -> f64 {
        self.settle();
        std::thread::sleep(Duration::from_secs(1));
        let used_ns = || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.editor.pid())).unwrap();
            let times = threads.filter_map(|thread| {
                let figures =
                    std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
                figures.split(' ').next()?.parse::<u64>().ok()
            });
            times.reduce(|a, b| a + b).expect("the kernel keeps schedstat")
        };
        let before = used_ns();
        std::thread::sleep(IDLE);
        used_ns().saturating_sub(before) as f64 / 1e9
    }

    fn peak_memory(&self) -> f64 {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.editor.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0
    }
}
