//! Saying which SKU this board is, running its hook, and reading its FRU.

use std::time::Duration;

use sideband_model::board::{BoardEvent, BoardRefusal};
use sideband_model::inventory::Asset;
use sideband_model::platform::{Region, is_chassis_id};

use crate::Shared;
use crate::claim::Wiring;
use crate::driver::Program;
use crate::eeprom::{self, Eeproms};
use crate::identity::Identity;

const HOOK_LIMIT: Duration = Duration::from_secs(30);

pub(crate) async fn announce(shared: &Shared, identity: &Identity) {
    let (wiring, sku) = (&shared.wiring, &shared.wiring.sku);
    shared.inventory.update_board(|board| board.chassis_id.clone_from(&identity.chassis_id));
    let has_skus = shared.platform.skus().any(|sku| sku.chassis_id.is_some());
    if has_skus && (identity.chassis_id.is_none() || identity.chassis_id != sku.chassis_id) {
        shared.raise_for_system(BoardEvent::UnknownChassisId(identity.chassis_id.clone()));
    }
    let trouble = |what: String| shared.raise_for_system(BoardEvent::Trouble(what));
    if sku.enclosure.is_some() && wiring.position.is_none() {
        trouble("the node's position cannot be read, so it leaves the shared fans alone".into());
    }
    let Some(id) = sku.chassis_id.clone() else { return };
    let published = id.clone();
    if let Err(error) = wiring.read(move |it| it.drivers.system.publish_system_id(&published)).await {
        trouble(format!("SystemId cannot be published: {error}"));
    }
    let Some(hook) = &sku.hook else { return };
    let position = wiring.position.map(|position| ("SIDEBAND_NODE_POSITION", position.to_string()));
    let program = Program {
        words: vec![wiring.drivers.system.hook(hook)],
        environment: [("SIDEBAND_SYSTEM_ID", id)].into_iter().chain(position).collect(),
        limit: HOOK_LIMIT,
    };
    if let Err(error) = wiring.read(move |it| it.drivers.system.run(&program)).await {
        trouble(format!("the hook failed: {error}"));
    }
}

/// The serial number that the assembly line wrote comes before the FRU's.
pub(crate) async fn read_fru(shared: &Shared, identity: &Identity) {
    let mut asset = None;
    if let Some((layout, region)) =
        shared.platform.hardware.eeprom.as_ref().and_then(|it| Some((it, it.fru?)))
    {
        let read = Eeproms::new(shared.wiring.drivers.i2c.clone()).read_region(layout, region).await;
        asset = read.inspect_err(|error| tracing::info!("the board has no FRU: {error}")).ok();
    }
    let mut asset = asset.as_ref().map(eeprom::asset);
    if let Some(serial) = &identity.serial_number {
        asset.get_or_insert_with(Asset::default).serial_number = Some(serial.clone());
    }
    shared.inventory.update_board(|board| board.asset = asset);
}

/// A board with SKUs takes only their IDs, since a slip would start it with the wrong fans and sensors.
pub(crate) async fn store_chassis_id(shared: &Shared, id: String) -> Result<(), BoardRefusal> {
    let platform = &shared.platform;
    let is_known = platform.sku(&id).is_some() || platform.skus().all(|sku| sku.chassis_id.is_none());
    let has_room = |region: Region| id.len() <= region.length as usize;
    let layout = platform.hardware.eeprom.clone().filter(|layout| layout.chassis_id.is_some_and(has_room));
    let layout = layout.filter(|_| is_known && is_chassis_id(&id)).ok_or(BoardRefusal::Unsupported)?;
    let store = move |wiring: &Wiring| wiring.drivers.system.store_chassis_id(&layout, &id).map(|()| id);
    let id = shared.wiring.write(store).await.map_err(crate::failed)?;
    shared.inventory.update_board(|board| board.chassis_id = Some(id));
    Ok(())
}
