//! Runs a query in a `memlens sql` process, which keeps DuckDB's memory out of the server.

use super::{
    child::{MEMLENS, Owned},
    failure, show_result,
};
use crate::{arguments::Arguments, server::Server};
use serde_json::Value;
use std::{io, process::Stdio};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
};
use tower_lsp_server::jsonrpc::{Error, Result};

const MAX_ANSWER_BYTES: u64 = 8 << 20;

/// Gives the rows if the format is `json`, and otherwise text.
pub async fn run(server: &Server, arguments: &Arguments) -> Result<Value> {
    let query = arguments.value().ok_or_else(|| {
        Error::invalid_params("give a query, such as \"FROM project_lines LIMIT 5\"")
    })?;
    let shown = server.with(|workspace| workspace.shown_run(arguments.uri()));
    let (store, run) = shown.ok_or_else(|| failure("there is no run to query"))?;
    let format = arguments.format.as_deref().unwrap_or("table");
    let mut command = Command::new(&*MEMLENS);
    command.args(["sql", &format!("--run={}", run.id), &format!("--format={format}")]);
    command.env("MEMLENS_STORE", store.path());
    command.current_dir(store.path().parent().unwrap_or(store.path()));

    let answer = server.while_connected(ask(&mut command, &query)).await;
    let text = answer.ok_or_else(Error::request_cancelled)?.map_err(failure)?;
    show_result(server, &text)?;
    match format {
        "json" => {
            serde_json::from_str(&text).map_err(|_| failure("`json` takes one query at a time"))
        }
        _ => Ok(text.into()),
    }
}

async fn ask(command: &mut Command, query: &str) -> io::Result<String> {
    let Owned(child) = &mut Owned::spawn(command, Stdio::piped())?;
    let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let send = async {
        // A child that does not read its query says why.
        if let Some(mut input) = input {
            let _ = input.write_all(query.as_bytes()).await;
        }
        Ok(())
    };
    let ((), answer, complaint) = tokio::try_join!(send, read(output), read(errors))?;
    if !child.wait().await?.success() {
        return Err(io::Error::other(complaint.trim().trim_start_matches("memlens: ")));
    }
    Ok(answer)
}

async fn read(stream: Option<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        stream.take(MAX_ANSWER_BYTES + 1).read_to_end(&mut bytes).await?;
    }
    if bytes.len() as u64 > MAX_ANSWER_BYTES {
        return Err(io::Error::other("the answer is longer than 8 MiB. Add a LIMIT"));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
