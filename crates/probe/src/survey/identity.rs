//! Who an endpoint is and what it speaks: MCTP control, and PLDM type 0.

use serde::Serialize;
use sideband_wire::mctp::MessageType;
use sideband_wire::mctp::control::{
    GetEndpointUuid, GetMessageTypeSupport, GetVendorSupport, GetVersionSupport, LAST,
};
use sideband_wire::pldm::base::{GetCommands, GetTid, GetTypes, GetVersion};
use sideband_wire::pldm::{PldmType, TransferOperation};

use super::Asker;

const MAX_VENDOR_SETS: usize = 16;

#[derive(Debug, Clone, PartialEq, Default, Serialize)]
pub(super) struct Mctp {
    pub(super) uuid: Option<String>,
    pub(super) versions: Vec<String>,
    pub(super) message_types: Vec<Offer>,
    pub(super) vendors: Vec<Vendor>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Vendor {
    pub(super) vendor: String,
    pub(super) command_set: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Pldm {
    pub(super) tid: Option<u8>,
    pub(super) types: Vec<Offer>,
}

/// An MCTP message type or a PLDM type.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Offer {
    pub(super) number: u8,
    pub(super) name: Option<&'static str>,
    pub(super) versions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) commands: Option<Vec<u8>>,
}

impl Mctp {
    pub(super) fn speaks(&self, message_type: MessageType) -> bool {
        self.message_types.iter().any(|offer| offer.number == message_type.0)
    }
}

impl Pldm {
    pub(super) fn offers(&self, pldm_type: PldmType) -> bool {
        self.types.iter().any(|offer| offer.number == pldm_type.0)
    }
}

pub(super) async fn mctp(asker: &mut Asker) -> Mctp {
    let uuid = asker.try_for(GetEndpointUuid {}).await.map(|it| uuid::Uuid::from_bytes(it.uuid).to_string());
    let versions = mctp_versions(asker, MessageType::BASE_SPECIFICATION).await;
    let mut mctp = Mctp { uuid, versions, ..Mctp::default() };
    for message_type in asker.ask(GetMessageTypeSupport {}).await.into_iter().flat_map(|it| it.message_type.0)
    {
        let versions = mctp_versions(asker, message_type).await;
        mctp.message_types.push(Offer {
            number: message_type.0,
            name: message_type.name(),
            versions,
            commands: None,
        });
    }
    let has_vendors = mctp.speaks(MessageType::VENDOR_PCI) || mctp.speaks(MessageType::VENDOR_IANA);
    let mut selector = if has_vendors { 0 } else { LAST };
    while selector != LAST && mctp.vendors.len() < MAX_VENDOR_SETS {
        let Some(set) = asker.ask(GetVendorSupport { selector }).await else { break };
        mctp.vendors.push(Vendor { vendor: set.vendor_id.to_string(), command_set: set.command_set.0 });
        selector = if set.next_selector == selector { LAST } else { set.next_selector };
    }
    mctp
}

async fn mctp_versions(asker: &mut Asker, message_type: MessageType) -> Vec<String> {
    let answer = asker.try_for(GetVersionSupport { message_type }).await;
    answer.into_iter().flat_map(|it| it.version.0).map(|version| version.0.to_string()).collect()
}

pub(super) async fn pldm(asker: &mut Asker) -> Option<Pldm> {
    let offered = asker.ask(GetTypes {}).await?.types;
    let mut pldm = Pldm { tid: asker.ask(GetTid {}).await.map(|it| it.tid), types: Vec::new() };
    for pldm_type in offered.items().map(PldmType) {
        let first = GetVersion {
            data_transfer_handle: 0,
            transfer_operation_flag: TransferOperation::FIRST,
            pldm_type,
        };
        let mut versions = asker.ask(first).await.map(|it| it.versions.versions).unwrap_or_default();
        versions.sort_by_key(|version| version.0.numbers());
        let commands = match versions.last() {
            Some(&version) => asker.ask(GetCommands { pldm_type, version }).await,
            None => None,
        };
        pldm.types.push(Offer {
            number: pldm_type.0,
            name: pldm_type.name(),
            versions: versions.iter().map(|version| version.0.to_string()).collect(),
            commands: commands.map(|it| it.commands.items().collect()),
        });
    }
    Some(pldm)
}
