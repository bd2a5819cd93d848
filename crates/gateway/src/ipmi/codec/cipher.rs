//! Cipher suite 17's protection of a packet: AES-CBC-128, then HMAC-SHA256-128 (sections 13.28, 13.29, 13.32).

use aes::Aes128;
use cbc::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use ring::hmac;
use subtle::ConstantTimeEq;

use super::packet::{self, IPMI_PAYLOAD, PROTECTED, Plus, RMCP};

const BLOCK: usize = 16;
const NEXT_HEADER: u8 = 7;

pub struct Keys {
    integrity: hmac::Key,
    cipher: [u8; BLOCK],
}

pub(super) fn key(secret: &[u8]) -> hmac::Key {
    hmac::Key::new(hmac::HMAC_SHA256, secret)
}

/// The first half of the HMAC.
pub(super) fn short_code(key: &hmac::Key, data: &[u8]) -> [u8; BLOCK] {
    hmac::sign(key, data).as_ref().first_chunk().copied().unwrap_or_default()
}

impl Keys {
    /// From the session integrity key. The constants stay 20 bytes long with SHA-256.
    pub fn derive(sik: &[u8]) -> Self {
        let sik = key(sik);
        Self { integrity: key(hmac::sign(&sik, &[1; 20]).as_ref()), cipher: short_code(&sik, &[2; 20]) }
    }

    pub fn seal(&self, session: u32, sequence: u32, iv: [u8; BLOCK], message: &[u8]) -> Vec<u8> {
        let pad = (BLOCK - 1 - message.len() % BLOCK) as u8;
        let mut text = Vec::from_iter(message.iter().copied().chain(1..=pad).chain([pad]));
        let mut cipher = cbc::Encryptor::<Aes128>::new(&self.cipher.into(), &iv.into());
        text.as_chunks_mut::<BLOCK>().0.iter_mut().for_each(|block| cipher.encrypt_block(block.into()));
        let mut bytes = packet::plus(IPMI_PAYLOAD | PROTECTED, session, sequence, &[&iv[..], &text].concat());
        // The header and the blocks are multiples of four, so two bytes of pad make the trailer one.
        bytes.extend([0xff, 0xff, 2, NEXT_HEADER]);
        let code = short_code(&self.integrity, bytes.get(RMCP.len()..).unwrap_or_default());
        bytes.extend(code);
        bytes
    }

    pub fn is_authentic(&self, packet: &Plus<'_>) -> bool {
        let is_signed = |(signed, code): (&[u8], &[u8; BLOCK])| {
            bool::from(short_code(&self.integrity, signed).as_slice().ct_eq(code.as_slice()))
        };
        packet.kind & PROTECTED == PROTECTED && packet.whole.split_last_chunk().is_some_and(is_signed)
    }

    /// Only for an authentic packet, so that the padding tells a stranger nothing.
    pub fn decrypt(&self, payload: &[u8]) -> Option<Vec<u8>> {
        let (iv, text) = payload.split_first_chunk::<BLOCK>().filter(|(_, text)| text.len() % BLOCK == 0)?;
        let (mut text, mut cipher) =
            (text.to_vec(), cbc::Decryptor::<Aes128>::new(&self.cipher.into(), &(*iv).into()));
        text.as_chunks_mut::<BLOCK>().0.iter_mut().for_each(|block| cipher.decrypt_block(block.into()));
        let pad = text.pop()?;
        text.truncate(text.len().checked_sub(pad.into())?);
        Some(text)
    }
}
