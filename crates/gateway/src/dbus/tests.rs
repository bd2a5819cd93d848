use std::collections::BTreeSet;
use std::time::Duration;

use sideband_model::inventory::{Health, Inventory, ModuleState, Sensor};
use tokio::time::Instant;

use super::interface::{Interface, Value};
use super::objects::Unit;
use super::tree::{Change, READINGS_A_ROUND, Signal, Tree};
use crate::samples::{self, SLOT};

mod on_a_bus;

const TEMPERATURES: &str = "/xyz/openbmc_project/sensors/temperature";

struct Rig {
    inventory: Inventory,
    tree: Tree,
    now: Instant,
}

impl Rig {
    /// Every sensor reads 40, and has its warning at 85.
    fn new(ids: impl IntoIterator<Item = impl ToString>) -> Self {
        let inventory = samples::one_slot();
        let unit = Unit { system: "UBB".into(), system_id: None, chassis_id: None, is_guest: false };
        let mut rig = Self { tree: Tree::new(unit, inventory.clone()), inventory, now: Instant::now() };
        rig.discover(ids);
        rig.round();
        rig
    }

    fn discover(&self, ids: impl IntoIterator<Item = impl ToString>) {
        samples::discover(&self.inventory, ids);
        self.read(40.0);
    }

    fn each(&self, act: impl Fn(&Sensor)) {
        self.inventory.topology().modules[0].sensors.iter().for_each(act);
    }

    fn read(&self, value: f64) {
        self.each(|sensor| sensor.record(value, self.now));
    }

    fn round(&mut self) -> Vec<Signal> {
        self.tree.catch_up(self.now)
    }

    /// The next round's signals about sensors, in short.
    fn heard(&mut self) -> Vec<String> {
        let show = |(name, value): &(&str, Value)| match value {
            Value::Double(bits) => format!("{name}={}", f64::from_bits(*bits)),
            Value::Bool(value) => format!("{name}={value}"),
            other => format!("{name}={other:?}"),
        };
        let signals = self.round().into_iter().filter(|(path, _)| path.starts_with(TEMPERATURES));
        Vec::from_iter(signals.map(|(path, change)| match change {
            Change::Properties(Interface { properties, .. }) => {
                Vec::from_iter(properties.0.iter().map(show)).join(" ")
            }
            Change::Crossed { member, value, .. } => format!("{member}({value})"),
            Change::Added(_) => path.replace(TEMPERATURES, "added "),
            Change::Removed(_) => path.replace(TEMPERATURES, "removed "),
        }))
    }
}

#[test]
fn only_a_change_is_signalled() {
    let mut rig = Rig::new(["Temp"]);
    rig.read(40.0);
    rig.inventory.update(SLOT, |module| module.cause = Some("not published".into()));
    assert_eq!(rig.round(), []);
    rig.read(41.0);
    rig.read(42.0);
    assert_eq!(rig.heard(), ["Value=42"]);
}

#[test]
fn readings_beyond_the_bound_take_turns() {
    let mut rig = Rig::new(0..4 * READINGS_A_ROUND);
    let mut heard = BTreeSet::new();
    for value in [41.0, 42.0, 43.0, 44.0] {
        rig.read(value);
        let signals = rig.round();
        assert_eq!(signals.len(), READINGS_A_ROUND);
        heard.extend(signals.into_iter().map(|(path, _)| path));
    }
    assert_eq!(heard.len(), 4 * READINGS_A_ROUND);
}

#[test]
fn an_alarm_never_waits_its_turn() {
    let mut rig = Rig::new(0..4 * READINGS_A_ROUND);
    rig.read(90.0);
    let raised = rig.heard().into_iter().filter(|it| it == "WarningHighAlarmAsserted(90)");
    assert_eq!(raised.count(), 4 * READINGS_A_ROUND);
}

#[test]
fn an_alarm_follows_the_hysteresis() {
    let mut rig = Rig::new(["Temp"]);
    rig.read(85.0);
    let raised = ["Value=85", "WarningAlarmHigh=true WarningAlarmLow=false", "WarningHighAlarmAsserted(85)"];
    assert_eq!(rig.heard(), raised);
    rig.each(|sensor| sensor.hold_health(Health::Warning));
    rig.read(84.0);
    assert_eq!(rig.heard(), ["Value=84"]);
    rig.each(|sensor| sensor.hold_health(Health::Ok));
    assert_eq!(
        rig.heard(),
        ["WarningAlarmHigh=false WarningAlarmLow=false", "WarningHighAlarmDeasserted(84)"]
    );
}

#[test]
fn a_stale_reading_is_a_fault_and_keeps_its_alarm_until_the_power_is_off() {
    let mut rig = Rig::new(["Temp"]);
    rig.read(90.0);
    rig.round();
    rig.now += Duration::from_secs(4);
    assert_eq!(rig.heard(), ["Value=NaN", "Available=false", "Functional=false"]);
    assert_eq!(rig.round(), []);
    rig.inventory.update(SLOT, |module| module.state = ModuleState::PoweredOff);
    let cleared = [
        "Functional=true",
        "WarningAlarmHigh=false WarningAlarmLow=false",
        "WarningHighAlarmDeasserted(NaN)",
    ];
    assert_eq!(rig.heard(), cleared);
}

/// phosphor-pid-control restarts every loop when a sensor is added or removed.
#[test]
fn rediscovery_adds_and_removes_only_what_differs() {
    let mut rig = Rig::new(["Kept", "Old"]);
    rig.discover(["New", "Kept"]);
    assert_eq!(rig.heard(), ["added /OAM_0_New", "removed /OAM_0_Old"]);
}

#[test]
fn a_devices_text_makes_valid_and_distinct_paths_and_strings() {
    let rig = Rig::new(["a-b", "a_b", "a_b_2"]);
    let names = Vec::from_iter(rig.tree.below(TEMPERATURES).map(|(path, _)| path.replace(TEMPERATURES, "")));
    assert_eq!(names, ["/OAM_0_a_b", "/OAM_0_a_b_2", "/OAM_0_a_b_2_2"]);
    assert_eq!(Value::text("a\0b"), Value::word("a\u{fffd}b"));
}
