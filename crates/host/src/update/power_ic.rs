//! A regulator with firmware of its own. Only its vendor's program can write it.

use std::path::PathBuf;
use std::time::Duration;

use sideband_model::board::BoardRefusal;
use sideband_model::inventory::FirmwareKind::PowerIc;
use sideband_model::platform::I2cDevice;

use super::report;
use crate::driver::Program;
use crate::power::Turn;
use crate::{Shared, every, failed};

/// PMBus's command, which is an SMBus block read.
const MFR_REVISION: u8 = 0x9b;
const MAX_BLOCK: u8 = 32;
/// The part may have no power until the host has.
const RETRY: Duration = Duration::from_secs(30);
const PROGRAM_LIMIT: Duration = Duration::from_secs(600);

pub(super) async fn follow(shared: &Shared) {
    let mut ticks = every(RETRY);
    while let Some(part) = &shared.platform.hardware.power_ic {
        ticks.tick().await;
        let Some(firmware) = shared.inventory.board().firmware(PowerIc).cloned() else { return };
        // The vendor's program has the part to itself.
        if firmware.version.is_none() && firmware.progress.is_none() {
            read_version(shared, &part.device).await;
        }
    }
}

async fn read_version(shared: &Shared, device: &I2cDevice) {
    let (i2c, mut count) = (&shared.wiring.drivers.i2c, [0]);
    let mut version = None;
    if i2c.write_read(device, &[MFR_REVISION], &mut count).await.is_ok()
        && let [count @ 1..=MAX_BLOCK] = count
    {
        let mut block = vec![0; usize::from(count) + 1];
        let read = i2c.write_read(device, &[MFR_REVISION], &mut block).await;
        version = read.ok().and(block.get(1..)).map(|bytes| match str::from_utf8(bytes) {
            Ok(text) if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => text.trim().to_owned(),
            _ => hex::encode(bytes),
        });
    }
    report(shared, PowerIc, |firmware| firmware.version = version);
}

pub(super) async fn write(shared: &Shared, file: PathBuf) -> Result<(), BoardRefusal> {
    let part = shared.platform.hardware.power_ic.as_ref().ok_or(BoardRefusal::Unsupported)?;
    // A regulator that loses its power while it is written may never start again.
    let _turn = shared.wiring.sku.power.as_ref().map(|_| Turn::take(shared)).transpose()?;
    let file = std::path::absolute(file).map_err(failed)?.to_string_lossy().into_owned();
    let program = Program {
        words: part.update_command.iter().cloned().chain([file]).collect(),
        environment: vec![("SIDEBAND_I2C_DEVICE", part.device.to_string())],
        limit: PROGRAM_LIMIT,
    };
    let done = shared.wiring.read(move |wiring| wiring.drivers.system.run(&program)).await;
    read_version(shared, &part.device).await;
    done.map_err(failed)
}
