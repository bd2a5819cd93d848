//! The BMC's two images. An update goes to the one that is not running, which U-Boot then boots once.
//! Only a daemon that has come up from it makes that choice last.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use sideband_model::board::{BoardEvent, BoardRefusal};
use sideband_model::inventory::FirmwareKind::Bmc;
use sideband_model::platform::BootEnvironment;

use super::environment::{BANK, Environment, PARTITION, TRIAL};
use super::release::{self, Release};
use super::{burn, report};
use crate::driver::Bank;
use crate::settings::Staged;
use crate::{Service, Shared, failed};

/// How long a new image must have run.
const PROBATION: Duration = Duration::from_secs(15);

/// The running bank, if there is another to write.
pub(super) fn banks(shared: &Shared) -> Option<(Bank, BootEnvironment)> {
    let flash = shared.platform.hardware.flash.as_ref().filter(|flash| flash.dual_image)?;
    let running =
        shared.wiring.drivers.system.running_bank().filter(|_| shared.wiring.runs(Service::BmcUpdate));
    running.zip(flash.environment)
}

/// The bank that is known to work, and any that waits for its trial.
async fn choice(shared: &Shared, layout: BootEnvironment) -> io::Result<(Bank, Option<Bank>)> {
    let read =
        shared.wiring.read(move |it| Environment::read(&*it.drivers.circuits.flash(PARTITION)?, layout));
    let environment = read.await?;
    let bank = |name| environment.get(name).and_then(Bank::named);
    Ok((bank(BANK).unwrap_or(Bank::A), bank(TRIAL)))
}

async fn choose(shared: &Shared, layout: BootEnvironment, good: Bank, trial: Option<Bank>) -> io::Result<()> {
    if choice(shared, layout).await? == (good, trial) {
        return Ok(());
    }
    let save = shared.wiring.write(move |wiring| {
        let flash = wiring.drivers.circuits.flash(PARTITION)?;
        let mut environment = Environment::read(&*flash, layout)?;
        environment.set(BANK, Some(good.name()));
        environment.set(TRIAL, trial.map(Bank::name));
        environment.save(&*flash)
    });
    save.await
}

/// Finds out what became of the last update.
pub(super) async fn settle(shared: &Shared) {
    let Some((running, layout)) = banks(shared) else { return };
    let _turn = shared.updating.lock().await;
    let settled = async {
        let ((good, trial), staged) = (choice(shared, layout).await?, shared.settings.get().staged);
        if let Some(staged) = staged.as_ref().filter(|it| it.bank != running && trial == Some(it.bank)) {
            report(shared, Bmc, |firmware| firmware.pending = Some(staged.version.clone()));
            return Ok(());
        }
        if good != running {
            tokio::time::sleep(PROBATION).await;
            choose(shared, layout, running, None).await?;
            shared.raise(Bmc.id(), BoardEvent::ImageKept(shared.platform.firmware_version.clone()));
        }
        if let Some(staged) = staged.filter(|staged| staged.bank != running) {
            shared.raise(Bmc.id(), BoardEvent::FellBack(staged.version));
        }
        shared.settings.note(|settings| settings.staged = None).await;
        io::Result::Ok(())
    };
    if let Err(error) = settled.await {
        shared.raise(Bmc.id(), BoardEvent::Trouble(format!("the choice of image: {error}")));
    }
}

pub(super) async fn write(shared: &Shared, path: PathBuf) -> Result<(), BoardRefusal> {
    let (running, layout) = banks(shared).ok_or(BoardRefusal::Unsupported)?;
    let (spare, machine) = (running.other(), shared.platform.hardware.machine.clone());
    let check = shared.wiring.read(move |wiring| {
        let no_key =
            |why: String| io::Error::other(format!("this image has no key to check an update with: {why}"));
        let key = wiring.drivers.system.update_key().map_err(|error| no_key(error.to_string()))?;
        let key =
            release::public_key(&key).ok_or_else(|| no_key("its file is not a public key in PEM".into()))?;
        let [kernel, rofs] =
            ["kernel", "rofs"].map(|part| wiring.drivers.circuits.flash(&spare.partition(part)));
        let (kernel, rofs) = (kernel?, rofs?);
        Ok(Release::open(File::open(path)?, key).and_then(|release| {
            let version = release.version_for(&machine)?;
            let kernel = (release.checked("image-kernel", kernel.size())?, kernel);
            Ok((version, [(release.checked("image-rofs", rofs.size())?, rofs), kernel]))
        }))
    });
    let (version, parts) = check.await.map_err(failed)?.map_err(BoardRefusal::WrongImage)?;

    // Nothing may lead U-Boot to the spare bank while it is half written.
    choose(shared, layout, running, None).await.map_err(failed)?;
    shared.settings.change(|settings| settings.staged = None).await?;
    report(shared, Bmc, |firmware| firmware.pending = None);
    let (total, mut done) = (parts.iter().map(|(image, _)| image.size).sum::<u64>() as f64, 0.0);
    for (image, flash) in &parts {
        let percent = |share: f64| ((done + share * image.size as f64) / total * 100.0) as u8;
        let progress = |share| report(shared, Bmc, |firmware| firmware.progress = Some(percent(share)));
        burn(shared, flash, image, progress).await.map_err(failed)?;
        done += image.size as f64;
    }
    choose(shared, layout, running, Some(spare)).await.map_err(failed)?;
    report(shared, Bmc, |firmware| firmware.pending = Some(version.clone()));
    shared.settings.note(|settings| settings.staged = Some(Staged { bank: spare, version })).await;
    Ok(())
}
