//! Argon2id hashes. Each takes megabytes and blocks its thread.

use argon2::{Algorithm, Argon2, Block, Params, Version};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::{ServiceError, random};

pub const MAX_PASSWORD_BYTES: usize = 256;
/// Of OWASP's equally strong settings, the one that needs the least memory.
const MEMORY_KIB: u32 = 7 * 1024;
const PASSES: u32 = 5;
/// glibc keeps freed blocks of up to 32 MiB for reuse, and returns larger ones to the kernel. Pages of
/// this reservation that the hash does not touch cost nothing.
const RESERVED_KIB: usize = 33 * 1024;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PasswordHash {
    memory_kib: u32,
    passes: u32,
    #[serde(with = "hex")]
    salt: Vec<u8>,
    #[serde(with = "hex")]
    hash: Vec<u8>,
}

pub(crate) fn check(password: &str, min_length: u32) -> Result<(), ServiceError> {
    if password.is_empty() || password.len() > MAX_PASSWORD_BYTES || password.contains(char::is_control) {
        Err(ServiceError::UnfitPassword)
    } else if password.chars().count() < min_length as usize {
        Err(ServiceError::ShortPassword(min_length))
    } else {
        Ok(())
    }
}

impl PasswordHash {
    pub(crate) fn new(password: &str) -> Result<Self, ServiceError> {
        let unhashed = Self { salt: random::<16>()?.into(), ..Self::of_nobody() };
        Ok(Self { hash: unhashed.derive(password)?.into(), ..unhashed })
    }

    /// Matches no password, and takes as long to say so as any other hash.
    pub(crate) fn of_nobody() -> Self {
        Self { memory_kib: MEMORY_KIB, passes: PASSES, salt: vec![0; 16], hash: Vec::new() }
    }

    /// The PHC string format, which other tools write too.
    pub(crate) fn to_phc(&self) -> String {
        let [salt, hash] = [&self.salt, &self.hash].map(|bytes| STANDARD_NO_PAD.encode(bytes));
        format!("$argon2id$v=19$m={},t={},p=1${salt}${hash}", self.memory_kib, self.passes)
    }

    /// `None` also for a hash that could never be checked here, which would lock its account.
    pub(crate) fn from_phc(text: &str) -> Option<Self> {
        let (memory_kib, rest) = text.strip_prefix("$argon2id$v=19$m=")?.split_once(",t=")?;
        let (passes, rest) = rest.split_once(",p=1$")?;
        let (salt, hash) = rest.split_once('$')?;
        Some(Self {
            memory_kib: memory_kib.parse().ok().filter(|kib| (8..=RESERVED_KIB as u32).contains(kib))?,
            passes: passes.parse().ok().filter(|passes| (1..=16).contains(passes))?,
            salt: STANDARD_NO_PAD.decode(salt).ok().filter(|salt| salt.len() >= 8)?,
            hash: STANDARD_NO_PAD.decode(hash).ok().filter(|hash| hash.len() == 32)?,
        })
    }

    pub(crate) fn revision(&self) -> String {
        hex::encode(digest(&SHA256, &self.salt))
    }

    pub(crate) fn matches(&self, password: &str) -> Result<bool, ServiceError> {
        // The time that it takes to compare digests says nothing about the stored hash.
        Ok(digest(&SHA256, &self.derive(password)?).as_ref() == digest(&SHA256, &self.hash).as_ref())
    }

    fn derive(&self, password: &str) -> Result<[u8; 32], ServiceError> {
        let failed = |why: argon2::Error| ServiceError::Internal(format!("cannot hash a password: {why}"));
        let params = Params::new(self.memory_kib, self.passes, 1, None).map_err(failed)?;
        let mut memory = Vec::with_capacity(RESERVED_KIB);
        // A stored hash that asks for more than the reservation fails below, for want of memory.
        memory.resize(params.block_count().min(RESERVED_KIB), Block::default());
        let mut hash = [0; 32];
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into_with_memory(password.as_bytes(), &self.salt, &mut hash, &mut memory)
            .map_err(failed)?;
        Ok(hash)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the tests of Argon2's reference implementation.
    #[test]
    fn a_stored_hash_is_standard_argon2id() {
        let hash = hex::decode("9dfeb910e80bad0311fee20f9c0e2b12c17987b4cac90c2ef54d5b3021c68bfe").unwrap();
        let stored = PasswordHash { memory_kib: 256, passes: 2, salt: b"somesalt".into(), hash };
        assert!(stored.matches("password").unwrap());
        assert!(!stored.matches("Password").unwrap());
        let phc = "$argon2id$v=19$m=256,t=2,p=1$c29tZXNhbHQ$nf65EOgLrQMR/uIPnA4rEsF5h7TKyQwu9U1bMCHGi/4";
        assert_eq!(stored.to_phc(), phc);
        assert!(PasswordHash::from_phc(phc).unwrap().matches("password").unwrap());
    }
}
