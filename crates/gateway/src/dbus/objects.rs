//! Which objects the inventory makes, at which paths, and the associations by which bmcweb finds them.

use std::collections::BTreeMap;
use std::sync::Arc;

use sideband_model::inventory::{
    Asset, Board, EntityKind, FirmwareKind, Health, Module, ModuleState, PowerCap, Quantity, Sensor, Topology,
};
use sideband_model::platform::{ComponentKind, SlotKind};
use tokio::time::Instant;

use super::interface::{Association, Interface, Interfaces, Value, openbmc};
use super::sensor::{self, Published, operational_status};

const SENSORS: &str = "/xyz/openbmc_project/sensors";
const INVENTORY: &str = "/xyz/openbmc_project/inventory";
const SOFTWARE: &str = "/xyz/openbmc_project/software";
const CONTROL: &str = "/xyz/openbmc_project/control";
/// Clients call `GetManagedObjects` on exactly these.
pub(super) const MANAGERS: [&str; 4] = [CONTROL, INVENTORY, SENSORS, SOFTWARE];
pub(super) const POWER_CAP: &str = openbmc!("Control.Power.Cap");

pub(super) type Objects = BTreeMap<Arc<str>, Object>;

#[derive(Default)]
pub(super) struct Object {
    pub(super) fixed: Vec<Interface>,
    pub(super) sensor: Option<Published>,
    /// The slot, and the ID of its power cap.
    pub(super) cap: Option<(String, String)>,
}

/// What does not change while the daemon runs.
pub(super) struct Unit {
    pub(super) system: String,
    pub(super) system_id: Option<String>,
    pub(super) chassis_id: Option<String>,
    /// The board is then entity-manager's to describe.
    pub(super) is_guest: bool,
}

impl Object {
    pub(super) fn interfaces(&self, now: Instant) -> Interfaces {
        let live = self.sensor.iter().flat_map(|sensor| sensor.interfaces(sensor.state(now)));
        Interfaces(live.chain(self.fixed.iter().cloned()).collect())
    }
}

pub(super) fn build(unit: &Unit, topology: &Topology, board: &Board) -> Objects {
    let mut builder = Builder(Objects::new());
    let identity = [("SystemId", optional(&unit.system_id)), ("ChassisId", optional(&unit.chassis_id))];
    let identity = Interface::new(openbmc!("Sideband.Identity"), identity);
    builder.add("/xyz/openbmc_project", "sideband", vec![identity]);
    // bmcweb takes the first chassis by path for the main one, and entity-manager's sort before this.
    let chassis = builder.free_path(&format!("{INVENTORY}/system/sideband"), &unit.system);
    if !unit.is_guest {
        builder.board(&chassis, &unit.system, board);
    }
    for module in &topology.modules {
        builder.module(&chassis, module, unit.is_guest);
    }
    builder.0
}

struct Builder(Objects);

impl Builder {
    /// A path has only letters, digits and `_`, so two names can come out alike. The later one gets a number.
    fn free_path(&self, folder: &str, name: &str) -> Arc<str> {
        let name = name.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let first = format!("{folder}/{}", if name.is_empty() { "_" } else { &name });
        let (mut path, mut number) = (first.clone(), 1);
        while self.0.contains_key(path.as_str()) {
            number += 1;
            path = format!("{first}_{number}");
        }
        path.into()
    }

    fn insert(&mut self, folder: &str, name: &str, object: Object) -> Arc<str> {
        let path = self.free_path(folder, name);
        self.0.insert(path.clone(), object);
        path
    }

    fn add(&mut self, folder: &str, name: &str, fixed: Vec<Interface>) -> Arc<str> {
        self.insert(folder, name, Object { fixed, ..Object::default() })
    }

