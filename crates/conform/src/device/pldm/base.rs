//! PLDM-1: the types, their versions and commands (DSP0240 1.1), and the reading of PDRs.

use sideband_wire::checksum::crc32;

use super::{FIRST_PART, NEXT_PART, repository};
use crate::device::line::{Line, time_answers};
use crate::device::reply::{INVALID_DATA, INVALID_LENGTH, UNSUPPORTED, dotted, has_bit, u32_at, version};
use crate::device::subject::Device;
use crate::{Check, Findings};

const GET_TID: [u8; 2] = [0, 0x02];
const GET_VERSION: [u8; 2] = [0, 0x03];
const GET_COMMANDS: [u8; 2] = [0, 0x05];
const INVALID_TYPE: u8 = 0x20;
const INVALID_OPERATION: u8 = 0x81;
const INVALID_TYPE_IN_REQUEST: u8 = 0x83;
const INVALID_VERSION: u8 = 0x84;
const MAX_VERSION_PARTS: usize = 16;

/// Each type with its least version, and the commands without which the OCP specification cannot be met.
const REQUIRED: [(u8, [u8; 3], &[u8]); 3] = [
    (0, [1, 1, 0], &[0x02, 0x03, 0x04, 0x05]),
    (2, [1, 2, 2], &[0x11, 0x21, 0x50, 0x51]),
    (5, [1, 2, 0], &[0x01, 0x02, 0x10, 0x13, 0x14, 0x1a, 0x1b, 0x1c, 0x1d]),
];

pub(in crate::device) async fn types(device: &Device<'_>, findings: &mut Findings) {
    let line = &device.line;
    if let Err(check) = device.check_pldm_type(0).await {
        return findings.add(check);
    }
    findings.add(device.check_listed(crate::device::line::PLDM, "PLDM"));
    findings.add(device.pldm_types().await.has_size(8));
    findings.add(line.pldm("GetTID", GET_TID, &[]).await.has_size(1));
    for (pldm_type, least, commands) in REQUIRED {
        if let Err(check) = device.check_pldm_type(pldm_type).await {
            findings.add(check);
        } else if let Some(newest) = check_version(line, pldm_type, least, findings).await {
            findings.add(check_commands(line, pldm_type, newest, commands).await);
        }
    }
    refusals(device, findings).await;
    match device.repository().await {
        Ok(repository) => repository::judge(repository, line, findings).await,
        Err(check) if device.check_pldm_type(2).await.is_ok() => findings.add(check),
        Err(_) => {}
    }
    time_answers(findings, "PLDM", async || line.pldm("GetTID", GET_TID, &[]).await).await;
}

/// Gives the newest version, as it is sent.
async fn check_version(
    line: &Line,
    pldm_type: u8,
    least: [u8; 3],
    findings: &mut Findings,
) -> Option<[u8; 4]> {
    let what = format!("GetPLDMVersion for type {pldm_type}");
    let (mut data, mut handle, mut operation) = (Vec::new(), [0; 4], FIRST_PART);
    let mut parts = 0;
    let reply = loop {
        let reply = line.pldm(&what, GET_VERSION, &[&handle[..], &[operation, pldm_type]].concat()).await;
        parts += 1;
        let Some(&[a, b, c, d, flag, ref part @ ..]) = reply.body().filter(|_| parts <= MAX_VERSION_PARTS)
        else {
            findings.add(reply.check(false, "versions, in a transfer that ends"));
            return None;
        };
        data.extend_from_slice(part);
        if flag & 4 != 0 {
            break reply;
        }
        (handle, operation) = ([a, b, c, d], NEXT_PART);
    };
    // Without a CRC, one version can still be read.
    let (versions, _) = data.split_at(if data.len() > 4 { data.len() - 4 } else { data.len() });
    let intact = versions.len().is_multiple_of(4) && u32_at(&data, versions.len()) == Some(crc32(versions));
    if !intact {
        findings.add(reply.says(false, "the CRC-32 of the versions after them", "another, or none"));
    }
    let numbered = |&[alpha, update, minor, major]: &[u8; 4]| {
        Some((version([major, minor, update])?, [alpha, update, minor, major]))
    };
    let newest = versions.as_chunks::<4>().0.iter().filter_map(numbered).max();
    let got = newest.map_or_else(|| "no version in BCD".to_owned(), |(number, _)| dotted(number));
    findings.add(reply.says(
        newest.is_some_and(|(number, _)| number >= least),
        format!("{} or later", dotted(least)),
        got,
    ));
    newest.map(|(_, sent)| sent)
}

async fn check_commands(line: &Line, pldm_type: u8, version: [u8; 4], required: &[u8]) -> Check {
    let what = format!("GetPLDMCommands for type {pldm_type}");
    let reply = line.pldm(&what, GET_COMMANDS, &[&[pldm_type][..], &version].concat()).await;
    let Some(bitmap) = reply.body().filter(|bitmap| bitmap.len() == 32) else { return reply.has_size(32) };
    let missing: Vec<_> = required.iter().filter(|command| !has_bit(bitmap, **command)).collect();
    let got = if missing.is_empty() { "all of them".to_owned() } else { format!("none for {missing:02x?}") };
    reply.says(missing.is_empty(), format!("a bit for each of the commands {required:02x?}"), got)
}

/// What is wrong with it, its type and command, its data, and the codes that may refuse it.
type BadRequest<'a> = (&'a str, [u8; 2], &'a [u8], &'a [u8]);

async fn refusals(device: &Device<'_>, findings: &mut Findings) {
    let line = &device.line;
    let offered = device.pldm_types().await.body().unwrap_or_default();
    // The highest that DMTF has not assigned. 63 is for vendors.
    let absent = (0..63).rev().find(|pldm_type| !has_bit(offered, *pldm_type)).unwrap_or(62);
    let cases: [BadRequest<'_>; 6] = [
        ("An unassigned command", [0, 0x7c], &[], &[UNSUPPORTED]),
        ("A type that it does not offer", [absent, 0x7c], &[], &[INVALID_TYPE]),
        ("GetPLDMVersion cut short", GET_VERSION, &[0, 0], &[INVALID_LENGTH]),
        (
            "GetPLDMVersion with a bad operation",
            GET_VERSION,
            &[0, 0, 0, 0, 0x7c, 0],
            &[INVALID_OPERATION, INVALID_DATA],
        ),
        (
            "GetPLDMVersion for a type that it does not offer",
            GET_VERSION,
            &[0, 0, 0, 0, 1, absent],
            &[INVALID_TYPE_IN_REQUEST],
        ),
        ("GetPLDMCommands for version 9.9.9", GET_COMMANDS, &[0, 0, 0xf9, 0xf9, 0xf9], &[INVALID_VERSION]),
    ];
    for (what, command, body, codes) in cases {
        findings.add(line.pldm(what, command, body).await.is_refused(codes));
    }
    findings.add(
        line.pldm("GetTID with a byte too many", GET_TID, &[0])
            .await
            .is_refused(&[INVALID_LENGTH])
            .advisory(),
    );
}
