//! Who is logged in. Takes datagrams, and gives either an answer or a request for the controller.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use sideband_service::{Role, Service, random};
use tokio::time::Instant;

use super::codec::cipher::Keys;
use super::codec::handshake::{self, Body, Claim, Exchange, SUITE_17, Status, Step};
use super::codec::message::{self, Code, Header, Response};
use super::codec::packet::{self, IPMI_PAYLOAD, PROTECTED, Packet, Plus};
use super::codec::request::{self, Capabilities, Change, Level, Read, Request};

pub(super) const CHANNEL: u8 = 1;
pub(super) const MAX_SESSIONS: usize = 32;
/// Several times the longest request.
pub(super) const MAX_DATAGRAM_BYTES: usize = 512;
const MAX_OPENINGS: usize = 32;
/// Section 6.12.15.
const IDLE_LIMIT: Duration = Duration::from_secs(60);
const OPENING_LIMIT: Duration = Duration::from_secs(10);
/// A challenge shows a client that its password is wrong, and ipmitool then leaves without a word.
const PROOF_LIMIT: Duration = Duration::from_secs(2);

pub(super) struct Sessions {
    service: Service,
    guid: [u8; 16],
    openings: BTreeMap<u32, Opening>,
    open: BTreeMap<u32, Session>,
    /// By [`Dropped`].
    pub(super) dropped: [u32; 3],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dropped {
    Malformed,
    Unauthenticated,
    Replayed,
}

pub(super) enum Received {
    Answer(Vec<u8>),
    Read(Ticket, Read),
    /// The answer to the request that carried it comes first.
    Bridged(Vec<u8>, Ticket, Read),
    Change(Ticket, Change),
    /// A repeat of a change that is still being made.
    Nothing,
}

/// What a response needs of its request.
#[derive(Clone)]
pub(super) struct Ticket {
    pub(super) user: Arc<str>,
    pub(super) peer: SocketAddr,
    session: u32,
    header: Header,
}

struct Opening {
    ip: IpAddr,
    since: Instant,
    client_id: u32,
    level: Level,
    nonce: [u8; 16],
    claim: Option<Claim>,
    /// The account that was challenged, and when. Taken as the login is counted as failed.
    awaited: Option<(Arc<str>, Instant)>,
}

struct Session {
    ip: IpAddr,
    client_id: u32,
    user: Arc<str>,
    /// The session ends when the account's is another.
    password: String,
    keys: Keys,
    /// RAKP 4, for a client that missed it.
    confirmation: Option<[u8; 16]>,
    level: Level,
    highest_level: Level,
    window: Window,
    sent: u32,
    last_heard: Instant,
    /// A client that hears nothing asks again, which must not cycle the power twice.
    last_change: Option<(Header, Change, Option<Response>)>,
}

/// The highest sequence number so far, and one bit for it and each of those just below.
struct Window {
    highest: u32,
    seen: u32,
}

impl Window {
    fn admit(&mut self, sequence: u32) -> bool {
        let ahead = sequence.wrapping_sub(self.highest);
        if (1..1 << 31).contains(&ahead) {
            *self = Self { highest: sequence, seen: self.seen.checked_shl(ahead).unwrap_or(0) | 1 };
            return true;
        }
        let bit = 1u32.checked_shl(ahead.wrapping_neg()).unwrap_or(0) & !self.seen;
        self.seen |= bit;
        bit != 0
    }
}

pub(super) fn level_of(role: Role) -> Level {
    match role {
        Role::Administrator => Level::Administrator,
        Role::Operator => Level::Operator,
        Role::ReadOnly => Level::User,
    }
}

fn capabilities(asked: Capabilities) -> Response {
    const NAMED_USERS_ONLY: u8 = 0x04;
    let [authentication, integrity, confidentiality] = SUITE_17;
    let algorithms = [authentication, 0x40 | integrity, 0x80 | confidentiality];
    Response::from(Ok(match asked {
        Capabilities::Authentication { wants_v2 } => {
            let v2 = u8::from(wants_v2);
            vec![CHANNEL, v2 << 7, NAMED_USERS_ONLY, v2 << 1, 0, 0, 0, 0]
        }
        Capabilities::CipherSuites { page: 1.., .. } => vec![CHANNEL],
        Capabilities::CipherSuites { by_suite: true, .. } => [[CHANNEL, 0xc0, 17], algorithms].concat(),
        Capabilities::CipherSuites { .. } => [&[CHANNEL][..], &algorithms].concat(),
    }))
}

fn outside_a_session(bytes: &[u8]) -> Result<Vec<u8>, Dropped> {
    let (header, data) = message::decode(bytes).ok_or(Dropped::Malformed)?;
    match request::decode(header, data) {
        Ok(Request::Capabilities(asked)) => Ok(header.respond(&capabilities(asked))),
        _ => Err(Dropped::Unauthenticated),
    }
}

/// Without random numbers nobody can be authenticated.
fn fresh<const N: usize>() -> Result<[u8; N], Dropped> {
    random().or(Err(Dropped::Unauthenticated))
}

impl Sessions {
    pub(super) fn new(service: Service, guid: [u8; 16]) -> Self {
        Self { service, guid, openings: BTreeMap::new(), open: BTreeMap::new(), dropped: [0; 3] }
    }

