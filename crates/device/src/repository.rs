//! Walking a device's repository of PDRs. A bad record costs that record alone.

use std::collections::BTreeSet;

use sideband_bus::{CallError, Priority};
use sideband_wire::Wire;
use sideband_wire::checksum::crc8;
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::pdr::{Body, Pdr};
use sideband_wire::pldm::repository::{GetPdr, GetRepositoryInfo, GetRepositorySignature, RepositoryInfo};

use crate::session::{Session, answered};

const MAX_RECORDS: usize = 4096;
const MAX_RECORD_SIZE: usize = 4096;
const MAX_REPOSITORY_SIZE: usize = 1 << 20;
/// Asked for at a time. On a 400 kHz bus a reading waits about 7 ms behind so many.
const PART_SIZE: u16 = 256;
/// Of a bad record, in its report.
const BYTES_SHOWN: usize = 128;

/// Differs when the repository has changed, as far as the device lets on.
#[derive(Debug, Clone, PartialEq, Default)]
pub(crate) struct Fingerprint(Option<RepositoryInfo>, Option<u32>);

#[derive(Debug, Default)]
pub(crate) struct Repository {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) records: Vec<Body>,
}

struct Transferred {
    bytes: Vec<u8>,
    /// Why the bytes cannot be used.
    flaw: Option<String>,
    next_handle: u32,
}

pub(crate) async fn fingerprint(session: &Session<'_>) -> Result<Fingerprint, CallError> {
    let mut fingerprint = Fingerprint::default();
    if session.identity.offers::<GetRepositoryInfo>() {
        fingerprint.0 = answered(session.call(Priority::Slow, GetRepositoryInfo {}).await)?.ok();
    }
    if session.identity.offers::<GetRepositorySignature>() {
        fingerprint.1 = answered(session.call(Priority::Slow, GetRepositorySignature {}).await)?
            .ok()
            .map(|s| s.signature);
    }
    Ok(fingerprint)
}

/// The fingerprint is taken first, so a change during the walk shows at the next check.
pub(crate) async fn read(session: &Session<'_>) -> Result<Repository, CallError> {
    let mut repository = Repository { fingerprint: fingerprint(session).await?, records: Vec::new() };
    if !session.identity.offers::<GetPdr>() {
        return Ok(repository);
    }
    let (mut handle, mut asked, mut count, mut size) = (0, BTreeSet::new(), 0, 0);
    let cut_short = loop {
        let record = match transfer(session, handle).await? {
            Ok(record) => record,
            Err(why) => break why,
        };
        match record.flaw.map_or_else(|| Pdr::decode(&record.bytes).map_err(|error| error.to_string()), Err) {
            Ok(pdr) => {
                asked.insert(pdr.record_handle);
                repository.records.push(pdr.body);
            }
            Err(why) => {
                let shown = hex::encode(record.bytes.get(..BYTES_SHOWN).unwrap_or(&record.bytes));
                session.slot.report_defect(format!("PDR {handle} is skipped: {why}. Its bytes: {shown}"));
            }
        }
        asked.insert(handle);
        (handle, count, size) = (record.next_handle, count + 1, size + record.bytes.len());
        match handle {
            0 => return Ok(repository),
            _ if asked.contains(&handle) => break "the walk has been there before".into(),
            _ if count == MAX_RECORDS || size >= MAX_REPOSITORY_SIZE => {
                break format!("the limit is {MAX_RECORDS} records and {MAX_REPOSITORY_SIZE} bytes");
            }
            _ => {}
        }
    };
    session.slot.report_defect(format!("its PDRs are read no further than handle {handle}: {cut_short}"));
    Ok(repository)
}

async fn transfer(
    session: &Session<'_>,
    record_handle: u32,
) -> Result<Result<Transferred, String>, CallError> {
    let mut bytes = Vec::new();
    let mut request = GetPdr {
        record_handle,
        data_transfer_handle: 0,
        transfer_operation_flag: TransferOperation::FIRST,
        request_count: PART_SIZE,
        record_change_number: 0,
    };
    loop {
        let part = match answered(session.call(Priority::Bulk, request.clone()).await)? {
            Ok(part) => part,
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        bytes.extend(&part.record_data);
        if part.transfer_flag.is_last() || part.record_data.is_empty() || bytes.len() > MAX_RECORD_SIZE {
            let intact =
                part.transfer_flag.is_last() && part.transfer_crc8.is_none_or(|crc| crc == crc8(&bytes));
            let flaw = match bytes.len() > MAX_RECORD_SIZE {
                true => Some(format!("it is over the limit of {MAX_RECORD_SIZE} bytes")),
                false => (!intact).then(|| "its transfer did not end, or has a wrong CRC".into()),
            };
            return Ok(Ok(Transferred { bytes, flaw, next_handle: part.next_record_handle }));
        }
        request.data_transfer_handle = part.next_data_transfer_handle;
        request.transfer_operation_flag = TransferOperation::NEXT;
        request.record_change_number = Pdr::change_number_of(&bytes).unwrap_or(0);
    }
}
