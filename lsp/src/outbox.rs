//! Sends the workspace's notices to the client, in order.

use crate::{settings::Abilities, workspace::Notice};
use tokio::sync::mpsc::UnboundedReceiver;
use tower_lsp_server::{Client, ls_types::notification::Notification};

/// Runs, choices or settings have changed, and with them the answer to `memlens/overview`.
enum Changed {}

impl Notification for Changed {
    type Params = serde_json::Value;
    const METHOD: &'static str = "memlens/changed";
}

pub async fn deliver(client: Client, mut outbox: UnboundedReceiver<(Notice, Abilities)>) {
    while let Some((notice, abilities)) = outbox.recv().await {
        match notice {
            Notice::Message(level, text) => {
                client.show_message(level, format!("memlens: {}", inert(&text))).await
            }
            Notice::Diagnostics(all) => {
                client.publish_diagnostics(all.uri, all.diagnostics, all.version).await
            }
            // Two of these are requests, and a client that never answers must hold nothing up.
            Notice::Refresh => {
                let (hints, lenses) = (client.clone(), client.clone());
                if abilities.refreshes_hints {
                    tokio::spawn(async move { hints.inlay_hint_refresh().await });
                }
                if abilities.refreshes_lenses {
                    tokio::spawn(async move { lenses.code_lens_refresh().await });
                }
                if abilities.shows_overview {
                    client.send_notification::<Changed>(serde_json::json!({})).await;
                }
            }
        }
    }
}

/// Messages quote names and programs' output, and VS Code makes a link of `[text](command:…)`.
pub fn inert(text: &str) -> String {
    text.replace(char::is_control, " ").replace("](", "] (")
}
