//! Signed measurements for an outside verifier, each from a fresh exchange with the device.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sideband_model::command::MeasurementRequest;
use sideband_model::inventory::{Check, Measurement, SpdmReport};

use super::{commands, device_certificates, integrity};
use crate::body::Body;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::schema::{link, merge};

pub(super) const SIGNED: &str = "ComponentIntegrity.SPDMGetSignedMeasurements";
pub(super) const RAW: &str = "Oem/OCPGPUMgmtWG.SPDMGetRawBitStream";
/// As OCP's draft has it, which Redfish does not allow a service to advertise.
pub(super) const RAW_AS_DRAFTED: &str = "OCPGPUMgmtWG.ComponentIntegrity.v1_0_0.SPDMGetRawBitStream";

const LAST_SLOT: u8 = 7;
const ALL_INDICES: u8 = 255;

pub(super) async fn signed(call: Call, [device]: [String; 1]) -> Outcome {
    measure(call, &device, false).await
}

pub(super) async fn raw(call: Call, [device]: [String; 1]) -> Outcome {
    measure(call, &device, true).await
}

async fn measure(mut call: Call, device: &str, raw: bool) -> Outcome {
    let request = read_request(&mut call.body, raw)?;
    let slot = commands::slot_of(&call, device)?;
    commands::require_ready(&call.view(), &slot)?;
    let (commands, user) = (call.site.commands.clone(), call.caller.user.clone());
    let work = async move {
        let report = commands.measure(&slot, &user, request, commands::PATIENCE).await;
        let report = report.map_err(|refusal| commands::refused(&slot, &refusal))?;
        Ok(Reply::Json(if raw { with_bit_streams(&slot, &report) } else { evidence(&slot, &report) }))
    };
    call.finish_or_task(&format!("Signed measurements of {device}"), work).await
}

fn read_request(body: &mut Body, raw: bool) -> Result<MeasurementRequest, Failure> {
    let nonce = body.optional::<String>("Nonce")?.map(hex::FromHex::from_hex);
    let nonce = nonce
        .transpose()
        .map_err(|_| body.malformed("Nonce").with_detail("Give 32 bytes as 64 hex digits."))?;
    let slot = body.optional("SlotId")?.unwrap_or(0);
    if slot > LAST_SLOT {
        return Err(body.out_of_range("SlotId").with_detail(format!("Give 0 to {LAST_SLOT}.")));
    }
    let indices: Vec<u8> = body.optional("MeasurementIndices")?.unwrap_or_else(|| vec![ALL_INDICES]);
    let distinct = indices.iter().filter(|index| **index != ALL_INDICES).collect::<BTreeSet<_>>().len();
    if indices != [ALL_INDICES] && (distinct == 0 || distinct != indices.len()) {
        let detail = "Give one or more of 0 to 254, each once, or 255 alone.";
        return Err(body.invalid("MeasurementIndices").with_detail(detail));
    }
    body.finish()?;
    Ok(MeasurementRequest { nonce, slot, indices, raw })
}

fn evidence(slot: &str, report: &SpdmReport) -> Value {
    json!({
        "@odata.type": "#ComponentIntegrity.v1_0_0.SPDMGetSignedMeasurementsResponse",
        "Version": report.version,
        "HashingAlgorithm": report.hash_algorithm,
        "SigningAlgorithm": report.signing_algorithm,
        "Certificate": link(device_certificates::uri(slot, report.certificate_slot)),
        "SignedMeasurements": BASE64_STANDARD.encode(&report.signed_measurements),
    })
}

/// A device may still give a digest, which then has the standard properties.
fn with_bit_streams(slot: &str, report: &SpdmReport) -> Value {
    let describe = |measurement: &Measurement| match measurement.raw {
        false => integrity::measurement(report, measurement),
        true => json!({
            "MeasurementIndex": measurement.index,
            "Measurement": BASE64_STANDARD.encode(&measurement.value),
            "Oem": {"OCPGPUMgmtWG": {
                "@odata.type": "#OCPGPUMgmtWG.v1_0_0.Measurement",
                "OCPMeasurementType": "RawBitStream",
            }},
        }),
    };
    let vouched = report.measurements.iter().filter(|_| report.signature == Check::Passed);
    let more = json!({
        "@odata.type": "#OCPGPUMgmtWG.v1_0_0.SPDMGetRawBitStreamResponse",
        "Measurements": Value::from_iter(vouched.map(describe)),
    });
    merge(evidence(slot, report), more)
}
