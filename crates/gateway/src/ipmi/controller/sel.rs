//! The SEL (sections 31 and 32): the event log that Redfish shows, entry for entry.

use sideband_service::{Entry, Log};

use super::records::{ACPI_OFF, ACPI_ON, CROSSINGS, SEVERITY, SPECIFIC, Sensor};
use super::repository::{HOST_POWER, Repository};
use super::scale::limits;
use super::{
    Answer, Code, LAST_RECORD, Part, Reservation, Ticket, UNKNOWN_TIME, Work, store_info, timestamp,
};
use crate::ipmi::codec::message::BMC_ADDRESS;
use crate::lan::catalogue::subjects;
use crate::{Parts, lan};

pub(super) const ERASED: [u8; 1] = [1];
const RECORD_BYTES: usize = 16;
/// Redfish's messages for crossings: the place in [`limits`], and whether the value has gone beyond it.
const MESSAGES: [(&str, usize, bool); 8] = [
    ("ReadingBelowLowerCautionThreshold", 0, true),
    ("ReadingBelowLowerCriticalThreshold", 1, true),
    ("ReadingAboveLowerCriticalThreshold", 1, false),
    ("ReadingBelowLowerFatalThreshold", 2, true),
    ("ReadingAboveUpperCautionThreshold", 3, true),
    ("ReadingAboveUpperCriticalThreshold", 4, true),
    ("ReadingBelowUpperCriticalThreshold", 4, false),
    ("ReadingAboveUpperFatalThreshold", 5, true),
];

/// The same as Redfish's, until that passes the 65,534 that there are.
fn record_id(id: u64) -> u16 {
    (id.saturating_sub(1) % u64::from(LAST_RECORD - 1)) as u16 + 1
}

/// What clearing leaves as the log's first entry.
fn is_clearing(entry: &Entry) -> bool {
    entry.by.is_some() && entry.notice.id.ends_with(".ResourceChanged")
}

pub(super) fn info(log: &Log) -> Vec<u8> {
    let ids = log.ids();
    let entry = |id: Option<&u64>| log.get(*id?);
    let added = entry(ids.last()).map_or(UNKNOWN_TIME, |it| timestamp(it.time));
    let erased =
        entry(ids.first()).filter(|it| is_clearing(it)).map_or(UNKNOWN_TIME, |it| timestamp(it.time));
    let mut info = store_info(ids.len(), added, erased);
    let free = sideband_store::LOG_CAPACITY.saturating_sub(ids.len()) * RECORD_BYTES;
    info.splice(3..5, (free as u16).to_le_bytes());
    info
}

pub(super) fn read(parts: &Parts, repository: &Repository, reservation: Reservation, part: Part) -> Answer {
    const SYSTEM_EVENT: u8 = 0x02;
    const EVENT_FORMAT: u8 = 0x04;
    let (log, ids) = (parts.service.event_log(), parts.service.event_log().ids());
    let place = match part.record {
        0 => Some(0),
        LAST_RECORD => ids.len().checked_sub(1),
        record => ids.iter().position(|id| record_id(*id) == record),
    };
    let mut from_here = ids.iter().copied().skip(place.ok_or(Code::NOT_PRESENT)?);
    let (id, entry) = from_here.next().and_then(|id| Some((id, log.get(id)?))).ok_or(Code::NOT_PRESENT)?;
    let (sensor, [sensor_type, event_type], data) =
        event(parts, repository, &entry).ok_or(Code::NOT_PRESENT)?;
    let source = [BMC_ADDRESS, sensor.lun, EVENT_FORMAT, sensor_type, sensor.number, event_type];
    let time = timestamp(entry.time).to_le_bytes();
    let record = [&record_id(id).to_le_bytes()[..], &[SYSTEM_EVENT], &time, &source, &data].concat();
    reservation.cut(part, &record, from_here.next().map_or(LAST_RECORD, record_id))
}

