//! Files that someone else names or plants are not read into a run.

use memlens_tests::{Output, Sandbox, program, run};
use std::os::unix::fs::symlink;

const SECRET: &str = "the-secret";

/// Runs memlens in `directory`, for a user whose home is the sandbox's `home`.
fn memlens_in(sandbox: &Sandbox, directory: &str, arguments: &[&str]) -> Output {
    let mut command = sandbox.memlens_command(arguments);
    run(command.current_dir(sandbox.root().join(directory)).env("HOME", sandbox.path("home")))
}

fn profiles(sandbox: &Sandbox, paths: &[String]) -> [String; 2] {
    let lines: String = paths.iter().map(|path| format!("fl={path}\nfn=f\n1 10\n")).collect();
    let frames: Vec<_> = paths.iter().map(|path| format!("0x1: f ({path}:1)")).collect();
    let point = |index| serde_json::json!({"tb": 8, "tbk": 1, "fs": [index]});
    let dhat = serde_json::json!({
        "dhatFileVersion": 2, "mode": "heap", "verb": "Allocated", "bklt": false, "bkacc": false,
        "tu": "instrs", "Mtu": "Minstr", "cmd": "app", "pid": 1, "te": 1,
        "pps": (0..paths.len()).map(point).collect::<Vec<_>>(), "ftbl": frames,
    });
    [
        sandbox.write("callgrind.out", format!("cmd: app\nevents: Dr\n{lines}")),
        sandbox.write("dhat.json", dhat.to_string()),
    ]
}

#[test]
fn a_profile_gets_only_the_projects_sources_read() {
    let sandbox = Sandbox::new();
    let own = sandbox.write("home/project/src/own.c", "own-text\n");
    let secrets = [
        "home/.ssh/id_rsa",
        "home/other/theirs.c",
        "home/project/.env",
        "home/project/server.key",
        "home/project/.hidden/token.py",
    ];
    let mut paths = secrets.map(|name| sandbox.write(name, SECRET)).to_vec();
    for (target, link) in
        [(secrets[0], "to_key.c"), (secrets[1], "out.c"), (secrets[2], "to_env.c")]
    {
        paths.push(sandbox.path(&format!("home/project/{link}")));
        symlink(sandbox.path(target), paths.last().unwrap()).unwrap();
    }
    sandbox.write("home/other/relative.c", SECRET);
    sandbox.run(&["mkfifo", "home/project/pipe.c"]).success();
    paths.extend([
        "../other/relative.c".into(),
        "/dev/zero".into(),
        sandbox.path("home/project/pipe.c"),
    ]);
    paths.push(own);
    // A repository of dotfiles does not make the home directory a project.
    sandbox.write("home/.git/HEAD", "");

    for profile in profiles(&sandbox, &paths) {
        for (directory, is_project) in [("home/project", true), ("home", false), ("/", false)] {
            let memlens = |arguments: &[&str]| memlens_in(&sandbox, directory, arguments);
            memlens(&["import", &profile]).success();
            let mut shown = memlens(&["report", "--format", "html"]).success().stdout;
            for name in ["id_rsa", "theirs.c", "to_key.c", "out.c", "to_env.c", "token.py", "own.c"]
            {
                shown += &memlens(&["annotate", name]).stdout;
            }
            assert!(!shown.contains(SECRET), "{profile} in {directory}");
            assert_eq!(shown.contains("own-text"), is_project, "{profile} in {directory}");
            assert!(sandbox.stat("sources_not_read") >= 8);
        }
    }
}

#[test]
fn ignored_files_and_neighbouring_projects_are_not_read() {
    let sandbox = Sandbox::new();
    let secrets = ["work/app/local_settings.py", "work/app/local/keys.py", "work/other/theirs.py"];
    let mut paths = secrets.map(|name| sandbox.write(name, SECRET)).to_vec();
    paths.push(sandbox.write("work/app/engine/own.c", "own-text\n"));
    sandbox.write("work/app/.gitignore", "local*\n");
    sandbox.run(&["git", "init", "-q", "work/app"]).success();
    let [profile, _] = profiles(&sandbox, &paths);
    for (directory, is_project) in [("work/app", true), ("work", false)] {
        memlens_in(&sandbox, directory, &["import", &profile]).success();
        let shown =
            memlens_in(&sandbox, directory, &["report", "--format", "html"]).success().stdout;
        assert!(!shown.contains(SECRET), "{directory}");
        assert_eq!(shown.contains("own-text"), is_project, "{directory}");
    }
}

#[test]
fn a_source_outside_the_project_is_read_if_the_binary_names_it() {
    let sandbox = Sandbox::new();
    let (source, other) = (program("system/replaced.c"), program("system/reload.c"));
    let binary = sandbox.compile(&source, &[]);
    let text =
        format!("events: Dr\nob={binary}\nfl={source}\nfn=f\n1 10\nfl={other}\nfn=g\n1 10\n");
    sandbox.memlens(&["import", &sandbox.write("callgrind.out", text)]).success();
    let shown = sandbox.memlens(&["report", "--format", "html"]).success().stdout;
    assert!(shown.contains("in two builds") && !shown.contains("reload LIBRARY"));
    assert_eq!(sandbox.stat("sources_not_read"), 1);
}

#[test]
fn a_perf_map_that_is_a_link_stale_or_another_users_is_ignored() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/generated.c", &[]);
    let is_named = |command: &str| {
        let output = sandbox.record(&[], &[&program, command]);
        std::fs::remove_file(&output.stdout).unwrap();
        let named = "select count(*) from sites where function = 'made_at_run_time'";
        output.code == 0 && sandbox.number(named) > 0
    };
    assert!(is_named("cp names $MAP"));
    assert!(!is_named("ln -s $PWD/names $MAP"));
    assert!(!is_named("cp names $MAP && touch -d yesterday $MAP"));
    // Only root can give a file away.
    assert!(!is_named("cp names $MAP && chown 65533 $MAP"));
}
