//! What an installed memlens offers, away from its checkout.

use crate::common::{help_pages, record_true};
use memlens_tests::{Sandbox, have_tools, memlens_binary, run};
use std::fs;
use std::os::fd::OwnedFd;

#[test]
fn the_binary_alone_records_and_queries() {
    let sandbox = Sandbox::new();
    sandbox.run(&["install", "-D", &memlens_binary().to_string_lossy(), "bin/memlens"]).success();
    sandbox.run(&["bin/memlens", "record", "--name", "alone", "--", "true"]).success();
    let query = ["bin/memlens", "sql", "--format", "csv", "select name from runs"];
    let unpacked = || {
        let cache = fs::read_dir(sandbox.path(".cache/memlens")).unwrap();
        let [library] = &cache.map(|entry| entry.unwrap().path()).collect::<Vec<_>>()[..] else {
            panic!("the cache should hold the library alone");
        };
        (library.clone(), library.metadata().unwrap().len())
    };

    let (library, bytes) = unpacked();
    fs::write(library, "cut off").unwrap();
    assert_eq!(sandbox.run(&query).success().stdout, "name\nalone\n");
    assert_eq!(unpacked().1, bytes);

    let mut homeless = sandbox.native_command(&query);
    homeless.env_remove("XDG_CACHE_HOME").env_remove("HOME");
    assert_eq!(run(&mut homeless).success().stdout, "name\nalone\n");
}

#[test]
fn every_help_has_an_example_of_its_command() {
    for (command, help) in help_pages(&Sandbox::new()) {
        let examples = help.split_once("\nExample").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&command), "{command} --help has no example");
    }
}

#[test]
fn the_man_page_has_a_section_for_every_command() {
    if !have_tools(&["groff"]) {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.memlens(&["man", "--output", "memlens.1"]).success();
    let page = sandbox.run(&["groff", "-man", "-Tutf8", "-wall", "-P-cbou", "memlens.1"]).success();
    assert_eq!(page.stderr, "");
    for (command, _) in help_pages(&sandbox).into_iter().skip(1) {
        assert!(page.stdout.contains(&format!("\n{}\n", command.to_uppercase())), "{command}");
    }
}

#[test]
fn bash_completes_an_option() {
    let sandbox = Sandbox::new();
    sandbox.memlens(&["completions", "bash", "--output", "memlens.bash"]).success();
    let script = "source memlens.bash; COMP_WORDS=(memlens record --exa); COMP_CWORD=2
        _memlens memlens --exa record; echo \"${COMPREPLY[@]}\"";
    assert_eq!(sandbox.run(&["bash", "-c", script]).success().stdout, "--exact\n");
}

#[test]
fn no_completion_script_or_man_page_has_a_hidden_command() {
    let sandbox = Sandbox::new();
    for command in [&["completions", "bash"][..], &["completions", "zsh"], &["man"]] {
        let text = sandbox.memlens(command).success().stdout.to_lowercase().replace('\\', "");
        assert!(text.contains("flamegraph") && !text.contains("release-tracy"), "{command:?}");
    }
}

#[test]
fn a_closed_pipe_ends_every_reader_quietly() {
    let sandbox = record_true();
    let commands = [
        "--help",
        "report",
        "runs",
        "footprint",
        "plan",
        "doctor",
        "calibrate --show",
        "man",
        "completions zsh",
    ];
    for command in commands {
        let (_, writer) = std::io::pipe().unwrap();
        let mut memlens = sandbox.memlens_command(&command.split(' ').collect::<Vec<_>>());
        let output = memlens.stdout(OwnedFd::from(writer)).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr).to_lowercase();
        assert!(output.status.success() && !said.contains("pipe"), "{command}: {output:?}");
    }
}
