//! Each slot's identity, state, attestation, caps and counters.

use sideband_model::inventory::{AttestationStatus, EntityKind, Metric, Module, ModuleState, Quantity};

use super::exposition::{Exposition, Family};
use super::health_number;
use crate::resources::{View, ports, sensors, status, totals};

const STATES: [ModuleState; 7] = {
    use ModuleState::*;
    [Absent, Present, Starting, Ready, Degraded, Gone, PoweredOff]
};
const VERDICTS: [AttestationStatus; 4] = {
    use AttestationStatus::*;
    [Pending, Passed, Failed, Unverified]
};

pub(super) fn write(view: &View, out: &mut Exposition) {
    identities(view, out);
    let mut states = out.gauge("device_state", "1 for the state that the slot is in.");
    for module in view.modules() {
        for state in STATES {
            states.flag(&[slot(module), ("state", state.name())], Some(module.state == state));
        }
    }
    let mut verdicts = out.gauge("attestation_status", "1 for the device's last verdict.");
    for module in view.modules().filter(|module| module.state != ModuleState::Absent) {
        for verdict in VERDICTS {
            let is_it = module.attestation.status == verdict;
            verdicts.flag(&[slot(module), ("status", verdict.name())], Some(is_it));
        }
    }
    each(view, out.gauge("attestation_age_seconds", "Since the last verdict."), &|module| {
        Some(view.now.saturating_duration_since(module.attestation.finished?).as_secs() as f64)
    });
    let help = "The worst of a device, its sensors and its ports: 0 OK, 1 warning, 2 critical.";
    each(view, out.gauge("device_health", help), &|module| status::rollup(view, module).map(health_number));
    each(view, out.gauge("device_temperature_celsius", "The accelerator's hottest sensor."), &|module| {
        module.hottest(EntityKind::Accelerator, view.now)?.reading(view.now).value.ok()
    });
    each(view, out.gauge("device_power_watts", "What the whole card draws."), &|module| {
        module.total(EntityKind::Card, Quantity::Watts)?.reading(view.now).value.ok()
    });
    out.gauge("accelerators_power_watts", "Of all fitted accelerators. Absent unless each has a reading.")
        .add(&[], totals::power(view).reading(view.now).value.ok());
    let mut caps = out.gauge("power_cap_watts", "As last read back from the device.");
    for module in view.modules().filter(|module| module.state == ModuleState::Ready) {
        for cap in &module.power_caps {
            let part = sensors::physical_context(module.kind_of(cap.entity)).unwrap_or_default();
            caps.add(&[slot(module), ("control", &cap.id), ("part", part)], cap.present);
        }
    }
    let mut links = out.gauge("port_health", "0 OK, 1 warning, as when a wired link is down, 2 critical.");
    for module in view.modules().filter(|module| module.state == ModuleState::Ready) {
        for port in ports::all(view, module) {
            links.add(&[slot(module), ("port", &port.id())], port.health(view).map(health_number));
        }
    }
    counters(view, out);
}

fn slot(module: &Module) -> (&str, &str) {
    ("slot", &module.slot.name)
}

fn each(view: &View, mut family: Family, value: &dyn Fn(&Module) -> Option<f64>) {
    view.modules().for_each(|module| family.add(&[slot(module)], value(module)));
}

fn identities(view: &View, out: &mut Exposition) {
    fn known(text: &Option<String>) -> &str {
        text.as_deref().unwrap_or_default()
    }
    let mut devices = out.info("device", "What a slot holds, by its FRU.");
    for (module, asset) in view.modules().filter_map(|module| Some((module, module.asset.as_ref()?))) {
        let labels = [
            slot(module),
            ("device", &module.slot.processor),
            ("manufacturer", known(&asset.manufacturer)),
            ("model", known(&asset.model)),
            ("part_number", known(&asset.part_number)),
            ("serial", known(&asset.serial_number)),
        ];
        devices.add(&labels, Some(1.0));
    }
    let mut images = out.info("firmware", "The version that runs, and any that waits to be activated.");
    let own = view
        .board
        .firmware
        .iter()
        .map(|it| (&view.site.platform.system, it.kind.id(), &it.version, &it.pending));
    let of_devices = view.modules().flat_map(|module| {
        module.firmware.iter().map(|it| (&module.slot.name, it.id.as_str(), &it.active, &it.pending))
    });
    for (slot, id, version, pending) in own.chain(of_devices) {
        let labels =
            [("slot", &**slot), ("firmware", id), ("version", known(version)), ("pending", known(pending))];
        images.add(&labels, Some(1.0));
    }
}

/// What comes by vendor messages.
fn counters(view: &View, out: &mut Exposition) {
    use Metric::*;
    let add = |mut family: Family, label: &str, metrics: &[(&str, Metric)], divisor: f64| {
        for module in view.modules() {
            for (name, metric) in metrics {
                let value = module.telemetry.get(*metric, None, view.now);
                family.add(&[slot(module), (label, name)], value.map(|value| value / divisor));
            }
        }
    };
    let utilisation = [("GPU", ProcessorUtilisationPercent), ("Memory", MemoryUtilisationPercent)];
    add(out.gauge("utilisation_ratio", "How busy the part is."), "part", &utilisation, 100.0);
    let corrected = [("sram", SramCorrectedErrors), ("dram", DramCorrectedErrors)];
    add(out.counter("ecc_corrected_errors", "As the device counts them."), "memory", &corrected, 1.0);
    let uncorrected = [("sram", SramUncorrectedErrors), ("dram", DramUncorrectedErrors)];
    add(out.counter("ecc_uncorrected_errors", "As the device counts them."), "memory", &uncorrected, 1.0);
    let pcie = [
        ("correctable", PcieCorrectableErrors),
        ("non_fatal", PcieNonFatalErrors),
        ("fatal", PcieFatalErrors),
    ];
    add(out.counter("pcie_errors", "As the device counts them."), "class", &pcie, 1.0);
}