    fn board(&mut self, chassis: &Arc<str>, name: &str, board: &Board) {
        let mut fixed = item(name, true, board.asset.as_ref());
        fixed.push(Interface::new(openbmc!("Inventory.Item.Board"), []));
        let tag = [("AssetTag", Value::text(&board.asset_tag))];
        fixed.push(Interface::new(openbmc!("Inventory.Decorator.AssetTag"), tag));
        self.0.insert(chassis.clone(), Object { fixed, ..Object::default() });

        for part in &board.components {
            let mut fixed = item(&part.name, part.is_present == Some(true), part.asset.as_ref());
            let kind = match part.kind {
                ComponentKind::Cpu => Some(openbmc!("Inventory.Item.Cpu")),
                ComponentKind::Dimm => Some(openbmc!("Inventory.Item.Dimm")),
                ComponentKind::Drive => Some(openbmc!("Inventory.Item.Drive")),
                ComponentKind::Supply => Some(openbmc!("Inventory.Item.PowerSupply")),
                ComponentKind::Nic => None,
            };
            fixed.extend(kind.map(|kind| Interface::new(kind, [])));
            let powers =
                (part.kind == ComponentKind::Supply).then(|| ("powering", "powered_by", chassis.clone()));
            fixed.push(Interface::associations(Vec::from_iter([inside(chassis)].into_iter().chain(powers))));
            self.add(chassis, &part.name, fixed);
        }
        let mut fan_of_rotor = BTreeMap::new();
        for fan in &board.fans {
            let mut fixed = item(&fan.name, true, None);
            fixed.extend([
                Interface::new(openbmc!("Inventory.Item.Fan"), []),
                operational_status(!fan.has_failed),
                Interface::associations([inside(chassis), ("cooling", "cooled_by", chassis.clone())]),
            ]);
            let path = self.add(chassis, &fan.name, fixed);
            fan_of_rotor.extend(fan.rotors.iter().map(|rotor| (rotor, path.clone())));
        }
        for (index, Sensor { info, .. }) in board.sensors.iter().enumerate() {
            let links = monitors(chassis, fan_of_rotor.get(&info.id).unwrap_or(chassis));
            self.sensor(&info.id, &board.sensors, index, false, vec![links]);
        }
        for firmware in &board.firmware {
            let purpose = match firmware.kind {
                FirmwareKind::Bmc => openbmc!("Software.Version.VersionPurpose.BMC"),
                FirmwareKind::Bios => openbmc!("Software.Version.VersionPurpose.Host"),
                FirmwareKind::PowerIc => openbmc!("Software.Version.VersionPurpose.Other"),
            };
            if let Some(version) = &firmware.version {
                self.software(firmware.kind.id(), version, purpose, chassis);
            }
        }
    }

    fn module(&mut self, board: &Arc<str>, module: &Module, is_guest: bool) {
        let (slot, asset) = (&module.slot, module.asset.as_ref());
        let is_present = !matches!(module.state, ModuleState::Absent | ModuleState::Gone);
        let status = operational_status(is_present && module.health() != Some(Health::Critical));
        let kind = match slot.kind {
            SlotKind::Module => openbmc!("Inventory.Item.Chassis.ChassisType.Module"),
            _ => openbmc!("Inventory.Item.Chassis.ChassisType.Component"),
        };
        let location = [("LocationCode", Value::text(&slot.label))];
        let mut fixed = item(&slot.name, is_present, asset);
        fixed.extend([
            Interface::new(openbmc!("Inventory.Item.Chassis"), [("Type", Value::word(kind))]),
            Interface::new(openbmc!("Inventory.Decorator.LocationCode"), location),
            status.clone(),
        ]);
        fixed.extend((!is_guest).then(|| Interface::associations([inside(board)])));
        let chassis = self.add(board, &slot.name, fixed);
        if module.state == ModuleState::Absent {
            return;
        }

        let mut fixed = item(&slot.processor, is_present, asset);
        fixed.extend([status, Interface::associations([inside(&chassis)])]);
        fixed.extend(
            module.uuid.map(|uuid| Interface::new(openbmc!("Common.UUID"), [("UUID", uuid_text(uuid))])),
        );
        fixed.extend(match slot.kind {
            SlotKind::Module | SlotKind::Card => Some(accelerator()),
            SlotKind::PcieSwitch => Some(Interface::new(openbmc!("Inventory.Item.PCIeSwitch"), [])),
            SlotKind::Retimer => None,
        });
        let device = self.add(&chassis, &slot.processor, fixed);

        let total = module.total(EntityKind::Card, Quantity::Watts);
        for (index, sensor) in module.sensors.iter().enumerate() {
            let is_on_device = sensor.info.entity_kind == Some(EntityKind::Accelerator);
            let mut fixed = vec![monitors(&chassis, if is_on_device { &device } else { &chassis })];
            if total.is_some_and(|total| std::ptr::eq(total, sensor)) {
                let purpose = Value::Words(&[openbmc!("Sensor.Purpose.SensorPurpose.TotalPower")]);
                fixed.push(Interface::new(openbmc!("Sensor.Purpose"), [("Purpose", purpose)]));
            }
            let name = format!("{}_{}", slot.name, sensor.info.id);
            self.sensor(&name, &module.sensors, index, module.state == ModuleState::PoweredOff, fixed);
        }

        // bmcweb fails on a processor that has more than one firmware version, or more than one cap.
        let main_image = module.firmware.iter().position(|image| !image.is_downstream);
        for (index, image) in module.firmware.iter().enumerate() {
            if let Some(version) = &image.active {
                let host = if main_image == Some(index) { &device } else { &chassis };
                self.software(&image.id, version, openbmc!("Software.Version.VersionPurpose.Other"), host);
            }
        }
        let of_card = module.cap_on(EntityKind::Card);
        let of_device = module.cap_on(EntityKind::Accelerator).or(of_card);
        for cap in &module.power_caps {
            let limited = [(of_card, &chassis), (of_device, &device)].into_iter();
            let limited = limited.filter(|(chosen, _)| *chosen == Some(cap));
            let links =
                Vec::from_iter(limited.map(|(_, path)| ("controlling", "controlled_by", path.clone())));
            let object = Object {
                fixed: vec![power_cap(cap), Interface::associations(links)],
                sensor: None,
                cap: Some((slot.name.clone(), cap.id.clone())),
            };
            self.insert(&format!("{CONTROL}/power"), &format!("{}_{}", slot.name, cap.id), object);
        }
    }

