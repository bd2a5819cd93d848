//! Sensors, which are most of what clients ask for.
//!
//! What discovery learned is rendered once. Reading, time and status are spliced in for each request,
//! since a reading goes stale without anything being written.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::{Map, Value, json};
use sideband_model::inventory::{Absence, EntityKind, Module, Quantity, Sensor, SensorInfo, Thresholds};

use super::{Content, View, chassis, status, systems};
use crate::render::push_json;
use crate::router::Router;
use crate::schema::{self, link, without_nulls};

/// By slot. An entry serves for as long as its module has the same sensors.
#[derive(Default)]
pub(super) struct SensorCache(Mutex<HashMap<String, Arc<RenderedSensors>>>);

pub(crate) struct RenderedSensors {
    sensors: Arc<[Sensor]>,
    positions: HashMap<String, usize>,
    /// Each sensor's object, left open.
    fixed: Vec<Box<str>>,
    collection: Box<str>,
    /// The collection, up to its first member.
    opening: Box<str>,
}

pub(super) fn routes(router: &mut Router) {
    router.at("/redfish/v1/Chassis/{}/Sensors", |view, [slot]| {
        Some(Content::Sensors(view.site.sensors.of(view, view.module(slot)?)))
    });
    router.at("/redfish/v1/Chassis/{}/Sensors/{}", |view, [slot, id]| {
        let sensors = view.site.sensors.of(view, view.module(slot)?);
        sensors.position(id).map(|index| Content::Sensor(sensors, index))
    });
}

pub(super) fn collection_uri(module: &Module) -> String {
    chassis::module_uri(module) + "/Sensors"
}

impl SensorCache {
    pub(super) fn of(&self, view: &View, module: &Module) -> Arc<RenderedSensors> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(rendered) =
            slots.get(&module.slot.name).filter(|r| Arc::ptr_eq(&r.sensors, &module.sensors))
        {
            return rendered.clone();
        }
        let rendered = Arc::new(RenderedSensors::new(view, module));
        slots.insert(module.slot.name.clone(), rendered.clone());
        rendered
    }
}

impl RenderedSensors {
    fn new(view: &View, module: &Module) -> Self {
        let base = collection_uri(module);
        let uri = |info: &SensorInfo| format!("{base}/{}", info.id);
        let infos = || module.sensors.iter().map(|sensor| &sensor.info);
        let name = format!("Sensors of {}", module.slot.name);
        let mut collection = schema::SENSOR.collection(&base, &name, infos().map(uri));
        let whole = collection.to_string();
        collection.as_object_mut().and_then(|fields| fields.remove("Members"));
        Self {
            sensors: module.sensors.clone(),
            positions: infos().map(|info| info.id.clone()).zip(0..).collect(),
            fixed: infos().map(|info| left_open(&describe(view, module, &uri(info), info)).into()).collect(),
            collection: whole.into(),
            opening: (left_open(&collection) + r#","Members":["#).into(),
        }
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub(crate) fn write_collection(&self, out: &mut Vec<u8>) {
        out.extend(self.collection.as_bytes());
    }

    pub(crate) fn write_expanded(&self, view: &View, out: &mut Vec<u8>) {
        const LIVE_BYTES: usize = 140;
        out.reserve(
            self.opening.len() + self.fixed.iter().map(|fixed| fixed.len() + LIVE_BYTES).sum::<usize>(),
        );
        out.extend(self.opening.as_bytes());
        for index in 0..self.fixed.len() {
            out.extend((index > 0).then_some(b','));
            self.write_one(index, view, out);
        }
        out.extend(b"]}");
    }

    pub(crate) fn write_one(&self, index: usize, view: &View, out: &mut Vec<u8>) {
        let (Some(sensor), Some(fixed)) = (self.sensors.get(index), self.fixed.get(index)) else { return };
        let reading = sensor.reading(view.now);
        let state = match reading.value {
            Ok(_) => "Enabled",
            Err(Absence::NotReadYet) => "Starting",
            Err(Absence::Disabled) => "Disabled",
            Err(Absence::Stale | Absence::Unavailable | Absence::Failed) => "UnavailableOffline",
        };
        out.extend(fixed.as_bytes());
        out.extend(br#","Reading":"#);
        push_json(out, &reading.value.ok());
        out.extend(br#","ReadingTime":"#);
        push_json(out, &reading.taken.and_then(|taken| view.time_of(taken)));
        out.extend(br#","Status":{"State":"#);
        push_json(out, &state);
        out.extend(br#","Health":"#);
        push_json(out, &reading.health.map(status::health_name));
        out.extend(b"}}");
    }
}

/// An object's text, without its closing brace.
fn left_open(object: &Value) -> String {
    let mut text = object.to_string();
    text.pop();
    text
}

fn describe(view: &View, module: &Module, uri: &str, info: &SensorInfo) -> Value {
    let (reading_type, units) = match info.quantity {
        Quantity::Celsius => Some(("Temperature", "Cel")),
        Quantity::Watts => Some(("Power", "W")),
        Quantity::Joules => Some(("EnergyJoules", "J")),
        Quantity::Volts => Some(("Voltage", "V")),
        Quantity::Amperes => Some(("Current", "A")),
        Quantity::Hertz => Some(("Frequency", "Hz")),
        Quantity::Rpm => Some(("Rotational", "{rev}/min")),
        Quantity::Percent => Some(("Percent", "%")),
        Quantity::Other => None,
    }
    .unzip();
    let context = info.entity_kind.and_then(|kind| match kind {
        EntityKind::Card => Some("Board"),
        EntityKind::Accelerator => Some("GPU"),
        EntityKind::Memory => Some("Memory"),
        EntityKind::Regulator => Some("VoltageRegulator"),
        EntityKind::Link => Some("NetworkingDevice"),
        EntityKind::Cooling => Some("CoolingSubsystem"),
        EntityKind::Controller | EntityKind::Pcie | EntityKind::Other(_) => None,
    });
    let related = match info.entity_kind {
        Some(EntityKind::Accelerator) => systems::processor_uri(view, module),
        _ => chassis::module_uri(module),
    };
    let properties = json!({
        "ReadingType": reading_type,
        "ReadingUnits": units,
        "ReadingRangeMin": info.min,
        "ReadingRangeMax": info.max,
        "PhysicalContext": context,
        "Thresholds": thresholds(&info.thresholds),
        "RelatedItem": [link(related)],
    });
    schema::SENSOR.resource(uri, &info.name, without_nulls(properties))
}

fn thresholds(limits: &Thresholds) -> Option<Map<String, Value>> {
    let all = [
        ("LowerFatal", limits.lower_fatal, "Decreasing"),
        ("LowerCritical", limits.lower_critical, "Decreasing"),
        ("LowerCaution", limits.lower_warning, "Decreasing"),
        ("UpperCaution", limits.upper_warning, "Increasing"),
        ("UpperCritical", limits.upper_critical, "Increasing"),
        ("UpperFatal", limits.upper_fatal, "Increasing"),
    ];
    let set = all.into_iter().filter_map(|(name, limit, activation)| {
        Some((name.to_owned(), json!({"Reading": limit?, "Activation": activation})))
    });
    Some(Map::from_iter(set)).filter(|set| !set.is_empty())
}
