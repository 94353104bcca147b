//! Stores that someone else prepared, and stores that root writes to.

use crate::{assert_one_message, run_ids};
use memlens_tests::host::{NOBODY, Unprivileged, is_root};
use memlens_tests::{LspClient, Output, Sandbox, file_uri, mark, program, run, skip_unavoidable};
use serde_json::json;
use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

/// With the store that memlens finds from `directory`.
fn memlens_in(sandbox: &Sandbox, directory: &str, words: &[&str]) -> Output {
    let mut command = sandbox.memlens_command(words);
    run(command
        .current_dir(sandbox.path(directory))
        .env_remove("MEMLENS_STORE")
        .env_remove("SUDO_UID"))
}

fn shell(sandbox: &Sandbox, script: &str) -> String {
    sandbox.run(&["sh", "-ec", script]).success().stdout
}

#[test]
fn the_store_of_another_user_is_passed_over_or_refused() {
    if !is_root() {
        return skip_unavoidable("only root can give a directory away");
    }
    let sandbox = Sandbox::new();
    shell(
        &sandbox,
        &format!("mkdir -m 777 .memlens mine; git init -q mine; chown {NOBODY} .memlens"),
    );
    memlens_in(&sandbox, "mine", &["record", "true"]).success();
    assert_eq!(
        sandbox.root().join("mine/.memlens/runs/1.duckdb").metadata().unwrap().mode() & 0o777,
        0o600
    );
    for words in [&["record", "true"][..], &["runs"], &["runs", "--budget", "1"]] {
        assert_one_message(memlens_in(&sandbox, ".", words), &["another user", "--store"]);
    }
    assert_eq!(shell(&sandbox, "ls -A .memlens"), "");
}

#[test]
fn a_store_that_came_with_a_clone_is_refused_by_commands_and_the_server() {
    let sandbox = Sandbox::new();
    let (source, line) = (program("cli/shares.c"), mark("cli/shares.c", "shared"));
    sandbox.record(&[], &[&sandbox.compile("cli/shares.c", &[])]).success();
    sandbox.record(&[], &["true"]).success();
    shell(&sandbox, "git init -q");
    let hover = || {
        let mut server = sandbox.memlens_command(&["lsp"]);
        let parameters = json!({"rootUri": file_uri(sandbox.root()), "capabilities": {}});
        let mut editor = LspClient::start_with(server.env_remove("MEMLENS_STORE"), parameters);
        editor.open(&source);
        editor.hover(&source, line)
    };
    assert!(hover().is_some());

    shell(&sandbox, "echo 1 > .memlens/budget; git add -f .memlens/budget");
    for words in [&["record", "true"][..], &["report"], &["rm", "--over-budget"]] {
        assert_one_message(memlens_in(&sandbox, ".", words), &["git repository", "--store"]);
    }
    assert_eq!(hover(), None);
    assert_eq!(run_ids(&sandbox), [1, 2]);

    // Without git, a store is taken for a checkout's if others may enter it.
    let without_git =
        || run(sandbox.memlens_command(&["runs"]).env_remove("MEMLENS_STORE").env("PATH", "/none"));
    without_git().success();
    shell(&sandbox, "chmod 755 .memlens");
    assert_one_message(without_git(), &["git is missing", "chmod 700"]);
}

#[test]
fn another_users_checkout_gets_one_store_at_its_root() {
    if !is_root() {
        return skip_unavoidable("only root can give a directory away");
    }
    let sandbox = Sandbox::new();
    let prepare = "git init -q ci; git init -q planted; mkdir ci/sub planted/sub";
    shell(&sandbox, &format!("{prepare}; chown -R {NOBODY} ci planted/.git"));
    for directory in ["ci/sub", "ci", "planted/sub"] {
        memlens_in(&sandbox, directory, &["record", "true"]).success();
    }
    let stores = shell(&sandbox, "find ci planted -name .memlens | sort");
    assert_eq!(stores, "ci/.memlens\nplanted/sub/.memlens\n");

    shell(&sandbox, "chmod 755 ci/.memlens");
    let config = sandbox.write("gitconfig", "[safe]\ndirectory = *\n");
    let mut runs = sandbox.memlens_command(&["runs"]);
    runs.current_dir(sandbox.path("ci/sub")).env_remove("MEMLENS_STORE");
    run(runs.env("GIT_CONFIG_GLOBAL", config)).success();
}

#[test]
fn no_link_in_a_store_is_followed() {
    let sandbox = Sandbox::new();
    sandbox.record(&[], &["true"]).success();
    shell(&sandbox, "mkdir .memlens/plots elsewhere; mv .memlens clean");
    let victim = sandbox.write("victim", "");
    for (link, words) in [
        ("catalog.sqlite", "runs"),
        ("catalog.sqlite-wal", "record true"),
        ("runs/.budget", "runs --budget 5GB"),
        ("runs/.lock", "record true"),
        ("runs/2.duckdb", "report"),
        ("sql-history", "sql 1"),
        ("plots/run-1.svg", "summary"),
        ("memlens-demo.c", "demo"),
    ] {
        shell(
            &sandbox,
            &format!("rm -rf .memlens; cp -a clean .memlens; ln -sf {victim} .memlens/{link}"),
        );
        assert_one_message(
            sandbox.memlens(&words.split(' ').collect::<Vec<_>>()),
            &["symbolic link"],
        );
    }
    shell(&sandbox, &format!("ln -sf {victim} .memlens/.gitignore"));
    sandbox.record(&[], &["true"]).success();
    assert_eq!(fs::read(&victim).unwrap(), b"");

    fs::remove_dir_all(sandbox.store()).unwrap();
    symlink("elsewhere", sandbox.store()).unwrap();
    assert_one_message(memlens_in(&sandbox, ".", &["record", "true"]), &["symbolic link"]);
    assert_eq!(shell(&sandbox, "ls -A elsewhere"), "");
}

#[test]
fn what_root_leaves_under_sudo_is_the_invoking_users() {
    if !is_root() {
        return skip_unavoidable("it takes root to act as sudo does");
    }
    let sandbox = Sandbox::new();
    let user = Unprivileged::new(&sandbox);
    shell(&sandbox, &format!("git init -q; chown -R {NOBODY} .git"));
    for words in ["record true", "record true", "runs --budget 5GB", "summary"] {
        let mut sudo = sandbox.memlens_command(&words.split(' ').collect::<Vec<_>>());
        sudo.env_remove("MEMLENS_STORE");
        run(sudo.envs(["SUDO_UID", "SUDO_GID"].map(|name| (name, NOBODY.to_string())))).success();
    }
    assert_eq!(shell(&sandbox, &format!("find .memlens ! -uid {NOBODY} -o ! -gid {NOBODY}")), "");
    for words in ["record true", "sql --all 'from sites limit 1'", "rm 1", "summary"] {
        user.run(&["sh", "-c", &format!("unset MEMLENS_STORE; ./memlens {words}")]).success();
    }
    assert_eq!(run_ids(&sandbox), [2, 3]);
}
