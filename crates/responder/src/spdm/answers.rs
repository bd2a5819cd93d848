//! The answer to each request.

use sideband_attest::{MAX_MESSAGE_BYTES, Purpose};
use sideband_wire::spdm::{
    Algorithms, Capabilities, Certificate, CertificateChain, Challenge, ChallengeAuth, Digests, ErrorCode,
    Flags, GetCertificate, GetMeasurements, MeasurementHash, MeasurementKind, Measurements, Request,
    Response, Summary, TransferSizes, Version,
};

use super::{Answer, Attester, Responder, Stage};

/// DSP0274's MinDataTransferSize.
const MIN_TRANSFER_SIZE: u32 = 42;

type Reply = Result<Response, ErrorCode>;

impl<A: Attester> Responder<A> {
    /// The whole answer to a request that was admitted, which also goes into the transcript.
    pub(super) fn answer(&mut self, bytes: &[u8]) -> Answer {
        let (version, request) = Request::decode(bytes).map_err(|_| ErrorCode::INVALID_REQUEST)?;
        let flags = self.config.flags;
        let mut signer = None;
        let response = match request {
            Request::GetVersion => Ok(self.versions()),
            Request::GetCapabilities(theirs) => self.capabilities(version, &theirs),
            Request::NegotiateAlgorithms(offer) => self.algorithms(&offer),
            Request::GetDigests if flags.has(Flags::CERTIFICATES) => self.digests(),
            Request::GetCertificate(asked) if flags.has(Flags::CERTIFICATES) => self.certificate(&asked),
            Request::Challenge(asked) if flags.has(Flags::CHALLENGE) => {
                signer = Some((Purpose::Challenge, asked.slot));
                self.challenge(&asked)
            }
            Request::GetMeasurements(asked) if flags.has_measurements() => {
                signer = asked.signature.as_ref().map(|signature| (Purpose::Measurements, signature.slot));
                self.measurements(&asked)
            }
            _ => Err(ErrorCode::UNSUPPORTED_REQUEST),
        };
        self.finish(bytes, response?.encode(version), signer)
    }

    fn finish(&mut self, request: &[u8], mut response: Vec<u8>, signer: Option<(Purpose, u8)>) -> Answer {
        let signature_size = signer.and(self.config.signing.signature_size()).unwrap_or(0);
        if self.connection.stage == Stage::Negotiated
            && response.len() + signature_size > self.connection.message_limit
        {
            return Err(ErrorCode::RESPONSE_TOO_LARGE);
        }
        let version = self.version();
        match signer {
            Some((purpose, slot)) => {
                let transcript = self.connection.transcript.close(purpose, version, request, &response);
                let input = purpose.signing_input(version, self.config.hash, &transcript);
                response.extend(self.attester.sign(slot, &input).ok_or(ErrorCode::UNSPECIFIED)?);
            }
            None => self.connection.transcript.record(request, &response),
        }
        Ok(response)
    }

    fn versions(&mut self) -> Response {
        self.reset();
        self.connection.stage = Stage::VersionSent;
        Response::Version(self.config.versions.iter().map(|version| (*version).into()).collect())
    }

    fn capabilities(&mut self, version: Version, theirs: &Capabilities) -> Reply {
        let flags = if version >= Version::V1_2 {
            self.config.flags
        } else {
            self.config.flags.without(Flags::CHUNKS)
        };
        let own = self.config.transfer_size.max(MIN_TRANSFER_SIZE);
        // Before 1.2 there are no sizes, and the transport alone limits a message.
        let (mut piece_limit, mut message_limit) = (MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES);
        if let Some(TransferSizes { data_transfer_size, max_message_size }) = theirs.sizes {
            let has_chunks = theirs.flags.has(Flags::CHUNKS);
            let consistent = if has_chunks {
                max_message_size >= data_transfer_size
            } else {
                max_message_size == data_transfer_size
            };
            if data_transfer_size < MIN_TRANSFER_SIZE || !consistent {
                return Err(ErrorCode::INVALID_REQUEST);
            }
            piece_limit = data_transfer_size.min(own) as usize;
            message_limit =
                if has_chunks && flags.has(Flags::CHUNKS) { max_message_size as usize } else { piece_limit };
        }
        let connection = &mut self.connection;
        (connection.piece_limit, connection.message_limit) = (piece_limit, message_limit);
        (connection.stage, connection.version) = (Stage::CapabilitiesSent, Some(version));
        let sizes = theirs.sizes.map(|_| TransferSizes { data_transfer_size: own, max_message_size: own });
        Ok(Response::Capabilities(Capabilities { ct_exponent: self.config.ct_exponent, flags, sizes }))
    }

