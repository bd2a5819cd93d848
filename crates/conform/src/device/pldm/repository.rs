//! Reading every PDR (DSP0248 1.2, clause 26), and judging how they are served.

use std::collections::BTreeSet;

use sideband_wire::Wire;
use sideband_wire::checksum::crc8;
use sideband_wire::pldm::pdr::{Body, Entity, EntityAssociation, Pdr};

use super::{FIRST_PART, NEXT_PART};
use crate::device::line::Line;
use crate::device::reply::{INVALID_DATA, INVALID_LENGTH, Reply, u16_at, u32_at};
use crate::tally::Tally;
use crate::{Check, Exchange, Findings};

const GET_INFO: [u8; 2] = [2, 0x50];
const GET_PDR: [u8; 2] = [2, 0x51];
const HEADER: usize = 10;
const PART_SIZE: u16 = 256;
/// Makes any record come in parts.
const SMALL_PART: u16 = 12;
const MAX_RECORDS: usize = 8192;
const MAX_RECORD_BYTES: usize = HEADER + u16::MAX as usize;
/// Of all the records together, since the checker may run on a BMC.
const MAX_BYTES: usize = 2 << 20;
const END: u8 = 4;
const WHOLE: u8 = 5;

pub(in crate::device) struct Record {
    pub(super) body: Body,
    pub(super) bytes: Exchange,
    handle: u32,
}

#[derive(Default)]
pub(in crate::device) struct Repository {
    pub(in crate::device) records: Vec<Record>,
    /// What ended the walk early.
    pub(in crate::device) unreadable: Option<Check>,
    /// Those that could not be decoded too.
    count: usize,
    size: usize,
    form: Tally,
}

fn request(record: u32, transfer: u32, operation: u8, size: u16, change: u16) -> Vec<u8> {
    [
        &record.to_le_bytes()[..],
        &transfer.to_le_bytes(),
        &[operation],
        &size.to_le_bytes(),
        &change.to_le_bytes(),
    ]
    .concat()
}

/// One record, and the next one's handle.
async fn fetch(line: &Line, handle: u32, part_size: u16) -> Result<(Vec<u8>, u32), Check> {
    let (mut record, mut transfer) = (Vec::new(), 0);
    loop {
        let (operation, change) =
            (if record.is_empty() { FIRST_PART } else { NEXT_PART }, u16_at(&record, 6));
        let body = request(handle, transfer, operation, part_size, change.unwrap_or(0));
        let reply = line.pldm(&format!("GetPDR for record {handle}"), GET_PDR, &body).await;
        let (next_record, next_transfer, flag, data, after) = part(&reply)
            .ok_or_else(|| reply.check(false, "a part of a record, as long as its count says"))?;
        let flags = if record.is_empty() { [0, WHOLE] } else { [1, END] };
        if !flags.contains(&flag) {
            return Err(reply.says(false, format!("one of the transfer flags {flags:?}"), flag.to_string()));
        }
        record.extend_from_slice(data);
        if data.is_empty() || data.len() > usize::from(part_size) || record.len() > MAX_RECORD_BYTES {
            let expected = format!("1 to {part_size} bytes, of a record that ends");
            return Err(reply.says(
                false,
                expected,
                format!("{} bytes, making {}", data.len(), record.len()),
            ));
        }
        match flag {
            END if after != [crc8(&record)] => {
                return Err(reply.says(false, "the record's CRC-8", "another, or none"));
            }
            END | WHOLE => return Ok((record, next_record)),
            _ => transfer = next_transfer,
        }
    }
}

/// The next record's handle, the next part's, the flag, the data and what follows them.
type Part<'a> = (u32, u32, u8, &'a [u8], &'a [u8]);

fn part(reply: &Reply) -> Option<Part<'_>> {
    let body = reply.body()?;
    let (data, after) = body.get(11..)?.split_at_checked(u16_at(body, 9)?.into())?;
    Some((u32_at(body, 0)?, u32_at(body, 4)?, *body.get(8)?, data, after))
}

impl Repository {
    pub(in crate::device) async fn read(line: &Line) -> Self {
        let (mut repository, mut asked, mut handle) = (Self::default(), BTreeSet::new(), 0);
        repository.unreadable = loop {
            let (record, next) = match fetch(line, handle, PART_SIZE).await {
                Ok(fetched) => fetched,
                Err(check) => break Some(check),
            };
            asked.extend([handle].into_iter().chain(u32_at(&record, 0)));
            repository.add(handle, record);
            if next == 0 {
                break None;
            } else if asked.contains(&next) || repository.count == MAX_RECORDS || repository.size > MAX_BYTES
            {
                let expected = format!("an end, within {MAX_RECORDS} records and {MAX_BYTES} bytes");
                break Some(Check::new(
                    "The chain of PDRs",
                    false,
                    expected,
                    format!("record {handle} leading to {next}"),
                ));
            }
            handle = next;
        };
        repository
    }

