//! RMCP and the two session headers (sections 13.1 to 13.6).

use super::Fields;

pub const IPMI_PAYLOAD: u8 = 0;
/// On a payload type: encrypted and authenticated.
pub const PROTECTED: u8 = 0xc0;
pub(super) const RMCP: [u8; 4] = [6, 0, 0xff, 7];
const RMCP_PLUS: u8 = 6;
const ASF_ENTERPRISE: [u8; 4] = 4542u32.to_be_bytes();

#[derive(Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    /// ASF's presence ping, with its tag.
    Ping(u8),
    /// A message under IPMI 1.5's header, outside a session. Clients ask for the capabilities so.
    Legacy(&'a [u8]),
    Plus(Plus<'a>),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Plus<'a> {
    /// With the bits of [`PROTECTED`].
    pub kind: u8,
    pub session: u32,
    pub sequence: u32,
    pub payload: &'a [u8],
    /// All that follows the RMCP header.
    pub whole: &'a [u8],
}

pub fn decode(datagram: &[u8]) -> Option<Packet<'_>> {
    let (header, whole) = datagram.split_first_chunk::<4>()?;
    let mut fields = Fields(whole);
    match (*header, fields.array()?) {
        ([6, _, _, 6], [0]) => match whole.strip_prefix(&ASF_ENTERPRISE)? {
            [0x80, tag, _, 0] => Some(Packet::Ping(*tag)),
            _ => None,
        },
        ([6, _, _, 7], [0]) => {
            let (_sequence, session, [size]) = (fields.u32()?, fields.u32()?, fields.array()?);
            // A pad byte may follow.
            fields.bytes(size.into()).filter(|_| session == 0 && fields.0.len() <= 1).map(Packet::Legacy)
        }
        ([6, _, _, 7], [RMCP_PLUS]) => {
            let ([kind], session, sequence) = (fields.array()?, fields.u32()?, fields.u32()?);
            let size = u16::from_le_bytes(fields.array()?);
            let payload = fields.bytes(size.into())?;
            Some(Packet::Plus(Plus { kind, session, sequence, payload, whole }))
        }
        _ => None,
    }
}

pub fn pong(tag: u8) -> Vec<u8> {
    const HAS_IPMI: u8 = 0x81;
    let data = [0, 0, 0, 0, HAS_IPMI, 0, 0, 0, 0, 0, 0, 0];
    [&[6, 0, 0xff, 6][..], &ASF_ENTERPRISE, &[0x40, tag, 0, 16], &ASF_ENTERPRISE, &data].concat()
}

pub fn legacy(message: &[u8]) -> Vec<u8> {
    [&RMCP[..], &[0; 9], &[message.len() as u8], message].concat()
}

/// Without a trailer.
pub fn plus(kind: u8, session: u32, sequence: u32, payload: &[u8]) -> Vec<u8> {
    let size = (payload.len() as u16).to_le_bytes();
    [&RMCP[..], &[RMCP_PLUS, kind], &session.to_le_bytes(), &sequence.to_le_bytes(), &size, payload].concat()
}
