//! Writes events to the log, at a bounded rate for each subject.

use std::convert::Infallible;

use sideband_model::event::Event;
use sideband_model::inventory::Health;
use sideband_service::{Allowed, Budgets};
use tokio::sync::broadcast::{Receiver, error::RecvError};

pub(crate) async fn run(mut events: Receiver<Event>) -> Infallible {
    let mut budgets = Budgets::default();
    loop {
        match events.recv().await {
            Ok(event) => match budgets.spend(&event.subject, event.at) {
                Allowed::Yes => write(&event),
                Allowed::NoMore => tracing::warn!(
                    "{}: too many events; the rest of this minute's are not logged",
                    event.subject
                ),
                Allowed::No => {}
            },
            Err(RecvError::Lagged(count)) => tracing::warn!("{count} events came too fast to be logged"),
            Err(RecvError::Closed) => return std::future::pending().await,
        }
    }
}

fn write(Event { subject, kind, .. }: &Event) {
    // Some of the text is a device's, and must not forge a line or drive the terminal.
    let text = kind.to_string().replace(char::is_control, "\u{fffd}");
    match kind.severity() {
        Health::Ok => tracing::info!("{subject}: {text}"),
        Health::Warning => tracing::warn!("{subject}: {text}"),
        Health::Critical => tracing::error!("{subject}: {text}"),
    }
}
