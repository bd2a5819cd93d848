//! Updating the board's own firmware: the BIOS, a power IC and the BMC itself. One at a time.

mod bios;
mod bmc;
pub mod environment;
mod power_ic;
mod release;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use sideband_model::board::BoardRefusal;
use sideband_model::inventory::{BoardFirmware, FirmwareKind};
use sideband_model::platform::GpioRole;

use crate::driver::Flash;
use crate::{Service, Shared};

pub(crate) fn describe(shared: &Shared) {
    let (hardware, wiring) = (&shared.platform.hardware, &shared.wiring);
    let entry = |kind, is_updateable| BoardFirmware {
        kind,
        version: None,
        pending: None,
        is_updateable,
        is_damaged: false,
        progress: None,
    };
    let version = Some(shared.platform.firmware_version.clone());
    let bmc = BoardFirmware { version, ..entry(FirmwareKind::Bmc, bmc::banks(shared).is_some()) };
    let bios = hardware.bios_update.as_ref().filter(|_| wiring.has(GpioRole::BiosSpiSelect)).map(|_| {
        BoardFirmware { is_damaged: shared.settings.get().bios_is_damaged, ..entry(FirmwareKind::Bios, true) }
    });
    let power_ic = hardware.power_ic.as_ref().filter(|_| wiring.runs(Service::PowerIc));
    let power_ic = power_ic.map(|part| entry(FirmwareKind::PowerIc, !part.update_command.is_empty()));
    shared
        .inventory
        .update_board(|board| board.firmware = [bmc].into_iter().chain(bios).chain(power_ic).collect());
}

pub(crate) async fn run(shared: Arc<Shared>) {
    tokio::join!(bmc::settle(&shared), power_ic::follow(&shared));
}

pub(crate) async fn write(shared: &Shared, kind: FirmwareKind, file: PathBuf) -> Result<(), BoardRefusal> {
    if !shared.inventory.board().firmware(kind).is_some_and(|firmware| firmware.is_updateable) {
        return Err(BoardRefusal::Unsupported);
    }
    let _turn =
        shared.updating.try_lock().map_err(|_| BoardRefusal::NotNow("another update is under way".into()))?;
    report(shared, kind, |firmware| firmware.progress = Some(0));
    let done = match kind {
        FirmwareKind::Bmc => bmc::write(shared, file).await,
        FirmwareKind::Bios => bios::write(shared, file).await,
        FirmwareKind::PowerIc => power_ic::write(shared, file).await,
    };
    report(shared, kind, |firmware| firmware.progress = None);
    done
}

fn report(shared: &Shared, kind: FirmwareKind, change: impl FnOnce(&mut BoardFirmware)) {
    shared
        .inventory
        .update_board(|board| _ = board.firmware.iter_mut().find(|it| it.kind == kind).map(change));
}

/// A stretch of a file.
#[derive(Clone)]
struct Image {
    file: Arc<std::fs::File>,
    start: u64,
    size: u64,
}

impl Image {
    fn read(&self, offset: u64, most: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(most.min(self.size - offset)).map_err(io::Error::other)?];
        std::os::unix::fs::FileExt::read_exact_at(&*self.file, &mut bytes, self.start + offset)?;
        Ok(bytes)
    }
}

/// Writes the blocks that differ, then reads everything back. `progress` gets a share from 0 to 1.
async fn burn(
    shared: &Shared,
    flash: &Arc<dyn Flash>,
    image: &Image,
    progress: impl Fn(f64),
) -> io::Result<()> {
    let block = flash.erase_block().max(1);
    // A second pass also finds a chip whose addresses wrap around.
    for (is_checking, start, share) in [(false, 0.0, 0.8), (true, 0.8, 0.2)] {
        for offset in (0..image.size).step_by(block as usize) {
            let (flash, source) = (flash.clone(), image.clone());
            let step = shared.wiring.write(move |_| {
                let wanted = source.read(offset, block.into())?;
                let mut found = vec![0; wanted.len()];
                flash.read(offset, &mut found)?;
                match (found == wanted, is_checking) {
                    (true, _) => Ok(()),
                    (false, true) => {
                        Err(io::Error::other(format!("the block at {offset:#x} reads back wrong")))
                    }
                    (false, false) => flash.erase(offset, block).and_then(|()| flash.write(offset, &wanted)),
                }
            });
            step.await?;
            progress(start + share * offset as f64 / image.size as f64);
            tokio::task::yield_now().await;
        }
    }
    Ok(())
}
