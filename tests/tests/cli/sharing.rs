//! What is made for sharing names the program, and nothing else of its command.

use memlens_tests::Sandbox;
use serde_json::json;

const TOKEN: &str = "hunter2token";

#[track_caller]
fn shows_token(sandbox: &Sandbox, command: &str, option: &[&str]) -> bool {
    sandbox.run(&["sh", "-c", "rm -rf out; mkdir out"]).success();
    let words: Vec<_> = command.split(' ').chain(option.iter().copied()).collect();
    let output = sandbox.memlens(&words).success();
    sandbox.write("out/stdout", output.stdout);
    !sandbox.run(&["grep", "-rl", TOKEN, "out"]).stdout.is_empty()
}

#[track_caller]
fn assert_only_when_asked(sandbox: &Sandbox, commands: &[&str]) {
    for command in commands {
        assert!(!shows_token(sandbox, command, &[]), "{command}");
        assert!(shows_token(sandbox, command, &["--arguments"]), "{command}");
    }
}

#[test]
fn a_recording_shows_its_arguments_and_variables_only_when_asked() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.c",
        "volatile int cell;\nint main(void) { for (int i = 0; i < 99999; i++) cell++; }",
    );
    sandbox.run(&["gcc", "-g", "-o", "app", "app.c"]).success();
    sandbox
        .record(&["--period", "20000"], &["env", &format!("KEY={TOKEN}"), "./app", TOKEN])
        .success();
    assert_only_when_asked(
        &sandbox,
        &[
            "report -o out/report.html",
            "report --format markdown",
            "report -o out/report.md",
            "annotate app.c --format markdown",
            "footprint --format markdown",
            "plan --format markdown",
            "runs --format markdown",
            "diff 1 1 --format markdown",
            "flamegraph",
            "plot -o out/run.svg",
            "plot --all -o out/runs.svg",
            "summary --update out/README.md",
            "summary --format json",
            "export --format run",
            "export --format perfetto",
            "export --format callgrind",
            "export --view runs",
        ],
    );
    assert!(
        shows_token(&sandbox, "report", &[]) && shows_token(&sandbox, "runs --format json", &[])
    );

    // Parquet is compressed, and a second export must replace the first.
    for (option, command) in
        [(&["--arguments"][..], format!("env KEY={TOKEN} ./app {TOKEN}")), (&[], "./app".into())]
    {
        sandbox.memlens(&[&["export", "-o", "fleet/"], option].concat()).success();
        let listed = crate::common::json(&sandbox, &["runs", "--store", "fleet"]);
        assert!(listed.len() == 1 && listed[0]["command"] == command, "{listed:?}");
        assert!(!shows_token(&sandbox, "runs --store fleet --format markdown", &[]));
    }
}

#[test]
fn so_does_an_imported_run() {
    let sandbox = Sandbox::new();
    let callgrind =
        format!("# callgrind format\ncmd: ./app --key {TOKEN}\nevents: Ir\nfl=a.c\nfn=f\n1 5\n");
    sandbox.memlens(&["import", &sandbox.write("callgrind.out", callgrind)]).success();
    assert_only_when_asked(
        &sandbox,
        &["export --format callgrind", "export --format run", "flamegraph"],
    );

    let profile = json!({
        "version": 1, "metadata": {"command": format!("KEY={TOKEN} ./generate -p {TOKEN}")},
        "benchmark_results": {"tbt_ms": 20.0}, "events": [], "timeseries": [],
    });
    sandbox.memlens(&["import", &sandbox.write("profile_a.json", profile.to_string())]).success();
    assert_only_when_asked(&sandbox, &["export --format llm_rs2", "export --format run"]);
}
