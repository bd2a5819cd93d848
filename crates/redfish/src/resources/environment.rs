//! Summaries of sensors: `EnvironmentMetrics`, and the thermal and power subsystems.

use serde_json::Value;
use sideband_model::inventory::{EntityKind, Module, Quantity, Sensor, SensorInfo};
use sideband_service::Privilege::{ConfigureComponents, ConfigureManager};

use super::board::{components, fans};
use super::controls::{self, Control};
use super::{View, chassis, memory, sensors, status, systems, totals};
use crate::call::{Call, Outcome};
use crate::router::Router;
use crate::schema::{self, link, merge, without_nulls};

const OF_CHASSIS: &str = "/redfish/v1/Chassis/{}/EnvironmentMetrics";
const THERMAL: &str = "/redfish/v1/Chassis/{}/ThermalSubsystem";
const THERMAL_METRICS: &str = "/redfish/v1/Chassis/{}/ThermalSubsystem/ThermalMetrics";
const POWER: &str = "/redfish/v1/Chassis/{}/PowerSubsystem";

pub(super) fn routes(router: &mut Router) {
    router
        .at(OF_CHASSIS, |view, [id]| match view.module(id) {
            Some(module) => Some(of_part(view, chassis::module_uri(module), module, EntityKind::Card)),
            None => view.system(id).map(of_baseboard),
        })
        .patch(ConfigureManager, limit_chassis)
        .linked();
    router
        .at("/redfish/v1/Systems/{}/Processors/{}/EnvironmentMetrics", |view, [id, name]| {
            let module = view.processor(id, name)?;
            Some(of_part(view, systems::processor_uri(view, module), module, EntityKind::Accelerator))
        })
        .patch(ConfigureComponents, limit_processor)
        .linked();
    router
        .at("/redfish/v1/Systems/{}/Memory/{}/EnvironmentMetrics", |view, [id, name]| {
            let module = memory::find(view, id, name)?;
            Some(of_part(view, memory::uri(view, module), module, EntityKind::Memory))
        })
        .linked();
    router.at(THERMAL, |view, [id]| thermal(view, id)).linked();
    router.at(THERMAL_METRICS, |view, [id]| thermal_metrics(view, id)).linked();
    router.at(POWER, |view, [id]| power(view, id)).linked();
}

/// `chassis` is the name of the one that has the sensor.
fn excerpt(view: &View, chassis: &str, sensor: &Sensor) -> Value {
    json!({"DataSourceUri": sensors::uri(chassis, &sensor.info.id), "Reading": sensor.reading(view.now).value.ok()})
}

fn limit_of(module: &Module, part: EntityKind) -> Option<Control> {
    // Only the card's cap is mandatory, and it limits the accelerator too.
    let fallback = || module.cap_on(EntityKind::Card).filter(|_| part == EntityKind::Accelerator);
    Some(Control::of_module(module, module.cap_on(part).or_else(fallback)?))
}

fn limit_of_chassis(view: &View, id: &str) -> Option<Control> {
    view.module(id).map_or_else(|| Control::of_baseboard(view), |module| limit_of(module, EntityKind::Card))
}

fn environment(owner: String, properties: Value) -> Value {
    schema::ENVIRONMENT_METRICS.resource(
        &(owner + "/EnvironmentMetrics"),
        "Environment Metrics",
        without_nulls(properties),
    )
}

fn of_part(view: &View, owner: String, module: &Module, part: EntityKind) -> Value {
    let excerpt = |sensor| excerpt(view, &module.slot.name, sensor);
    let properties = json!({
        "TemperatureCelsius": module.hottest(part, view.now).map(excerpt),
        "PowerWatts": module.total(part, Quantity::Watts).map(excerpt),
        "EnergyJoules": module.total(part, Quantity::Joules).map(excerpt),
        "PowerLimitWatts": limit_of(module, part).map(|control| control.excerpt()),
    });
    environment(owner, properties)
}

