//! Just enough of an editor to talk to `memlens lsp` over its standard streams.

use crate::Sandbox;
use crate::process::patience;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};

pub struct LspClient {
    server: Child,
    incoming: Receiver<Value>,
    /// The server's own requests and notifications that no one has asked for yet.
    unclaimed: VecDeque<Value>,
    last_id: u64,
    /// The server's answer to `initialize`.
    pub initialized: Value,
    /// What to do with `window/showMessageRequest`.
    pub prompts: Prompts,
}

#[derive(Debug, Clone, Copy)]
pub enum Prompts {
    Dismiss,
    /// Choose the answer at this position.
    Choose(usize),
    /// Answer with an error, as an editor does that has no prompts.
    Refuse,
}

impl LspClient {
    /// Starts and initializes a server whose workspace is the sandbox.
    pub fn start(sandbox: &Sandbox) -> Self {
        let capabilities = json!({
            "textDocument": {"hover": {"contentFormat": ["markdown"]}, "inlayHint": {}},
            "workspace": {"inlayHint": {"refreshSupport": true}},
            "window": {"workDoneProgress": true, "showDocument": {"support": true}},
        });
        let root = file_uri(sandbox.root());
        Self::start_with(
            &mut sandbox.memlens_command(&["lsp"]),
            json!({"processId": null, "rootUri": root, "capabilities": capabilities}),
        )
    }

