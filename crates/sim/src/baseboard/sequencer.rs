//! The host, as its power lines show it.

use std::time::Duration;

use tokio::time::Instant;

use super::Baseboard;
use super::faults::HOST;
use crate::Fault;

const RAILS_UP: Duration = Duration::from_millis(300);
const SHUTDOWN: Duration = Duration::from_millis(1500);
/// ACPI's power button override.
const OVERRIDE: Duration = Duration::from_secs(4);
const POST: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Sequencer {
    /// When the button went down, and whether the host was on.
    pressed: Option<(Instant, bool)>,
    due: Option<(Instant, bool)>,
    running_since: Option<Instant>,
}

impl Sequencer {
    pub(super) fn control(&mut self, board: &Baseboard, is_active: bool, now: Instant) {
        let is_button = board.sku().power.as_ref().is_some_and(|power| power.pulse_ms.is_some());
        let listens = !board.has(HOST, Fault::Silent);
        match (is_button, is_active) {
            (false, true) => self.due = listens.then_some((now + RAILS_UP, true)),
            (false, false) => self.due = Some((now, false)),
            (true, true) => self.pressed = self.pressed.or(Some((now, board.is_host_on()))),
            (true, false) => match self.pressed.take().filter(|_| listens) {
                Some((_, false)) => self.due = Some((now + RAILS_UP, true)),
                Some((_, true)) if board.is_host_on() => self.due = Some((now + SHUTDOWN, false)),
                _ => {}
            },
        }
    }

    pub(super) fn reset(&mut self) {
        self.running_since = None;
    }

    pub(super) fn advance(&mut self, board: &Baseboard, now: Instant) {
        if self.pressed.is_some_and(|(since, was_on)| was_on && now - since >= OVERRIDE) {
            self.due = Some((now, false));
        }
        if let Some((_, on)) = self.due.take_if(|(time, _)| now >= *time) {
            board.switch_host(on);
        }
        self.running_since = board.is_host_on().then(|| self.running_since.unwrap_or(now));
    }

    pub(super) fn has_finished_post(&self) -> bool {
        self.running_since.is_some_and(|since| since.elapsed() >= POST)
    }
}
