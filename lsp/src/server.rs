//! What the handlers and the commands share: the client, the workspace and its watcher.

use crate::{
    outbox::{deliver, inert},
    recorder::Recorder,
    settings::Abilities,
    workspace::{Notice, Workspace},
};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};
use tokio::sync::{Notify, mpsc, watch};
use tower_lsp_server::{Client, jsonrpc::Result, ls_types::*};

/// The least time between looks at the stores. Where they cannot be watched, they are polled so.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Server {
    pub client: Client,
    pub recorder: Arc<Recorder>,
    workspace: Arc<Mutex<Workspace>>,
    notices: mpsc::UnboundedSender<(Notice, Abilities)>,
    pub changed: Arc<Notify>,
    pub initialized: watch::Sender<bool>,
    /// Closed when the input ends.
    connection: watch::Receiver<()>,
}

impl Server {
    pub fn start(
        client: Client,
        store: Option<PathBuf>,
        initialized: watch::Sender<bool>,
        connection: watch::Receiver<()>,
    ) -> Self {
        let (notices, outbox) = mpsc::unbounded_channel();
        tokio::spawn(deliver(client.clone(), outbox));
        let workspace = Arc::new(Mutex::new(Workspace::new(store)));
        let (recorder, changed) = (Arc::default(), Arc::default());
        let server =
            Self { client, recorder, workspace, notices, changed, initialized, connection };
        tokio::spawn(server.clone().watch());
        server
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut Workspace) -> T) -> T {
        let mut workspace = self.workspace.lock().unwrap_or_else(PoisonError::into_inner);
        let result = work(&mut workspace);
        for notice in workspace.take_notices() {
            // This fails only while the server exits.
            let _ = self.notices.send((notice, workspace.abilities));
        }
        result
    }

    /// Sleeps until a store may have changed. Each watch begins before the look that it covers.
    async fn watch(self) {
        self.changed.notified().await;
        loop {
            tokio::time::sleep(LOOK_INTERVAL).await;
            let list = self.with(|workspace| workspace.watchlist());
            let watcher = list.watch(self.changed.clone());
            self.with(Workspace::poll);
            if watcher.is_ok() && self.with(|workspace| workspace.watchlist() == list) {
                self.changed.notified().await;
            }
        }
    }

    /// For a change that may give the workspace other stores to watch.
    pub fn rearrange(&self, change: impl FnOnce(&mut Workspace)) {
        self.with(change);
        self.changed.notify_one();
    }

    pub fn tell(&self, level: MessageType, text: String) {
        self.with(|workspace| workspace.stores.tell(level, text));
    }

    /// The position of the answer that was chosen. It fails if the editor cannot ask.
    pub async fn ask(
        &self,
        level: MessageType,
        question: &str,
        answers: &[String],
    ) -> Result<Option<usize>> {
        let answers = Vec::from_iter(answers.iter().map(|answer| inert(answer)));
        let action = |title: &String| MessageActionItem {
            title: title.clone(),
            properties: Default::default(),
        };
        let (question, actions) =
            (format!("memlens: {}", inert(question)), answers.iter().map(action));
        let chosen =
            self.client.show_message_request(level, question, Some(actions.collect())).await?;
        Ok(chosen.and_then(|chosen| answers.iter().position(|answer| *answer == chosen.title)))
    }

    pub fn show(&self, Location { uri, range }: Location) {
        if !self.with(|workspace| workspace.abilities.shows_documents) {
            return;
        }
        let selection = Some(Range::new(range.start, range.start));
        let show = ShowDocumentParams { uri, external: None, take_focus: Some(true), selection };
        let client = self.client.clone();
        tokio::spawn(async move { client.show_document(show).await });
    }

    /// `None` if the editor goes away first. The server cannot end while a request waits.
    pub async fn while_connected<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut connection = self.connection.clone();
        tokio::select! {
            result = work => Some(result),
            _ = connection.changed() => None,
        }
    }
}
