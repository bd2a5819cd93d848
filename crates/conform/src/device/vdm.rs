//! VDM-1 to VDM-4 (section 3.6 of the OCP specification).
//!
//! OCP defines no commands, and an unknown one may do anything. So only NVIDIA's public ones are sent, or the one
//! that the user names.

use std::time::Duration;

use sideband_bus::Endpoint;
use sideband_bus::link::Incoming;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use super::Change;
use super::line::{Header, time_answers};
use super::reply::{INVALID_DATA, INVALID_LENGTH, Reply, UNSUPPORTED, has_bit, hex, u16_at};
use super::subject::Device;
use crate::tally::Tally;
use crate::{Check, Exchange, Findings};

const PCI: u8 = 0x7e;
const IANA: u8 = 0x7f;
const OCP: [u8; 5] = [IANA, 0x00, 0x00, 0xa6, 0x7f];
const NVIDIA: [u8; 3] = [PCI, 0x10, 0xde];
const OCP_HEADERS: u16 = 0x8000;
const FORMAT_1: u8 = 0x89;
const FORMAT_2: u8 = 0x8a;
const UNSUPPORTED_TYPE: u8 = 0x06;
const ACCEPTED: u8 = 0x7d;
const ACKNOWLEDGE: u8 = 0x10;
const MAX_SETS: usize = 32;

// NVIDIA's, each as its message type and command.
const PING: [u8; 2] = [0, 0x00];
const SUPPORTED_TYPES: [u8; 2] = [0, 0x01];
const SUPPORTED_COMMANDS: [u8; 2] = [0, 0x02];
const SET_SOURCES: [u8; 2] = [0, 0x05];
const SUBSCRIBE: [u8; 2] = [0, 0x06];
const IDENTIFY: [u8; 2] = [0, 0x09];
const TEMPERATURE: [u8; 2] = [3, 0x00];
const UTILISATION: [u8; 2] = [3, 0x47];

/// Events are taken to have ended after this silence, or else after the limit.
const QUIET: Duration = Duration::from_secs(2);
const LISTENING_LIMIT: Duration = Duration::from_secs(15);
const MAX_EVENTS: usize = 64;

/// What control command 06 says.
pub(super) struct Vendor {
    /// Each as the start of its messages, with its command set.
    sets: Vec<(Vec<u8>, u16)>,
    pub(super) listing: Check,
}

pub(super) fn is_listed(device: &Device<'_>) -> bool {
    device.lists(PCI) || device.lists(IANA)
}

pub(super) async fn vendor<'a>(device: &'a Device<'_>) -> &'a Vendor {
    device.vendor.get_or_init(|| list_sets(device)).await
}

async fn list_sets(device: &Device<'_>) -> Vendor {
    let (mut sets, mut selector) = (Vec::new(), 0);
    loop {
        let reply = device.line.control("Get Vendor Defined Message Support", 0x06, &[selector]).await;
        let expected = "a list of vendor IDs that ends, since it has vendor messages";
        let (next, start, command_set) = match reply.body() {
            Some(&[next, 0, a, b, high, low]) => (next, vec![PCI, a, b], [high, low]),
            Some(&[next, 1, a, b, c, d, high, low]) => (next, vec![IANA, a, b, c, d], [high, low]),
            _ => return Vendor { sets, listing: reply.check(false, expected) },
        };
        sets.push((start, u16::from_be_bytes(command_set)));
        if next == 0xff || sets.len() == MAX_SETS {
            let got = if next == 0xff { format!("{} listed", sets.len()) } else { "no end".to_owned() };
            return Vendor { sets, listing: reply.says(next == 0xff, expected, got) };
        }
        selector = next;
    }
}

/// OCP's headers over one binding.
struct Channel<'a> {
    device: &'a Device<'a>,
    start: &'a [u8],
    is_nvidia: bool,
}

impl<'a> Channel<'a> {
    /// One for each of OCP's bindings that the device lists, OCP's own number first.
    async fn all(device: &'a Device<'a>) -> Vec<Self> {
        if !is_listed(device) {
            return Vec::new();
        }
        let sets = &vendor(device).await.sets;
        let is_nvidia = sets.iter().any(|(start, _)| *start == NVIDIA);
        let is_ocp = |start: &&[u8]| {
            *start == OCP && device.lists(IANA) || start.first() == Some(&PCI) && device.lists(PCI)
        };
        let mut starts: Vec<_> = sets.iter().map(|(start, _)| start.as_slice()).filter(is_ocp).collect();
        starts.sort_by_key(|start| *start != OCP);
        starts
            .into_iter()
            .map(|start| Self { device, start, is_nvidia: is_nvidia && (start == OCP || start == NVIDIA) })
            .collect()
    }

