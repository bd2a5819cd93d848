//! An account's secrets for IPMI and SNMP. Both protocols need them in the clear and let them be guessed
//! offline, so they must differ from the password.

use serde::{Deserialize, Serialize};

use super::{ADMIN, Accounts, Caller, Record, Turn, is_password_of};
use crate::ServiceError;

pub const MAX_IPMI_PASSWORD_BYTES: usize = 20;
const MAX_IPMI_NAME_BYTES: usize = 16;
/// RFC 3414 section 11.2 sets the least.
const SNMP_KEY_BYTES: std::ops::RangeInclusive<usize> = 8..=64;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Secrets {
    pub(super) ipmi: Option<String>,
    pub(super) snmp: Option<SnmpKeys>,
}

/// Passphrases.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SnmpKeys {
    pub authentication: String,
    pub privacy: String,
}

/// What is `None` stays as it is, and `Some(None)` takes the protocol away.
#[derive(Default, PartialEq)]
pub struct SecretsChange {
    pub ipmi: Option<Option<String>>,
    pub snmp: Option<Option<SnmpKeys>>,
}

impl Secrets {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn all(&self) -> impl Iterator<Item = &String> {
        self.ipmi.iter().chain(self.snmp.iter().flat_map(|keys| [&keys.authentication, &keys.privacy]))
    }
}

impl SecretsChange {
    fn check(&self, user: &str, min_length: u32) -> Result<Secrets, ServiceError> {
        let given = Secrets { ipmi: self.ipmi.clone().flatten(), snmp: self.snmp.clone().flatten() };
        let ipmi_bytes = (min_length as usize).min(MAX_IPMI_PASSWORD_BYTES)..=MAX_IPMI_PASSWORD_BYTES;
        let fits = |key: &String| SNMP_KEY_BYTES.contains(&key.len());
        let why = if given.ipmi.is_some() && user.len() > MAX_IPMI_NAME_BYTES {
            format!("an IPMI user's name has at most {MAX_IPMI_NAME_BYTES} characters")
        } else if given.ipmi.as_ref().is_some_and(|password| !ipmi_bytes.contains(&password.len())) {
            format!("an IPMI password has {} to {} bytes", ipmi_bytes.start(), ipmi_bytes.end())
        } else if given.snmp.as_ref().is_some_and(|it| !fits(&it.authentication) || !fits(&it.privacy)) {
            format!("an SNMP passphrase has {} to {} bytes", SNMP_KEY_BYTES.start(), SNMP_KEY_BYTES.end())
        } else if given.all().any(|secret| secret.contains(char::is_control)) {
            "a secret has no control characters".into()
        } else {
            return Ok(given);
        };
        Err(ServiceError::UnfitSecret(why))
    }

    fn apply(&self, secrets: &mut Secrets) {
        secrets.ipmi = self.ipmi.clone().unwrap_or(secrets.ipmi.take());
        secrets.snmp = self.snmp.clone().unwrap_or(secrets.snmp.take());
    }
}

impl Accounts {
    /// `password` is the new one, which `record` already has.
    pub(super) async fn change_secrets(
        &self,
        turn: &Turn,
        user: &str,
        record: &mut Record,
        change: &SecretsChange,
        password: Option<&str>,
    ) -> Result<(), ServiceError> {
        let given = change.check(user, self.policy().min_password_length)?;
        change.apply(&mut record.secrets);
        let mut is_reused = record.secrets.all().any(|secret| Some(secret.as_str()) == password);
        if password.is_none() {
            for secret in given.all().cloned().collect::<Vec<_>>() {
                is_reused |= is_password_of(turn, Some(record.clone()), &secret).await?;
            }
        }
        let why = "the secrets for IPMI and SNMP must differ from the password";
        if is_reused { Err(ServiceError::UnfitSecret(why.into())) } else { Ok(()) }
    }

    /// For a simulated board, where one password may serve for everything. No change costs no write.
    pub async fn set_admin_secrets(&self, change: SecretsChange) -> Result<(), ServiceError> {
        change.check(ADMIN, 1)?;
        let _turn = self.turn().await;
        let mut record = self.file.get().accounts.get(ADMIN).cloned().ok_or(ServiceError::NoSuchAccount)?;
        let old = record.secrets.clone();
        change.apply(&mut record.secrets);
        if record.secrets == old { Ok(()) } else { self.replace(ADMIN, Some(record)).await }
    }

    /// `None` unless the account may use IPMI. Whether it is locked is a matter for a new login alone.
    pub fn ipmi_password(&self, user: &str) -> Option<(Caller, String)> {
        let (caller, secrets) = self.usable_secrets(user)?;
        Some((caller, secrets.ipmi?))
    }

    /// `None` unless the account may use SNMP.
    pub fn snmp_keys(&self, user: &str) -> Option<SnmpKeys> {
        self.usable_secrets(user)?.1.snmp
    }

    /// Counts towards the same lockout as a wrong Redfish password.
    pub fn count_wrong_secret(&self, user: &str) {
        if self.caller(user).is_some() && !self.is_locked(user) {
            self.count_failure(user);
        }
    }

    fn usable_secrets(&self, user: &str) -> Option<(Caller, Secrets)> {
        let file = self.file.get();
        let record = file.accounts.get(user).filter(|record| !record.must_change_password)?;
        Some((record.caller(user)?, record.secrets.clone()))
    }
}