type Event<'a> = (&'a Sensor, [u8; 2], [u8; 3]);

/// What IPMI has no event for goes to the health sensor of the part that it is about, by its severity.
fn event<'a>(parts: &Parts, repository: &'a Repository, entry: &Entry) -> Option<Event<'a>> {
    const LOGGING: u8 = 0x10;
    const LOG_CLEARED: u8 = 2;
    const INFORMATIONAL: u8 = 8;
    let (system, notice) = (&parts.platform.system, &entry.notice);
    let message = notice.id.rsplit('.').next().unwrap_or_default();
    let plain = |sensor: &'a Sensor, offset| (sensor, sensor.source.types(), [offset, 0xff, 0xff]);
    // ipmitool and FreeIPMI ignore an event's LUN, and would name another device's sensor.
    let mut sensors =
        subjects(entry).filter_map(|key| repository.named(&key)).filter(|it| it.lun == 0).peekable();
    if let Some(crossing) =
        sensors.peek().copied().and_then(|sensor| crossing(sensor, message, &notice.arguments))
    {
        return Some(crossing);
    }
    let is_of_host = notice.arguments.first() == Some(system);
    match (message, repository.named(HOST_POWER).filter(|_| is_of_host)) {
        ("ResourcePoweredOn", Some(power)) => return Some(plain(power, ACPI_ON)),
        ("ResourcePoweredOff", Some(power)) => return Some(plain(power, ACPI_OFF)),
        _ if is_clearing(entry) => {
            return Some((repository.named(system)?, [LOGGING, SPECIFIC], [LOG_CLEARED, 0xff, 0xff]));
        }
        _ => {}
    }
    let sensor = sensors.find(|sensor| sensor.source.types()[1] == SEVERITY).or(repository.named(system))?;
    // A passed attestation is named `SLOT/Attestation`, and is no news of the slot's own health.
    let is_of_whole = notice.arguments.first().is_some_and(|name| !name.contains('/'));
    let offset = match (notice.severity.as_str(), message) {
        ("Critical", _) => 2,
        ("Warning", _) => 1,
        (_, "ResourceStatusChangedOK" | "FanRestored") if is_of_whole => 0,
        _ => INFORMATIONAL,
    };
    Some(plain(sensor, offset))
}

fn crossing<'a>(sensor: &'a Sensor, message: &str, arguments: &[String]) -> Option<Event<'a>> {
    const WITH_READING_AND_THRESHOLD: u8 = 0x50;
    const DEASSERTED: u8 = 0x80;
    let ((info, scale), value) = (sensor.source.analog()?, arguments.get(1)?.parse::<f64>().ok()?);
    let limits = limits(&info.thresholds);
    let (place, is_beyond) = if message == "SensorReadingNormalRange" {
        let distances =
            limits.iter().enumerate().filter_map(|(place, limit)| Some((place, ((*limit)? - value).abs())));
        (distances.min_by(|one, other| one.1.total_cmp(&other.1))?.0, false)
    } else {
        MESSAGES
            .iter()
            .find(|(name, ..)| *name == message)
            .map(|(_, place, is_beyond)| (*place, *is_beyond))?
    };
    let [sensor_type, event_type] = sensor.source.types();
    let data = [
        WITH_READING_AND_THRESHOLD | CROSSINGS.get(place)?,
        scale.nearest(value),
        scale.nearest((*limits.get(place)?)?),
    ];
    Some((sensor, [sensor_type, if is_beyond { event_type } else { event_type | DEASSERTED }], data))
}

pub(super) fn clear(parts: &Parts, ticket: &Ticket) -> Work {
    let entry = lan::change_entry(
        parts,
        &ticket.user,
        ticket.peer.ip(),
        &format!("{} cleared this log.", ticket.user),
    );
    let log = parts.service.event_log().clone();
    Box::pin(async move {
        log.clear(entry).await.map(|()| ERASED.into()).map_err(|it| (Code::FAILED, it.to_string()))
    })
}
