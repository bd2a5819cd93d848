//! Sensors, which are most of what clients ask for.
//!
//! What discovery learned is rendered once. Reading, time and status are spliced in for each request,
//! since a reading goes stale without anything being written.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Map, Value};
use sideband_model::inventory::{EntityKind, Module, Quantity, Sensor, SensorInfo, Thresholds};
use sideband_service::lock;

use super::sample::{self, Sample};
use super::{Content, View, chassis, location, memory, systems, totals};
use crate::etag::{self, Tagged};
use crate::router::Router;
use crate::schema::{self, link, merge, without_nulls};

/// By chassis. An entry serves for as long as that has the same sensors. No reading is ever served from it.
#[derive(Default)]
pub(super) struct SensorCache(Mutex<HashMap<String, Arc<RenderedSensors>>>);

pub(crate) struct RenderedSensors {
    sensors: Arc<[Sensor]>,
    fixed: Arc<Fixed>,
}

struct Fixed {
    positions: HashMap<String, usize>,
    /// Each sensor's object, left open, and its hash.
    objects: Vec<(Box<str>, u64)>,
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
        None => view.system(chassis).map(|view| view.site.sensors.of_baseboard(view)),
    }
}

/// `chassis` is a slot's name, or the system's.
pub(super) fn uri(chassis: &str, id: &str) -> String {
    format!("{}/{chassis}/Sensors/{id}", chassis::ALL_CHASSIS)
}

impl SensorCache {
    pub(super) fn of(&self, view: &View, module: &Module) -> Arc<RenderedSensors> {
        let mut slots = lock(&self.0);
        if let Some(rendered) =
            slots.get(&module.slot.name).filter(|r| Arc::ptr_eq(&r.sensors, &module.sensors))
        {
            return rendered.clone();
        }
        let rendered = Arc::new(RenderedSensors::of_module(view, module));
        slots.insert(module.slot.name.clone(), rendered.clone());
        rendered
    }

    /// Its totals are worked out afresh, so only the text is kept.
    fn of_baseboard(&self, view: &View) -> Arc<RenderedSensors> {
        let totals = view.accelerators().next().map(|_| [totals::power(view), totals::temperature(view)]);
        let sensors: Arc<[_]> =
            totals.into_iter().flatten().chain(view.board.sensors.iter().cloned()).collect();
        let (mut all, system) = (lock(&self.0), &view.site.platform.system);
        let is_alike =
            |known: &[Sensor]| known.iter().map(|it| &it.info).eq(sensors.iter().map(|it| &it.info));
        if let Some(known) = all.get(system).filter(|known| is_alike(&known.sensors)) {
            return Arc::new(RenderedSensors { sensors, fixed: known.fixed.clone() });
        }
        let rendered = Arc::new(RenderedSensors::of_baseboard(view, sensors));
        all.insert(system.clone(), rendered.clone());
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

    fn of_baseboard(view: &View, sensors: Arc<[Sensor]>) -> Self {
        Self::new(&view.site.platform.system, sensors, |info| {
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
        let object = |info: &SensorInfo| {
            let text = left_open(&merge(describe(&uri(info), info), place(info)));
            // A copy that fits, so that the spare room of the first leaves no hole in the heap.
            (text.as_str().into(), etag::hash(&text))
        };
        let fixed = Fixed {
            positions: infos().map(|info| info.id.clone()).zip(0..).collect(),
            objects: infos().map(object).collect(),
            collection: whole.into(),
            opening: (left_open(&collection) + r#","Members":["#).into(),
        };
        Self { sensors, fixed: fixed.into() }
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        self.fixed.positions.get(id).copied()
    }

    pub(crate) fn write_collection(&self, out: &mut Vec<u8>) {
        out.extend(self.fixed.collection.as_bytes());
    }

    pub(crate) fn write_expanded(&self, view: &View, out: &mut Tagged) {
        let Fixed { objects, opening, .. } = &*self.fixed;
        let members: usize = objects.iter().map(|(text, _)| text.len() + sample::BYTES).sum();
        out.bytes.reserve(opening.len() + members);
        out.bytes.extend(opening.as_bytes());
        for index in 0..objects.len() {
            self.write_after(if index > 0 { "," } else { "" }, index, view, out);
        }
        out.bytes.extend(b"]}");
    }

    pub(crate) fn write_one(&self, index: usize, view: &View, out: &mut Tagged) {
        self.write_after("", index, view, out);
    }

    fn write_after(&self, separator: &str, index: usize, view: &View, out: &mut Tagged) {
        let Some((sensor, (text, hash))) = self.sensors.get(index).zip(self.fixed.objects.get(index)) else {
            return;
        };
        let reading = sensor.reading(view.now);
        let sample = Sample::new(reading, reading.taken.and_then(|taken| view.time_of(taken)));
        let [value, time, rest] = sample.summary();
        out.summarised(&[*hash, value, time, rest], |bytes| {
            bytes.extend(separator.as_bytes());
            bytes.extend(text.as_bytes());
            sample.write(bytes);
        });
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
