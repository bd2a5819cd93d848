//! Which messages a signature covers. Both ends of a connection keep one of these.

use sideband_wire::spdm::{Code, Version};

use crate::crypto::Hash;

/// What a signature is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Challenge,
    Measurements,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::Challenge => "challenge",
            Self::Measurements => "measurements",
        }
    }

    /// What the signing algorithm is given. It hashes this once more.
    pub fn signing_input(self, version: Version, hash: Hash, transcript: &[u8]) -> Vec<u8> {
        if version < Version::V1_2 {
            return transcript.to_vec();
        }
        let context = match self {
            Self::Challenge => "responder-challenge_auth signing",
            Self::Measurements => "responder-measurements signing",
        };
        let prefix = format!("dmtf-spdm-v{version}.*").repeat(4);
        [format!("{prefix}{context:\0>36}").into_bytes(), hash.digest(transcript)].concat()
    }
}

/// The running transcripts of one connection. DSP0274 calls the parts A, B and L.
#[derive(Debug, Clone, Default)]
pub struct Transcript {
    negotiation: Vec<u8>,
    certificates: Vec<u8>,
    measurements: Vec<u8>,
    challenged: bool,
}

impl Transcript {
    /// Takes in an exchange without a signature. A deferred or chunked response counts as if it had
    /// come at once and whole.
    pub fn record(&mut self, request: &[u8], response: &[u8]) {
        let code = Code::of(request).unwrap_or_default();
        let succeeded = Code::of(response) == Some(code.response());
        if !succeeded || code != Code::GET_MEASUREMENTS {
            self.measurements.clear();
        }
        if !succeeded {
            return;
        }
        match code {
            Code::GET_VERSION => *self = Self::default(),
            Code::GET_DIGESTS => self.certificates.clear(),
            Code::GET_MEASUREMENTS | Code::KEY_EXCHANGE | Code::PSK_EXCHANGE if !self.challenged => {
                self.certificates.clear();
            }
            _ => {}
        }
        let part = match code {
            Code::GET_VERSION | Code::GET_CAPABILITIES | Code::NEGOTIATE_ALGORITHMS => &mut self.negotiation,
            Code::GET_DIGESTS | Code::GET_CERTIFICATE => &mut self.certificates,
            Code::GET_MEASUREMENTS => &mut self.measurements,
            _ => return,
        };
        part.extend([request, response].concat());
    }

    /// Takes in a signed exchange, whose `response` lacks its signature. Returns what that covers.
    pub fn close(&mut self, purpose: Purpose, version: Version, request: &[u8], response: &[u8]) -> Vec<u8> {
        self.record(request, response);
        match purpose {
            Purpose::Challenge => {
                self.challenged = true;
                [&self.negotiation, &std::mem::take(&mut self.certificates), request, response].concat()
            }
            Purpose::Measurements => {
                let negotiation: &[u8] = if version >= Version::V1_2 { &self.negotiation } else { &[] };
                [negotiation, &std::mem::take(&mut self.measurements)].concat()
            }
        }
    }

    /// Whether unsigned measurements are waiting for the signature that will cover them.
    pub fn has_open_measurements(&self) -> bool {
        !self.measurements.is_empty()
    }

    /// The bytes held.
    pub fn size(&self) -> usize {
        self.negotiation.len() + self.certificates.len() + self.measurements.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VERSION: [&[u8]; 2] = [&[0x10, 0x84], &[0x10, 0x04]];
    const DIGESTS: [&[u8]; 2] = [&[0x12, 0x81], &[0x12, 0x01]];
    const CHALLENGE: [&[u8]; 2] = [&[0x12, 0x83], &[0x12, 0x03]];
    const MEASURE: [&[u8]; 2] = [&[0x12, 0xe0], &[0x12, 0x60]];
    const REFUSED: [&[u8]; 2] = [&[0x12, 0xe0], &[0x12, 0x7f]];

    fn after(exchanges: &[[&[u8]; 2]]) -> Transcript {
        let mut transcript = Transcript::default();
        exchanges.iter().for_each(|[request, response]| transcript.record(request, response));
        transcript
    }

    #[test]
    fn a_second_challenge_no_longer_covers_the_certificates() {
        let mut transcript = after(&[VERSION, DIGESTS, DIGESTS]);
        let mut challenge =
            || transcript.close(Purpose::Challenge, Version::V1_2, CHALLENGE[0], CHALLENGE[1]);
        assert_eq!(challenge(), [VERSION, DIGESTS, CHALLENGE].concat().concat());
        assert_eq!(challenge(), [VERSION, CHALLENGE].concat().concat());
    }

    #[test]
    fn an_error_breaks_a_run_of_measurements_and_1_1_leaves_out_the_negotiation() {
        let transcript = after(&[VERSION, MEASURE, REFUSED, MEASURE]);
        let sign = |version| transcript.clone().close(Purpose::Measurements, version, MEASURE[0], MEASURE[1]);
        assert_eq!(sign(Version::V1_2), [VERSION, MEASURE, MEASURE].concat().concat());
        assert_eq!(sign(Version::V1_1), [MEASURE, MEASURE].concat().concat());
    }

    #[test]
    fn the_prefix_is_100_bytes_and_ends_with_its_context() {
        let input = Purpose::Measurements.signing_input(Version::V1_3, Hash::Sha256, b"");
        assert_eq!(&input[48..100], b"dmtf-spdm-v1.3.*\0\0\0\0\0\0responder-measurements signing");
        assert_eq!(input.len(), 132);
    }
}
