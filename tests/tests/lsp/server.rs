//! `memlens lsp` on real recordings, and on its standard streams.

use memlens_tests::{LspClient, Running, Sandbox, eventually, file_uri, mark, program};
use serde_json::{Value, json};

/// Builds and records a copy of the kernels, and returns the copy's path.
fn record_kernels(sandbox: &Sandbox, name: &str, flags: &[&str]) -> String {
    let source = sandbox.write(name, std::fs::read(program("kernels.c")).unwrap());
    let kernels = sandbox.compile_with("gcc", &source, "kernels", flags);
    sandbox.record(&[], &[&kernels, "chase_l2"]).success();
    source
}

fn hinted_lines(client: &mut LspClient, path: &str) -> Vec<u32> {
    let line = |hint: &Value| hint["position"]["line"].as_u64().unwrap() as u32 + 1;
    client.inlay_hints(path).iter().map(line).collect()
}

#[test]
fn a_recording_shows_without_a_restart_and_follows_edits() {
    let sandbox = Sandbox::new();
    let name = "my café/kernels.c";
    let source = sandbox.write(name, std::fs::read(program("kernels.c")).unwrap());
    let chase = mark("kernels.c", "chase_l2");
    let mut client = LspClient::start(&sandbox);
    client.open(&source);
    let message = client.wait_for("window/showMessage");
    assert!(message["message"].as_str().unwrap().contains("memlens record"), "{message}");
    assert_eq!(client.hover(&source, chase), None);

    record_kernels(&sandbox, name, &[]);
    client.wait_for("workspace/inlayHint/refresh");
    assert!(client.hover(&source, chase).unwrap().contains("chase"));
    assert_eq!(client.hover(&source, 1), None);
    assert_eq!(client.hover(&source, mark("kernels.c", "stream")), None);
    assert!(hinted_lines(&mut client, &source).contains(&chase));

    // Sent without waiting, so that any reordering would show.
    let mut insert = |version: u32, line: u32, text: &str| {
        let at = json!({"line": line - 1, "character": 0});
        let change = json!({"range": {"start": at, "end": at}, "text": text});
        let document = json!({"uri": file_uri(&source), "version": version});
        client.notify(
            "textDocument/didChange",
            json!({"textDocument": document, "contentChanges": [change]}),
        );
    };
    (0..200).for_each(|added| insert(added + 2, chase + added, "added();\n"));
    insert(202, chase + 200, "if (node)");
    assert_eq!(client.hover(&source, chase), None);
    assert!(client.hover(&source, chase + 200).unwrap().contains("stale"));

    std::fs::remove_dir_all(sandbox.store()).unwrap();
    assert_eq!(client.hover(&source, chase + 200), None);
    assert!(client.shutdown().success());
}

#[test]
fn a_remapped_build_is_found_in_a_moved_checkout() {
    let sandbox = Sandbox::new();
    let remap = format!("-ffile-prefix-map={}=/ci/job", sandbox.root().display());
    record_kernels(&sandbox, "src/kernels.c", &[&remap]);
    let moved = Sandbox::new();
    moved.run(&["mv", &sandbox.path("src"), &sandbox.path(".memlens"), "."]).success();
    let source = moved.path("src/kernels.c");
    let mut client = LspClient::start(&moved);
    client.open(&source);
    assert!(hinted_lines(&mut client, &source).contains(&mark("kernels.c", "chase_l2")));
}

#[test]
fn inlined_library_loads_show_on_the_users_line() {
    let sandbox = Sandbox::new();
    let source = sandbox.write(
        "total.rs",
        "#[inline(never)]
         fn total(values: &[u64]) -> u64 {
             values.iter().sum()
         }
         fn main() {
             println!(\"{}\", total(std::hint::black_box(&vec![1; 1 << 20])));
         }",
    );
    sandbox.record(&[], &[&sandbox.compile(&source, &[])]).success();
    let mut client = LspClient::start(&sandbox);
    client.open(&source);
    let hover = client.hover(&source, 3).unwrap();
    assert!(hover.contains("strided"), "{hover}");
}

fn frame(body: &str) -> String {
    format!("Content-Length: {}\r\n\r\n{body}", body.len())
}

fn request(id: u32, method: &str, parameters: Value) -> String {
    frame(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters}).to_string())
}

