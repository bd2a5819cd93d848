//! What the last attestation of each device found.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sideband_model::inventory::{AttestationStatus, Check, Measurement, Module, ModuleState, SpdmReport};

use super::{View, managers, status, systems};
use crate::router::Router;
use crate::schema::{self, link, without_nulls};

pub(super) const ALL_INTEGRITY: &str = "/redfish/v1/ComponentIntegrity";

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
    router.at("/redfish/v1/ComponentIntegrity/{}", |view, [name]| {
        Some(integrity(view, view.module_of_processor(name)?))
    });
}

pub(super) fn uri(module: &Module) -> String {
    format!("{ALL_INTEGRITY}/{}", module.slot.processor)
}

pub(super) fn collection(view: &View) -> Value {
    schema::COMPONENT_INTEGRITY.collection(ALL_INTEGRITY, "Component Integrity", view.modules().map(uri))
}

pub(super) fn integrity(view: &View, module: &Module) -> Value {
    let (attestation, name) = (&module.attestation, &module.slot.processor);
    let (state, health, verification) = match attestation.status {
        AttestationStatus::Pending if module.state == ModuleState::Ready => ("Starting", None, None),
        AttestationStatus::Pending => (status::state_name(module.state), None, None),
        AttestationStatus::Passed => ("Enabled", Some("OK"), Some("Success")),
        AttestationStatus::Failed => ("Enabled", Some("Critical"), Some("Failed")),
        AttestationStatus::Unverified => ("Enabled", Some("Warning"), None),
    };
    let report = attestation.report.as_deref();
    let properties = json!({
        "ComponentIntegrityType": "SPDM",
        // The schema wants three parts, and SPDM negotiates two.
        "ComponentIntegrityTypeVersion": report.map_or_else(String::new, |report| format!("{}.0", report.version)),
        "ComponentIntegrityEnabled": true,
        "TargetComponentURI": systems::processor_uri(view, module),
        "LastUpdated": attestation.finished.and_then(|finished| view.time_of(finished)),
        "Status": {
            "State": state,
            "Health": health,
            "Conditions": Vec::from_iter(status::attestation_condition(view, module, name)),
        },
        "SPDM": {
            "Requester": link(managers::BMC),
            "IdentityAuthentication": {"ResponderAuthentication": {"VerificationStatus": verification}},
            // Measurements whose signature does not hold may be anyone's.
            "MeasurementSet": report.filter(|report| report.signature == Check::Passed).map(measurement_set),
        },
    });
    schema::COMPONENT_INTEGRITY.resource(&uri(module), &format!("Integrity of {name}"), properties)
}

fn measurement_set(report: &SpdmReport) -> Value {
    let describe = |measurement: &Measurement| {
        // The schema forbids a raw bit stream here.
        let digest = (!measurement.raw).then(|| BASE64_STANDARD.encode(&measurement.value));
        without_nulls(json!({
            "MeasurementIndex": measurement.index,
            "MeasurementType": MEASUREMENT_TYPES.get(usize::from(measurement.kind)),
            "MeasurementHashAlgorithm": report.measurement_hash_algorithm.filter(|_| digest.is_some()),
            "Measurement": digest,
        }))
    };
    json!({"MeasurementSpecification": "DMTF", "Measurements": Value::from_iter(report.measurements.iter().map(describe))})
}
