//! Algorithms. Each is one bit: an offer sets several, a selection one.

use crate::codes;

codes! {
    /// BaseAsymAlgo.
    pub struct SigningAlgorithm(u32) {
        RSASSA_2048 = 0x001 "TPM_ALG_RSASSA_2048",
        RSAPSS_2048 = 0x002 "TPM_ALG_RSAPSS_2048",
        RSASSA_3072 = 0x004 "TPM_ALG_RSASSA_3072",
        RSAPSS_3072 = 0x008 "TPM_ALG_RSAPSS_3072",
        ECDSA_P256 = 0x010 "TPM_ALG_ECDSA_ECC_NIST_P256",
        RSASSA_4096 = 0x020 "TPM_ALG_RSASSA_4096",
        RSAPSS_4096 = 0x040 "TPM_ALG_RSAPSS_4096",
        ECDSA_P384 = 0x080 "TPM_ALG_ECDSA_ECC_NIST_P384",
        ECDSA_P521 = 0x100 "TPM_ALG_ECDSA_ECC_NIST_P521",
    }

    /// BaseHashAlgo.
    pub struct HashAlgorithm(u32) {
        SHA_256 = 0x01 "TPM_ALG_SHA_256",
        SHA_384 = 0x02 "TPM_ALG_SHA_384",
        SHA_512 = 0x04 "TPM_ALG_SHA_512",
        SHA3_256 = 0x08 "TPM_ALG_SHA3_256",
        SHA3_384 = 0x10 "TPM_ALG_SHA3_384",
        SHA3_512 = 0x20 "TPM_ALG_SHA3_512",
    }

    /// MeasurementHashAlgo: the bits of [`HashAlgorithm`], moved up by one.
    pub struct MeasurementHash(u32) {
        RAW_ONLY = 0x01 "raw bit streams only",
        SHA_256 = 0x02 "TPM_ALG_SHA_256",
        SHA_384 = 0x04 "TPM_ALG_SHA_384",
        SHA_512 = 0x08 "TPM_ALG_SHA_512",
    }
}

impl SigningAlgorithm {
    pub fn signature_size(self) -> Option<usize> {
        match self {
            Self::ECDSA_P256 => Some(64),
            Self::ECDSA_P384 => Some(96),
            Self::ECDSA_P521 => Some(132),
            Self::RSASSA_2048 | Self::RSAPSS_2048 => Some(256),
            Self::RSASSA_3072 | Self::RSAPSS_3072 => Some(384),
            Self::RSASSA_4096 | Self::RSAPSS_4096 => Some(512),
            _ => None,
        }
    }
}

impl MeasurementHash {
    pub fn algorithm(self) -> HashAlgorithm {
        HashAlgorithm(self.0 >> 1)
    }
}

impl From<HashAlgorithm> for MeasurementHash {
    fn from(hash: HashAlgorithm) -> Self {
        Self(hash.0 << 1)
    }
}
