//! IPMI 2.0 over LAN. `sessions` lets requests in, and `controller` answers them from the inventory.

pub mod codec;
mod controller;
mod sessions;
#[cfg(test)]
mod tests;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use sideband_service::Protocol;
use tokio::net::UdpSocket;
use tokio::time::MissedTickBehavior;

use crate::lan::{self, Listen, Listener, Pace};
use crate::{Gateway, Parts};
use controller::Controller;
use sessions::{MAX_DATAGRAM_BYTES, Received, Sessions};

const STANDARD_PORT: u16 = 623;

struct Server {
    parts: Parts,
    guid: [u8; 16],
    /// Made at the first start, and kept so that a change under way outlasts a move to another port.
    controller: Option<Controller>,
}

impl Gateway {
    /// `uuid` is the manager's, in the order of its text form.
    pub fn serve_ipmi(&mut self, listen: Listen, uuid: [u8; 16]) {
        let (parts, mut guid) = (self.parts.clone(), uuid);
        // Section 20.8: the least significant byte comes first.
        guid.reverse();
        let by_board = parts.platform.hardware.ipmi.as_ref().map(|ipmi| (!ipmi.is_off, ipmi.port));
        let ip = listen.offer(&parts, Protocol::Ipmi, by_board.unwrap_or((false, STANDARD_PORT)));
        self.add(lan::supervise(parts.clone(), ip, Server { parts, guid, controller: None }));
    }
}

impl Listener for Server {
    const PROTOCOL: Protocol = Protocol::Ipmi;
    const NAME: &'static str = "IPMI";
    type Setup = ();

    fn setup(_: &Parts) {}

    async fn serve(
        &mut self,
        address: SocketAddr,
        (): (),
        bound: impl FnOnce(u16) + Send,
    ) -> Result<Infallible, String> {
        let socket = UdpSocket::bind(address).await.map_err(|error| error.to_string())?;
        let controller =
            self.controller.get_or_insert_with(|| Controller::new(self.parts.clone(), self.guid));
        controller.tick().await;
        bound(socket.local_addr().map_err(|error| error.to_string())?.port());
        let mut sessions = Sessions::new(self.parts.service.clone(), self.guid);
        // The kernel cuts a datagram to fit, so one more byte shows that it is too long.
        let (mut buffer, mut pace) = ([0; MAX_DATAGRAM_BYTES + 1], Pace::new());
        let mut seconds = tokio::time::interval(Duration::from_secs(1));
        seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            pace.step().await;
            let (answers, peer) = tokio::select! {
                _ = seconds.tick() => {
                    sessions.expire();
                    controller.tick().await;
                    continue;
                }
                (ticket, response) = controller.next_response() => {
                    (Vec::from_iter(sessions.respond(&ticket, response)), ticket.peer)
                }
                received = socket.recv_from(&mut buffer) => {
                    let Ok((size, peer)) = received else { continue };
                    (answers(&mut sessions, controller, buffer.get(..size).unwrap_or_default(), peer), peer)
                }
            };
            for answer in answers {
                // A client asks again for what is lost.
                let _ = socket.send_to(&answer, peer).await;
            }
        }
    }
}

fn answers(
    sessions: &mut Sessions,
    controller: &mut Controller,
    datagram: &[u8],
    peer: SocketAddr,
) -> Vec<Vec<u8>> {
    let (first, ticket, response) = match sessions.receive(datagram, peer) {
        Err(_) | Ok(Received::Nothing) => return Vec::new(),
        Ok(Received::Answer(answer)) => return vec![answer],
        Ok(Received::Read(ticket, read)) => (None, ticket, controller.read(read, sessions)),
        Ok(Received::Bridged(receipt, ticket, read)) => {
            (Some(receipt), ticket, controller.read(read, sessions))
        }
        Ok(Received::Change(ticket, change)) => match controller.start(&ticket, change) {
            Ok(()) => return Vec::new(),
            Err(refusal) => (None, ticket, Err(refusal).into()),
        },
    };
    first.into_iter().chain(sessions.respond(&ticket, response)).collect()
}
