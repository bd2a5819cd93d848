//! Walking a repository of PDRs, and keeping each record as it came.

use std::collections::BTreeSet;

use sideband_wire::Wire;
use sideband_wire::pldm::pdr::transfer::Transfer;
use sideband_wire::pldm::pdr::{Body, Pdr};
use sideband_wire::pldm::repository::{GetRepositoryInfo, GetRepositorySignature};

use super::Asker;
use crate::twin::Record;

const MAX_RECORDS: usize = 4096;
const MAX_REPOSITORY_BYTES: usize = 2 << 20;
/// Of a bad record, in its report.
const BYTES_SHOWN: usize = 128;

pub(super) async fn read(asker: &mut Asker) -> Vec<Body> {
    // For the twin.
    asker.try_for(GetRepositoryInfo {}).await;
    asker.try_for(GetRepositorySignature {}).await;
    let (mut records, mut handle, mut seen) = (Vec::new(), 0, BTreeSet::new());
    let mut total = 0;
    while let Some((bytes, next)) = transfer(asker, handle).await {
        total += bytes.len();
        match Pdr::decode(&bytes) {
            Ok(pdr) => {
                seen.extend((handle == 0).then_some(pdr.record_handle));
                records.push(pdr.body);
            }
            Err(why) => {
                let shown = hex::encode(bytes.get(..BYTES_SHOWN).unwrap_or(&bytes));
                asker.note(format!("PDR {handle} is malformed: {why}. Its bytes: {shown}"));
            }
        }
        seen.insert(handle);
        asker.twin.pdrs.push(Record { handle, bytes });
        match next {
            0 => break,
            _ if seen.contains(&next) => asker.note(format!("PDR {handle} leads back to PDR {next}")),
            _ if asker.twin.pdrs.len() == MAX_RECORDS => {
                asker.note(format!("only the first {MAX_RECORDS} PDRs are read"))
            }
            _ if total > MAX_REPOSITORY_BYTES => {
                asker.note(format!("only the first {MAX_REPOSITORY_BYTES} bytes of PDRs are read"))
            }
            _ => {
                handle = next;
                continue;
            }
        }
        break;
    }
    records
}

/// The record, and the next one's handle.
async fn transfer(asker: &mut Asker, record_handle: u32) -> Option<(Vec<u8>, u32)> {
    let mut transfer = Transfer::new(record_handle);
    loop {
        if let Some(record) = transfer.take(asker.ask_unrecorded(transfer.request()).await?) {
            if !record.is_intact {
                asker.note(format!("the transfer of PDR {record_handle} did not end, or has a wrong CRC"));
            }
            return Some((record.bytes, record.next_handle));
        }
    }
}