fn of_baseboard(view: &View) -> Value {
    let excerpt =
        |sensor| view.accelerators().next().map(|_| excerpt(view, &view.site.platform.system, &sensor));
    let properties = json!({
        "TemperatureCelsius": excerpt(totals::temperature(view)),
        "PowerWatts": excerpt(totals::power(view)),
        "PowerLimitWatts": Control::of_baseboard(view).map(|control| control.excerpt()),
    });
    environment(chassis::baseboard_uri(view), properties)
}

async fn limit_chassis(call: Call, [id]: [String; 1]) -> Outcome {
    let control = limit_of_chassis(&call.view(), &id);
    controls::patch(call, "PowerLimitWatts/", control).await
}

async fn limit_processor(call: Call, [_, name]: [String; 2]) -> Outcome {
    let control =
        call.view().module_of_processor(&name).and_then(|module| limit_of(module, EntityKind::Accelerator));
    controls::patch(call, "PowerLimitWatts/", control).await
}

/// By the sensors of these quantities in the chassis `id`. `None` if there is no such chassis.
fn subsystem_status(view: &View, id: &str, quantities: &[Quantity]) -> Option<Value> {
    let counts = |info: &SensorInfo| quantities.contains(&info.quantity);
    if let Some(module) = view.module(id) {
        return Some(status::by_sensors(view, module, counts));
    }
    let worst =
        view.system(id)?.modules().filter_map(|module| status::worst_sensor(view, module, counts)).max();
    let own = view.board.sensors.iter().filter(|sensor| counts(&sensor.info));
    let own = own.filter_map(|sensor| sensor.reading(view.now).health).max();
    let cooling = fans::health(view, false).filter(|_| quantities.contains(&Quantity::Celsius));
    Some(status::rolled_up(view, worst.max(own).max(cooling)))
}

fn thermal(view: &View, id: &str) -> Option<Value> {
    let properties = json!({"Status": subsystem_status(view, id, &[Quantity::Celsius])?});
    let properties = merge(properties, fans::of_subsystem(view, id));
    Some(schema::THERMAL_SUBSYSTEM.resource(&THERMAL.replace("{}", id), "Thermal Subsystem", properties))
}

/// A module lists all its temperatures, and the baseboard one for each device, and its own.
fn thermal_metrics(view: &View, id: &str) -> Option<Value> {
    let entry = |module: &Module, sensor: &Sensor, name: &str| {
        let more = json!({"DeviceName": name, "PhysicalContext": sensors::physical_context(sensor.info.entity_kind)});
        merge(excerpt(view, &module.slot.name, sensor), without_nulls(more))
    };
    let of_device = |module: &Module| {
        let hottest = [EntityKind::Accelerator, EntityKind::Card]
            .into_iter()
            .find_map(|part| module.hottest(part, view.now));
        Some(entry(module, hottest?, &module.slot.processor))
    };
    let readings: Vec<_> = match view.module(id) {
        Some(module) => {
            let temperatures =
                module.sensors.iter().filter(|sensor| sensor.info.quantity == Quantity::Celsius);
            temperatures.map(|sensor| entry(module, sensor, &sensor.info.name)).collect()
        }
        None => {
            let own = view.board.sensors.iter().filter(|sensor| sensor.info.quantity == Quantity::Celsius);
            let own =
                own.map(|sensor| merge(excerpt(view, id, sensor), json!({"DeviceName": sensor.info.name})));
            view.system(id)?.modules().filter_map(of_device).chain(own).collect()
        }
    };
    let properties = json!({"TemperatureReadingsCelsius@odata.count": readings.len(), "TemperatureReadingsCelsius": readings});
    Some(schema::THERMAL_METRICS.resource(&THERMAL_METRICS.replace("{}", id), "Thermal Metrics", properties))
}

fn power(view: &View, id: &str) -> Option<Value> {
    let properties = json!({
        "Status": subsystem_status(view, id, &[Quantity::Watts, Quantity::Volts, Quantity::Amperes])?,
        "PowerSupplies": view.system(id).and_then(components::supplies_uri).map(link),
        "Allocation": limit_of_chassis(view, id).map(|control| json!({"AllocatedWatts": control.cap.present})),
    });
    Some(schema::POWER_SUBSYSTEM.resource(
        &POWER.replace("{}", id),
        "Power Subsystem",
        without_nulls(properties),
    ))
}
