//! Who a device is and what it speaks: MCTP control, then PLDM type 0.

use sideband_bus::{CallError, Endpoint, Priority::Control};
use sideband_wire::command::{Protocol, Request};
use sideband_wire::mctp::MessageType;
use sideband_wire::mctp::control::{GetEndpointUuid, GetMessageTypeSupport, GetVendorSupport, LAST};
use sideband_wire::pldm::base::{GetCommands, GetTid, GetTypes, GetVersion, SetTid, UNASSIGNED_TID};
use sideband_wire::pldm::{Bitmap, PldmType, TransferOperation};
use sideband_wire::vdm::VendorId;

use crate::session::answered;

const MAX_VENDOR_SETS: usize = 16;
/// The PLDM types that are used, apart from the base.
const USED_TYPES: [PldmType; 3] = [PldmType::PLATFORM, PldmType::FRU, PldmType::FIRMWARE];

#[derive(Debug, Clone, PartialEq)]
pub struct Identity {
    /// `None` if the device gives none, or only zeros or ones.
    pub uuid: Option<[u8; 16]>,
    pub message_types: Vec<MessageType>,
    pub vendors: Vec<VendorId>,
    pub terminus: Option<Terminus>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Terminus {
    pub tid: u8,
    /// Each type with its commands, if the device lists them.
    pub types: Vec<(PldmType, Option<Bitmap<32>>)>,
}

impl Identity {
    /// Only silence is an error: a device may refuse anything that is asked here.
    pub async fn discover(device: &Endpoint) -> Result<Self, CallError> {
        let uuid = answered(device.call(Control, GetEndpointUuid {}).await)?.ok().map(|answer| answer.uuid);
        let types = answered(device.call(Control, GetMessageTypeSupport {}).await)?;
        let mut identity = Self {
            uuid: uuid.filter(|uuid| ![[0; 16], [0xff; 16]].contains(uuid)),
            message_types: types.map(|types| types.message_type.0).unwrap_or_default(),
            vendors: Vec::new(),
            terminus: None,
        };
        if identity.speaks(MessageType::VENDOR_PCI) || identity.speaks(MessageType::VENDOR_IANA) {
            identity.vendors = vendors(device).await?;
        }
        if identity.speaks(MessageType::PLDM) {
            // Some endpoints list PLDM because they send it, and answer none.
            identity.terminus = match Terminus::discover(device).await {
                Ok(terminus) => Some(terminus),
                Err(_) => answered(device.call(Control, GetMessageTypeSupport {}).await).map(|_| None)?,
            };
        }
        Ok(identity)
    }

    pub fn speaks(&self, message_type: MessageType) -> bool {
        self.message_types.contains(&message_type)
    }

    /// A command of a type whose commands the device would not list is worth trying.
    pub fn offers<R: Request>(&self) -> bool {
        let mut types = self.terminus.iter().flat_map(|terminus| &terminus.types);
        types.any(|(pldm_type, commands)| {
            R::PROTOCOL == Protocol::Pldm(*pldm_type)
                && commands.is_none_or(|commands| commands.contains(R::COMMAND))
        })
    }
}

async fn vendors(device: &Endpoint) -> Result<Vec<VendorId>, CallError> {
    let (mut vendors, mut selector) = (Vec::new(), 0);
    while selector != LAST && vendors.len() < MAX_VENDOR_SETS {
        let Ok(set) = answered(device.call(Control, GetVendorSupport { selector }).await)? else { break };
        vendors.push(set.vendor_id);
        selector = set.next_selector;
    }
    Ok(vendors)
}

impl Terminus {
    pub async fn discover(device: &Endpoint) -> Result<Self, CallError> {
        let mut tid = device.call(Control, GetTid {}).await?.tid;
        // A TID that is already there may be another controller's doing, and is left alone.
        if tid == UNASSIGNED_TID
            && answered(device.call(Control, SetTid { tid: device.eid().0 }).await)?.is_ok()
        {
            tid = device.call(Control, GetTid {}).await?.tid;
        }
        let offered = device.call(Control, GetTypes {}).await?.types;
        let mut types = Vec::new();
        for pldm_type in USED_TYPES.into_iter().filter(|pldm_type| offered.contains(pldm_type.0)) {
            types.push((pldm_type, commands(device, pldm_type).await?));
        }
        Ok(Self { tid, types })
    }
}

async fn commands(device: &Endpoint, pldm_type: PldmType) -> Result<Option<Bitmap<32>>, CallError> {
    let request =
        GetVersion { data_transfer_handle: 0, transfer_operation_flag: TransferOperation::FIRST, pldm_type };
    let versions = answered(device.call(Control, request).await)?.map(|answer| answer.versions.versions);
    let Some(version) = versions.into_iter().flatten().max_by_key(|version| version.0.numbers()) else {
        return Ok(None);
    };
    Ok(answered(device.call(Control, GetCommands { pldm_type, version }).await)?
        .ok()
        .map(|answer| answer.commands))
}
