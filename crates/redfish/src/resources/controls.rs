//! Power caps: each of a module's, and one on the baseboard that is shared out among the accelerators.

use serde_json::Value;
use sideband_model::command::Action;
use sideband_model::inventory::{EntityKind, Module, PowerCap};
use sideband_service::Privilege::ConfigureManager;

use super::{View, chassis, commands, location, sensors, status, systems, totals};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::router::Router;
use crate::schema::{self, link, merge, without_nulls};

const TOTAL: &str = "Accelerator_Power_Cap";
const MODE: &str = "Automatic";
const RESET_TO_DEFAULTS: &str = "Control.ResetToDefaults";

pub(super) struct Control {
    uri: String,
    pub(super) cap: PowerCap,
    /// The devices' own caps that it sets, by slot.
    shares: Vec<(String, PowerCap)>,
}

pub(super) fn routes(router: &mut Router) {
    router.at("/redfish/v1/Chassis/{}/Controls", |view, [id]| collection(view, id)).linked();
    router
        .at("/redfish/v1/Chassis/{}/Controls/{}", |view, [id, cap]| {
            Some(describe(view, view.module(id), &find(view, id, cap)?))
        })
        .patch(ConfigureManager, |call, [id, cap]| {
            let control = find(&call.view(), &id, &cap);
            patch(call, "", control)
        })
        .action(RESET_TO_DEFAULTS, ConfigureManager, reset_to_defaults);
}

fn collection_uri(chassis: &str) -> String {
    format!("{}/{chassis}/Controls", chassis::ALL_CHASSIS)
}

/// `None` if there is no such chassis.
fn all(view: &View, chassis: &str) -> Option<Vec<Control>> {
    Some(match view.module(chassis) {
        Some(module) => module.power_caps.iter().map(|cap| Control::of_module(module, cap)).collect(),
        None => Vec::from_iter(Control::of_baseboard(view.system(chassis)?)),
    })
}

fn find(view: &View, chassis: &str, id: &str) -> Option<Control> {
    all(view, chassis)?.into_iter().find(|control| control.cap.id == id)
}

impl Control {
    pub(super) fn of_module(module: &Module, cap: &PowerCap) -> Self {
        let slot = &module.slot.name;
        Self {
            uri: format!("{}/{}", collection_uri(slot), cap.id),
            cap: cap.clone(),
            shares: vec![(slot.clone(), cap.clone())],
        }
    }

    /// `None` unless every accelerator that is fitted has a cap, since the total could not be kept.
    pub(super) fn of_baseboard(view: &View) -> Option<Self> {
        let share =
            |module: &Module| Some((module.slot.name.clone(), module.cap_on(EntityKind::Card)?.clone()));
        let shares =
            totals::fitted(view).map(share).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        let sum = |part: fn(&PowerCap) -> Option<f64>| {
            shares.iter().map(|(_, cap)| part(cap)).sum::<Option<f64>>().map(totals::to_thousandths)
        };
        let cap = PowerCap {
            id: TOTAL.into(),
            name: TOTAL.into(),
            entity: None,
            min: sum(|cap| Some(cap.min))?,
            max: sum(|cap| Some(cap.max))?,
            default: sum(|cap| cap.default),
            present: sum(|cap| cap.present),
        };
        Some(Self { uri: format!("{}/{TOTAL}", collection_uri(&view.site.platform.system)), cap, shares })
    }

    fn settings(&self) -> Value {
        json!({
            "SetPoint": self.cap.present,
            "DefaultSetPoint": self.cap.default,
            "AllowableMin": self.cap.min,
            "AllowableMax": self.cap.max,
            "ControlMode": self.cap.present.map(|_| MODE),
        })
    }

    pub(super) fn excerpt(&self) -> Value {
        merge(json!({"DataSourceUri": self.uri}), self.settings())
    }

    async fn set(&self, call: &Call, force: bool, watts: impl Fn(&PowerCap) -> f64) -> Outcome {
        let order = |(slot, own): &(String, PowerCap)| {
            (slot.clone(), Action::SetPowerCap { cap: own.id.clone(), watts: watts(own) })
        };
        commands::run(call, "Set a power cap", self.shares.iter().map(order).collect(), force).await
    }
}

fn collection(view: &View, chassis: &str) -> Option<Value> {
    let members = all(view, chassis)?.into_iter().map(|control| control.uri);
    Some(schema::CONTROL.collection(&collection_uri(chassis), "Controls", members))
}

/// `module` is `None` on the baseboard.
fn describe(view: &View, module: Option<&Module>, control: &Control) -> Value {
    let Control { uri, cap, .. } = control;
    let placed = match module {
        Some(module) => {
            let part = module.kind_of(cap.entity);
            let limited = match part {
                Some(EntityKind::Accelerator) => systems::device_uri(view, module),
                _ => chassis::module_uri(module),
            };
            json!({
                "PhysicalContext": sensors::physical_context(part),
                "Status": status::by_sensors(view, module, |_| false),
                "Location": location::in_slot(view, module, &cap.id),
                "RelatedItem": [link(limited)],
            })
        }
        None => json!({
            "PhysicalContext": "GPUSubsystem",
            "Status": {"State": if cap.present.is_some() { "Enabled" } else { "UnavailableOffline" }, "Health": "OK"},
            "Location": location::on_baseboard(view, &cap.id),
            "RelatedItem": Vec::from_iter(totals::fitted(view).map(|module| link(chassis::module_uri(module)))),
        }),
    };
    let properties = json!({
        "ControlType": "Power",
        "SetPointType": "Single",
        "SetPointUnits": "W",
        "Implementation": "Programmable",
        "Actions": cap.default.map(|_| schema::action(uri, RESET_TO_DEFAULTS, json!({}))),
    });
    schema::CONTROL.resource(
        uri,
        &cap.name,
        merge(control.settings(), without_nulls(merge(properties, placed))),
    )
}

/// `prefix` leads to the control's properties in the body.
pub(super) async fn patch(mut call: Call, prefix: &str, control: Option<Control>) -> Outcome {
    let set_point = format!("{prefix}SetPoint");
    let watts = call.body.optional::<f64>(&set_point)?;
    call.body.choice(&format!("{prefix}ControlMode"), &[(MODE, ())])?;
    let force = commands::is_forced(&mut call.body)?;
    call.body.finish()?;
    let Some(control) = control else {
        let refusal = Failure::bad_request(&messages::PROPERTY_NOT_WRITABLE, &[&set_point]);
        return Err(refusal.with_detail("No device here has told of a power cap."));
    };
    let Some(watts) = watts else { return Ok(Reply::Done) };
    let PowerCap { min, max, .. } = control.cap;
    if !(min..=max).contains(&watts) {
        return Err(call.body.out_of_range(&set_point).with_detail(format!("Give {min} to {max} W.")));
    }
    control.set(&call, force, |own| own.share_of(watts, min..=max)).await
}

async fn reset_to_defaults(mut call: Call, [id, cap]: [String; 2]) -> Outcome {
    let force = commands::is_forced(&mut call.body)?;
    call.body.finish()?;
    let control = find(&call.view(), &id, &cap).filter(|control| control.cap.default.is_some());
    let control =
        control.ok_or_else(|| Failure::bad_request(&messages::ACTION_UNSUPPORTED, &[RESET_TO_DEFAULTS]))?;
    control.set(&call, force, |own| own.default.unwrap_or(own.max)).await
}
