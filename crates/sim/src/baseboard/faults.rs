//! The faults of the board's own parts.

use std::collections::BTreeSet;
use std::sync::Mutex;

use sideband_model::platform::{GpioRole, SensorInput, Sku};

use crate::Fault::{self, Overheat, Pressed, Removed, Silent, Stall, WornFlash};
use crate::{SimError, lock};

pub(super) const HOST: &str = "host";
pub(super) const BIOS: &str = "bios";
/// The input lines that a person moves.
pub(super) const SWITCHES: [(GpioRole, &str); 6] = [
    (GpioRole::PowerButton, "power_button"),
    (GpioRole::ResetButton, "reset_button"),
    (GpioRole::NmiButton, "nmi_button"),
    (GpioRole::IdentifyButton, "identify_button"),
    (GpioRole::Intrusion, "intrusion"),
    (GpioRole::FactoryReset, "factory_reset"),
];

pub(crate) struct PartFaults {
    /// Each with the faults that it can have.
    parts: Vec<(String, &'static [Fault])>,
    active: Mutex<BTreeSet<(String, Fault)>>,
}

impl PartFaults {
    pub(crate) fn of(sku: &Sku) -> Self {
        let mut parts: Vec<(String, &[Fault])> = Vec::new();
        for sensor in &sku.sensors {
            let is_temperature = sensor.input == SensorInput::Temperature;
            parts.push((sensor.name.clone(), if is_temperature { &[Silent, Overheat] } else { &[Silent] }));
        }
        parts.extend(sku.fans.iter().map(|fan| (fan.name.clone(), &[Silent, Stall][..])));
        parts.extend(sku.components.iter().map(|part| (part.name.clone(), &[Removed][..])));
        parts.extend(sku.power.iter().map(|_| (HOST.into(), &[Silent][..])));
        parts
            .extend(sku.gpios.get(&GpioRole::BiosSpiSelect).map(|_| (BIOS.into(), &[Silent, WornFlash][..])));
        let switches = SWITCHES.iter().filter(|(role, _)| sku.gpios.contains_key(role));
        parts.extend(switches.map(|(_, name)| (name.to_string(), &[Pressed][..])));
        Self { parts, active: Mutex::default() }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().map(|(name, _)| name)
    }

    /// `None` if the board has no such part.
    pub(crate) fn check(&self, part: &str, fault: Fault) -> Option<Result<(), SimError>> {
        let (_, possible) = self.parts.iter().find(|(name, _)| name == part)?;
        let faults = || Vec::from_iter(possible.iter().map(|fault| fault.name())).join(", ");
        Some(
            possible
                .contains(&fault)
                .then_some(())
                .ok_or_else(|| SimError::NotForPart(part.into(), faults())),
        )
    }

    pub(crate) fn inject(&self, part: &str, fault: Fault) -> Option<Result<(), SimError>> {
        Some(self.check(part, fault)?.map(|()| _ = lock(&self.active).insert((part.into(), fault))))
    }

    /// Says whether the board has such a part.
    pub(crate) fn clear(&self, part: &str, only: Option<Fault>) -> bool {
        lock(&self.active).retain(|(name, fault)| name != part || only.is_some_and(|only| only != *fault));
        self.names().any(|name| name == part)
    }

    pub(super) fn has(&self, part: &str, fault: Fault) -> bool {
        lock(&self.active).iter().any(|(name, active)| name == part && *active == fault)
    }
}
