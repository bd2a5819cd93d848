//! The roots that vouch for devices: the board's, and those that an administrator has added.

/// Roots that an administrator may add.
pub const MAX_ADDED_ROOTS: usize = 32;
/// Of one root's PEM text.
pub const MAX_ROOT_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrustedRoot {
    /// From its fingerprint, so it is the same on every BMC.
    pub id: String,
    pub der: Vec<u8>,
    /// It came with the board or the command line, and cannot be removed.
    pub built_in: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum RootRefusal {
    #[error("{0}")]
    Malformed(String),
    #[error("it is trusted already, as {0}")]
    AlreadyTrusted(String),
    #[error("{MAX_ADDED_ROOTS} roots have been added, which is the limit")]
    Full,
    #[error("no such root has been added")]
    NotAdded,
    #[error("nothing was changed, since it could not be stored: {0}")]
    NotStored(String),
}

/// A change blocks until it is on flash. Then every device is attested again.
pub trait TrustedRoots: Send + Sync {
    fn list(&self) -> Vec<TrustedRoot>;
    /// `pem` holds one certificate.
    fn add(&self, pem: &str) -> Result<TrustedRoot, RootRefusal>;
    fn remove(&self, id: &str) -> Result<(), RootRefusal>;
}
