//! The board's own programs, when they never end.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use sideband_host::driver::{Bank, Drivers, Program, System};
use sideband_host::linux::LinuxSystem;
use sideband_model::board::BoardAction;
use sideband_model::inventory::FirmwareKind::PowerIc;
use sideband_model::network::{HostName, NetworkChange, NetworkSettings, NetworkStatus};
use sideband_model::platform::BoardEeprom;

use crate::firmware::update;
use crate::rig::{Rig, Setup, wait};

/// The simulated system, with a real `sleep` for each program. A millisecond stands for ten seconds of its limit.
struct Hanging(Arc<dyn System>);

impl System for Hanging {
    fn run(&self, program: &Program) -> io::Result<()> {
        let linux = LinuxSystem { share: "".into(), run: "".into(), network_program: None };
        let words = vec!["sleep".into(), "600".into()];
        linux.run(&Program { words, environment: Vec::new(), limit: program.limit / 10_000 })
    }

    /// This limit is the driver's own, and is tested with it.
    fn configure_network(&self, _: &NetworkSettings) -> io::Result<()> {
        self.run(&Program { words: Vec::new(), environment: Vec::new(), limit: Duration::ZERO })
    }

    fn hook(&self, name: &str) -> String {
        self.0.hook(name)
    }

    fn publish_system_id(&self, id: &str) -> io::Result<()> {
        self.0.publish_system_id(id)
    }

    fn store_chassis_id(&self, eeprom: &BoardEeprom, id: &str) -> io::Result<()> {
        self.0.store_chassis_id(eeprom, id)
    }

    fn take_first_start(&self) -> bool {
        self.0.take_first_start()
    }

    fn running_bank(&self) -> Option<Bank> {
        self.0.running_bank()
    }

    fn update_key(&self) -> io::Result<Vec<u8>> {
        self.0.update_key()
    }

    fn network(&self) -> io::Result<NetworkStatus> {
        self.0.network()
    }

    fn can_configure_network(&self) -> bool {
        true
    }
}

async fn hanging(setup: Setup) -> Rig {
    let mut rig = setup.start().await;
    rig.stop_daemon().await;
    let drivers = rig.baseboard.boot();
    rig.start_daemon(Drivers { system: Arc::new(Hanging(drivers.system.clone())), ..drivers });
    wait(3.0).await;
    rig
}

#[tokio::test(start_paused = true)]
async fn a_hook_is_killed_after_30_seconds_and_an_event_tells_of_it_or_of_the_network_program() {
    let rig = hanging(Setup { chassis_id: Some("2OU2N-ARM"), ..Setup::without_slots("arm-node") }).await;
    assert_eq!(rig.events("the hook failed: sleep was stopped after 3ms"), 1);
    let host_name = HostName::try_from("node7".to_owned()).ok();
    rig.act(BoardAction::Network(NetworkChange { host_name, ..Default::default() })).await.unwrap();
    rig.until(2.0, |rig| rig.events("the network's settings: sleep was stopped") == 1).await;
}

#[tokio::test(start_paused = true)]
async fn a_power_ics_command_is_killed_after_10_minutes_and_the_update_fails() {
    let mut setup = Setup::without_slots("arm-node");
    setup.platform.hardware.power_ic.as_mut().unwrap().update_command = vec!["vr-tool".into()];
    let refusal = update(&hanging(setup).await, PowerIc, b"x").await.unwrap_err();
    assert_eq!(refusal.to_string(), "sleep was stopped after 60ms");
}
