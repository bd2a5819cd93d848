//! The lines that people and the host move: power-good, POST, the buttons and the intrusion switch.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sideband_model::board::{BoardEvent, BoardRefusal, PowerAction};
use sideband_model::inventory::BootSpan;
use sideband_model::platform::GpioRole::{self, *};
use tokio::time::Interval;

use crate::power::{self, Turn};
use crate::{Shared, every, leds};

/// Polled, since many expanders have no interrupt line. No press is shorter, and no bounce is longer.
const FAST: Duration = Duration::from_millis(50);
const SLOW: Duration = Duration::from_millis(500);

struct Line<'a> {
    shared: &'a Shared,
    role: GpioRole,
    ticks: Interval,
    level: Option<bool>,
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let has_host = shared.wiring.sku.power.is_some();
    let of_host =
        [PowerGood, PostComplete, PowerButton, ResetButton, NmiButton].into_iter().filter(|_| has_host);
    let roles = of_host.chain([IdentifyButton, Intrusion]).filter(|role| shared.wiring.has(*role));
    let lines = roles.map(|role| {
        let period = if matches!(role, PostComplete | Intrusion) { SLOW } else { FAST };
        Line { shared: &shared, role, ticks: every(period), level: None }.follow()
    });
    join_all(Vec::from_iter(lines)).await;
}

impl Line<'_> {
    /// Gives the level before. `None` is a line that cannot be read.
    async fn change(&mut self) -> Option<bool> {
        loop {
            self.ticks.tick().await;
            let role = self.role;
            let level = self.shared.wiring.read(move |wiring| wiring.sense(role)).await.ok();
            if level != self.level {
                return std::mem::replace(&mut self.level, level);
            }
            if level.is_none() {
                self.ticks.reset_after(SLOW);
            }
        }
    }

    async fn follow(mut self) {
        let shared = self.shared;
        loop {
            let before = self.change().await;
            // A button that is down at the start is stuck, or not wired.
            let (level, rose) = (self.level, (before, self.level) == (Some(false), Some(true)));
            match self.role {
                PowerGood => power::observe(shared, level),
                PostComplete => post(shared, level, rose).await,
                Intrusion => {
                    shared.inventory.update_board(|board| board.is_open = level);
                    if let Some(is_open) = level.filter(|is_open| *is_open || before.is_some()) {
                        shared.raise_for_system(BoardEvent::Opened(is_open));
                    }
                }
                _ if rose => {
                    if let Err(refusal) = self.pressed().await {
                        tracing::warn!("the press of {:?} had no effect: {refusal}", self.role);
                    }
                }
                _ => {}
            }
        }
    }

    async fn pressed(&mut self) -> Result<(), BoardRefusal> {
        let shared = self.shared;
        let is_on = shared.inventory.board().is_host_on() == Some(true);
        let is_pulsed = shared.wiring.sku.power.as_ref().is_some_and(|power| power.pulse_ms.is_some());
        match self.role {
            // Passed on for as long as it is down, since the host tells a short press from a long one.
            PowerButton if is_pulsed => Turn::take(shared)?.hold(PowerControl, self.change()).await,
            PowerButton => {
                power::act(shared, if is_on { PowerAction::ForceOff } else { PowerAction::On }).await
            }
            ResetButton if is_on => power::act(shared, PowerAction::ForceRestart).await,
            NmiButton => power::act(shared, PowerAction::Nmi).await,
            IdentifyButton => leds::identify(shared, |is_on| !is_on),
            _ => Ok(()),
        }
    }
}

async fn post(shared: &Shared, is_complete: Option<bool>, has_just_finished: bool) {
    // A line that is active low also reads as active once the host has no power.
    if has_just_finished
        && shared.settings.get().boot.span == BootSpan::Once
        && power::is_still_on(shared).await
    {
        shared.settings.note(|settings| settings.boot.span = BootSpan::Never).await;
        shared.publish_settings();
    }
    shared.inventory.update_board(|board| {
        board.host.iter_mut().for_each(|host| host.post_complete = is_complete);
    });
}
