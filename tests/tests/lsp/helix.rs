//! Helix in a terminal, set up with the very TOML that the manual gives.

use crate::project::{editor, kernels, manual_blocks};
use memlens_tests::{Sandbox, eventually, have_tools, run};

/// A tmux server of the test's own.
struct Terminal<'a>(&'a Sandbox);

impl Terminal<'_> {
    fn tmux(&self, words: &[&str]) -> String {
        let words = [&["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket"], words].concat();
        run(&mut editor(self.0, &words)).stdout
    }

    fn command(&self, line: &str) {
        self.tmux(&["send-keys", "-l", &format!(":{line}\r")]);
    }

    fn shows(&self, parts: &[&str]) -> bool {
        let screen = self.tmux(&["capture-pane", "-p"]);
        screen.lines().any(|line| parts.iter().all(|part| line.contains(part)))
    }

    /// Waits for a line of the screen that has all the parts.
    fn await_line(&self, parts: &[&str]) {
        eventually(&format!("Helix shows {parts:?}"), || self.shows(parts));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.tmux(&["capture-pane", "-p"]));
        }
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn the_manuals_set_up_shows_a_recording_in_helix() {
    if !have_tools(&["hx", "tmux"]) {
        return;
    }
    let (sandbox, chase) = kernels();
    let [languages, config] = manual_blocks("toml")[..] else { panic!("two files") };
    sandbox.write(".config/helix/languages.toml", languages);
    sandbox.write(".config/helix/config.toml", config);
    sandbox.record(&[], &["./kernels", "chase_l2"]).success();
    let terminal = Terminal(&sandbox);
    let place = format!("kernels.c:{}", chase - 3);
    terminal.tmux(&["new-session", "-d", "-x", "220", "-y", "60", "hx", &place]);
    terminal.await_line(&["@chase_l2", "Pointer chase", "of memory cost"]);
    terminal.await_line(&["chase_l2(", "of memory cost", "accesses"]);

    terminal.command("lsp-workspace-command memlens.nextHotspot");
    eventually("the cursor moves", || {
        terminal.shows(&["NOR"]) && !terminal.shows(&["NOR", &format!("{}:1", chase - 3)])
    });
    terminal.command(&chase.to_string());
    terminal.await_line(&["NOR", &format!(" {chase}:1")]);
    terminal.tmux(&["send-keys", "-l", " k"]);
    terminal.await_line(&["loads · chase", "footprint"]);

    terminal.tmux(&["send-keys", "-l", "Iif (1) "]);
    terminal.tmux(&["send-keys", "Escape"]);
    terminal.await_line(&["NOR", "[+]"]);
    terminal.command(&(chase - 3).to_string());
    terminal.await_line(&["if (1)", "s stale"]);

    terminal.command(r#"lsp-workspace-command memlens.sql "select 6 * 7 * 101 as answer""#);
    terminal.await_line(&["4242"]);
}
