//! Which firmware a device and those behind it run, and by which descriptors a package names them.

use serde::Serialize;
use sideband_wire::Wire;
use sideband_wire::command::Request;
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::firmware::*;

use super::Asker;

const MAX_TABLE_SIZE: usize = 64 * 1024;
/// By bit.
const ACTIVATION_METHODS: [&str; 6] =
    ["automatic", "self-contained", "reset", "reboot", "DC cycle", "AC cycle"];

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Firmware {
    pub(super) active: Option<String>,
    pub(super) pending: Option<String>,
    pub(super) descriptors: Vec<Identifier>,
    pub(super) components: Vec<Component>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Identifier {
    pub(super) kind: String,
    pub(super) hex: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Component {
    pub(super) identifier: u16,
    classification: u16,
    pub(super) downstream: bool,
    pub(super) active: Option<String>,
    pub(super) pending: Option<String>,
    pub(super) activation: Vec<&'static str>,
    /// A downstream device's own.
    pub(super) descriptors: Vec<Identifier>,
}

pub(super) async fn read(asker: &mut Asker) -> Option<Firmware> {
    let descriptors = identifiers(&asker.ask(QueryDeviceIdentifiers {}).await.unwrap_or_default().0);
    let FirmwareParameters { active, pending, components, .. } = asker.ask(GetFirmwareParameters {}).await?;
    let mut components: Vec<_> = components.iter().map(|(id, banks)| component(*id, banks, &[])).collect();
    components.extend(downstream(asker).await.unwrap_or_default());
    Some(Firmware { active: active.text(), pending: pending.text(), descriptors, components })
}

fn identifiers(descriptors: &[Descriptor]) -> Vec<Identifier> {
    descriptors
        .iter()
        .map(|it| Identifier { kind: it.kind.to_string(), hex: hex::encode(&it.data) })
        .collect()
}

fn component(id: ComponentId, banks: &Banks, descriptors: &[Descriptor]) -> Component {
    let methods = (0..).zip(ACTIVATION_METHODS).filter(|(bit, _)| banks.activation_methods >> bit & 1 != 0);
    Component {
        identifier: id.identifier,
        classification: id.classification,
        downstream: id.is_downstream(),
        active: banks.active.version.text(),
        pending: banks.pending.version.text(),
        activation: methods.map(|(_, name): (u8, _)| name).collect(),
        descriptors: identifiers(descriptors),
    }
}

async fn downstream(asker: &mut Asker) -> Option<Vec<Component>> {
    asker.try_for(QueryDownstreamDevices {}).await.filter(|support| support.device_count > 0)?;
    let known = read_table(asker, |data_transfer_handle, transfer_operation_flag| {
        QueryDownstreamIdentifiers { data_transfer_handle, transfer_operation_flag }
    });
    let known = std::collections::BTreeMap::from_iter(known.await.unwrap_or_default().0);
    let parameters = read_table(asker, |data_transfer_handle, transfer_operation_flag| {
        GetDownstreamParameters { data_transfer_handle, transfer_operation_flag }
    });
    let describe = |(index, banks): &(u16, Banks)| {
        component(ComponentId::downstream(*index), banks, known.get(index).map_or(&[], Vec::as_slice))
    };
    Some(parameters.await?.devices.iter().map(describe).collect())
}

async fn read_table<T: Wire, R: Request<Response = TablePart<T>>>(
    asker: &mut Asker,
    request: impl Fn(u32, TransferOperation) -> R,
) -> Option<T> {
    let (mut bytes, mut next) = (Vec::new(), request(0, TransferOperation::FIRST));
    loop {
        match asker.ask(next).await? {
            TablePart::Whole { table, .. } => return Some(table),
            TablePart::Piece { next_data_transfer_handle, transfer_flag, data } => {
                bytes.extend(&data);
                if transfer_flag.is_last() {
                    let malformed =
                        |why: &_| asker.note(format!("the answer to {} is malformed: {why}", R::NAME));
                    return T::decode(&bytes).inspect_err(malformed).ok();
                }
                if data.is_empty() || bytes.len() > MAX_TABLE_SIZE {
                    asker.note(format!(
                        "the answer to {} does not end within {MAX_TABLE_SIZE} bytes",
                        R::NAME
                    ));
                    return None;
                }
                next = request(next_data_transfer_handle, TransferOperation::NEXT);
            }
        }
    }
}
