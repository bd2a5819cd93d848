//! PLDM-1 to PLDM-11, and FRU-8.

pub(super) mod base;
pub(super) mod effecters;
pub(super) mod entities;
pub(super) mod files;
pub(super) mod firmware;
pub(super) mod fru_table;
pub(super) mod repository;
pub(super) mod sensors;
mod update;

use sideband_wire::pldm::pdr::Entity;

use super::subject::Device;
use super::vdm;
use crate::Findings;
use repository::Repository;

// Entity types: table 8 of the OCP specification, and DSP0249.
const CARD: u16 = 68;
const REGULATOR: u16 = 124;
const PROCESSOR: u16 = 135;
const CONTROLLER: u16 = 137;
const ACCELERATOR: u16 = 149;
const PCIE: u16 = 166;
const LINK: u16 = 174;

const CELSIUS: u8 = 2;
const FAHRENHEIT: u8 = 3;
const KELVINS: u8 = 4;
const WATTS: u8 = 7;

// Transfer operations.
const NEXT_PART: u8 = 0;
const FIRST_PART: u8 = 1;

fn describe(entity: Entity) -> String {
    let Entity { entity_type, entity_instance, entity_container_id } = entity;
    let kind = entity_type.physical();
    let name = kind.name().map_or_else(|| format!("entity type {}", kind.0), str::to_owned);
    format!("{name} {entity_instance} in container {entity_container_id}")
}

/// What a rule makes of a device that has no PDRs.
#[derive(Clone, Copy, PartialEq)]
enum Without {
    Fail,
    Skip,
}

async fn records<'a>(
    device: &'a Device<'_>,
    findings: &mut Findings,
    without: Without,
) -> Option<&'a Repository> {
    match device.repository().await {
        Ok(repository) => {
            if repository.unreadable.is_some() {
                findings.skip("some of its PDRs cannot be read: see PLDM-1");
            }
            return Some(repository);
        }
        Err(check) if without == Without::Fail => findings.add(check),
        Err(_) => findings.skip("it gives no PDRs: see PLDM-1"),
    }
    None
}

/// For the rules that describe an accelerator. A baseboard's switches and retimers share its bus.
async fn accelerator_records<'a>(
    device: &'a Device<'_>,
    findings: &mut Findings,
    without: Without,
) -> Option<&'a Repository> {
    if let Ok(repository) = device.repository().await
        && repository.entities(ACCELERATOR).is_empty()
        && repository.entities(PROCESSOR).is_empty()
        && let Some(kind) = vdm::other_kind(device).await
    {
        findings.not_applicable(format!("it models no accelerator, and says that it is {kind}"));
        return None;
    }
    records(device, findings, without).await
}
