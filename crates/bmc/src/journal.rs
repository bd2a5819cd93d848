//! Writes events to the log, at a bounded rate for each subject.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use sideband_model::event::Event;
use sideband_model::inventory::Health;
use tokio::sync::broadcast::{Receiver, error::RecvError};
use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);
const LINES_PER_WINDOW: u32 = 100;

#[derive(Default)]
struct Budgets(HashMap<String, (Instant, u32)>);

#[derive(Debug, PartialEq, Eq)]
enum Allowed {
    Yes,
    /// This is the first that is left out.
    NoMore,
    No,
}

impl Budgets {
    fn spend(&mut self, subject: &str, now: Instant) -> Allowed {
        let (since, count) = self.0.entry(subject.into()).or_insert((now, 0));
        if now - *since >= WINDOW {
            (*since, *count) = (now, 0);
        }
        *count = count.saturating_add(1);
        match count.checked_sub(LINES_PER_WINDOW + 1) {
            None => Allowed::Yes,
            Some(0) => Allowed::NoMore,
            Some(_) => Allowed::No,
        }
    }
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_noisy_device_is_cut_off_for_a_minute_and_silences_no_other() {
        let (mut budgets, now) = (Budgets::default(), Instant::now());
        assert!((0..LINES_PER_WINDOW).all(|_| budgets.spend("OAM_0", now) == Allowed::Yes));
        assert_eq!(
            [budgets.spend("OAM_0", now), budgets.spend("OAM_0", now)],
            [Allowed::NoMore, Allowed::No]
        );
        assert_eq!(budgets.spend("OAM_1", now), Allowed::Yes);
        assert_eq!(budgets.spend("OAM_0", now + WINDOW), Allowed::Yes);
    }
}