    pub(super) fn count(&self) -> usize {
        self.open.len()
    }

    /// Ends what has been silent for too long.
    pub(super) fn expire(&mut self) {
        for opening in self.openings.values_mut() {
            if let Some((user, _)) = opening.awaited.take_if(|(_, since)| since.elapsed() >= PROOF_LIMIT) {
                self.service.accounts().count_wrong_secret(&user);
            }
        }
        self.openings.retain(|_, opening| opening.since.elapsed() < OPENING_LIMIT);
        self.open.retain(|_, session| session.last_heard.elapsed() < IDLE_LIMIT);
    }

    pub(super) fn receive(&mut self, datagram: &[u8], peer: SocketAddr) -> Result<Received, Dropped> {
        self.expire();
        let received = match packet::decode(datagram).filter(|_| datagram.len() <= MAX_DATAGRAM_BYTES) {
            None => Err(Dropped::Malformed),
            Some(Packet::Plus(plus)) if plus.session != 0 => self.in_session(&plus, peer),
            Some(Packet::Ping(tag)) => Ok(Received::Answer(packet::pong(tag))),
            Some(Packet::Legacy(bytes)) => {
                outside_a_session(bytes).map(|it| Received::Answer(packet::legacy(&it)))
            }
            Some(Packet::Plus(Plus { kind: IPMI_PAYLOAD, payload, .. })) => {
                outside_a_session(payload).map(|it| Received::Answer(packet::plus(IPMI_PAYLOAD, 0, 0, &it)))
            }
            Some(Packet::Plus(plus)) => self.shake_hands(&plus, peer.ip()).map(Received::Answer),
        };
        received.inspect_err(|why| self.count_dropped(*why))
    }

    fn count_dropped(&mut self, why: Dropped) {
        if let Some(count) = self.dropped.get_mut(why as usize) {
            *count = count.wrapping_add(1);
        }
    }

    /// `None` if the session has ended meanwhile.
    pub(super) fn respond(&mut self, ticket: &Ticket, response: Response) -> Option<Vec<u8>> {
        let session = self.open.get_mut(&ticket.session)?;
        let packet = session.seal(ticket.header, &response).ok();
        if let Some((_, _, kept)) = session.last_change.as_mut().filter(|it| it.0 == ticket.header) {
            *kept = Some(response);
        }
        packet
    }

    fn shake_hands(&mut self, packet: &Plus<'_>, ip: IpAddr) -> Result<Vec<u8>, Dropped> {
        let Step { tag, session: id, body } =
            handshake::decode(packet.kind, packet.payload).ok_or(Dropped::Malformed)?;
        let (client_id, level, outcome) = match body {
            Body::Open { is_suite_17: false, .. } => (id, 0, Err(Status::NoSuchSuite)),
            // 0 asks for the highest.
            Body::Open { level, .. } => match Level::from_code(if level == 0 { 4 } else { level }) {
                Some(level) => (id, level as u8, Ok(handshake::acceptance(self.begin(id, level, ip)?))),
                None => (id, 0, Err(Status::InvalidRole)),
            },
            Body::Claim(claim) => {
                let (client_id, outcome) = self.challenge(id, claim, ip)?;
                (client_id, 0, outcome)
            }
            Body::Proof(proof) => {
                let (client_id, outcome) = self.judge(id, proof, ip)?;
                (client_id, 0, outcome.map(Vec::from))
            }
        };
        let (status, rest) = outcome.map_or_else(|status| (status, Vec::new()), |rest| (Status::Done, rest));
        Ok(handshake::answer(packet.kind, tag, status, level, client_id, &rest))
    }

