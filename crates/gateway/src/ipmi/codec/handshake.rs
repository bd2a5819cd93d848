//! Opening a session: RAKP with HMAC-SHA256 (sections 13.17 to 13.23, and 13.31).

use ring::hmac;

use super::Fields;
use super::cipher::{Keys, key, short_code};
use super::packet;

pub const OPEN_SESSION: u8 = 0x10;
pub const RAKP_1: u8 = 0x12;
pub const RAKP_3: u8 = 0x14;
/// Of authentication, integrity and confidentiality.
pub const SUITE_17: [u8; 3] = [3, 4, 1];
const MAX_NAME_BYTES: u8 = 16;

/// Table 13-15.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Done = 0x00,
    NoRoom = 0x01,
    InvalidRole = 0x09,
    UnauthorizedName = 0x0d,
    WrongProof = 0x0f,
    NoSuchSuite = 0x11,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Step<'a> {
    pub tag: u8,
    /// The client's ID for the session in the first step, and ours after that.
    pub session: u32,
    pub body: Body<'a>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Body<'a> {
    Open {
        level: u8,
        is_suite_17: bool,
    },
    Claim(Claim),
    /// `None` if the client gives up, as when our proof did not match its password.
    Proof(Option<&'a [u8]>),
}

/// Who the client says it is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub nonce: [u8; 16],
    /// The highest level that it wants, in the low four bits.
    pub role: u8,
    pub name: Vec<u8>,
}

pub fn decode(kind: u8, payload: &[u8]) -> Option<Step<'_>> {
    let mut fields = Fields(payload);
    let ([tag, second, _, _], session) = (fields.array()?, fields.u32()?);
    let body = match kind {
        OPEN_SESSION => {
            let mut is_suite_17 = true;
            for (position, algorithm) in (0..).zip(SUITE_17) {
                let [kind, _, _, size, asked, ..] = fields.array::<8>()?;
                // A size of 0 leaves the choice to us.
                is_suite_17 &= kind == position && (size == 0 || asked & 0x3f == algorithm);
            }
            Body::Open { level: second & 0x0f, is_suite_17 }
        }
        RAKP_1 => {
            let (nonce, [role, _, _, size]) = (fields.array()?, fields.array()?);
            let name = fields.bytes(size.into()).filter(|_| size <= MAX_NAME_BYTES)?;
            Body::Claim(Claim { nonce, role, name: name.to_vec() })
        }
        RAKP_3 => Body::Proof((second == 0).then_some(fields.0)),
        _ => return None,
    };
    Some(Step { tag, session, body })
}

/// The whole packet that answers a step of this `kind`.
pub fn answer(kind: u8, tag: u8, status: Status, level: u8, client_id: u32, rest: &[u8]) -> Vec<u8> {
    packet::plus(
        kind + 1,
        0,
        0,
        &[&[tag, status as u8, level, 0][..], &client_id.to_le_bytes(), rest].concat(),
    )
}

/// What follows the header of a good answer to [`OPEN_SESSION`].
pub fn acceptance(id: u32) -> Vec<u8> {
    let algorithms = (0..).zip(SUITE_17).flat_map(|(kind, algorithm)| [kind, 0, 0, 8, algorithm, 0, 0, 0]);
    id.to_le_bytes().into_iter().chain(algorithms).collect()
}

/// All that both sides know once the client has named itself.
pub struct Exchange<'a> {
    pub client_id: u32,
    pub id: u32,
    pub nonce: [u8; 16],
    pub guid: [u8; 16],
    pub claim: &'a Claim,
    pub password: &'a [u8],
}

impl Exchange<'_> {
    fn signed(&self, fields: &[&[u8]]) -> Vec<u8> {
        let Claim { role, name, .. } = self.claim;
        [&fields.concat()[..], &[*role, name.len() as u8], name].concat()
    }

    /// RAKP 2, after its header.
    pub fn challenge(&self) -> Vec<u8> {
        let (client_id, id) = (self.client_id.to_le_bytes(), self.id.to_le_bytes());
        let signed = self.signed(&[&client_id, &id, &self.claim.nonce, &self.nonce, &self.guid]);
        [&self.nonce[..], &self.guid, hmac::sign(&key(self.password), &signed).as_ref()].concat()
    }

    /// If RAKP 3's `proof` is right: the session's keys, and RAKP 4 after its header.
    pub fn finish(&self, proof: &[u8]) -> Option<(Keys, [u8; 16])> {
        let password = key(self.password);
        hmac::verify(&password, &self.signed(&[&self.nonce, &self.client_id.to_le_bytes()]), proof).ok()?;
        let sik = hmac::sign(&password, &self.signed(&[&self.claim.nonce, &self.nonce]));
        let confirmed = [&self.claim.nonce[..], &self.id.to_le_bytes(), &self.guid].concat();
        Some((Keys::derive(sik.as_ref()), short_code(&key(sik.as_ref()), &confirmed)))
    }
}
