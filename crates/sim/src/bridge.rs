//! An MCTP bridge: it takes a pool of EIDs, owns the bus behind it, and forwards packets.
//!
//! That bus charges no time, and the bridge assigns EIDs on it without messages: the BMC can see neither.

use std::time::Duration;

use sideband_responder::{Bridging, Call, Control};
use sideband_wire::checksum::crc32;
use sideband_wire::mctp::control::{RouteKind, RoutingEntry};
use sideband_wire::mctp::{Eid, Message, MessageType, Packet};

use crate::node::{Segment, Sent};
use crate::port::Port;

const ANSWER_TIME: Duration = Duration::from_millis(1);
const DOWNSTREAM_PORT: u8 = 1;

pub(crate) struct Bridge {
    pub(crate) name: String,
    pub(crate) behind: Segment,
    pub(crate) port: Port,
    pub(crate) silent: bool,
}

impl Bridge {
    pub(crate) fn new(name: &str, behind: Segment) -> Self {
        let mut bridge =
            Self { name: name.into(), behind, port: Port::new(Control::default(), false), silent: false };
        bridge.restart();
        bridge
    }

    pub(crate) fn restart(&mut self) {
        let control = Control {
            uuid: (u128::from(crc32(self.name.as_bytes())) << 96 | 0x8000_8000 << 48).to_be_bytes(),
            message_types: vec![MessageType::CONTROL],
            bridge: Some(Bridging { pool_size: self.pool_size(), ..Bridging::default() }),
            ..Control::default()
        };
        self.port = Port::new(control, true);
    }

    pub(crate) fn pool_size(&self) -> u8 {
        self.behind.iter().map(|(_, node)| node.eids_needed()).fold(0, u8::saturating_add)
    }

    pub(crate) fn receive(&mut self, packet: Packet, now: Duration) -> Option<Sent> {
        if self.silent {
            return None;
        }
        if !self.port.is_addressed_by(&packet) {
            let routes = &self.port.control.bridge.as_ref()?.routes;
            let address =
                routes.iter().find(|(entry, _)| entry.covers(packet.destination))?.0.address.seven_bit()?;
            let (_, node) = self.behind.iter_mut().find(|(at, _)| *at == address)?;
            return node.receive(packet, now).map(forward);
        }
        let request = self.port.accept(packet)?;
        let call = Call::read(&request.bytes)
            .filter(|call| call.header.protocol.message_type() == MessageType::CONTROL)?;
        let response = self.port.serve_control(&call, request.source)?;
        self.discover(now);
        Some(self.send(&request.response(self.port.control.eid, response)))
    }

    pub(crate) fn tick(&mut self, now: Duration) -> Vec<Sent> {
        let mut sent: Vec<Sent> = self.behind.iter_mut().flat_map(|(_, node)| node.tick(now)).collect();
        // A notice is for this bridge, as the owner of the bus behind it.
        let is_local = |Sent { packets, .. }: &Sent| {
            packets.iter().any(|(packet, _)| [Eid::NULL, self.port.control.eid].contains(&packet.destination))
        };
        let notified = sent.iter().any(is_local);
        sent.retain(|sent| !is_local(sent));
        if self.silent {
            return Vec::new();
        }
        if (self.discover(now) || notified) && self.port.control.discovered {
            self.port.announce();
        }
        let notice = self.port.notice(now).map(|notice| self.send(&notice));
        sent.into_iter().map(forward).chain(notice).collect()
    }

    /// Gives each node that answers its EIDs, and lists it. Says whether one is new.
    fn discover(&mut self, now: Duration) -> bool {
        let own_eid = self.port.control.eid;
        let Some(Bridging { pool: Some((first, count)), routes, .. }) = &mut self.port.control.bridge else {
            return false;
        };
        routes.clear();
        let (mut offset, mut found_new) = (0u8, false);
        for (address, node) in &mut self.behind {
            let (eid, needed) = (Eid(first.0.saturating_add(offset)), node.eids_needed());
            offset = offset.saturating_add(needed);
            if node.is_up(now) && offset <= *count {
                found_new |= node.assign(eid, own_eid);
                let control = node.control();
                let kind =
                    if control.bridge.is_some() { RouteKind::BridgeAndRange } else { RouteKind::Endpoint };
                routes
                    .push((RoutingEntry::smbus(kind, DOWNSTREAM_PORT, eid, needed, *address), control.uuid));
                if let crate::node::Node::Bridge(nested) = node {
                    found_new |= nested.discover(now);
                }
            }
        }
        found_new
    }

    fn send(&mut self, message: &Message) -> Sent {
        let packets = self.port.packets(message).into_iter().map(|packet| (packet, false)).collect();
        Sent { delay: ANSWER_TIME, packets }
    }
}

/// A damaged frame goes no further than the bridge.
fn forward(mut sent: Sent) -> Sent {
    sent.packets.retain(|(_, damaged)| !damaged);
    sent
}
