//! The answers to MCTP control, SPDM and PLDM, and the events that go unasked.

use sideband_model::inventory::{Asset, Inventory};
use sideband_responder::pldm::{Platform, Terminus};
use sideband_responder::spdm::Responder;
use sideband_responder::{Call, Control, Outbox};
use sideband_wire::command::Protocol;
use sideband_wire::mctp::control::DiscoveryNotify;
use sideband_wire::mctp::{Eid, Message, MessageType, Packet, Reassembler, TAGS, Tag};
use sideband_wire::pldm::event::{ChangeFormat, Event, EventMode, RepositoryChange};
use sideband_wire::pldm::fru::{FieldType, Record, RecordType};
use sideband_wire::pldm::sensor::GetSensorReading;
use sideband_wire::pldm::text::StringType;
use sideband_wire::{Counted, Wire};
use tokio::time::Instant;

use crate::identity::Identity;
use crate::layout::Layout;

pub(crate) struct Device {
    inventory: Inventory,
    control: Control,
    spdm: Responder<Identity>,
    terminus: Terminus,
    layout: Layout,
    reassembler: Reassembler,
    notices: Outbox,
    started: Instant,
    last_tag: u8,
}

impl Device {
    pub(crate) fn new(identity: Identity, inventory: Inventory) -> Self {
        let (uuid, message_types) =
            (identity.uuid, [MessageType::CONTROL, MessageType::PLDM, MessageType::SPDM]);
        let mut platform = Platform { uuid, ..Platform::default() };
        platform.events.supported = vec![EventMode::PUSHED, EventMode::POLLED];
        Self {
            inventory,
            control: Control { uuid, message_types: message_types.into(), ..Control::default() },
            spdm: Responder::new(identity.config(), identity),
            terminus: Terminus { platform: Some(platform), ..Terminus::default() },
            layout: Layout::default(),
            reassembler: Reassembler::default(),
            notices: Outbox::default(),
            started: Instant::now(),
            last_tag: 0,
        }
    }

    /// Tells a bus owner that has not found this device yet.
    pub(crate) fn announce(&mut self) {
        self.notices = Outbox::default();
        if !self.control.discovered {
            self.notices.request(&DiscoveryNotify {});
        }
    }

    pub(crate) fn receive(&mut self, packet: Packet) -> Option<Message> {
        let is_ours = [self.control.eid, Eid::NULL, Eid::BROADCAST].contains(&packet.destination);
        let message = is_ours.then(|| self.reassembler.push(packet).ok())???;
        let response = self.answer(&message)?;
        Some(message.response(self.control.eid, response))
    }

    fn answer(&mut self, message: &Message) -> Option<Vec<u8>> {
        if let Some(request) = message.bytes.strip_prefix(&[MessageType::SPDM.0]) {
            return message
                .tag
                .owner
                .then(|| [vec![MessageType::SPDM.0], self.spdm.handle(request)].concat());
        }
        let (call, platform) = (Call::read(&message.bytes)?, self.terminus.platform.as_mut()?);
        match (call.header.protocol, call.is_request()) {
            (Protocol::Control, true) => {
                let response = self.control.serve(&call, message.source);
                if self.control.discovered {
                    self.notices = Outbox::default();
                }
                return response;
            }
            (Protocol::Pldm(_), true) => {
                let is_reading = call.header.is::<GetSensorReading>();
                if let Some(Ok(request)) = is_reading.then(|| GetSensorReading::decode(call.body)) {
                    let event = self.layout.measure(request.sensor_id, &mut platform.sensors);
                    event.into_iter().for_each(|event| platform.events.raise(self.terminus.tid, event));
                }
                return Some(self.terminus.serve(&call));
            }
            (Protocol::Control, false) => self.notices.take_answer(&call.header),
            (Protocol::Pldm(_), false) => platform.events.outbox.take_answer(&call.header),
            (Protocol::Vendor { .. }, _) => {}
        }
        None
    }

    /// What is to be sent unasked.
    pub(crate) fn tick(&mut self) -> Vec<Message> {
        self.follow_inventory();
        let now = self.started.elapsed();
        let notice = self.notices.due(now).map(|bytes| (self.control.bus_owner.unwrap_or(Eid::NULL), bytes));
        let events = self.terminus.platform.as_mut().map(|platform| &mut platform.events);
        let event = events.and_then(|events| Some((events.receiver, events.outbox.due(now)?)));
        let start = |(destination, bytes)| {
            self.last_tag = (self.last_tag + 1) % TAGS;
            Message {
                destination,
                source: self.control.eid,
                tag: Tag { owner: true, value: self.last_tag },
                bytes,
            }
        };
        notice.into_iter().chain(event).map(start).collect()
    }

    /// Describes the baseboard anew if a module has come or changed, and takes up every reading and health.
    pub(crate) fn follow_inventory(&mut self) {
        let Terminus { tid, platform: Some(platform), fru, .. } = &mut self.terminus else { return };
        *fru = self.inventory.board().asset.as_ref().map(fru_records);
        if !self.layout.is_of(&self.inventory) {
            let mut new = Platform::default();
            self.layout = Layout::describe(&self.inventory, &mut new);
            if new.repository.records != platform.repository.records {
                (platform.repository, platform.sensors) = (new.repository, new.sensors);
                let changes = Counted(Vec::new());
                let change = RepositoryChange { event_data_format: ChangeFormat::EVERYTHING, changes };
                platform.events.raise(*tid, Event::RepositoryChange(change));
            }
        }
        for event in self.layout.measure_all(&self.inventory, &mut platform.sensors) {
            platform.events.raise(*tid, event);
        }
    }
}

fn fru_records(asset: &Asset) -> Vec<Record> {
    let fields = [
        (FieldType::MANUFACTURER, &asset.manufacturer),
        (FieldType::MODEL, &asset.model),
        (FieldType::PART_NUMBER, &asset.part_number),
        (FieldType::SERIAL_NUMBER, &asset.serial_number),
        (FieldType::VERSION, &asset.version),
    ];
    let fields = fields.into_iter().filter_map(|(field, text)| Some((field, text.clone()?.into_bytes())));
    let fields = fields.filter(|(_, text)| text.len() <= u8::MAX.into()).collect();
    vec![Record { record_set: 1, record_type: RecordType::GENERAL, encoding: StringType::UTF8, fields }]
}