    /// With a harmless command. If there is none, `findings` is told why.
    async fn open(device: &'a Device<'a>, findings: &mut Findings) -> Option<(Self, [u8; 2])> {
        if !applies(device, findings) {
            return None;
        }
        let Some(channel) = Self::all(device).await.into_iter().next() else {
            findings.skip("it names no binding for OCP's headers: see VDM-1");
            return None;
        };
        let Some(ping) = device.options.vendor_ping.or(channel.is_nvidia.then_some(PING)) else {
            findings.skip("needs a harmless command of this vendor: give --vendor-ping");
            return None;
        };
        Some((channel, ping))
    }

    async fn raw(&self, what: &str, format: u8, [kind, command]: [u8; 2], payload: &[u8]) -> Reply {
        self.device
            .line
            .command(what, &Header { start: self.start, end: &[format, kind, command] }, payload)
            .await
    }

    async fn ask(&self, what: &str, command: [u8; 2], data: &[u8]) -> Reply {
        self.raw(what, FORMAT_1, command, &[&[data.len() as u8], data].concat()).await
    }

    async fn bitmap(&self, what: &str, command: [u8; 2], request: &[u8]) -> Option<Vec<u8>> {
        data(&self.ask(what, command, request).await).map(<[u8]>::to_vec)
    }

    async fn offers(&self, [kind, command]: [u8; 2]) -> bool {
        let commands = self.bitmap("Supported commands", SUPPORTED_COMMANDS, &[kind]).await;
        commands.is_some_and(|commands| has_bit(&commands, command))
    }
}

fn applies(device: &Device<'_>, findings: &mut Findings) -> bool {
    if device.message_types.body().is_none() {
        findings.skip("it does not say which message types it has");
    } else if !is_listed(device) {
        findings.not_applicable("it has no vendor messages");
    }
    is_listed(device)
}

/// Of a successful response whose size field is right.
fn data(reply: &Reply) -> Option<&[u8]> {
    let body = reply.body()?;
    body.get(4..).filter(|data| u16_at(body, 2).map(usize::from) == Some(data.len()))
}

