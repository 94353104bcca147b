//! The commands that start programs or change which run is shown.

use memlens_tests::{LspClient, Prompts, Sandbox, eventually};
use serde_json::{Value, json};
use std::path::Path;

/// It notes each start in `starts`. With an argument, it never ends.
const PROGRAM: &str = r#"#include <stdio.h>
#include <unistd.h>
volatile long values[1000];
int main(int count, char **words) {
    for (int i = 0; i < ROUNDS; i++) values[i];
    FILE *starts = fopen("starts", "a");
    fprintf(starts, "%d\n", getpid());
    fclose(starts);
    puts("Content-Length: 5\r\n\r\nnoise");
    while (count > 1 && words[1][0] == 'w') pause();
}
"#;
const LOOP: u32 = 5;

fn recorded(arguments: &[&str]) -> (Sandbox, String, LspClient) {
    let sandbox = Sandbox::new();
    let source = sandbox.write("app.c", PROGRAM);
    sandbox.compile(&source, &["-DROUNDS=100"]);
    sandbox.record(&["--burst", "500"], &[&["./app"], arguments].concat()).success();
    let mut client = LspClient::start(&sandbox);
    client.open(&source);
    (sandbox, source, client)
}

fn starts(sandbox: &Sandbox) -> Vec<String> {
    std::fs::read_to_string(sandbox.path("starts")).unwrap().lines().map(String::from).collect()
}

fn next_message(client: &mut LspClient, method: &str) -> String {
    client.wait_for(method)["message"].as_str().unwrap().to_owned()
}

fn configure(client: &mut LspClient, settings: Value) {
    client.notify("workspace/didChangeConfiguration", json!({"settings": {"memlens": settings}}));
}

#[test]
fn a_stored_command_runs_only_once_it_is_seen_and_agreed_to() {
    let (sandbox, source, mut client) = recorded(&["a b\n[c](command:d)\u{202e}"]);
    let build = "gcc -O2 -g -DROUNDS=700 app.c -o app";
    configure(&mut client, json!({"build": build}));
    for prompts in [Prompts::Dismiss, Prompts::Choose(1), Prompts::Choose(0)] {
        client.prompts = prompts;
        client.execute("memlens.record", Value::Null).unwrap();
        let question = next_message(&mut client, "window/showMessageRequest");
        let command = r"./app 'a b\n[c]\(command:d)\u{202e}'";
        assert!(question.contains(build) && question.contains(command), "{question}");
    }
    let message = next_message(&mut client, "window/showMessage");
    assert!(message.contains("recorded run 2"), "{message}");
    assert_eq!(starts(&sandbox).len(), 2);
    let hover = client.hover(&source, LOOP).unwrap();
    assert!(hover.contains("accesses 100 → 700"), "{hover}");

    client.execute("memlens.selectRun", json!(1)).unwrap();
    assert!(client.hover(&source, LOOP).unwrap().contains("100 loads"));
    let rows = json!({"query": "select sum(loads) n from lines where line = 5 and file like '%app.c'", "format": "json"});
    assert_eq!(client.execute("memlens.sql", rows).unwrap(), json!([{"n": 100}]));
    client.execute("memlens.selectBaseline", Value::Null).unwrap();
    client.wait_for("window/showMessageRequest");
    eventually("run 2 is the baseline", || {
        client.hover(&source, LOOP).unwrap().contains("700 → 100")
    });
    assert!(client.execute("memlens.selectRun", json!("absent")).is_err());
    sandbox.memlens(&["rm", "1"]).success();
    assert!(client.hover(&source, LOOP).unwrap().contains("700 loads"));

    configure(&mut client, json!({"build": "echo 'app.c:1: error: no' >&2; false"}));
    client.execute("memlens.record", Value::Null).unwrap();
    let message = next_message(&mut client, "window/showMessage");
    assert!(message.contains("building failed") && message.contains("error: no"), "{message}");
    assert_eq!(starts(&sandbox).len(), 2);
}

#[test]
fn an_editor_without_prompts_shows_the_command_and_must_ask_twice() {
    let (sandbox, _, mut client) = recorded(&[]);
    client.prompts = Prompts::Refuse;
    client.execute("memlens.record", Value::Null).unwrap();
    let message = next_message(&mut client, "window/showMessage");
    assert!(
        message.contains("ask again to run `memlens record --burst 500 -- ./app`"),
        "{message}"
    );
    assert_eq!(starts(&sandbox).len(), 1);
    eventually("a second request is taken", || {
        // As a person takes to read it.
        std::thread::sleep(std::time::Duration::from_millis(400));
        client.execute("memlens.record", Value::Null).unwrap();
        next_message(&mut client, "window/showMessage").contains("recorded run 2")
    });
}

#[test]
fn cancelling_or_leaving_ends_the_program_and_keeps_no_run() {
    let (sandbox, source, mut client) = recorded(&[]);
    client.prompts = Prompts::Choose(0);
    let start = |client: &mut LspClient, count: usize| {
        client.execute("memlens.record", json!("./app wait")).unwrap();
        let token = client.wait_for("window/workDoneProgress/create")["token"].take();
        eventually("the program starts", || starts(&sandbox).len() == count);
        (token, starts(&sandbox).pop().unwrap())
    };
    let await_end = |pid: String| {
        let status = Path::new("/proc").join(pid).join("stat");
        let has_ended =
            || std::fs::read_to_string(&status).map_or(true, |stat| stat.contains(") Z "));
        eventually("the program ends", has_ended);
    };
    let (token, pid) = start(&mut client, 2);
    assert_eq!(client.wait_for("$/progress")["value"]["cancellable"], true);
    assert!(client.hover(&source, LOOP).is_some());
    assert!(client.execute("memlens.record", Value::Null).is_err());
    client.notify("window/workDoneProgress/cancel", json!({"token": token}));
    assert!(next_message(&mut client, "window/showMessage").contains("cancelled"));
    await_end(pid);

    let (_, pid) = start(&mut client, 3);
    assert_eq!(client.execute("memlens.runs", Value::Null).unwrap().as_array().unwrap().len(), 1);
    assert!(client.shutdown().success());
    await_end(pid);
}

#[test]
fn a_query_gives_its_table_or_its_error_and_holds_nothing_up() {
    let (_sandbox, source, mut client) = recorded(&[]);
    configure(&mut client, json!({"showResults": true}));
    let table =
        client.execute("memlens.sql", json!("-- a comment\nselect 6 * 7 as answer")).unwrap();
    assert!(table.as_str().unwrap().contains("42"), "{table}");
    let shown = client.wait_for("window/showDocument")["uri"].take();
    let shown = shown.as_str().unwrap().strip_prefix("file://").unwrap();
    assert_eq!(std::fs::read_to_string(shown).unwrap(), table);
    let error = client.execute("memlens.sql", json!("from nothing")).unwrap_err();
    assert!(error["message"].as_str().unwrap().contains("The views are"), "{error}");

    let endless = "select count(*) from range(1000000000000000) where hash(range) = 1";
    let id = client.begin_request(
        "workspace/executeCommand",
        json!({"command": "memlens.sql", "arguments": [endless]}),
    );
    assert!(client.hover(&source, LOOP).is_some());
    client.notify("$/cancelRequest", json!({"id": id}));
    assert_eq!(client.reply_to(id, "the query").unwrap_err()["code"], -32800);
    assert!(client.shutdown().success() && !Path::new(shown).exists());
}
