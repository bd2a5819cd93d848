//! Lines that behave as real ones do: an expander loses a transfer, and a host with no power pulls its outputs low.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use sideband_host::driver::{Circuits, Drivers, Flash, Input};
use sideband_model::board::{BoardAction, PowerAction, SettingsChange};
use sideband_model::inventory::{BootSpan, FirmwareKind};
use sideband_model::platform::{Fan, Gpio, GpioRole, Part};

use crate::firmware::{bios, update};
use crate::rig::{Rig, Setup, wait};

struct Lossy {
    board: Arc<dyn Circuits>,
    post_complete: Gpio,
    power_good: Gpio,
    releases_to_lose: AtomicU32,
}

impl Circuits for Lossy {
    fn may_block(&self) -> bool {
        false
    }

    fn read_line(&self, line: &Gpio) -> io::Result<bool> {
        let is_pulled_low = *line == self.post_complete && !self.board.read_line(&self.power_good)?;
        Ok(is_pulled_low || self.board.read_line(line)?)
    }

    fn drive_line(&self, line: &Gpio, is_active: bool) -> io::Result<()> {
        if !is_active && self.releases_to_lose.load(Ordering::Relaxed) > 0 {
            self.releases_to_lose.fetch_sub(1, Ordering::Relaxed);
            return Err(io::ErrorKind::TimedOut.into());
        }
        self.board.drive_line(line, is_active)
    }

    fn read_input(&self, part: &Part, input: Input, channel: u32) -> io::Result<f64> {
        self.board.read_input(part, input, channel)
    }

    fn set_duty(&self, fan: &Fan, percent: u8) -> io::Result<()> {
        self.board.set_duty(fan, percent)
    }

    fn set_led(&self, name: &str, is_lit: bool) -> io::Result<()> {
        self.board.set_led(name, is_lit)
    }

    fn flash(&self, label: &str) -> io::Result<Arc<dyn Flash>> {
        self.board.flash(label)
    }
}

async fn start() -> (Rig, Arc<Lossy>) {
    let setup = Setup::without_slots("arm-node");
    let [post_complete, power_good] = [GpioRole::PostComplete, GpioRole::PowerGood]
        .map(|role| setup.platform.default_sku.gpios[&role].clone());
    let mut rig = setup.start().await;
    rig.stop_daemon().await;
    let drivers = rig.baseboard.drivers();
    let lossy =
        Arc::new(Lossy { board: drivers.circuits, post_complete, power_good, releases_to_lose: 0.into() });
    rig.start_daemon(Drivers { circuits: lossy.clone(), ..drivers });
    wait(1.0).await;
    (rig, lossy)
}

#[tokio::test(start_paused = true)]
async fn a_lost_transfer_leaves_neither_the_reset_held_nor_the_flash_taken() {
    let (rig, lossy) = start().await;
    lossy.releases_to_lose.store(3, Ordering::Relaxed);
    rig.power(PowerAction::ForceRestart).await.unwrap();
    rig.power(PowerAction::ForceOff).await.unwrap();
    lossy.releases_to_lose.store(3, Ordering::Relaxed);
    update(&rig, FirmwareKind::Bios, &bios()).await.unwrap();
    let outputs = rig.baseboard.seen().outputs;
    assert_eq!([outputs[&GpioRole::ResetControl], outputs[&GpioRole::BiosSpiSelect]], [false; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_host_that_loses_power_during_post_has_not_used_its_boot_override() {
    let (rig, _) = start().await;
    rig.power(PowerAction::ForceRestart).await.unwrap();
    wait(1.0).await;
    let once = SettingsChange { boot_span: Some(BootSpan::Once), ..Default::default() };
    rig.act(BoardAction::Set(once)).await.unwrap();
    rig.hardware.set_device_power(false).unwrap();
    wait(2.0).await;
    assert_eq!(rig.board().host.as_ref().unwrap().boot.span, BootSpan::Once);
}