/// What it says that it is, if that is no GPU.
pub(super) async fn other_kind(device: &Device<'_>) -> Option<&'static str> {
    let channel = Channel::all(device).await.into_iter().find(|channel| channel.is_nvidia)?;
    let kind = *data(&channel.ask("Identify", IDENTIFY, &[]).await)?.first()?;
    ["a switch", "a PCIe bridge", "a baseboard", "a root of trust"]
        .get(usize::from(kind).checked_sub(1)?)
        .copied()
}

pub(super) async fn binding(device: &Device<'_>, findings: &mut Findings) {
    if !applies(device, findings) {
        return;
    }
    let Vendor { sets, listing } = vendor(device).await;
    findings.add(listing.clone());
    if sets.is_empty() {
        return;
    }
    let listed: Vec<_> =
        sets.iter().map(|(start, set)| format!("{} with command set {set:#06x}", hex(start))).collect();
    let check =
        |name, met, expected| Check::new(name, met, expected, listed.join(", ")).with(listing.bytes.clone());
    let expected = "a PCI vendor ID or OCP's IANA number, of a message type that it lists";
    findings.add(check("Binding", !Channel::all(device).await.is_empty(), expected));
    if sets.iter().any(|(start, _)| *start == OCP) {
        let marked = sets.iter().any(|(start, set)| *start == OCP && *set == OCP_HEADERS);
        findings.add(check("Command set", marked, "0x8000 with OCP's IANA number"));
    }
    let all_listed = sets.iter().all(|(start, _)| start.first().is_some_and(|kind| device.lists(*kind)));
    let check =
        check("Message types", all_listed, "the message type of each vendor ID in Get Message Type Support");
    findings.add(check.advisory().with([device.message_types.exchange.clone()]));
    let beyond =
        device.line.control("Get Vendor Defined Message Support with a bad selector", 0x06, &[0xfe]).await;
    findings.add(beyond.is_refused(&[INVALID_DATA]));
}

pub(super) async fn formats(device: &Device<'_>, findings: &mut Findings) {
    let Some((channel, ping)) = Channel::open(device, findings).await else { return };
    let reply = channel.ask("A request in format 1", ping, &[]).await;
    findings.add(reply.check(data(&reply).is_some(), "success, with as much data as its size field says"));
    let Some(designator) = reply.message().and_then(|message| message.get(channel.start.len() + 1)) else {
        return;
    };
    findings.add(reply.says(
        designator & 0x80 != 0,
        "the OCP bit in the header",
        format!("{designator:#04x}"),
    ));
    // A device need not have this format, but it must not ignore the request.
    let reply = channel.raw("A request in format 2", FORMAT_2, ping, &[0; 5]).await;
    let met = data(&reply).is_some() || reply.code().is_some_and(|code| code != 0);
    findings.add(reply.check(met, "success, or a refusal").advisory());

    let mut refusals =
        vec![(channel.raw("A size field beyond the data", FORMAT_1, ping, &[4]).await, INVALID_LENGTH)];
    if channel.is_nvidia {
        let short = channel.ask("A request without its data", SUPPORTED_COMMANDS, &[]).await;
        refusals.push((short, INVALID_LENGTH));
        let unused = |bitmap: Option<Vec<u8>>| {
            bitmap.and_then(|bitmap| (0..0xf0).rev().find(|item| !has_bit(&bitmap, *item)))
        };
        if let Some(kind) = unused(channel.bitmap("Supported types", SUPPORTED_TYPES, &[]).await) {
            refusals.push((
                channel.ask("A message type that it does not list", [kind, 0], &[]).await,
                UNSUPPORTED_TYPE,
            ));
        }
        if let Some(command) = unused(channel.bitmap("Supported commands", SUPPORTED_COMMANDS, &[0]).await) {
            refusals
                .push((channel.ask("A command that it does not list", [0, command], &[]).await, UNSUPPORTED));
        }
        if channel.offers(TEMPERATURE).await {
            refusals.push((
                channel.ask("A sensor that it does not have", TEMPERATURE, &[0xee]).await,
                INVALID_DATA,
            ));
            let all = channel.ask("An aggregate response", TEMPERATURE, &[0xff]).await;
            findings.add(all.check(all.body().is_some_and(is_aggregate), "as many samples as it counts"));
        }
    } else {
        findings
            .add(Check::skipped("Unknown commands and aggregates", "this vendor's commands are not known"));
    }
    for (reply, code) in refusals {
        findings.add(reply.is_refused_exactly(&[code]));
        if let Some(rest) = reply.rest().filter(|rest| reply.body().is_none() && rest.len() != 2) {
            findings.add(reply.says(
                false,
                "a reason of 2 bytes after the code",
                format!("{} bytes", rest.len()),
            ));
        }
    }
}

fn is_aggregate(body: &[u8]) -> bool {
    fn after_sample(samples: &[u8], _: u16) -> Option<&[u8]> {
        let flags = samples.get(1)?;
        let length = usize::from(flags >> 1 & 7);
        samples.get(2 + if flags & 0x80 != 0 { length } else { 1 << length }..)
    }
    let rest = u16_at(body, 0)
        .zip(body.get(2..))
        .and_then(|(count, samples)| (0..count).try_fold(samples, after_sample));
    rest.is_some_and(<[u8]>::is_empty)
}

pub(super) async fn answer_time(device: &Device<'_>, findings: &mut Findings) {
    let Some((channel, ping)) = Channel::open(device, findings).await else { return };
    time_answers(findings, "Vendor message", async || channel.ask("A vendor request", ping, &[]).await).await;
}

pub(super) async fn events(device: &Device<'_>, findings: &mut Findings) {
    if !applies(device, findings) {
        return;
    }
    let Some(channel) = Channel::all(device).await.into_iter().find(|channel| channel.is_nvidia) else {
        return findings.skip("no command is known that makes this vendor's devices send an event");
    };
    if !device.options.allows(Change::Events) {
        return findings.skip("needs to subscribe to its events: give --allow events");
    }
    if !channel.offers(SUBSCRIBE).await || !channel.offers(UTILISATION).await {
        return findings.skip("it has no command that makes it send an event");
    }
    let endpoint = device.endpoint();
    let mut listener = Listener { channel: &channel, inbox: endpoint.inbox(), endpoint };
    let receiver = device.session.bus.local_eid().0;
    // Event 2 of type 0 carries the result of a long-running command.
    let subscribed = [
        channel.ask("Set event subscription", SUBSCRIBE, &[2, receiver]).await,
        channel.ask("Set event sources", SET_SOURCES, &[0, 1 << 2, 0, 0, 0, 0, 0, 0, 0]).await,
    ];
    findings.checks.extend(subscribed.iter().map(|reply| reply.check(reply.body().is_some(), "success")));
    if subscribed.iter().all(|reply| reply.body().is_some()) {
        listener.judge(findings).await;
    }
    device.line.allow(super::RULE_TIME);
    channel.ask("Set event sources", SET_SOURCES, &[0; 9]).await;
    let off = channel.ask("Ending the subscription", SUBSCRIBE, &[0, receiver]).await;
    findings.add(off.check(off.body().is_some(), "success"));
}

struct Listener<'a> {
    channel: &'a Channel<'a>,
    endpoint: Endpoint,
    inbox: mpsc::Receiver<Incoming>,
}

