//! PLDM-10: firmware inventory (DSP0267 1.2), and what a device that is not being updated must refuse.

use sideband_wire::pldm::firmware::{DeviceIdentifiers, FirmwareParameters};
use sideband_wire::{Reader, Wire};

use super::update;
use crate::device::line::Line;
use crate::device::reply::{INVALID_LENGTH, Reply, u32_at};
use crate::device::subject::Device;
use crate::tally::Tally;
use crate::{Check, Findings};

pub(super) const FIRMWARE: u8 = 5;
const QUERY_IDENTIFIERS: [u8; 2] = [FIRMWARE, 0x01];
const GET_PARAMETERS: [u8; 2] = [FIRMWARE, 0x02];
pub(super) const REQUEST_UPDATE: [u8; 2] = [FIRMWARE, 0x10];
pub(super) const PASS_TABLE: [u8; 2] = [FIRMWARE, 0x13];
const GET_STATUS: [u8; 2] = [FIRMWARE, 0x1b];
pub(super) const CANCEL_COMPONENT: [u8; 2] = [FIRMWARE, 0x1c];
pub(super) const IDLE: u8 = 0;
const LAST_STATE: u8 = 6;
const NOT_IN_UPDATE_MODE: u8 = 0x80;
/// PCI, IANA, UUID, PnP, ACPI, IEEE and SCSI: the descriptors that name a vendor.
const VENDOR_DESCRIPTORS: std::ops::RangeInclusive<u16> = 0..=6;

/// A response that must decode to its last byte.
fn decode<T: Wire>(reply: &Reply, expected: &str) -> Result<T, Check> {
    let mut reader = Reader::new(reply.body().ok_or_else(|| reply.check(false, expected))?);
    let value = reader.read("response").and_then(|value| reader.finish().map(|()| value));
    value.map_err(|cause| reply.says(false, expected, cause.to_string()))
}

pub(super) async fn parameters(line: &Line) -> Result<(Reply, FirmwareParameters), Check> {
    let reply = line.pldm("GetFirmwareParameters", GET_PARAMETERS, &[]).await;
    let parameters = decode(&reply, "its components, as many as it counts")?;
    Ok((reply, parameters))
}

pub(super) async fn state(line: &Line, what: &str) -> (Reply, Option<u8>) {
    let reply = line.pldm(what, GET_STATUS, &[]).await;
    let state = reply.body().filter(|body| body.len() == 10).and_then(<[u8]>::first).copied();
    (reply, state)
}

pub(in crate::device) async fn inventory_and_update(device: &Device<'_>, findings: &mut Findings) {
    if let Err(check) = judge(device, findings).await {
        findings.add(check);
    }
}

async fn judge(device: &Device<'_>, findings: &mut Findings) -> Result<(), Check> {
    let line = &device.line;
    device.check_pldm_type(FIRMWARE).await?;
    let reply = line.pldm("QueryDeviceIdentifiers", QUERY_IDENTIFIERS, &[]).await;
    let DeviceIdentifiers(descriptors) = decode(&reply, "its descriptors, as many as it counts")?;
    let first = descriptors.first();
    let names_vendor = first.is_some_and(|first| VENDOR_DESCRIPTORS.contains(&first.kind.0));
    findings.add(reply.says(
        names_vendor,
        "a vendor's descriptor first",
        first.map_or("none".into(), ToString::to_string),
    ));
    let body = reply.body().unwrap_or_default();
    let (stated, actual) = (u32_at(body, 0).unwrap_or(0) as usize, body.len().saturating_sub(5));
    findings.add(reply.says(stated == actual, format!("a length field of {actual}"), stated.to_string()));

    let (reply, before) = parameters(line).await?;
    let mut versions = Tally::default();
    versions.note(before.active.text().is_none().then(|| "the set has none".to_owned()), &[]);
    for (id, banks) in &before.components {
        versions.note(
            banks.active.version.text().is_none().then(|| format!("component {:#x} has none", id.identifier)),
            &[],
        );
    }
    findings.add(reply.says(
        !before.components.is_empty(),
        "a component",
        before.components.len().to_string(),
    ));
    let check = versions.check("Active versions", "one for the set, and one for each component");
    findings.checks.extend(check.map(|check| check.with([reply.exchange])));

    let (reply, state) = state(line, "GetStatus").await;
    findings
        .add(reply.check(state.is_some_and(|state| state <= LAST_STATE), "10 bytes, with a defined state"));
    if state != Some(IDLE) {
        findings.skip("it is not idle: another update may be under way");
        return Ok(());
    }
    // Neither can start or activate anything, even on a device that wrongly takes it.
    let entry = [5, 0x0a, 0, 0xfe, 0xff, 0, 0, 0, 0, 0, 1, 1, b'0'];
    findings.add(
        line.pldm("PassComponentTable before RequestUpdate", PASS_TABLE, &entry)
            .await
            .is_refused(&[NOT_IN_UPDATE_MODE]),
    );
    findings.add(
        line.pldm("CancelUpdateComponent while idle", CANCEL_COMPONENT, &[])
            .await
            .is_refused(&[NOT_IN_UPDATE_MODE]),
    );
    findings.add(
        line.pldm("GetStatus with a byte too many", GET_STATUS, &[0])
            .await
            .is_refused(&[INVALID_LENGTH])
            .advisory(),
    );
    update::rehearse(device, &descriptors, &before, findings).await;
    Ok(())
}
