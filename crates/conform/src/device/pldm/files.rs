//! PLDM-11: files by type 7 (DSP0242 1.0), read with type 0's multipart transfer.

use sideband_wire::checksum::crc32;
use sideband_wire::pldm::pdr::Body;

use super::{Without, records};
use crate::device::line::Line;
use crate::device::reply::{Reply, u16_at, u32_at};
use crate::device::subject::Device;
use crate::{Check, Findings};

const FILES: u8 = 7;
const NEGOTIATE: [u8; 2] = [0, 0x07];
const RECEIVE: [u8; 2] = [0, 0x09];
const OPEN: [u8; 2] = [FILES, 0x01];
const CLOSE: [u8; 2] = [FILES, 0x02];
const FIRST: u8 = 0;
const NEXT: u8 = 1;
const ABORT: u8 = 2;
const COMPLETE: u8 = 3;
const DIRECTORY: u8 = 0xff;
/// Reading a FIFO, or a file that is pushed, would use up its data.
const CONSUMED_BY_READING: u16 = 1 << 3 | 1 << 5;
/// The least that may be negotiated.
const PART_SIZE: u16 = 256;
/// The start of a few files shows the protocol, and a whole dump would take minutes.
const MAX_FILES: usize = 4;
const MAX_PARTS: usize = 8;

pub(in crate::device) async fn logs(device: &Device<'_>, findings: &mut Findings) {
    if device.check_pldm_type(FILES).await.is_err() {
        return match device.has_listed_pldm_types().await {
            true => findings
                .not_applicable("it does not offer type 7, which the specification leaves to the future"),
            false => findings.skip("it does not say which PLDM types it has"),
        };
    }
    let Some(repository) = records(device, findings, Without::Skip).await else { return };
    let line = &device.line;
    let files = repository.records.iter().filter_map(|record| match &record.body {
        Body::FileDescriptor(file) if file.classification != DIRECTORY => Some(file),
        _ => None,
    });
    let files: Vec<_> = files.collect();
    findings.add(Check::new(
        "File descriptor PDRs",
        !files.is_empty(),
        "one for each log",
        files.len().to_string(),
    ));
    let offer = [&PART_SIZE.to_le_bytes()[..], &[1 << FILES, 0, 0, 0, 0, 0, 0, 0]].concat();
    let agreed = line.pldm("NegotiateTransferParameters", NEGOTIATE, &offer).await;
    let takes_files =
        matches!(agreed.body(), Some(body @ [_, _, types, ..]) if body.len() == 10 && types >> FILES == 1);
    findings.add(agreed.check(takes_files, "a part size, and type 7 among the types"));
    for file in files
        .iter()
        .filter(|file| takes_files && file.capabilities & CONSUMED_BY_READING == 0)
        .take(MAX_FILES)
    {
        let name = format!("{:?}", file.name);
        let opened = open(line, &format!("DfOpen for {name}"), file.file_identifier).await;
        // A file that has no content yet, or needs exclusive access, may refuse.
        let check = opened.has_size(2);
        findings.add(if opened.code().is_some_and(|code| code >= 0x80) { check.advisory() } else { check });
        let Some(descriptor) = opened.body().and_then(|body| u16_at(body, 0)) else { continue };
        findings.add(read_start(line, &name, descriptor).await);
        let close = [descriptor.to_le_bytes(), [0, 0]].concat();
        findings.add(line.pldm(&format!("DfClose for {name}"), CLOSE, &close).await.has_size(0));
        findings.add(line.pldm("DfClose for a closed file", CLOSE, &close).await.is_refused(&[0x80]));
    }
    let absent = (1..0xfffe).rev().find(|id| files.iter().all(|file| file.file_identifier != *id));
    findings.add(open(line, "DfOpen for no file", absent.unwrap_or(1)).await.is_refused(&[0x86]));
}

async fn open(line: &Line, what: &str, file: u16) -> Reply {
    line.pldm(what, OPEN, &[file.to_le_bytes(), [0, 0]].concat()).await
}

async fn read_start(line: &Line, name: &str, descriptor: u16) -> Check {
    let what = format!("MultipartReceive for {name}");
    let receive = async |operation: u8, handle: u32| {
        let words = [descriptor.into(), handle, 0, 0].map(u32::to_le_bytes);
        line.pldm(&what, RECEIVE, &[&[FILES, operation][..], words.as_flattened()].concat()).await
    };
    let (mut so_far, mut reply, mut parts) = (Vec::new(), receive(FIRST, 0).await, 1);
    loop {
        let Some((flag, handle, data, sum)) = reply.body().and_then(part) else {
            return reply.check(false, format!("a part of at most {PART_SIZE} bytes, and a CRC-32"));
        };
        so_far.extend_from_slice(data);
        let (intact, ended) = (sum == crc32(&so_far), flag & 4 != 0);
        if !intact || ended || parts == MAX_PARTS {
            receive(if intact && ended { COMPLETE } else { ABORT }, 0).await;
            let expected =
                format!("the CRC-32 of the {} bytes so far, {:#010x}", so_far.len(), crc32(&so_far));
            return reply.says(intact, expected, format!("{sum:#010x}"));
        }
        (reply, parts) = (receive(NEXT, handle).await, parts + 1);
    }
}

/// The flag, the next handle, the data and the CRC.
fn part(body: &[u8]) -> Option<(u8, u32, &[u8], u32)> {
    let length = u32_at(body, 5).filter(|length| *length <= u32::from(PART_SIZE))?;
    let (data, after) = body.get(9..)?.split_at_checked(length as usize)?;
    Some((*body.first()?, u32_at(body, 1)?, data, u32_at(after, 0)?))
}