impl Listener<'_> {
    async fn judge(&mut self, findings: &mut Findings) {
        let ignored = self.provoke(2, false).await;
        let Some(first) = ignored.first() else {
            return findings.skip("it ran its long command at once, or sent no event for it");
        };
        let shown = |events: &[Vec<u8>]| -> Vec<_> {
            let exchange = |event: &Vec<u8>| Exchange {
                what: "An event".into(),
                received: Some(event.clone()),
                ..Exchange::default()
            };
            events.iter().take(8).map(exchange).collect()
        };
        let mut tally = Tally::default();
        for event in &ignored {
            tally.note(self.malformation(event).map(str::to_owned), &[]);
        }
        let check =
            tally.check("Event format", "version 0, a defined class, and as much data as its size says");
        findings.checks.extend(check.map(|check| check.with(shown(&ignored))));

        let copies = ignored.iter().filter(|event| *event == first).count();
        let got = format!("{copies} of it");
        if !self.wants_acknowledgement(first) {
            return findings.add(
                Check::new("An event that is a datagram", copies == 1, "one copy", got).with(shown(&ignored)),
            );
        }
        let check = Check::new("An event that is not acknowledged", copies >= 3, "it, and two retries", got);
        findings.add(check.with(shown(&ignored)));
        let mut waiting: Vec<_> = ignored.iter().filter(|event| self.wants_acknowledgement(event)).collect();
        waiting.dedup();
        let overlap = waiting
            .iter()
            .enumerate()
            .any(|(at, event)| waiting.iter().take(at).any(|earlier| earlier == event));
        let got = if overlap { "an event's retry after the next event" } else { "one after another" };
        findings.add(Check::new("Two events", !overlap, "one waiting at a time", got).with(shown(&ignored)));
        let mut acknowledged = self.provoke(1, true).await;
        acknowledged.retain(|event| !ignored.contains(event));
        let copies = acknowledged.iter().filter(|event| Some(*event) == acknowledged.first()).count();
        let check =
            Check::new("An event that is acknowledged", copies == 1, "one copy", format!("{copies} of it"));
        findings.add(check.with(shown(&acknowledged)));
    }

    /// The events that follow so many long-running commands.
    async fn provoke(&mut self, commands: usize, acknowledges: bool) -> Vec<Vec<u8>> {
        let mut accepted = false;
        for _ in 0..commands {
            accepted |= self.channel.ask("Utilisation", UTILISATION, &[]).await.code() == Some(ACCEPTED);
        }
        let (mut events, started) = (Vec::new(), Instant::now());
        while accepted && started.elapsed() < LISTENING_LIMIT && events.len() < MAX_EVENTS {
            let Ok(Some(incoming)) = timeout(QUIET, self.inbox.recv()).await else { break };
            let Some(after) = incoming.message.strip_prefix(self.channel.start) else { continue };
            if let (true, &[flags, format, kind, _, id, ..]) = (acknowledges, after) {
                let acknowledgement = [self.channel.start, &[0x40 | flags & 0x1f, format, kind, id]].concat();
                self.endpoint.reply(&incoming, &acknowledgement);
            }
            events.push(incoming.message);
        }
        events
    }

    fn wants_acknowledgement(&self, event: &[u8]) -> bool {
        event.get(self.channel.start.len() + 3).is_some_and(|flags| flags & ACKNOWLEDGE != 0)
    }

    fn malformation(&self, event: &[u8]) -> Option<&'static str> {
        let Some([direction, _, _, flags, _, class, _, _, size, data @ ..]) =
            event.strip_prefix(self.channel.start)
        else {
            return Some("an event that is cut short");
        };
        let faults = [
            (direction & 0xc0 != 0xc0, "an event without both Rq and D"),
            (flags & 0x0f != 0, "another version"),
            ((2..128).contains(class), "a reserved class"),
            (usize::from(*size) != data.len(), "a wrong size"),
        ];
        faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault))
    }
}
