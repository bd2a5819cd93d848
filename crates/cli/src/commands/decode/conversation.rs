//! A capture as a conversation: whole messages, each response paired with its request.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use sideband_bench::files;
use sideband_wire::mctp::pcap::{self, Captured, PcapError};
use sideband_wire::mctp::{Eid, Message, Reassembler};

use super::{FieldReport, Protocol, Report, decode, render};
use crate::output::{self, Outcome, printable};

/// Four times what `--capture` writes to one file.
const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_SUMMARY: usize = 110;
/// Fields that the line shows in other ways.
const HEADER_FIELDS: [&str; 6] = ["message_type", "flags", "pldm_type", "command", "version", "code"];

/// A message, or a record that could not become part of one.
struct Entry {
    /// Of its last packet, as Wireshark numbers them.
    packet: usize,
    time: Duration,
    sent: bool,
    address: Option<u8>,
    message: Result<Message, String>,
    /// Of a response, its request's packet and how long after it came.
    answers: Option<(usize, Duration)>,
    is_unanswered: bool,
}

#[derive(Serialize)]
struct EntryReport {
    packet: usize,
    seconds: f64,
    sent: bool,
    address: Option<u8>,
    source: Option<u8>,
    destination: Option<u8>,
    is_request: Option<bool>,
    answers: Option<usize>,
    milliseconds: Option<f64>,
    unanswered: bool,
    hex: String,
    #[serde(flatten)]
    message: Report,
}

/// The requester's side, the tag, and the message type with any instance ID and command.
type Flow = (bool, u8, Option<u8>, Option<(u8, u8)>);

#[derive(Default)]
struct Conversation {
    entries: Vec<Entry>,
    reassemblers: HashMap<(bool, Option<u8>), Reassembler>,
    /// The latest request that is open, by its flow, its address and its destination.
    open: HashMap<(Flow, Option<u8>, Eid), usize>,
    start: Option<Duration>,
    other_records: usize,
}

pub(super) fn run(path: &Path, json: bool, fields: bool) -> Result<Outcome> {
    let file = files::read(path, MAX_FILE_BYTES)?;
    let conversation = match Conversation::read(&file) {
        Ok(conversation) => conversation,
        Err(why) => {
            eprintln!("error: {}: {why}", path.display());
            return Ok(Outcome::FailedCheck);
        }
    };
    let Conversation { entries, other_records, .. } = conversation;
    let unanswered = entries.iter().filter(|entry| entry.is_unanswered).count();
    let mut faulty = 0;
    // Each is printed as it is decoded: all their fields together would take a hundred times the file's size.
    output::print(if json { "{\"messages\": [" } else { "PACKET    SECONDS  BETWEEN\n" })?;
    for (index, report) in entries.iter().map(Entry::report).enumerate() {
        faulty += usize::from(report.message.error.is_some());
        output::print(&match json {
            true => format!("{}\n{}", if index > 0 { "," } else { "" }, serde_json::to_string(&report)?),
            false if fields => {
                format!("{}\n{}\n", report.line(), render(&Report { name: None, ..report.message }))
            }
            false => report.line() + "\n",
        })?;
    }
    output::print(&match json {
        true => format!(
            "\n], \"unanswered\": {unanswered}, \"faulty\": {faulty}, \"other_records\": {other_records}}}\n"
        ),
        false => format!(
            "\n{} messages, {unanswered} unanswered, {faulty} faulty. {other_records} records are not MCTP.\n",
            entries.len()
        ),
    })?;
    Ok(Outcome::Good)
}

impl Conversation {
    fn read(file: &[u8]) -> Result<Self, PcapError> {
        let mut conversation = Self::default();
        for (record, number) in pcap::read(file)?.zip(1..) {
            match record {
                Ok(captured) => conversation.take(number, captured),
                Err(PcapError::OtherProtocol) => conversation.other_records += 1,
                Err(why) => {
                    let time = conversation.entries.last().map_or(Duration::ZERO, |last| last.time);
                    conversation.entries.push(Entry::new(number, time, false, None, Err(why.to_string())));
                }
            }
        }
        Ok(conversation)
    }

    fn take(&mut self, number: usize, Captured { time, sent, address, packet }: Captured) {
        let time = time.saturating_sub(*self.start.get_or_insert(time));
        let Some(message) = self.reassemblers.entry((sent, address)).or_default().push(packet).transpose()
        else {
            return;
        };
        let mut entry = Entry::new(number, time, sent, address, message.map_err(|why| why.to_string()));
        if let Ok(message) = &entry.message {
            let header = <sideband_wire::command::Header as sideband_wire::Wire>::decode(&message.bytes).ok();
            let command = header.map(|header| (header.instance, header.command));
            let flow =
                (sent == message.tag.owner, message.tag.value, message.bytes.first().copied(), command);
            // Linux records the sender's address, so its requests are found by their EID alone.
            let places = [address, None];
            if message.tag.owner {
                entry.is_unanswered =
                    header.is_none_or(|it| it.direction == sideband_wire::command::Direction::Request);
                self.open
                    .extend(places.map(|place| ((flow, place, message.destination), self.entries.len())));
            } else {
                // A request to the null EID is answered from whatever EID the device has.
                let mut keys = places
                    .into_iter()
                    .flat_map(|place| [message.source, Eid::NULL].map(|eid| (flow, place, eid)));
                let index = keys.find_map(|key| self.open.remove(&key));
                if let Some(request) = index.and_then(|index| self.entries.get_mut(index)) {
                    request.is_unanswered = false;
                    entry.answers = Some((request.packet, time.saturating_sub(request.time)));
                }
            }
        }
        self.entries.push(entry);
    }
}