    fn algorithms(&mut self, offer: &Algorithms) -> Reply {
        let (signing, hash) = (self.config.signing, self.config.hash.algorithm());
        if offer.signing.0 & signing.0 == 0 || offer.hash.0 & hash.0 == 0 {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        self.connection.stage = Stage::Negotiated;
        let measures = self.config.flags.has_measurements()
            && offer.measurement_specification & Algorithms::DMTF_MEASUREMENTS != 0;
        let opaque_formats = if self.version() >= Version::V1_2 { Algorithms::OPAQUE_FORMAT_1 } else { 0 };
        Ok(Response::Algorithms(Algorithms {
            measurement_specification: if measures { Algorithms::DMTF_MEASUREMENTS } else { 0 },
            other_parameters: offer.other_parameters & opaque_formats,
            measurement_hash: Some(if measures { hash.into() } else { MeasurementHash::default() }),
            signing,
            hash,
            ..Algorithms::default()
        }))
    }

    fn digests(&self) -> Reply {
        let digest = |slot: &u8| Ok((*slot, self.config.hash.digest(&self.chain(*slot)?)));
        Ok(Response::Digests(Digests {
            supported_slots: if self.version() >= Version::V1_3 { self.slot_mask() } else { 0 },
            slots: self.config.chains.keys().map(digest).collect::<Result<_, _>>()?,
            key_information: Vec::new(),
        }))
    }

    fn certificate(&self, asked: &GetCertificate) -> Reply {
        let chain = self.chain(asked.slot)?;
        let size_only = self.version() >= Version::V1_3 && asked.attributes & 1 != 0;
        let (offset, length) = if size_only { (0, 0) } else { (asked.offset.into(), asked.length.into()) };
        let rest = chain.get(offset..).filter(|rest| !rest.is_empty()).ok_or(ErrorCode::INVALID_REQUEST)?;
        let room = self.connection.message_limit.saturating_sub(Certificate::OVERHEAD);
        let (portion, remainder) = rest.split_at(rest.len().min(length).min(room));
        let remainder = u16::try_from(remainder.len()).map_err(|_| ErrorCode::UNSPECIFIED)?;
        Ok(Response::Certificate(Certificate {
            slot: asked.slot,
            model: 0,
            remainder,
            portion: portion.to_vec(),
        }))
    }

    fn challenge(&mut self, asked: &Challenge) -> Reply {
        let hash = self.config.hash;
        let chain_hash = hash.digest(&self.chain(asked.slot)?);
        let summary_hash = match asked.summary {
            Summary::NONE => Vec::new(),
            Summary::TCB | Summary::ALL if self.config.flags.has_measurements() => {
                let mut blocks: Vec<_> =
                    self.attester.measure().iter().map(|measured| measured.block(hash, false)).collect();
                // The ROM is what everything else is trusted through.
                blocks.retain(|block| asked.summary == Summary::ALL || block.kind == MeasurementKind::ROM);
                hash.digest(&Measurements::record(&blocks))
            }
            _ => return Err(ErrorCode::INVALID_REQUEST),
        };
        Ok(Response::ChallengeAuth(ChallengeAuth {
            slot: asked.slot,
            slot_mask: self.slot_mask(),
            chain_hash,
            nonce: self.attester.nonce().ok_or(ErrorCode::UNSPECIFIED)?,
            summary_hash,
            opaque: Vec::new(),
            context: asked.context,
            signature: Vec::new(),
        }))
    }

    fn measurements(&mut self, asked: &GetMeasurements) -> Reply {
        let slot = asked.signature.as_ref().map(|signature| signature.slot);
        let can_sign = |slot| {
            self.config.flags.has(Flags::SIGNED_MEASUREMENTS) && self.config.chains.contains_key(&slot)
        };
        if !slot.is_none_or(can_sign) {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        let all = self.attester.measure();
        let raw = asked.raw && self.version() >= Version::V1_2;
        let wanted =
            all.iter().filter(|measured| [measured.index, GetMeasurements::ALL].contains(&asked.operation));
        let blocks: Vec<_> = wanted.map(|measured| measured.block(self.config.hash, raw)).collect();
        let total = match asked.operation {
            GetMeasurements::COUNT => u8::try_from(all.len()).map_err(|_| ErrorCode::UNSPECIFIED)?,
            GetMeasurements::ALL => 0,
            _ if blocks.is_empty() => return Err(ErrorCode::INVALID_REQUEST),
            _ => 0,
        };
        Ok(Response::Measurements(Measurements {
            total,
            slot: slot.unwrap_or(0),
            content_changed: 0,
            blocks,
            nonce: self.attester.nonce().ok_or(ErrorCode::UNSPECIFIED)?,
            opaque: Vec::new(),
            context: asked.context,
            signature: Vec::new(),
        }))
    }

    /// A slot's content, as CERTIFICATE serves it and as digests hash it.
    fn chain(&self, slot: u8) -> Result<Vec<u8>, ErrorCode> {
        let certificates = self.config.chains.get(&slot).ok_or(ErrorCode::INVALID_REQUEST)?;
        let root_hash = self.config.hash.digest(certificates.first().ok_or(ErrorCode::INVALID_REQUEST)?);
        Ok(CertificateChain { root_hash: &root_hash, certificates: &certificates.concat() }.encode())
    }

    fn slot_mask(&self) -> u8 {
        Digests::mask(self.config.chains.keys().copied())
    }
}