    fn add(&mut self, handle: u32, record: Vec<u8>) {
        self.count += 1;
        self.size += record.len();
        let (own, stated) = (u32_at(&record, 0).unwrap_or(0), u16_at(&record, 8).map(usize::from));
        let decoded = Pdr::decode(&record);
        let fault = match &decoded {
            _ if stated != record.len().checked_sub(HEADER) => {
                Some(format!("has {} bytes, and a length field of {}", record.len(), stated.unwrap_or(0)))
            }
            Err(cause) => Some(format!("is malformed: {cause}")),
            _ if handle != 0 && own != handle => Some(format!("calls itself record {own}")),
            _ => None,
        };
        let what = format!("PDR {}", if handle == 0 { own } else { handle });
        let bytes = Exchange { what, received: Some(record), ..Exchange::default() };
        self.form.note(fault.map(|fault| format!("{} {fault}", bytes.what)), &[&bytes]);
        self.records.extend(decoded.map(|pdr| Record { body: pdr.body, bytes, handle }));
    }

    pub(super) fn associations(&self) -> impl Iterator<Item = (&EntityAssociation, &Exchange)> {
        self.records.iter().filter_map(|record| match &record.body {
            Body::EntityAssociation(association) => Some((association, &record.bytes)),
            _ => None,
        })
    }

    /// Each sensor and effecter, as what it is, its ID and its entity.
    pub(super) fn instruments(&self) -> impl Iterator<Item = (&'static str, u16, Entity, &Exchange)> {
        self.records.iter().filter_map(|record| {
            let (kind, id, entity) = match &record.body {
                Body::NumericSensor(pdr) => ("sensor", pdr.sensor_id, pdr.entity),
                Body::CompactSensor(pdr) => ("sensor", pdr.sensor_id, pdr.entity),
                Body::StateSensor(pdr) => ("sensor", pdr.sensor_id, pdr.entity),
                Body::NumericEffecter(pdr) => ("effecter", pdr.effecter_id, pdr.entity),
                Body::StateEffecter(pdr) => ("effecter", pdr.effecter_id, pdr.entity),
                _ => return None,
            };
            Some((kind, id, entity, &record.bytes))
        })
    }

    /// Those of one type that any association, sensor or effecter names.
    pub(super) fn entities(&self, entity_type: u16) -> BTreeSet<Entity> {
        let associated =
            self.associations().flat_map(|(it, _)| it.contained.0.iter().copied().chain([it.container]));
        let all = associated.chain(self.instruments().map(|(_, _, entity, _)| entity));
        all.filter(|entity| entity.entity_type.0 == entity_type).collect()
    }

    /// An ID that no sensor or effecter has. 0 and FFFF are reserved.
    pub(super) fn unused_id(&self) -> u16 {
        let used: BTreeSet<_> = self.instruments().map(|(_, id, ..)| id).collect();
        (1..0xfffe).rev().find(|id| !used.contains(id)).unwrap_or(0xfffe)
    }
}

pub(super) async fn judge(repository: &Repository, line: &Line, findings: &mut Findings) {
    findings.checks.extend(repository.unreadable.clone());
    findings
        .checks
        .extend(repository.form.clone().check("PDRs", "each well formed, with its own handle and length"));
    let info = line.pldm("GetPDRRepositoryInfo", GET_INFO, &[]).await;
    match info.body().filter(|body| body.len() == 40).and_then(|body| u32_at(body, 27)) {
        Some(count) if repository.unreadable.is_none() => {
            let expected = format!("a count of {}, as were read", repository.count);
            findings.add(info.says(count as usize == repository.count, expected, count.to_string()));
        }
        _ => findings.add(info.has_size(40)),
    }
    let size = |record: &&Record| record.bytes.received.as_ref().map(Vec::len);
    if let Some(longest) = repository.records.iter().max_by_key(size) {
        findings.add(fetch(line, longest.handle, SMALL_PART).await.map_or_else(
            |check| check,
            |(record, _)| {
                let same = Some(&record) == longest.bytes.received.as_ref();
                let name = format!("{} in parts of {SMALL_PART} bytes", longest.bytes.what);
                Check::new(name, same, "the same record", if same { "the same" } else { "another" })
                    .with([longest.bytes.clone()])
            },
        ));
    }
    let absent = (1..0xffff_fff0)
        .rev()
        .find(|handle| repository.records.iter().all(|record| record.handle != *handle));
    let cases: [(&str, Vec<u8>, &[u8]); 4] = [
        (
            "GetPDR with a bad record handle",
            request(absent.unwrap_or(1), 0, FIRST_PART, PART_SIZE, 0),
            &[0x82],
        ),
        (
            "GetPDR with a bad transfer handle",
            request(0, 0xffff_fff0, NEXT_PART, PART_SIZE, 0),
            &[0x80, 0x83],
        ),
        ("GetPDR with a bad operation", request(0, 0, 0x7c, PART_SIZE, 0), &[0x81, INVALID_DATA]),
        ("GetPDR cut short", vec![0; 4], &[INVALID_LENGTH]),
    ];
    for (what, body, codes) in cases {
        findings.add(line.pldm(what, GET_PDR, &body).await.is_refused(codes));
    }
}
