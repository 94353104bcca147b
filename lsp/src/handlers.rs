//! The protocol's handlers. Each does its work on the workspace before it first waits, so that
//! messages take effect in the order in which they came.

use crate::{
    arguments::{self, Arguments},
    commands, features,
    overview::{Overview, overview},
    server::Server,
    settings::{Abilities, SECTION},
    text::Encoding,
};
use serde_json::{Value, json};
use tower_lsp_server::{LanguageServer, jsonrpc::Result, ls_types::*};

impl Server {
    pub async fn overview(&self, arguments: Arguments) -> Result<Overview> {
        Ok(self.with(|workspace| overview(workspace, arguments.uri())))
    }

    /// Only a recording has a progress report.
    pub async fn cancel_progress(&self, _: WorkDoneProgressCancelParams) {
        self.recorder.cancel();
    }

    /// For clients that only say that settings have changed.
    fn fetch_settings(&self) {
        let server = self.clone();
        tokio::spawn(async move {
            let item = ConfigurationItem { scope_uri: None, section: Some(SECTION.into()) };
            let answer = server.client.configuration(vec![item]).await.unwrap_or_default();
            if let Some(settings) = answer.first().filter(|settings| settings.is_object()) {
                server.rearrange(|workspace| workspace.configure(&json!({SECTION: settings})));
            }
        });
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
        code_action_provider: Some(true.into()),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: arguments::ALL.map(String::from).into(),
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
        let mut abilities = Abilities::of(&params.capabilities);
        // Helix does this without saying so.
        abilities.shows_documents |=
            params.client_info.is_some_and(|client| client.name == "helix");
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
        self.changed.notify_one();
        if self.with(|workspace| workspace.abilities.serves_settings) {
            self.fetch_settings();
        }
    }

    async fn shutdown(&self) -> Result<()> {
        self.recorder.cancel();
        // Some editors kill their servers straight after this.
        self.with(|workspace| workspace.results.clear());
        Ok(())
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        if params.settings.is_null() && self.with(|workspace| workspace.abilities.serves_settings) {
            self.fetch_settings();
        }
        self.rearrange(|workspace| workspace.configure(&params.settings));
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        let (added, removed) = (uris(params.event.added), uris(params.event.removed));
        self.rearrange(|workspace| workspace.change_folders(&added, &removed));
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        let document = params.text_document;
        self.rearrange(|workspace| workspace.open(document.uri, &document.text, document.version));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        let document = params.text_document;
        self.with(|workspace| {
            workspace.edit(&document.uri, &params.content_changes, document.version)
        });
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.rearrange(|workspace| workspace.close(&params.text_document.uri));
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

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        let (uri, range) = (params.text_document.uri, params.range);
        Ok(self.with(|workspace| workspace.view(&uri, |view| features::actions(view, range))))
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        commands::execute(self, &params.command, &params.arguments).await.map(Some)
    }
}