#[test]
fn wrong_messages_get_errors_and_the_server_goes_on() {
    let sandbox = Sandbox::new();
    let start = json!({"capabilities": {}, "rootUri": "file:///no such/[folder]/é"});
    let hover = json!({"textDocument": {"uri": "file:///no such.c"}, "position": {"line": 9, "character": 9}});
    let document = json!({"uri": "file:///unopened.c", "version": 2});
    let unanswered = [
        json!({"id": 99, "result": null}),
        json!({"method": "textDocument/didOpen", "params": 5}),
        json!({"method": "textDocument/didChange", "params": {"textDocument": document, "contentChanges": [{"text": ""}]}}),
        json!({"method": "textDocument/didClose", "params": {"textDocument": document}}),
        json!({"method": "$/cancelRequest", "params": {"id": 99}}),
    ];
    let unanswered = String::from_iter(unanswered.map(|mut message| {
        message["jsonrpc"] = "2.0".into();
        frame(&message.to_string())
    }));
    // Each message, with the id and the error code of its reply.
    let exchanges = [
        (request(1, "textDocument/hover", hover.clone()), json!([1, -32002])),
        (request(2, "initialize", start.clone()), json!([2, null])),
        (request(3, "initialize", start), json!([3, -32600])),
        (frame("{\"jsonrpc\": "), json!([null, -32700])),
        ("Content-Length: many\r\n\r\n{}".to_owned(), json!([null, -32700])),
        (frame("[1, 2]"), json!([null, -32600])),
        (frame("{\"id\": 4, \"method\": 5}"), json!([4, -32600])),
        (request(5, "textDocument/hover", json!({"position": "here"})), json!([5, -32602])),
        (request(6, "no/such/method", json!({})), json!([6, -32601])),
        (request(7, "$/noSuchRequest", json!({})), json!([7, -32601])),
        (request(8, "exit", Value::Null), json!([8, -32600])),
        (request(9, "workspace/executeCommand", json!({"command": "no"})), json!([9, -32602])),
        (unanswered + &request(10, "textDocument/hover", hover.clone()), json!([10, null])),
        (frame(r#"{"jsonrpc": "2.0", "id": 11, "method": "shutdown"}"#), json!([11, null])),
        (request(12, "textDocument/hover", hover), json!([12, -32600])),
    ];
    let mut server = Running::start(&mut sandbox.memlens_command(&["lsp"]));
    for (index, (message, _)) in exchanges.iter().enumerate() {
        server.send(message);
        // The third follows `initialize` without waiting for its reply, as a script's would.
        if index != 1 {
            eventually("a reply", || server.stdout().matches("Content-Length").count() > index);
        }
    }
    server.send(&frame(r#"{"jsonrpc": "2.0", "method": "exit"}"#));
    let output = server.wait_with_input_open().success();

    let bodies =
        output.stdout.split("Content-Length: ").filter_map(|part| part.split_once("\r\n\r\n"));
    let replies = bodies.map(|(_, body)| serde_json::from_str::<Value>(body).unwrap());
    let replies: Vec<_> =
        replies.map(|reply| json!([reply["id"], reply["error"]["code"]])).collect();
    assert_eq!(replies, exchanges.map(|(_, reply)| reply));
}

#[test]
fn the_server_ends_when_its_editor_goes_away() {
    let sandbox = Sandbox::new();
    let mut server = Running::start(&mut sandbox.memlens_command(&["lsp"]));
    server.send("Content-Length: 100\r\n\r\n{");
    assert_eq!(server.wait().success().stderr, "");
}
