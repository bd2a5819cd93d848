//! The BMC's own network settings: kept here, and applied by the system's own tools.

use std::sync::Arc;
use std::time::Duration;

use sideband_model::board::{BoardEvent, BoardRefusal};
use sideband_model::inventory::NetworkReport;
use sideband_model::network::{NetworkChange, NetworkSettings};
use tokio::time::{sleep, timeout};

use crate::{Service, Shared};

const PERIOD: Duration = Duration::from_secs(5);
/// For the answer to leave, before the address that it comes from goes.
const APPLY_DELAY: Duration = Duration::from_secs(1);

fn settings(shared: &Shared) -> Option<NetworkSettings> {
    let is_ours =
        shared.wiring.runs(Service::Network) && shared.wiring.drivers.system.can_configure_network();
    is_ours.then(|| shared.settings.get().network.unwrap_or_default())
}

pub(crate) fn describe(shared: &Shared) {
    let report = shared.wiring.drivers.system.network().ok();
    let report = report.map(|status| NetworkReport { status, settings: settings(shared) });
    shared.inventory.update_board(|board| board.network = report);
}

pub(crate) async fn change(shared: &Shared, change: NetworkChange) -> Result<(), BoardRefusal> {
    settings(shared).ok_or(BoardRefusal::Unsupported)?;
    shared.settings.change(|settings| settings.network.get_or_insert_default().apply(change)).await?;
    let settings = settings(shared);
    shared.inventory.update_board(|board| _ = board.network.as_mut().map(|it| it.settings = settings));
    Ok(())
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let (mut kept, mut applied) = (shared.settings.watch(), None);
    loop {
        let wanted = kept.borrow_and_update().network.clone().filter(|_| settings(&shared).is_some());
        if let Some(wanted) = wanted.filter(|wanted| applied.as_ref() != Some(wanted)) {
            applied = Some(wanted.clone());
            if let Err(error) =
                shared.wiring.read(move |it| it.drivers.system.configure_network(&wanted)).await
            {
                shared.raise_for_system(BoardEvent::Trouble(format!("the network's settings: {error}")));
            }
        }
        if let Ok(status) = shared.wiring.read(|wiring| wiring.drivers.system.network()).await {
            let report = Some(NetworkReport { status, settings: settings(&shared) });
            if shared.inventory.board().network != report {
                shared.inventory.update_board(|board| board.network = report);
            }
        }
        if timeout(PERIOD, kept.changed()).await.is_ok() {
            sleep(APPLY_DELAY).await;
        }
    }
}
