//! Checks each message before tower-lsp-server reads it, because that stops for good at the first
//! one it cannot decode.

use serde::Deserialize;
use serde_json::{Value, json};
use std::{fmt::Write, io, time::Duration};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::watch,
    time::timeout,
};
use tower_lsp_server::jsonrpc::{Request, Response};

/// A message that cannot be read is replaced by a request of one of these, which get the errors.
pub const NOT_JSON: &str = "memlens/notJson";
pub const NOT_A_MESSAGE: &str = "memlens/notAMessage";
const NO_SUCH_METHOD: &str = "memlens/noSuchMethod";

const MAX_MESSAGE_BYTES: u64 = 256 << 20;
const MAX_HEADER_BYTES: u64 = 1 << 20;

/// A wrong `initialize` is refused without the server's knowledge.
const INITIALIZE_PATIENCE: Duration = Duration::from_millis(500);

/// Copies messages until the input ends. What follows `initialize` is held back until the server
/// has seen that, because a script may send it all at once.
pub async fn relay(
    mut input: impl AsyncBufRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
    mut initialized: watch::Receiver<bool>,
) -> io::Result<()> {
    while let Some(body) = read_body(&mut input).await? {
        let message = checked(&body);
        let body = message.to_string();
        output
            .write_all(format!("Content-Length: {}\r\n\r\n{body}", body.len()).as_bytes())
            .await?;
        if message["method"] == "initialize" {
            let _ = timeout(INITIALIZE_PATIENCE, initialized.wait_for(|&is_done| is_done)).await;
        }
    }
    Ok(())
}

/// The body is empty if the headers give no usable length.
async fn read_body(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Vec<u8>>> {
    let (mut length, mut has_headers) = (None, false);
    loop {
        let mut line = Vec::new();
        if input.take(MAX_HEADER_BYTES).read_until(b'\n', &mut line).await? == 0 {
            return Ok(None);
        }
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // After a wrong length, the rest of that body precedes the next header on its line.
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse().ok().filter(|&length| length <= MAX_MESSAGE_BYTES);
        }
        if !line.trim().is_empty() {
            has_headers = true;
        } else if has_headers {
            break;
        }
    }
    let mut body = Vec::new();
    input.take(length.unwrap_or(0)).read_to_end(&mut body).await?;
    Ok(Some(body))
}

fn checked(body: &[u8]) -> Value {
    let refusal = |method, id: &Value| json!({"jsonrpc": "2.0", "id": id, "method": method});
    // Some editors pass on the bytes of a file that is not UTF-8.
    let Ok(mut message) = serde_json::from_str::<Value>(&String::from_utf8_lossy(body)) else {
        return refusal(NOT_JSON, &Value::Null);
    };
    let is_valid = match message.get("method") {
        Some(_) => Request::deserialize(&message).is_ok(),
        None => Response::deserialize(&message).is_ok(),
    };
    if !is_valid {
        let id = message.get("id").filter(|id| id.is_i64() || id.is_string());
        return refusal(NOT_A_MESSAGE, id.unwrap_or(&Value::Null));
    }
    // tower-lsp-server would leave these requests unanswered, or exit.
    if let (Some(method), Some(id)) = (message["method"].as_str(), message.get("id")) {
        if method == "exit" {
            return refusal(NOT_A_MESSAGE, id);
        } else if method.starts_with("$/") {
            return refusal(NO_SUCH_METHOD, id);
        }
    }
    encode_uris(&mut message);
    message
}

/// Some clients leave brackets, spaces or accents in a URI as they are, which the parser refuses.
fn encode_uris(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(encode_uris),
        Value::Object(fields) => {
            for (name, field) in fields {
                match field {
                    Value::String(uri) if name == "uri" || name == "rootUri" => *uri = encoded(uri),
                    _ => encode_uris(field),
                }
            }
        }
        _ => {}
    }
}

fn encoded(uri: &str) -> String {
    uri.bytes().fold(String::new(), |mut uri, byte| {
        if byte.is_ascii_graphic() && !br#""<>[\]^`{|}"#.contains(&byte) {
            uri.push(byte.into())
        } else {
            _ = write!(uri, "%{byte:02X}")
        }
        uri
    })
}
