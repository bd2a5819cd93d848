//! What the last attestation of each device found.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sideband_model::command::Action;
use sideband_model::inventory::{AttestationStatus, Check, Measurement, Module, ModuleState, SpdmReport};
use sideband_service::Privilege::ConfigureManager;

use super::{View, commands, device_certificates, managers, measurements, status, systems};
use crate::call::{Call, Outcome};
use crate::router::Router;
use crate::schema::{self, link, merge, without_nulls};

pub(super) const ALL_INTEGRITY: &str = "/redfish/v1/ComponentIntegrity";
const ATTEST: &str = "Oem/Sideband.Attest";

/// By DSP0274's measurement type.
const MEASUREMENT_TYPES: [&str; 11] = [
    "ImmutableROM",
    "MutableFirmware",
    "HardwareConfiguration",
    "FirmwareConfiguration",
    "MeasurementManifest",
    "DebugAndDeviceMode",
    "MutableFirmwareVersion",
    "MutableFirmwareSecurityVersionNumber",
    "HashExtendMeasurement",
    "Informational",
    "StructuredMeasurementManifest",
];

pub(super) fn routes(router: &mut Router) {
    router.fixed(ALL_INTEGRITY, collection).linked();
    router
        .at("/redfish/v1/ComponentIntegrity/{}", |view, [name]| {
            Some(integrity(view, view.module_of_processor(name)?))
        })
        .action(ATTEST, ConfigureManager, attest)
        .action(measurements::SIGNED, ConfigureManager, measurements::signed)
        .action(measurements::RAW, ConfigureManager, measurements::raw)
        .action(measurements::RAW_AS_DRAFTED, ConfigureManager, measurements::raw);
    let csdl = include_str!("../../csdl/OCPGPUMgmtWG_v1.xml");
    router.oem_schema("OCPGPUMgmtWG_v1.xml", &["OCPGPUMgmtWG", "OCPGPUMgmtWG.v1_0_0"], csdl);
}

pub(super) fn uri(module: &Module) -> String {
    format!("{ALL_INTEGRITY}/{}", module.slot.processor)
}

fn collection(view: &View) -> Value {
    schema::COMPONENT_INTEGRITY.collection(ALL_INTEGRITY, "Component Integrity", view.modules().map(uri))
}

fn integrity(view: &View, module: &Module) -> Value {
    let (attestation, name) = (&module.attestation, &module.slot.processor);
    let (state, health, verification) = match attestation.status {
        AttestationStatus::Pending if module.state == ModuleState::Ready => ("Starting", None, None),
        AttestationStatus::Pending => (status::state_name(module.state), None, None),
        AttestationStatus::Passed => ("Enabled", Some("OK"), Some("Success")),
        AttestationStatus::Failed => ("Enabled", Some("Critical"), Some("Failed")),
        AttestationStatus::Unverified => ("Enabled", Some("Warning"), None),
    };
    let report = attestation.report.as_deref();
    let spdm_slot = report
        .map(|it| it.certificate_slot)
        .filter(|it| device_certificates::chains(module).contains_key(it));
    let certificate = spdm_slot.map(|spdm_slot| link(device_certificates::uri(&module.slot.name, spdm_slot)));
    let responder = merge(
        json!({"VerificationStatus": verification}),
        without_nulls(json!({"ComponentCertificate": certificate})),
    );
    let action = |name| schema::action(&uri(module), name, json!({}));
    let properties = json!({
        "ComponentIntegrityType": "SPDM",
        // The schema wants three parts, and SPDM negotiates two.
        "ComponentIntegrityTypeVersion": report.map_or_else(String::new, |report| format!("{}.0", report.version)),
        "ComponentIntegrityEnabled": true,
        "TargetComponentURI": systems::device_uri(view, module),
        "LastUpdated": attestation.finished.and_then(|finished| view.time_of(finished)),
        "Status": {
            "State": state,
            "Health": health,
            "Conditions": Vec::from_iter(status::attestation_condition(view, module, name)),
        },
        "SPDM": {
            "Requester": link(managers::BMC),
            "IdentityAuthentication": {"ResponderAuthentication": responder},
            // Measurements whose signature does not hold may be anyone's.
            "MeasurementSet": report.filter(|report| report.signature == Check::Passed).map(measurement_set),
        },
        "Actions": merge(action(measurements::SIGNED), json!({"Oem": merge(action(measurements::RAW), action(ATTEST))})),
        "Links": {"ComponentsProtected": [link(systems::device_uri(view, module))]},
    });
    schema::COMPONENT_INTEGRITY.resource(&uri(module), &format!("Integrity of {name}"), properties)
}

/// Success means that there is a new verdict, whatever it is.
async fn attest(call: Call, [device]: [String; 1]) -> Outcome {
    call.body.finish()?;
    let slot = commands::slot_of(&call, &device)?;
    commands::run(&call, &format!("Attestation of {device}"), vec![(slot, Action::Attest)], false).await
}

fn measurement_set(report: &SpdmReport) -> Value {
    let all = Value::from_iter(report.measurements.iter().map(|it| measurement(report, it)));
    json!({"MeasurementSpecification": "DMTF", "Measurements": all})
}

pub(super) fn measurement(report: &SpdmReport, measurement: &Measurement) -> Value {
    // The schema forbids a raw bit stream here.
    let digest = (!measurement.raw).then(|| BASE64_STANDARD.encode(&measurement.value));
    without_nulls(json!({
        "MeasurementIndex": measurement.index,
        "MeasurementType": MEASUREMENT_TYPES.get(usize::from(measurement.kind)),
        "MeasurementHashAlgorithm": report.measurement_hash_algorithm.filter(|_| digest.is_some()),
        "Measurement": digest,
    }))
}
