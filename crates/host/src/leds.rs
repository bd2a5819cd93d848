//! The LEDs. The daemon blinks them itself, so the heartbeat stops when it does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use sideband_model::board::BoardRefusal;
use sideband_model::inventory::Health;
use sideband_model::platform::LedRole;

use crate::{Shared, every};

const HALF_BLINK: Duration = Duration::from_millis(500);

pub(crate) fn describe(shared: &Shared) {
    let can_identify = shared.wiring.sku.leds.iter().any(|group| group.role == LedRole::Identify);
    shared.inventory.update_board(|board| board.is_identifying = can_identify.then_some(false));
}

pub(crate) fn identify(shared: &Shared, change: impl FnOnce(bool) -> bool) -> Result<(), BoardRefusal> {
    let is_on = change(shared.inventory.board().is_identifying.ok_or(BoardRefusal::Unsupported)?);
    shared.inventory.update_board(|board| board.is_identifying = Some(is_on));
    Ok(())
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let mut groups = Vec::from_iter(&shared.wiring.sku.leds);
    groups.sort_by_key(|group| group.role);
    let (mut ticks, mut phase) = (every(HALF_BLINK), false);
    // What each was last set to. `None` if that failed.
    let mut shown = BTreeMap::<String, Option<bool>>::new();
    while !groups.is_empty() {
        let now = ticks.tick().await;
        phase = !phase;
        let (board, topology) = (shared.inventory.board(), shared.inventory.topology());
        let is_active = |role| match role {
            LedRole::Identify => board.is_identifying == Some(true),
            LedRole::Fault => {
                let modules = topology.modules.iter().filter_map(|module| module.health_rollup(now));
                modules.chain(board.health(now)).any(|health| health == Health::Critical)
            }
            LedRole::Power => board.is_host_on() == Some(true),
            LedRole::Heartbeat => true,
        };
        let mut wanted = BTreeMap::<String, Option<bool>>::new();
        for group in &groups {
            let light = is_active(group.role).then_some(phase || !group.blink);
            for led in &group.leds {
                let first = wanted.entry(led.clone()).or_default();
                *first = first.or(light);
            }
        }
        for (led, light) in wanted {
            let (name, is_lit, before) = (led.clone(), light.unwrap_or(false), shown.get(&led).copied());
            if before != Some(Some(is_lit)) {
                let set = shared.wiring.write(move |it| it.drivers.circuits.set_led(&name, is_lit)).await;
                if let (Err(error), true) = (&set, before != Some(None)) {
                    tracing::warn!("the LED {led} cannot be set: {error}");
                }
                shown.insert(led, set.ok().map(|()| is_lit));
            }
        }
    }
}
