//! Argon2id hashes. Each takes megabytes and blocks its thread.

use argon2::{Algorithm, Argon2, Block, Params, Version};
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::{ServiceError, random};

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

impl PasswordHash {
    pub(crate) fn new(password: &str) -> Result<Self, ServiceError> {
        let unhashed = Self { salt: random::<16>()?.into(), ..Self::of_nobody() };
        Ok(Self { hash: unhashed.derive(password)?.into(), ..unhashed })
    }

    /// Matches no password, and takes as long to say so as any other hash.
    pub(crate) fn of_nobody() -> Self {
        Self { memory_kib: MEMORY_KIB, passes: PASSES, salt: vec![0; 16], hash: Vec::new() }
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
    }
}