    fn begin(&mut self, client_id: u32, level: Level, ip: IpAddr) -> Result<u32, Dropped> {
        if self.openings.len() >= MAX_OPENINGS {
            // One address cannot keep the others out: it is the one with the most that makes room.
            let crowd = |ip| self.openings.values().filter(|other| other.ip == ip).count();
            let loser = self.openings.iter().max_by_key(|(_, it)| (crowd(it.ip), Reverse(it.since)));
            let loser = loser.map(|(id, _)| *id);
            self.openings.retain(|id, _| Some(*id) != loser);
        }
        let mut id = 0;
        while id == 0 || self.open.contains_key(&id) || self.openings.contains_key(&id) {
            id = u32::from_le_bytes(fresh()?);
        }
        let (since, nonce) = (Instant::now(), fresh()?);
        self.openings.insert(id, Opening { ip, since, client_id, level, nonce, claim: None, awaited: None });
        Ok(id)
    }

    /// A name that cannot log in gets a challenge too, so that the answer does not say which names can.
    fn challenge(
        &mut self,
        id: u32,
        claim: Claim,
        ip: IpAddr,
    ) -> Result<(u32, Result<Vec<u8>, Status>), Dropped> {
        let (login, decoy) = (self.login(&claim), fresh::<20>()?);
        let opening = self.openings.get_mut(&id).filter(|it| it.ip == ip).ok_or(Dropped::Unauthenticated)?;
        let outcome = match Level::from_code(claim.role & 0x0f) {
            _ if claim.name.is_empty() => Err(Status::UnauthorizedName),
            None => Err(Status::InvalidRole),
            Some(_) => {
                let password = login.as_ref().map_or(&decoy[..], |(_, password)| password.as_bytes());
                let challenge = opening.exchange(id, self.guid, &claim, password).challenge();
                opening.claim = Some(claim);
                opening.awaited = login.as_ref().map(|(user, _)| (user.clone(), Instant::now()));
                Ok(challenge)
            }
        };
        Ok((opening.client_id, outcome))
    }

    fn login(&self, claim: &Claim) -> Option<(Arc<str>, String)> {
        let (accounts, name) = (self.service.accounts(), str::from_utf8(&claim.name).ok()?);
        let (caller, password) = accounts.ipmi_password(name).filter(|_| !accounts.is_locked(name))?;
        Some((caller.user, password))
    }

    fn judge(
        &mut self,
        id: u32,
        proof: Option<&[u8]>,
        ip: IpAddr,
    ) -> Result<(u32, Result<[u8; 16], Status>), Dropped> {
        if let Some(session) = self.open.get(&id) {
            let confirmation = session.confirmation.filter(|_| session.ip == ip).ok_or(Dropped::Replayed)?;
            return Ok((session.client_id, Ok(confirmation)));
        }
        self.openings.get(&id).filter(|opening| opening.ip == ip).ok_or(Dropped::Unauthenticated)?;
        let opening = self.openings.remove(&id).ok_or(Dropped::Unauthenticated)?;
        let claim = opening.claim.as_ref().ok_or(Dropped::Unauthenticated)?;
        let (client_id, login) = (opening.client_id, self.login(claim));
        let finished = login.as_ref().zip(proof).and_then(|((_, password), proof)| {
            opening.exchange(id, self.guid, claim, password.as_bytes()).finish(proof)
        });
        let (Some((user, password)), Some((keys, confirmation))) = (login, finished) else {
            opening.awaited.iter().for_each(|(user, _)| self.service.accounts().count_wrong_secret(user));
            proof.ok_or(Dropped::Unauthenticated)?;
            self.count_dropped(Dropped::Unauthenticated);
            return Ok((client_id, Err(Status::WrongProof)));
        };
        if !self.make_room(&user) {
            return Ok((client_id, Err(Status::NoRoom)));
        }
        let highest_level = Level::from_code(claim.role & 0x0f).unwrap_or(Level::Callback).min(opening.level);
        let session = Session {
            ip,
            client_id,
            user,
            password,
            keys,
            confirmation: Some(confirmation),
            level: highest_level.min(Level::User),
            highest_level,
            window: Window { highest: 0, seen: 0 },
            sent: 0,
            last_heard: Instant::now(),
            last_change: None,
        };
        self.open.insert(id, session);
        Ok((client_id, Ok(confirmation)))
    }

