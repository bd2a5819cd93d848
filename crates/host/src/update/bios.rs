//! Writing the host's flash, through the mux that lends it to the BMC.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use sideband_model::board::BoardRefusal;
use sideband_model::inventory::FirmwareKind::Bios;
use sideband_model::platform::{BiosUpdate, GpioRole};

use super::{Image, burn, report};
use crate::driver::Flash;
use crate::power::Turn;
use crate::{Shared, failed};

pub(super) async fn write(shared: &Shared, path: PathBuf) -> Result<(), BoardRefusal> {
    let bios = shared.platform.hardware.bios_update.as_ref().ok_or(BoardRefusal::Unsupported)?;
    let file = File::open(path).map_err(failed)?;
    let image = Image { size: file.metadata().map_err(failed)?.len(), start: 0, file: Arc::new(file) };
    // Where the kernel knows the chip already, a wrong image costs the host no power.
    if let Err(wrong @ BoardRefusal::WrongImage(_)) = open(shared, bios, &image).await {
        return Err(wrong);
    }
    // Held to the end, so that the host cannot start without its flash.
    let turn = match Turn::take(shared) {
        Err(BoardRefusal::Unsupported) if bios.force_host_off => {
            return Err(failed("the host must be off, and this BMC does not switch it"));
        }
        Err(BoardRefusal::Unsupported) => None,
        turn => Some(turn?),
    };
    let mut stopped = None;
    if let Some(turn) = turn.as_ref().filter(|_| bios.force_host_off)
        && turn.is_on()?
    {
        turn.force_off().await?;
        stopped = Some(turn);
    }
    let written = borrow_and_write(shared, bios, &image).await;
    let returned = shared.wiring.release(GpioRole::BiosSpiSelect).await;
    returned.map_err(|error| failed(format!("the flash cannot be given back to the host: {error}")))?;
    if let Some(turn) = stopped.filter(|_| !shared.settings.get().bios_is_damaged) {
        // The update is not undone by this failing, which raises its own event.
        let _ = turn.switch_on().await;
    }
    written
}

async fn borrow_and_write(shared: &Shared, bios: &BiosUpdate, image: &Image) -> Result<(), BoardRefusal> {
    shared.wiring.drive(GpioRole::BiosSpiSelect, true).await.map_err(failed)?;
    let flash = open(shared, bios, image).await?;
    shared.settings.change(|settings| settings.bios_is_damaged = true).await?;
    report(shared, Bios, |firmware| firmware.is_damaged = true);
    let progress = |share: f64| report(shared, Bios, |it| it.progress = Some((share * 100.0) as u8));
    burn(shared, &flash, image, progress).await.map_err(failed)?;
    shared.settings.note(|settings| settings.bios_is_damaged = false).await;
    report(shared, Bios, |firmware| firmware.is_damaged = false);
    Ok(())
}

async fn open(shared: &Shared, bios: &BiosUpdate, image: &Image) -> Result<Arc<dyn Flash>, BoardRefusal> {
    let label = bios.flash.clone();
    let flash =
        shared.wiring.read(move |wiring| wiring.drivers.circuits.flash(&label)).await.map_err(failed)?;
    match (image.size, flash.size()) {
        (size, room) if size == room => Ok(flash),
        (size, room) => Err(BoardRefusal::WrongImage(format!(
            "a BIOS image is the whole chip of {room} bytes, and this has {size}"
        ))),
    }
}
