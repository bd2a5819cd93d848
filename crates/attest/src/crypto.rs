//! The hashes and signatures that SPDM names, on `ring`.

use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use sideband_wire::spdm::{HashAlgorithm, SigningAlgorithm};

/// A hash algorithm that this build can compute.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn of(algorithm: HashAlgorithm) -> Option<Self> {
        [Self::Sha256, Self::Sha384, Self::Sha512].into_iter().find(|hash| hash.algorithm() == algorithm)
    }

    pub fn algorithm(self) -> HashAlgorithm {
        match self {
            Self::Sha256 => HashAlgorithm::SHA_256,
            Self::Sha384 => HashAlgorithm::SHA_384,
            Self::Sha512 => HashAlgorithm::SHA_512,
        }
    }

    pub fn size(self) -> usize {
        self.backend().output_len()
    }

    pub fn digest(self, bytes: &[u8]) -> Vec<u8> {
        ring::digest::digest(self.backend(), bytes).as_ref().to_vec()
    }

    fn backend(self) -> &'static ring::digest::Algorithm {
        match self {
            Self::Sha256 => &ring::digest::SHA256,
            Self::Sha384 => &ring::digest::SHA384,
            Self::Sha512 => &ring::digest::SHA512,
        }
    }
}

/// A signing algorithm and hash whose signatures this build can check.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Suite {
    pub(crate) signing: SigningAlgorithm,
    pub(crate) hash: Hash,
    backend: &'static dyn VerificationAlgorithm,
}

impl Suite {
    /// Every signing algorithm up to P-384.
    pub(crate) const SIGNING: SigningAlgorithm = SigningAlgorithm(0xff);
    /// The hashes that work with each of [`Self::SIGNING`]. SHA-512 works with RSA alone.
    pub(crate) const HASHES: HashAlgorithm =
        HashAlgorithm(HashAlgorithm::SHA_256.0 | HashAlgorithm::SHA_384.0);

    pub(crate) fn new(signing: SigningAlgorithm, hash: HashAlgorithm) -> Option<Self> {
        use SigningAlgorithm as S;
        let hash = Hash::of(hash)?;
        let backend: &dyn VerificationAlgorithm = match (signing, hash) {
            (S::ECDSA_P256, Hash::Sha256) => &signature::ECDSA_P256_SHA256_ASN1,
            (S::ECDSA_P256, Hash::Sha384) => &signature::ECDSA_P256_SHA384_ASN1,
            (S::ECDSA_P384, Hash::Sha256) => &signature::ECDSA_P384_SHA256_ASN1,
            (S::ECDSA_P384, Hash::Sha384) => &signature::ECDSA_P384_SHA384_ASN1,
            (S::RSASSA_2048 | S::RSASSA_3072 | S::RSASSA_4096, _) => match hash {
                Hash::Sha256 => &signature::RSA_PKCS1_2048_8192_SHA256,
                Hash::Sha384 => &signature::RSA_PKCS1_2048_8192_SHA384,
                Hash::Sha512 => &signature::RSA_PKCS1_2048_8192_SHA512,
            },
            (S::RSAPSS_2048 | S::RSAPSS_3072 | S::RSAPSS_4096, _) => match hash {
                Hash::Sha256 => &signature::RSA_PSS_2048_8192_SHA256,
                Hash::Sha384 => &signature::RSA_PSS_2048_8192_SHA384,
                Hash::Sha512 => &signature::RSA_PSS_2048_8192_SHA512,
            },
            _ => return None,
        };
        Some(Self { signing, hash, backend })
    }

    /// `key` is the content of a certificate's subjectPublicKey.
    pub(crate) fn verifies(&self, key: &[u8], message: &[u8], signature: &[u8]) -> bool {
        if self.signing.signature_size() != Some(signature.len()) {
            return false;
        }
        let signature = match self.signing {
            SigningAlgorithm::ECDSA_P256 | SigningAlgorithm::ECDSA_P384 => ecdsa_der(signature),
            _ => signature.to_vec(),
        };
        UnparsedPublicKey::new(self.backend, key).verify(message, &signature).is_ok()
    }
}

/// SPDM sends `r ‖ s`, but `ring` reads that form only when the hash is as wide as the curve.
/// Up to P-384, every length fits in one byte.
fn ecdsa_der(fixed: &[u8]) -> Vec<u8> {
    let element = |tag: u8, content: Vec<u8>| [vec![tag, content.len() as u8], content].concat();
    let integer = |digits: &[u8]| {
        let mut digits: Vec<u8> = digits.iter().copied().skip_while(|digit| *digit == 0).collect();
        if digits.first().is_none_or(|first| first & 0x80 != 0) {
            digits.insert(0, 0);
        }
        element(0x02, digits)
    };
    let (r, s) = fixed.split_at(fixed.len() / 2);
    element(0x30, [integer(r), integer(s)].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn der_integers_are_minimal_and_positive() {
        assert_eq!(ecdsa_der(&[0, 0, 0x7f, 0x80, 0, 1]), [0x30, 9, 2, 1, 0x7f, 2, 4, 0, 0x80, 0, 1]);
    }

    #[test]
    fn whatever_is_offered_can_be_checked() {
        let bits = |mask: u32| (0..32).map(|bit| 1 << bit).filter(move |bit| mask & bit != 0);
        for signing in bits(Suite::SIGNING.0) {
            for hash in bits(Suite::HASHES.0) {
                assert!(Suite::new(SigningAlgorithm(signing), HashAlgorithm(hash)).is_some());
            }
        }
    }
}
