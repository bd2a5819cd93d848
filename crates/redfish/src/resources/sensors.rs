//! Sensors, which are most of what clients ask for.
//!
//! What discovery learned is rendered once. Reading, time and status are spliced in for each request,
//! since a reading goes stale without anything being written.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use sideband_model::inventory::{Absence, EntityKind, Module, Quantity, Sensor, SensorInfo, Thresholds};

use super::{Content, View, chassis, location, memory, status, systems, totals};
use crate::render::push_json;
use crate::router::Router;
use crate::schema::{self, link, merge, without_nulls};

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
    router.at("/redfish/v1/Chassis/{}/Sensors/{}", |view, [chassis, id]| {
        let sensors = of_chassis(view, chassis)?;
        sensors.position(id).map(|index| Content::Sensor(sensors, index))
    });
    router
        .at("/redfish/v1/Chassis/{}/Sensors", |view, [chassis]| {
            of_chassis(view, chassis).map(Content::Sensors)
        })
        .linked();
}

fn of_chassis(view: &View, chassis: &str) -> Option<Arc<RenderedSensors>> {
    match view.module(chassis) {
        Some(module) => Some(view.site.sensors.of(view, module)),
        None => view.system(chassis).map(|view| Arc::new(RenderedSensors::of_baseboard(view))),
    }
}

/// `chassis` is a slot's name, or the system's.
pub(super) fn uri(chassis: &str, id: &str) -> String {
    format!("{}/{chassis}/Sensors/{id}", chassis::ALL_CHASSIS)
}

impl SensorCache {
    pub(super) fn of(&self, view: &View, module: &Module) -> Arc<RenderedSensors> {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(rendered) =
            slots.get(&module.slot.name).filter(|r| Arc::ptr_eq(&r.sensors, &module.sensors))
        {
            return rendered.clone();
        }
        let rendered = Arc::new(RenderedSensors::of_module(view, module));
        slots.insert(module.slot.name.clone(), rendered.clone());
        rendered
    }
}

impl RenderedSensors {
    fn of_module(view: &View, module: &Module) -> Self {
        Self::new(&module.slot.name, module.sensors.clone(), |info| {
            let related = match info.entity_kind.filter(|_| module.slot.kind.holds_accelerator()) {
                Some(EntityKind::Accelerator) => systems::processor_uri(view, module),
                Some(EntityKind::Memory) => memory::uri(view, module),
                _ => chassis::module_uri(module),
            };
            json!({"RelatedItem": [link(related)], "Location": location::in_slot(view, module, &info.id)})
        })
    }

    fn of_baseboard(view: &View) -> Self {
        let totals = view.accelerators().next().map(|_| [totals::power(view), totals::temperature(view)]);
        let sensors = totals.into_iter().flatten().chain(view.board.sensors.iter().cloned());
        Self::new(&view.site.platform.system, sensors.collect(), |info| {
            let (implementation, context) = match info.entity_kind {
                Some(EntityKind::Accelerator) => ("Synthesized", "GPUSubsystem"),
                Some(EntityKind::Cooling) => ("PhysicalSensor", "Fan"),
                _ => ("PhysicalSensor", "SystemBoard"),
            };
            json!({
                "Implementation": implementation,
                "PhysicalContext": context,
                "RelatedItem": [link(chassis::baseboard_uri(view))],
                "Location": location::on_baseboard(view, &info.id),
            })
        })
    }

    /// `place` gives the properties that say where a sensor is.
    fn new(chassis: &str, sensors: Arc<[Sensor]>, place: impl Fn(&SensorInfo) -> Value) -> Self {
        let base = format!("{}/{chassis}/Sensors", chassis::ALL_CHASSIS);
        let uri = |info: &SensorInfo| uri(chassis, &info.id);
        let infos = || sensors.iter().map(|sensor| &sensor.info);
        let name = format!("Sensors of {chassis}");
        let mut collection = schema::SENSOR.collection(&base, &name, infos().map(uri));
        let whole = collection.to_string();
        collection.as_object_mut().and_then(|fields| fields.remove("Members"));
        Self {
            positions: infos().map(|info| info.id.clone()).zip(0..).collect(),
            fixed: infos()
                .map(|info| left_open(&merge(describe(&uri(info), info), place(info))).into())
                .collect(),
            collection: whole.into(),
            opening: (left_open(&collection) + r#","Members":["#).into(),
            sensors,
        }
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.positions.get(id).copied()
    }

    pub(crate) fn write_collection(&self, out: &mut Vec<u8>) {
        out.extend(self.collection.as_bytes());
    }

    pub(crate) fn write_expanded(&self, view: &View, out: &mut Vec<u8>) {
        const LIVE_BYTES: usize = 170;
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
        out.extend(br#","SensingInterval":"#);
        push_json(out, &reading.interval.filter(|_| reading.value.is_ok()).map(Interval));
        out.extend(br#","Status":{"State":"#);
        push_json(out, &state);
        out.extend(br#","Health":"#);
        push_json(out, &reading.health.map(status::health_name));
        out.extend(b"}}");
    }
}

/// Redfish's form of a duration, to the millisecond.
struct Interval(Duration);

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("PT{}.{:03}S", self.0.as_secs(), self.0.subsec_millis()))
    }
}

/// An object's text, without its closing brace.
fn left_open(object: &Value) -> String {
    let mut text = object.to_string();
    text.pop();
    text
}

fn describe(uri: &str, info: &SensorInfo) -> Value {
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
    let properties = json!({
        "ReadingType": reading_type,
        "ReadingRangeMin": info.min,
        "ReadingRangeMax": info.max,
        "PhysicalContext": physical_context(info.entity_kind),
        "Thresholds": thresholds(&info.thresholds),
    });
    // OCP's profile wants the units of every sensor, so unknown ones are null.
    schema::SENSOR.resource(uri, &info.name, merge(json!({"ReadingUnits": units}), without_nulls(properties)))
}

pub(super) fn physical_context(part: Option<EntityKind>) -> Option<&'static str> {
    part.and_then(|kind| match kind {
        EntityKind::Card => Some("Board"),
        EntityKind::Accelerator => Some("GPU"),
        EntityKind::Memory => Some("Memory"),
        EntityKind::Regulator => Some("VoltageRegulator"),
        EntityKind::Link => Some("NetworkingDevice"),
        EntityKind::Cooling => Some("CoolingSubsystem"),
        EntityKind::Controller | EntityKind::Pcie | EntityKind::Other(_) => None,
    })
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
