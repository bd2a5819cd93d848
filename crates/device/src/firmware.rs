//! Which firmware a device and those behind it run, and by which descriptors a package names them.

use std::collections::BTreeSet;
use std::sync::Arc;

use sideband_bus::{CallError, Endpoint, Priority};
use sideband_model::inventory::{Activation, Firmware};
use sideband_wire::Wire;
use sideband_wire::command::Request;
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::firmware::*;

use crate::identity::Identity;
use crate::lock;
use crate::session::answered;
use crate::slot::SlotState;

/// Of one device, with those behind it.
const MAX_ENTRIES: usize = 64;
const MAX_TABLE_SIZE: usize = 64 * 1024;
const METHODS: [(u16, Activation); 6] = [
    (activation::AUTOMATIC, Activation::Automatic),
    (activation::SELF_CONTAINED, Activation::SelfContained),
    (activation::RESET, Activation::Reset),
    (activation::REBOOT, Activation::Reboot),
    (activation::DC_CYCLE, Activation::DcCycle),
    (activation::AC_CYCLE, Activation::AcCycle),
];

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) info: Firmware,
    pub(crate) component: ComponentId,
    /// The device's own, or the downstream device's.
    pub(crate) descriptors: Arc<[Descriptor]>,
    pub(crate) banks: Banks,
}

pub(crate) fn methods(bits: u16) -> Vec<Activation> {
    METHODS.iter().filter(|(bit, _)| bits & bit != 0).map(|(_, method)| *method).collect()
}

/// Puts it in the inventory. Only silence is an error.
pub(crate) async fn read(slot: &SlotState, device: &Endpoint, identity: &Identity) -> Result<(), CallError> {
    let (version, mut found) = match identity.offers::<GetFirmwareParameters>() {
        true => read_own(slot, device, identity).await?,
        false => Default::default(),
    };
    if identity.offers::<QueryDownstreamDevices>() {
        match read_downstream(device).await {
            Ok(downstream) => found.extend(downstream),
            Err(Unread::Call(error)) if error.is_silence() => return Err(error),
            Err(Unread::Call(CallError::Refused { command: QueryDownstreamDevices::NAME, .. })) => {}
            Err(why) => slot.report_defect(format!("its downstream devices are left out: {why}")),
        }
    }
    if found.len() > MAX_ENTRIES {
        slot.report_defect(format!("its firmware components are cut off at the limit of {MAX_ENTRIES}"));
    }
    let mut ids = BTreeSet::new();
    let entries =
        found.into_iter().take(MAX_ENTRIES).map(|found| found.named(&slot.slot.processor, &mut ids));
    let entries: Arc<[Entry]> = entries.collect();
    let listed: Vec<_> = entries.iter().map(|entry| entry.info.clone()).collect();
    *lock(&slot.firmware) = entries;
    let before = slot.module();
    if (&before.firmware_version, &before.firmware) != (&version, &listed) {
        slot.update(|module| (module.firmware_version, module.firmware) = (version, listed));
    }
    Ok(())
}

struct Found {
    component: ComponentId,
    descriptors: Arc<[Descriptor]>,
    banks: Banks,
    updateable: bool,
}

impl Found {
    fn named(self, processor: &str, taken: &mut BTreeSet<String>) -> Entry {
        let Self { component, descriptors, banks, updateable } = self;
        let kind = if component.is_downstream() { "Downstream" } else { "FW" };
        let mut id = format!("{processor}_{kind}_{:x}", component.identifier);
        while !taken.insert(id.clone()) {
            id = format!("{id}_{:x}_{}", component.classification, component.classification_index);
        }
        let date = banks.active.release_date;
        let release_date = (date.iter().all(u8::is_ascii_digit) && date != [b'0'; 8]).then(|| {
            let [a, b, c, d, e, f, g, h] = date.map(char::from);
            format!("{a}{b}{c}{d}-{e}{f}-{g}{h}")
        });
        let info = Firmware {
            id,
            number: component.identifier,
            is_downstream: component.is_downstream(),
            updateable: updateable && !descriptors.is_empty(),
            active: banks.active.version.text(),
            pending: banks.pending.version.text(),
            release_date,
            activation: methods(banks.activation_methods),
        };
        Entry { info, component, descriptors, banks }
    }
}

async fn read_own(
    slot: &SlotState,
    device: &Endpoint,
    identity: &Identity,
) -> Result<(Option<String>, Vec<Found>), CallError> {
    let parameters = match answered(device.call(Priority::Slow, GetFirmwareParameters {}).await)? {
        Ok(parameters) => parameters,
        Err(why) => {
            slot.report_defect(format!("its firmware is unknown: {why}"));
            return Ok(Default::default());
        }
    };
    let identifiers = answered(device.call(Priority::Slow, QueryDeviceIdentifiers {}).await)?;
    let descriptors: Arc<[Descriptor]> = identifiers.unwrap_or_default().0.into();
    let updateable = identity.offers::<RequestUpdate>();
    let found = |(component, banks)| Found { component, descriptors: descriptors.clone(), banks, updateable };
    Ok((parameters.active.text(), parameters.components.into_iter().map(found).collect()))
}

#[derive(Debug, thiserror::Error)]
enum Unread {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("the answer to {0} does not end within {MAX_TABLE_SIZE} bytes")]
    Endless(&'static str),
}

async fn read_downstream(device: &Endpoint) -> Result<Vec<Found>, Unread> {
    let support = device.call(Priority::Slow, QueryDownstreamDevices {}).await?;
    if support.device_count == 0 {
        return Ok(Vec::new());
    }
    let identifiers = read_table(device, |data_transfer_handle, transfer_operation_flag| {
        QueryDownstreamIdentifiers { data_transfer_handle, transfer_operation_flag }
    });
    let DownstreamIdentifiers(identifiers) = identifiers.await?;
    let parameters = read_table(device, |data_transfer_handle, transfer_operation_flag| {
        GetDownstreamParameters { data_transfer_handle, transfer_operation_flag }
    });
    let found = |(index, banks)| {
        let descriptors =
            identifiers.iter().find(|(known, _)| *known == index).map(|(_, ids)| ids.as_slice());
        Found {
            component: ComponentId::downstream(index),
            descriptors: descriptors.unwrap_or_default().into(),
            banks,
            updateable: support.update_supported != 0,
        }
    };
    // Each gets a copy of its descriptors. One too many is enough to tell that the list is cut off.
    Ok(parameters.await?.devices.into_iter().take(MAX_ENTRIES + 1).map(found).collect())
}

async fn read_table<T: Wire, R: Request<Response = TablePart<T>>>(
    device: &Endpoint,
    request: impl Fn(u32, TransferOperation) -> R,
) -> Result<T, Unread> {
    let (mut bytes, mut next) = (Vec::new(), request(0, TransferOperation::FIRST));
    loop {
        match device.call(Priority::Slow, next).await? {
            TablePart::Whole { table, .. } => return Ok(table),
            TablePart::Piece { next_data_transfer_handle, transfer_flag, data } => {
                bytes.extend(&data);
                if transfer_flag.is_last() && bytes.len() <= MAX_TABLE_SIZE {
                    return Ok(T::decode(&bytes)
                        .map_err(|cause| CallError::Malformed { command: R::NAME, cause })?);
                }
                if data.is_empty() || bytes.len() > MAX_TABLE_SIZE {
                    return Err(Unread::Endless(R::NAME));
                }
                next = request(next_data_transfer_handle, TransferOperation::NEXT);
            }
        }
    }
}