    /// One account cannot keep the others out: the one with the most sessions gives up its quietest.
    fn make_room(&mut self, user: &str) -> bool {
        if self.open.len() >= MAX_SESSIONS {
            let held = |name: &str| self.open.values().filter(|other| *other.user == *name).count();
            let loser = self.open.iter().max_by_key(|(_, it)| (held(&it.user), Reverse(it.last_heard)));
            let loser = loser.filter(|(_, it)| held(&it.user) > held(user) + 1).map(|(id, _)| *id);
            self.open.retain(|id, _| Some(*id) != loser);
        }
        self.open.len() < MAX_SESSIONS
    }

    fn in_session(&mut self, packet: &Plus<'_>, peer: SocketAddr) -> Result<Received, Dropped> {
        let id = packet.session;
        let session = self.open.get_mut(&id).filter(|it| it.ip == peer.ip() && it.keys.is_authentic(packet));
        let session = session.ok_or(Dropped::Unauthenticated)?;
        if !session.window.admit(packet.sequence) {
            return Err(Dropped::Replayed);
        }
        let account = self.service.accounts().ipmi_password(&session.user);
        let Some((caller, _)) = account.filter(|(_, password)| *password == session.password) else {
            self.open.remove(&id);
            return Err(Dropped::Unauthenticated);
        };
        (session.last_heard, session.confirmation) = (Instant::now(), None);
        let bytes = session.keys.decrypt(packet.payload).filter(|_| packet.kind == IPMI_PAYLOAD | PROTECTED);
        let (header, data) = bytes.as_deref().and_then(message::decode).ok_or(Dropped::Malformed)?;
        let highest = session.highest_level.min(level_of(caller.role));
        session.level = session.level.min(highest);
        let ticket = Ticket { user: caller.user, peer, session: id, header };
        let last_change = session.last_change.take();
        let response = match request::decode(header, data) {
            Err(code) => Err(code).into(),
            Ok(request) if request.level() > session.level => Err(Code::NOT_PERMITTED).into(),
            Ok(Request::Read(read)) => return Ok(Received::Read(ticket, read)),
            Ok(Request::Bridged(inner, read)) => {
                let receipt = session.seal(header, &Ok(Vec::new()).into())?;
                return Ok(Received::Bridged(receipt, Ticket { header: inner, ..ticket }, read));
            }
            Ok(Request::Change(change)) => {
                let repeated =
                    last_change.filter(|last| (last.0, &last.1) == (header, &change)).map(|it| it.2);
                session.last_change = Some((header, change.clone(), repeated.clone().flatten()));
                match repeated {
                    None => return Ok(Received::Change(ticket, change)),
                    Some(None) => return Ok(Received::Nothing),
                    Some(Some(response)) => response,
                }
            }
            Ok(Request::Capabilities(asked)) => capabilities(asked),
            Ok(Request::SetLevel(code)) => session.set_level(code, highest).into(),
            Ok(Request::CloseSession(named)) if named == id => {
                let farewell = session.seal(header, &Ok(Vec::new()).into());
                self.open.remove(&id);
                return farewell.map(Received::Answer);
            }
            Ok(Request::CloseSession(_)) => Err(Code(0x87)).into(),
        };
        session.seal(header, &response).map(Received::Answer)
    }
}

impl Opening {
    fn exchange<'a>(&self, id: u32, guid: [u8; 16], claim: &'a Claim, password: &'a [u8]) -> Exchange<'a> {
        Exchange { client_id: self.client_id, id, nonce: self.nonce, guid, claim, password }
    }
}

impl Session {
    fn seal(&mut self, header: Header, response: &Response) -> Result<Vec<u8>, Dropped> {
        self.sent = self.sent.wrapping_add(1).max(1);
        Ok(self.keys.seal(self.client_id, self.sent, fresh()?, &header.respond(response)))
    }

    fn set_level(&mut self, code: u8, highest: Level) -> Result<Vec<u8>, Code> {
        const BEYOND_THE_LIMIT: Code = Code(0x81);
        let level = if code == 0 { self.level } else { Level::from_code(code).ok_or(Code::INVALID_FIELD)? };
        self.level = Some(level).filter(|level| *level <= highest).ok_or(BEYOND_THE_LIMIT)?;
        Ok(vec![level as u8])
    }
}

#[cfg(test)]
mod tests;
