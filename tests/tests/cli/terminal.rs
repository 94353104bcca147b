//! What a person sees, on a screen that tmux draws.

use crate::common::record_true;
use memlens_tests::{Sandbox, eventually, have_tools, memlens_binary};

const ROWS: usize = 12;

/// A tmux server of its own, with a shell in which `$M` is memlens.
struct Screen<'a>(&'a Sandbox);

impl<'a> Screen<'a> {
    fn open(sandbox: &'a Sandbox) -> Self {
        let (screen, rows) = (Self(sandbox), ROWS.to_string());
        let memlens = format!("M={}", memlens_binary().display());
        let size = ["new-session", "-d", "-x", "100", "-y", &rows];
        screen.tmux(&[&size[..], &["env", &memlens, "PS1=ready>", "sh"]].concat());
        screen.wait_for("ready>");
        screen
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        self.0
            .run(&[&["tmux", "-u", "-f", "/dev/null", "-S", "tmux"], arguments].concat())
            .success()
            .stdout
    }

    fn enter(&self, line: &str) {
        self.tmux(&["send-keys", "-l", &format!("{line} \r")]);
    }

    fn wait_for(&self, text: &str) -> Vec<String> {
        self.wait_until(text, |screen| screen.contains(text))
    }

    fn wait_for_prompt(&self, prompt: &str) -> Vec<String> {
        self.wait_until(prompt, |screen| screen.trim_end().ends_with(&format!("\n{prompt}")))
    }

    fn wait_until(&self, what: &str, test: impl Fn(&str) -> bool) -> Vec<String> {
        let mut screen = String::new();
        eventually(&format!("the screen shows {what:?}"), || {
            screen = self.tmux(&["capture-pane", "-p"]);
            test(&screen)
        });
        screen.lines().map(str::to_owned).collect()
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        self.0.run(&["tmux", "-S", "tmux", "kill-server"]);
    }
}

#[test]
fn progress_leaves_the_programs_prompt_and_output_alone() {
    if !have_tools(&["tmux"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("ask.sh", "seq 30; printf 'Name? '; read name; seq 40 60; echo \"Hello, $name\"");
    let screen = Screen::open(&sandbox);
    screen.enter("\"$M\" record -- sh ask.sh");
    let asking =
        screen.wait_until("both", |rows| rows.contains("Name?") && rows.contains("recording for"));
    assert_eq!(asking[ROWS - 3..ROWS - 1], ["30", "Name?"]);

    screen.enter("Ada");
    screen.wait_for("memlens report");
    screen.wait_for_prompt("ready>");
    let history = screen.tmux(&["capture-pane", "-p", "-S", "-"]);
    let numbers =
        |range: std::ops::RangeInclusive<u32>| range.map(|n| format!("{n}\n")).collect::<String>();
    let expected =
        format!("{}Name? Ada\n{}Hello, Ada\nmemlens: run 1", numbers(1..=30), numbers(40..=60));
    assert!(history.contains(&expected) && !history.contains("recording for"), "{history}");
    let region = screen.tmux(&["display-message", "-p", "#{scroll_region_lower}"]);
    assert_eq!(region.trim(), (ROWS - 1).to_string());
}

#[test]
fn the_shell_lists_views_survives_errors_and_remembers() {
    if !have_tools(&["tmux"]) {
        return;
    }
    let sandbox = record_true();
    let screen = Screen::open(&sandbox);
    screen.enter("\"$M\" sql");
    assert!(screen.wait_for_prompt("memlens>").concat().contains("project_lines"));
    for (line, answer) in [(".views", "a page fault"), ("from nowhere;", "does not exist")] {
        screen.enter(line);
        screen.wait_for(answer);
        screen.wait_for_prompt("memlens>");
    }
    screen.enter("select 6 * 7");
    screen.enter("* 100 as answer;");
    screen.wait_for("4200");
    screen.wait_for_prompt("memlens>");
    screen.enter(".quit");
    screen.wait_for_prompt("ready>");

    screen.enter("clear; \"$M\" sql");
    screen.wait_for_prompt("memlens>");
    screen.tmux(&["send-keys", "Up", "Enter"]);
    assert!(screen.wait_for("4200").concat().contains("select 6 * 7"));
}