impl Entry {
    fn new(
        packet: usize,
        time: Duration,
        sent: bool,
        address: Option<u8>,
        message: Result<Message, String>,
    ) -> Self {
        Self { packet, time, sent, address, message, answers: None, is_unanswered: false }
    }

    fn report(&self) -> EntryReport {
        let whole = self.message.as_ref().ok();
        EntryReport {
            packet: self.packet,
            seconds: self.time.as_secs_f64(),
            sent: self.sent,
            address: self.address,
            source: whole.map(|it| it.source.0),
            destination: whole.map(|it| it.destination.0),
            is_request: whole.map(|it| it.tag.owner),
            answers: self.answers.map(|(packet, _)| packet),
            milliseconds: self.answers.map(|(_, after)| after.as_micros() as f64 / 1e3),
            unanswered: self.is_unanswered,
            hex: whole.map(|it| hex::encode(&it.bytes)).unwrap_or_default(),
            message: match &self.message {
                Ok(message) => decode(Protocol::Mctp, &message.bytes),
                Err(why) => Report {
                    protocol: Protocol::Mctp,
                    name: None,
                    header: None,
                    fields: Vec::new(),
                    error: Some(why.clone()),
                },
            },
        }
    }
}

impl EntryReport {
    /// This end is on the left.
    fn line(&self) -> String {
        let between = match (self.source, self.destination) {
            (Some(near), Some(far)) if self.sent => format!("{near:>3} -> {far:<3}"),
            (Some(far), Some(near)) => format!("{near:>3} <- {far:<3}"),
            _ => String::new(),
        };
        let address = self.address.map(|address| format!(" {address:#04x}")).unwrap_or_default();
        let field = |FieldReport { name, value, meaning, .. }: &FieldReport| {
            let value =
                meaning.clone().or(value.as_str().map(String::from)).unwrap_or_else(|| value.to_string());
            if name == "completion_code" { value } else { format!("{name}={value}") }
        };
        let shown = self.message.fields.iter().filter(|field| {
            field.name != "reserved" && !(field.offset < 4 && HEADER_FIELDS.contains(&field.name.as_str()))
        });
        let mut summary = Vec::from_iter(shown.map(field)).join(", ");
        if let Some((cut, _)) = summary.char_indices().nth(MAX_SUMMARY) {
            summary.replace_range(cut.., "…");
        }
        let notes = [
            self.message.name.clone(),
            self.milliseconds.map(|after| format!("({after:.1} ms)")),
            Some(summary).filter(|summary| !summary.is_empty()),
            self.unanswered.then(|| "NO ANSWER".into()),
            self.message.error.as_ref().map(|why| format!("FAULTY: {why}")),
        ];
        let notes = Vec::from_iter(notes.into_iter().flatten()).join("  ");
        printable(&format!("{:>6} {:>10.6} {between:10}{address}  {notes}", self.packet, self.seconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As tcpdump on a big-endian machine writes it: nanoseconds, the second cooked header, senders' addresses.
    fn foreign(records: &[(u32, &str)]) -> Vec<u8> {
        let mut file = hex::decode("a1b23c4d0002000400000000000000000004000000000114").unwrap();
        for (nanoseconds, data) in records {
            let data = hex::decode(data.replace(' ', "")).unwrap();
            file.extend(
                [7, *nanoseconds, data.len() as u32, data.len() as u32].map(u32::to_be_bytes).concat(),
            );
            file.extend(data);
        }
        file
    }

    #[test]
    fn a_capture_by_linux_reads_as_a_conversation() {
        let file = foreign(&[
            (0, "00fa 0000 00000003 0122 04 01 1000000000000000 010008c8 008002"),
            (9, "0800 0000 00000001 0001 00 06 0000000000000000 4500"),
            (1_000_000, "00fa 0000 00000003 0122 00 01 1d00000000000000 01080980 00000200"),
            (2_500_000, "00fa 0000 00000003 0122 00 01 1d00000000000000 01080950 090000"),
            (3_000_000, "00fa 0000 00000003 0122 04 01 1000000000000000 010908c9 008103"),
        ]);
        let lines = |file| {
            Vec::from_iter(Conversation::read(file).unwrap().entries.iter().map(|it| it.report().line()))
        };
        let [request, response, lost] = &*lines(&file) else { panic!("{:?}", lines(&file)) };
        assert!(request.ends_with("8 -> 0   0x10  GetEndpointID"), "{request}");
        assert!(response.contains("8 <- 9   0x1d  GetEndpointID  (2.5 ms)  success, eid=9"), "{response}");
        assert!(lost.ends_with("GetEndpointUUID  NO ANSWER"), "{lost}");
        assert!(lines(&file[..file.len() - 1])[2].contains("the file ends inside this record"));
        for index in 0..file.len() {
            let mut damaged = file.clone();
            damaged[index] ^= 0xff;
            let entries = Conversation::read(&damaged).map(|it| it.entries).unwrap_or_default();
            assert!(entries.iter().all(|entry| !entry.report().line().is_empty()));
        }
    }
}
