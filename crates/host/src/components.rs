//! Which sockets and bays are filled, and with what.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sideband_model::board::BoardEvent;
use sideband_model::inventory::{Asset, ComponentReport};
use sideband_model::platform::{Component, FruSource};
use tokio::time::Instant;

use crate::eeprom::{self, FruError};
use crate::{Shared, every};

const PERIOD: Duration = Duration::from_secs(1);
/// For a FRU that stands for presence, or that has not answered.
const FRU_PERIOD: Duration = Duration::from_secs(10);

pub(crate) fn describe(shared: &Shared) {
    let reports = shared.wiring.sku.components.iter().map(|component| ComponentReport {
        name: component.name.clone(),
        kind: component.kind,
        raid_controller: component.raid_controller,
        is_present: (component.presence.is_none() && component.fru.is_none()).then_some(true),
        asset: None,
    });
    shared.inventory.update_board(|board| board.components = reports.collect());
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let all = shared.wiring.sku.components.iter().enumerate();
    let watched = all.filter(|(_, component)| component.presence.is_some() || component.fru.is_some());
    join_all(watched.map(|(index, component)| follow(&shared, index, component))).await;
}

async fn follow(shared: &Shared, index: usize, component: &Component) {
    let (mut ticks, mut fru_due) = (every(PERIOD), Instant::now());
    let (mut known, mut shown) = (None, (None, None));
    loop {
        let now = ticks.tick().await;
        let (mut is_present, mut asset) = shown.clone();
        if let Some(line) = component.presence.clone() {
            is_present = shared.wiring.read(move |it| it.drivers.circuits.read_line(&line)).await.ok();
            if is_present == Some(false) {
                (asset, fru_due) = (None, now);
            }
        }
        let is_wanted = component.presence.is_none() || (is_present == Some(true) && asset.is_none());
        if let Some(source) = component.fru.as_ref().filter(|_| is_wanted && now >= fru_due) {
            let answers;
            (answers, asset) = read_fru(shared, source).await;
            fru_due = now + FRU_PERIOD;
            is_present = Some(answers || component.presence.is_some());
        }
        if let Some(is_present) = is_present
            && known.replace(is_present) == Some(!is_present)
        {
            shared.raise(&component.name, BoardEvent::Fitted(is_present));
        }
        if (is_present, &asset) != (shown.0, &shown.1) {
            shown = (is_present, asset);
            shared.inventory.update_board(|board| {
                if let Some(report) = board.components.get_mut(index) {
                    (report.is_present, report.asset) = shown.clone();
                }
            });
        }
    }
}

/// Also says whether anything answers. A blank EEPROM does.
async fn read_fru(shared: &Shared, source: &FruSource) -> (bool, Option<Asset>) {
    match shared.wiring.drivers.fru.read(source).await {
        Ok(decoded) => (true, Some(eeprom::asset(&decoded))),
        Err(error) => (matches!(error, FruError::NotFru { .. }), None),
    }
}
