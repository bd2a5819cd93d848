//! Walking a device's repository of PDRs. A bad record costs that record alone.

use std::collections::BTreeSet;

use sideband_bus::{CallError, Priority};
use sideband_wire::Wire;
use sideband_wire::pldm::pdr::transfer::{MAX_RECORD_SIZE, Transfer, Transferred};
use sideband_wire::pldm::pdr::{Body, Pdr};
use sideband_wire::pldm::repository::{GetPdr, GetRepositoryInfo, GetRepositorySignature, RepositoryInfo};

use crate::session::{Session, answered};

const MAX_RECORDS: usize = 4096;
const MAX_REPOSITORY_SIZE: usize = 1 << 20;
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
        match decode(&record) {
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
    let mut transfer = Transfer::new(record_handle);
    loop {
        let part = match answered(session.call(Priority::Bulk, transfer.request()).await)? {
            Ok(part) => part,
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        if let Some(record) = transfer.take(part) {
            return Ok(Ok(record));
        }
    }
}

fn decode(record: &Transferred) -> Result<Pdr, String> {
    if record.bytes.len() > MAX_RECORD_SIZE {
        Err(format!("it is over the limit of {MAX_RECORD_SIZE} bytes"))
    } else if !record.is_intact {
        Err("its transfer did not end, or has a wrong CRC".into())
    } else {
        Pdr::decode(&record.bytes).map_err(|error| error.to_string())
    }
}