    /// Starts `command`, and initializes it with these parameters.
    pub fn start_with(command: &mut std::process::Command, parameters: Value) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().expect("the server starts");
        let mut output = BufReader::new(server.stdout.take().expect("the output is piped"));
        let (sender, incoming) = mpsc::channel();
        std::thread::spawn(move || {
            while read_message(&mut output).is_some_and(|message| sender.send(message).is_ok()) {}
        });
        let unclaimed = VecDeque::new();
        let mut client = Self {
            server,
            incoming,
            unclaimed,
            last_id: 0,
            initialized: Value::Null,
            prompts: Prompts::Dismiss,
        };
        client.initialized = client.request("initialize", parameters);
        client.notify("initialized", json!({}));
        client
    }

    /// Returns the result, and fails on an error.
    #[track_caller]
    pub fn request(&mut self, method: &str, parameters: Value) -> Value {
        self.try_request(method, parameters)
            .unwrap_or_else(|error| panic!("{method} failed: {error}"))
    }

    #[track_caller]
    pub fn try_request(&mut self, method: &str, parameters: Value) -> Result<Value, Value> {
        let id = self.begin_request(method, parameters);
        self.reply_to(id, method)
    }

    /// Returns the request's id.
    pub fn begin_request(&mut self, method: &str, parameters: Value) -> u64 {
        self.last_id += 1;
        let mut request = message(method, parameters);
        request["id"] = self.last_id.into();
        self.send(&request);
        self.last_id
    }

    /// Replies to other requests that come first are lost.
    #[track_caller]
    pub fn reply_to(&mut self, id: u64, awaited: &str) -> Result<Value, Value> {
        loop {
            let mut reply = self.receive(awaited);
            if reply.get("method").is_some() {
                self.unclaimed.push_back(reply);
            } else if reply["id"] == id {
                return reply.get("error").cloned().map_or_else(|| Ok(reply["result"].take()), Err);
            }
        }
    }

    pub fn notify(&mut self, method: &str, parameters: Value) {
        self.send(&message(method, parameters));
    }

    /// The parameters of the server's next request or notification with this method.
    #[track_caller]
    pub fn wait_for(&mut self, method: &str) -> Value {
        loop {
            let found = self.unclaimed.iter().position(|message| message["method"] == method);
            if let Some(mut message) = found.and_then(|index| self.unclaimed.remove(index)) {
                return message["params"].take();
            }
            let message = self.receive(method);
            self.unclaimed.push_back(message);
        }
    }

    /// Opens the file with its text on disk.
    pub fn open(&mut self, path: &str) {
        let text = std::fs::read_to_string(path).expect("the document is readable");
        let document =
            json!({"uri": file_uri(path), "languageId": "c", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    /// The hover's text. `line` counts from 1, as marks do.
    #[track_caller]
    pub fn hover(&mut self, path: &str, line: u32) -> Option<String> {
        self.hover_at(path, line, 0)
    }

    /// `character` counts from 0.
    #[track_caller]
    pub fn hover_at(&mut self, path: &str, line: u32, character: usize) -> Option<String> {
        let position = json!({"line": line - 1, "character": character});
        let parameters = json!({"textDocument": {"uri": file_uri(path)}, "position": position});
        let hover = self.request("textDocument/hover", parameters);
        hover["contents"]["value"].as_str().or(hover["contents"].as_str()).map(str::to_owned)
    }

    #[track_caller]
    pub fn execute(&mut self, command: &str, argument: Value) -> Result<Value, Value> {
        let parameters = json!({"command": command, "arguments": [argument]});
        self.try_request("workspace/executeCommand", parameters)
    }

    /// Drops the server's messages that have come so far.
    pub fn forget_messages(&mut self) {
        self.unclaimed.clear();
    }

    pub fn pid(&self) -> u32 {
        self.server.id()
    }

    /// The hints of the whole document.
    #[track_caller]
    pub fn inlay_hints(&mut self, path: &str) -> Vec<Value> {
        let edge = |line: i32| json!({"line": line, "character": 0});
        let range = json!({"start": edge(0), "end": edge(i32::MAX)});
        let parameters = json!({"textDocument": {"uri": file_uri(path)}, "range": range});
        self.request("textDocument/inlayHint", parameters).as_array().cloned().unwrap_or_default()
    }

    #[track_caller]
    pub fn shutdown(mut self) -> ExitStatus {
        self.request("shutdown", Value::Null);
        self.notify("exit", Value::Null);
        drop(self.server.stdin.take());
        crate::eventually("the server exits", || !matches!(self.server.try_wait(), Ok(None)));
        self.server.wait().expect("the server is ours to reap")
    }

    fn send(&mut self, message: &Value) {
        let body = message.to_string();
        let frame = format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let input = self.server.stdin.as_mut().expect("the input stays open until the shutdown");
        input.write_all(frame.as_bytes()).expect("the server reads its input");
    }

    /// Answers the server's own requests at once, since it may wait for that.
    #[track_caller]
    fn receive(&mut self, awaited: &str) -> Value {
        let message = match self.incoming.recv_timeout(patience()) {
            Ok(message) => message,
            Err(error) => panic!("nothing came from the server for {awaited}: {error}"),
        };
        if let (Some(id), Some(method)) = (message.get("id"), message.get("method")) {
            let (field, value) = match (method == "window/showMessageRequest", self.prompts) {
                (true, Prompts::Choose(at)) => ("result", message["params"]["actions"][at].clone()),
                (true, Prompts::Refuse) => ("error", json!({"code": -32601, "message": "unknown"})),
                _ => ("result", Value::Null),
            };
            self.send(&json!({"jsonrpc": "2.0", "id": id, field: value}));
        }
        message
    }
}

impl Drop for LspClient {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

pub fn file_uri(path: impl AsRef<Path>) -> String {
    let mut uri = String::from("file://");
    for &byte in path.as_ref().as_os_str().as_encoded_bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            uri.push_str(&format!("%{byte:02X}"));
        }
    }
    uri
}

fn message(method: &str, parameters: Value) -> Value {
    let mut message = json!({"jsonrpc": "2.0", "method": method});
    if !parameters.is_null() {
        message["params"] = parameters;
    }
    message
}

fn read_message(output: &mut impl BufRead) -> Option<Value> {
    let mut length = None;
    for header in output.by_ref().lines() {
        let header = header.ok()?;
        if header.is_empty() {
            break;
        }
        length = header.strip_prefix("Content-Length: ").and_then(|n| n.parse().ok()).or(length);
    }
    let mut body = vec![0; length?];
    output.read_exact(&mut body).ok()?;
    serde_json::from_slice(&body).ok()
}