    fn sensor(&mut self, name: &str, all: &Arc<[Sensor]>, index: usize, is_off: bool, fixed: Vec<Interface>) {
        if let Some((folder, unit)) = all.get(index).and_then(|it| sensor::folder_and_unit(it.info.quantity))
        {
            let object = Object { fixed, sensor: Some(Published::new(all, index, unit, is_off)), cap: None };
            self.insert(&format!("{SENSORS}/{folder}"), name, object);
        }
    }

    fn software(&mut self, id: &str, version: &str, purpose: &'static str, host: &Arc<str>) {
        let version = [("Version", Value::text(version)), ("Purpose", Value::word(purpose))];
        let activation = [
            ("Activation", Value::word(openbmc!("Software.Activation.Activations.Active"))),
            ("RequestedActivation", Value::word(openbmc!("Software.Activation.RequestedActivations.None"))),
        ];
        let fixed = vec![
            Interface::new(openbmc!("Software.Version"), version),
            Interface::new(openbmc!("Software.Activation"), activation),
            Interface::associations([("running", "ran_on", host.clone())]),
        ];
        self.add(SOFTWARE, id, fixed);
    }
}

fn inside(holder: &Arc<str>) -> Association {
    ("contained_by", "containing", holder.clone())
}

fn monitors(chassis: &Arc<str>, item: &Arc<str>) -> Interface {
    Interface::associations([
        ("chassis", "all_sensors", chassis.clone()),
        ("inventory", "sensors", item.clone()),
    ])
}

fn optional(text: &Option<String>) -> Value {
    Value::text(text.as_deref().unwrap_or_default())
}

fn item(name: &str, is_present: bool, asset: Option<&Asset>) -> Vec<Interface> {
    let item = [("PrettyName", Value::text(name)), ("Present", Value::Bool(is_present))];
    let mut interfaces = vec![Interface::new(openbmc!("Inventory.Item"), item)];
    if let Some(asset) = asset {
        let fields = [
            ("PartNumber", optional(&asset.part_number)),
            ("SerialNumber", optional(&asset.serial_number)),
            ("Manufacturer", optional(&asset.manufacturer)),
            ("Model", optional(&asset.model)),
            ("BuildDate", Value::word("")),
            ("SubModel", Value::word("")),
            ("SparePartNumber", Value::word("")),
        ];
        interfaces.push(Interface::new(openbmc!("Inventory.Decorator.Asset"), fields));
        let revision =
            |it| Interface::new(openbmc!("Inventory.Decorator.Revision"), [("Version", Value::text(it))]);
        interfaces.extend(asset.version.as_deref().map(revision));
    }
    interfaces
}

/// The largest number stands for one that is not known.
fn accelerator() -> Interface {
    let properties = [
        ("Type", Value::word(openbmc!("Inventory.Item.Accelerator.AcceleratorType.GPU"))),
        ("BaseSpeedInHz", Value::U64(u64::MAX)),
        ("MaxSpeedInHz", Value::U64(u64::MAX)),
        ("MinSpeedInHz", Value::U64(u64::MAX)),
    ];
    Interface::new(openbmc!("Inventory.Item.Accelerator"), properties)
}

fn power_cap(cap: &PowerCap) -> Interface {
    let watts = |watts: Option<f64>| Value::U32(watts.map_or(u32::MAX, |it| it.round() as u32));
    let (min, max) = (watts(Some(cap.min.ceil())), watts(Some(cap.max.floor())));
    let properties = [
        ("PowerCap", watts(cap.present)),
        ("PowerCapEnable", Value::Bool(cap.present.is_some())),
        ("DefaultPowerCap", watts(cap.default)),
        ("MinPowerCapValue", min.clone()),
        ("MinSoftPowerCapValue", min),
        ("MaxPowerCapValue", max),
        ("ExceptionAction", Value::word(openbmc!("Control.Power.Cap.ExceptionActions.NoAction"))),
    ];
    Interface::new(POWER_CAP, properties)
}

fn uuid_text(bytes: [u8; 16]) -> Value {
    let mut text = format!("{:032x}", u128::from_be_bytes(bytes));
    [20, 16, 12, 8].into_iter().for_each(|place| text.insert(place, '-'));
    Value::Text(text.into())
}
