//! Reads recorded messages as the requester lived them, and finds each signature with what it covers.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use sideband_wire::spdm::{
    Algorithms, Block, Certificate, Challenge, ChallengeAuth, Code, GetCertificate, GetMeasurements,
    MeasurementHash, Measurements, Nonce, Request, Response, Shape, Summary, Version,
};

use crate::crypto::Suite;
use crate::{Assembly, Direction, Exchange, Message, Purpose, Step, Transcript};

const MAX_SIGNATURES: usize = 64;
/// Of all transcripts together, each of which may repeat the negotiation.
const MAX_SIGNED_BYTES: usize = 8 << 20;

/// What the two ends of a connection settled on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Agreement {
    pub(super) version: Version,
    pub(super) suite: Suite,
    pub(super) measurement_hash: MeasurementHash,
}

/// A signature that has not been checked yet.
pub(super) struct Claim {
    pub(super) purpose: Purpose,
    /// Counts the GET_VERSIONs before it.
    pub(super) connection: usize,
    pub(super) agreement: Agreement,
    pub(super) slot: u8,
    pub(super) chain: Rc<[u8]>,
    /// Each hash that the device gave for that chain.
    pub(super) chain_hashes: Vec<Vec<u8>>,
    pub(super) nonce: Nonce,
    /// Whether the response echoed the request's context, as 1.3 demands.
    pub(super) echoed: bool,
    /// The device said that a block changed while they were being read.
    pub(super) changed: bool,
    pub(super) blocks: Vec<Block>,
    /// A hash of all of the device's blocks, or empty.
    pub(super) summary: Vec<u8>,
    pub(super) transcript: Vec<u8>,
    pub(super) signature: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Session {
    pub(super) claims: Vec<Claim>,
    /// The latest of every block on the last connection, signed or not.
    pub(super) blocks_seen: BTreeMap<u8, Block>,
    /// Requests that the device answered later than it had promised.
    pub(super) late: BTreeSet<Code>,
    connections: usize,
    agreement: Option<Agreement>,
    transcript: Transcript,
    digests: BTreeMap<u8, Vec<u8>>,
    portions: BTreeMap<u8, Vec<u8>>,
    /// A requester may keep a chain from one connection to the next.
    chains: BTreeMap<u8, Rc<[u8]>>,
    /// The blocks that the next measurement signature will cover.
    run: Vec<Block>,
}

impl Session {
    pub(super) fn read(messages: &[Message]) -> Result<Self, String> {
        let (mut session, mut assembly) = (Self::default(), Assembly::default());
        for (pair, number) in messages.chunks(2).zip((1..).step_by(2)) {
            let [
                Message { direction: Direction::Request, bytes: request },
                Message { direction: Direction::Response, bytes: response },
            ] = pair
            else {
                return Err(format!("message {number} is not a request followed by its response"));
            };
            assembly.push(request, response).and_then(|step| session.take(step)).map_err(|why| {
                let name = Code::of(request).unwrap_or_default();
                format!("messages {number} and {} ({name}): {why}", number + 1)
            })?;
        }
        Ok(session)
    }

    fn take(&mut self, step: Step) -> Result<(), String> {
        match step {
            Step::Done(exchange) => self.exchange(&exchange)?,
            Step::Wait { promise, late: true } => drop(self.late.insert(promise.request_code)),
            Step::Wait { .. } | Step::Fetch(_) => {}
        }
        if !self.transcript.has_open_measurements() {
            self.run.clear();
        }
        if self.claims.len() > MAX_SIGNATURES {
            return Err(format!("the evidence has more than the limit of {MAX_SIGNATURES} signatures"));
        }
        if self.claims.iter().map(|claim| claim.transcript.len()).sum::<usize>() > MAX_SIGNED_BYTES {
            return Err(format!("the signatures cover more than the limit of {MAX_SIGNED_BYTES} bytes"));
        }
        Ok(())
    }

    fn exchange(&mut self, exchange: &Exchange) -> Result<(), String> {
        if Code::of(&exchange.response) == Some(Code::ERROR) {
            self.transcript.record(&exchange.request, &exchange.response);
            return Ok(());
        }
        let (version, request) =
            Request::decode(&exchange.request).map_err(|why| format!("the request's {why}"))?;
        let shape = self.agreement.map(|agreement| Shape::answering(&request, agreement.suite.hash.size()));
        let (answered_in, response) =
            Response::decode(&exchange.response, shape).map_err(|why| format!("the response's {why}"))?;
        if response.code() != request.code().response() {
            return Err(format!("the response is {}", response.code()));
        }
        let negotiating = matches!(request, Request::GetCapabilities(_) | Request::NegotiateAlgorithms(_));
        let expected = match self.agreement {
            _ if request == Request::GetVersion => Version::V1_0,
            None if negotiating && self.connections > 0 => version,
            Some(agreement) if !negotiating => agreement.version,
            _ => {
                return Err(
                    "out of order: a connection opens with its version, capabilities and algorithms".into()
                );
            }
        };
        if version != expected || answered_in != expected {
            return Err(format!("the versions are {version} and {answered_in}, where {expected} is due"));
        }
        match (request, response) {
            (Request::GetVersion, _) => self.reconnect(),
            (Request::NegotiateAlgorithms(offer), Response::Algorithms(choice)) => {
                self.agree(version, &offer, &choice)?
            }
            (_, Response::Digests(digests)) => self.digests = digests.slots.into_iter().collect(),
            (Request::GetCertificate(asked), Response::Certificate(given)) => {
                self.add_portion(&asked, given)?
            }
            (Request::Challenge(asked), Response::ChallengeAuth(given)) => {
                return self.challenge(exchange, &asked, given);
            }
            (Request::GetMeasurements(asked), Response::Measurements(given)) => {
                return self.measurements(exchange, &asked, given);
            }
            _ => {}
        }
        self.transcript.record(&exchange.request, &exchange.response);
        Ok(())
    }

