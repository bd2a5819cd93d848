//! What every simulated endpoint has: an EID, reassembly, tags and Discovery Notify.

use std::time::Duration;

use sideband_responder::{Call, Control, Outbox};
use sideband_wire::mctp::control::DiscoveryNotify;
use sideband_wire::mctp::{Eid, Message, Packet, Reassembler, TAGS, Tag};

pub(crate) struct Port {
    pub(crate) control: Control,
    reassembler: Reassembler,
    notices: Outbox,
    /// One running counter for all messages, as some real devices keep.
    sequence: u8,
    next_tag: u8,
}

impl Port {
    pub(crate) fn new(control: Control, announces: bool) -> Self {
        let (reassembler, notices) = Default::default();
        let mut port = Self { control, reassembler, notices, sequence: 0, next_tag: 0 };
        if announces {
            port.announce();
        }
        port
    }

    pub(crate) fn announce(&mut self) {
        self.notices.request(&DiscoveryNotify {});
    }

    pub(crate) fn is_addressed_by(&self, packet: &Packet) -> bool {
        [self.control.eid, Eid::NULL, Eid::BROADCAST].contains(&packet.destination)
    }

    pub(crate) fn accept(&mut self, packet: Packet) -> Option<Message> {
        self.is_addressed_by(&packet).then(|| self.reassembler.push(packet).ok())??
    }

    pub(crate) fn serve_control(&mut self, call: &Call<'_>, from: Eid) -> Option<Vec<u8>> {
        if !call.is_request() {
            self.notices.take_answer(&call.header);
            return None;
        }
        let was_discovered = self.control.discovered;
        let response = self.control.serve(call, from);
        if self.control.discovered && !was_discovered {
            // The bus owner has found this endpoint without being told.
            self.notices = Outbox::default();
        }
        response
    }

    pub(crate) fn notice(&mut self, now: Duration) -> Option<Message> {
        let notice = self.notices.due(now)?;
        Some(self.start(self.control.bus_owner.unwrap_or(Eid::NULL), notice))
    }

    /// A message that this endpoint starts.
    pub(crate) fn start(&mut self, destination: Eid, bytes: Vec<u8>) -> Message {
        self.next_tag = (self.next_tag + 1) % TAGS;
        Message {
            destination,
            source: self.control.eid,
            tag: Tag { owner: true, value: self.next_tag },
            bytes,
        }
    }

    pub(crate) fn packets(&mut self, message: &Message) -> Vec<Packet> {
        let packets: Vec<_> = message.packets(self.sequence).collect();
        self.sequence = packets.last().map_or(self.sequence, |last| (last.sequence + 1) % 4);
        packets
    }
}
