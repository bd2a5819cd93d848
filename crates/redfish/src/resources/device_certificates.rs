//! The certificate chains that a device has given, by SPDM slot.

use std::collections::BTreeMap;

use serde_json::Value;
use sideband_model::inventory::Module;
use sideband_service::Privilege::ConfigureManager;

use super::{chassis, x509};
use crate::router::Router;
use crate::schema;

pub(super) fn routes(router: &mut Router) {
    router
        .at("/redfish/v1/Chassis/{}/Certificates", |view, [slot]| view.module(slot).map(collection))
        .readable_by(ConfigureManager);
    router
        .at("/redfish/v1/Chassis/{}/Certificates/{}", |view, [slot, id]| certificate(view.module(slot)?, id))
        .readable_by(ConfigureManager);
}

pub(super) fn collection_uri(module: &Module) -> String {
    chassis::module_uri(module) + "/Certificates"
}

fn id(spdm_slot: u8) -> String {
    format!("Slot{spdm_slot}")
}

pub(super) fn uri(slot: &str, spdm_slot: u8) -> String {
    format!("{}/{slot}/Certificates/{}", chassis::ALL_CHASSIS, id(spdm_slot))
}

/// Root first. That of the last attestation, and those that have signed for a caller.
pub(super) fn chains(module: &Module) -> BTreeMap<u8, &[Vec<u8>]> {
    let attested =
        module.attestation.report.iter().map(|report| (report.certificate_slot, &*report.certificates));
    let asked_for = module.chains.iter().map(|(slot, chain)| (*slot, &**chain));
    attested.chain(asked_for).filter(|(_, chain)| !chain.is_empty()).collect()
}

fn collection(module: &Module) -> Value {
    let members = chains(module).into_keys().map(|spdm_slot| uri(&module.slot.name, spdm_slot));
    schema::CERTIFICATE.collection(&collection_uri(module), "Certificates", members)
}

fn certificate(module: &Module, wanted: &str) -> Option<Value> {
    let (spdm_slot, chain) = chains(module).into_iter().find(|(spdm_slot, _)| id(*spdm_slot) == wanted)?;
    let leaf_first = Vec::from_iter(chain.iter().rev().map(Vec::as_slice));
    let more = json!({"CertificateUsageTypes": ["Device"], "SPDM": {"SlotId": spdm_slot}});
    let name = format!("Certificate chain of {}", module.slot.processor);
    Some(x509::describe(&uri(&module.slot.name, spdm_slot), &name, &leaf_first, more))
}