    fn reconnect(&mut self) {
        self.connections += 1;
        self.agreement = None;
        self.digests.clear();
        self.portions.clear();
        self.blocks_seen.clear();
    }

    fn agree(&mut self, version: Version, offer: &Algorithms, choice: &Algorithms) -> Result<(), String> {
        let Algorithms { signing, hash, .. } = *choice;
        if !Version::SUPPORTED.contains(&version) {
            return Err(format!("SPDM {version} is not supported: only 1.1 to 1.3 are"));
        }
        let suite =
            Suite::new(signing, hash).ok_or_else(|| format!("{signing} with {hash} is not supported"))?;
        if offer.signing.0 & signing.0 == 0 || offer.hash.0 & hash.0 == 0 {
            return Err(format!("the device chose {signing} with {hash}, which was not offered"));
        }
        self.agreement =
            Some(Agreement { version, suite, measurement_hash: choice.measurement_hash.unwrap_or_default() });
        Ok(())
    }

    fn add_portion(&mut self, asked: &GetCertificate, given: Certificate) -> Result<(), String> {
        check_slot(asked.slot & 0x0f, given.slot)?;
        let chain = self.portions.entry(given.slot).or_default();
        if usize::from(asked.offset) > chain.len() {
            return Err(format!("the chain's bytes {} to {} are missing", chain.len(), asked.offset));
        }
        chain.truncate(asked.offset.into());
        chain.extend(given.portion);
        if given.remainder == 0 {
            self.chains.insert(given.slot, std::mem::take(chain).into());
        }
        Ok(())
    }

    fn challenge(
        &mut self,
        exchange: &Exchange,
        asked: &Challenge,
        given: ChallengeAuth,
    ) -> Result<(), String> {
        let mut claim = self.claim(Purpose::Challenge, exchange, asked.slot, asked.nonce, given.signature)?;
        check_slot(asked.slot, given.slot)?;
        claim.echoed = asked.context == given.context;
        claim.chain_hashes.push(given.chain_hash);
        if asked.summary == Summary::ALL {
            claim.summary = given.summary_hash;
        }
        self.claims.push(claim);
        Ok(())
    }

    fn measurements(
        &mut self,
        exchange: &Exchange,
        asked: &GetMeasurements,
        given: Measurements,
    ) -> Result<(), String> {
        let mut indices = BTreeSet::new();
        for Block { index, .. } in &given.blocks {
            if !indices.insert(index) || ![*index, GetMeasurements::ALL].contains(&asked.operation) {
                return Err(format!("index {index} is repeated or was not asked for"));
            }
        }
        // What an update will run later says nothing of what runs now.
        if !asked.pending {
            self.blocks_seen.extend(given.blocks.iter().map(|block| (block.index, block.clone())));
            self.run.extend(given.blocks);
        }
        let Some(signing) = &asked.signature else {
            self.transcript.record(&exchange.request, &exchange.response);
            return Ok(());
        };
        let claim =
            self.claim(Purpose::Measurements, exchange, signing.slot & 0x0f, signing.nonce, given.signature)?;
        self.claims.push(Claim {
            echoed: asked.context == given.context,
            changed: given.content_changed == Measurements::CHANGED,
            blocks: std::mem::take(&mut self.run),
            ..claim
        });
        Ok(())
    }

    fn claim(
        &mut self,
        purpose: Purpose,
        exchange: &Exchange,
        slot: u8,
        nonce: Nonce,
        signature: Vec<u8>,
    ) -> Result<Claim, String> {
        let agreement = self.agreement.ok_or("no algorithms were agreed")?;
        let chain = self
            .chains
            .get(&slot)
            .ok_or_else(|| format!("no whole certificate chain was read from slot {slot}"))?;
        let unsigned = exchange.response.strip_suffix(signature.as_slice()).unwrap_or_default();
        Ok(Claim {
            purpose,
            connection: self.connections,
            agreement,
            slot,
            chain: Rc::clone(chain),
            chain_hashes: self.digests.get(&slot).cloned().into_iter().collect(),
            nonce,
            echoed: true,
            changed: false,
            blocks: Vec::new(),
            summary: Vec::new(),
            transcript: self.transcript.close(purpose, agreement.version, &exchange.request, unsigned),
            signature,
        })
    }
}

fn check_slot(asked: u8, given: u8) -> Result<(), String> {
    if asked == given { Ok(()) } else { Err(format!("slot {given} answered for slot {asked}")) }
}
