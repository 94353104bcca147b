//! The protocol's handlers. Each does its work on the workspace before it first waits, so that
//! messages take effect in the order in which they came.

use crate::{
    commands, features,
    settings::{Abilities, SECTION},
    text::Encoding,
    workspace::{Notice, Workspace},
};
use serde_json::{Value, json};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};
use tokio::sync::{Notify, mpsc, watch};
use tower_lsp_server::{Client, LanguageServer, jsonrpc::Result, ls_types::*};

/// A look costs a few system calls, and unlike a file watcher it works on every file system.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub struct Server {
    client: Client,
    workspace: Arc<Mutex<Workspace>>,
    notices: mpsc::UnboundedSender<(Notice, Abilities)>,
    opened: Arc<Notify>,
    initialized: watch::Sender<bool>,
}

impl Server {
    pub fn start(client: Client, store: Option<PathBuf>, initialized: watch::Sender<bool>) -> Self {
        let (notices, outbox) = mpsc::unbounded_channel();
        tokio::spawn(deliver(client.clone(), outbox));
        let workspace = Arc::new(Mutex::new(Workspace::new(store)));
        let server = Self { client, workspace, notices, opened: Arc::default(), initialized };
        tokio::spawn(server.clone().watch());
        server
    }

    fn with<T>(&self, work: impl FnOnce(&mut Workspace) -> T) -> T {
        let mut workspace = self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        let result = work(&mut workspace);
        for notice in workspace.take_notices() {
            // This fails only while the server exits.
            let _ = self.notices.send((notice, workspace.abilities));
        }
        result
    }

    async fn watch(self) {
        loop {
            self.opened.notified().await;
            while self.with(|workspace| workspace.has_documents()) {
                tokio::time::sleep(POLL_INTERVAL).await;
                self.with(Workspace::poll);
            }
        }
    }

    /// For clients that only say that settings have changed.
    fn fetch_settings(&self) {
        let server = self.clone();
        tokio::spawn(async move {
            let item = ConfigurationItem { scope_uri: None, section: Some(SECTION.into()) };
            let answer = server.client.configuration(vec![item]).await.unwrap_or_default();
            if let Some(settings) = answer.first().filter(|settings| settings.is_object()) {
                server.with(|workspace| workspace.configure(&json!({SECTION: settings})));
            }
        });
    }
}

async fn deliver(client: Client, mut outbox: mpsc::UnboundedReceiver<(Notice, Abilities)>) {
    while let Some((notice, abilities)) = outbox.recv().await {
        match notice {
            Notice::Message(level, text) => {
                client.show_message(level, format!("memlens: {text}")).await
            }
            Notice::Diagnostics(all) => {
                client.publish_diagnostics(all.uri, all.diagnostics, all.version).await
            }
            // These are requests, and a client that never answers must hold nothing up.
            Notice::Refresh => {
                let (hints, lenses) = (client.clone(), client.clone());
                if abilities.refreshes_hints {
                    tokio::spawn(async move { hints.inlay_hint_refresh().await });
                }
                if abilities.refreshes_lenses {
                    tokio::spawn(async move { lenses.code_lens_refresh().await });
                }
            }
        }
    }
}

fn capabilities(encoding: Encoding) -> ServerCapabilities {
    let folders = WorkspaceFoldersServerCapabilities {
        supported: Some(true),
        change_notifications: Some(OneOf::Left(true)),
    };
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::INCREMENTAL),
        ..Default::default()
    };
    ServerCapabilities {
        position_encoding: Some(match encoding {
            Encoding::Utf8 => PositionEncodingKind::UTF8,
            Encoding::Utf16 => PositionEncodingKind::UTF16,
        }),
        text_document_sync: Some(sync.into()),
        hover_provider: Some(true.into()),
        inlay_hint_provider: Some(OneOf::Left(true)),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: Some(false) }),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: commands::ALL.map(String::from).into(),
            ..Default::default()
        }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(folders),
            ..Default::default()
        }),
        ..Default::default()
    }
}

fn uris(folders: Vec<WorkspaceFolder>) -> Vec<Uri> {
    folders.into_iter().map(|folder| folder.uri).collect()
}

impl LanguageServer for Server {
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let abilities = Abilities::of(&params.capabilities);
        #[expect(deprecated, reason = "clients without workspace folders send only this")]
        let root = params.root_uri;
        let folders = params.workspace_folders.filter(|folders| !folders.is_empty());
        self.with(|workspace| {
            workspace.abilities = abilities;
            workspace.change_folders(&folders.map_or_else(|| Vec::from_iter(root), uris), &[]);
            workspace.configure(&params.initialization_options.unwrap_or_default());
        });
        self.initialized.send_replace(true);
        let version = Some(env!("CARGO_PKG_VERSION").into());
        Ok(InitializeResult {
            capabilities: capabilities(abilities.encoding),
            server_info: Some(ServerInfo { name: "memlens".into(), version }),
            ..Default::default()
        })
    }

    async fn initialized(&self, _: InitializedParams) {
        if self.with(|workspace| workspace.abilities.serves_settings) {
            self.fetch_settings();
        }
    }

    async fn shutdown(&self) -> Result<()> {
        Ok(())
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        if params.settings.is_null() && self.with(|workspace| workspace.abilities.serves_settings) {
            self.fetch_settings();
        }
        self.with(|workspace| workspace.configure(&params.settings));
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let (added, removed) = (uris(params.event.added), uris(params.event.removed));
        self.with(|workspace| workspace.change_folders(&added, &removed));
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let document = params.text_document;
        self.with(|workspace| workspace.open(document.uri, &document.text, document.version));
        self.opened.notify_one();
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let document = params.text_document;
        self.with(|workspace| {
            workspace.edit(&document.uri, &params.content_changes, document.version)
        });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.with(|workspace| workspace.close(&params.text_document.uri));
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        let TextDocumentPositionParams { text_document, position } =
            params.text_document_position_params;
        Ok(self.with(|workspace| {
            workspace.view(&text_document.uri, |view| features::hover(view, position))?
        }))
    }

    async fn inlay_hint(&self, params: InlayHintParams) -> Result<Option<Vec<InlayHint>>> {
        let (uri, range) = (params.text_document.uri, params.range);
        let hints =
            self.with(|workspace| workspace.view(&uri, |view| features::hints(view, range)));
        // An empty list clears what the editor shows; null need not.
        Ok(Some(hints.unwrap_or_default()))
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        let lenses =
            self.with(|workspace| workspace.view(&params.text_document.uri, features::lenses));
        Ok(Some(lenses.unwrap_or_default()))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let (result, place) = self
            .with(|workspace| commands::execute(workspace, &params.command, &params.arguments))?;
        if let Some(Location { uri, range }) = place
            && self.with(|workspace| workspace.abilities.shows_documents)
        {
            let selection = Some(Range::new(range.start, range.start));
            let show =
                ShowDocumentParams { uri, external: None, take_focus: Some(true), selection };
            let client = self.client.clone();
            tokio::spawn(async move { client.show_document(show).await });
        }
        Ok(Some(result))
    }
}
