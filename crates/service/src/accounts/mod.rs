//! Who may log in, and as what.

mod lockout;
mod login;
mod secrets;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ring::hmac;
use serde::{Deserialize, Serialize};
use sideband_store::{Access, Document, Store};
use tokio::sync::{OwnedMutexGuard, broadcast, watch};

use crate::password::{self, PasswordHash};
use crate::{Caller, Kept, Role, ServiceError, Sessions, lock, off_thread, random};
pub use lockout::LoginPolicy;
pub use login::LOGIN_WAIT;
use login::Logins;
use secrets::Secrets;
pub use secrets::{MAX_IPMI_PASSWORD_BYTES, SecretsChange, SnmpKeys};

/// The first account.
pub const ADMIN: &str = "admin";
pub const MAX_ACCOUNTS: usize = 32;
pub const MAX_USER_NAME_BYTES: usize = 32;

pub struct Accounts {
    file: Kept<AccountsFile>,
    sessions: Arc<Sessions>,
    /// Held for each hash and each change, so that there is one at a time.
    turn: Arc<tokio::sync::Mutex<()>>,
    logins: Mutex<BTreeMap<String, Logins>>,
    key: hmac::Key,
    lockouts: broadcast::Sender<String>,
    pub(crate) changes: watch::Sender<()>,
}

/// An account, as it may be shown.
pub struct Account {
    pub role: String,
    pub enabled: bool,
    pub locked: bool,
    pub must_change_password: bool,
    /// Changes with the password, and says nothing about it.
    pub password_revision: String,
    pub has_ipmi: bool,
    pub has_snmp: bool,
}

/// What is `None` stays as it is.
#[derive(Default)]
pub struct AccountChange {
    pub password: Option<String>,
    pub role: Option<Role>,
    pub enabled: Option<bool>,
    /// A new password clears it, unless it is given too.
    pub must_change_password: Option<bool>,
    pub unlock: bool,
    pub secrets: SecretsChange,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct AccountsFile {
    accounts: BTreeMap<String, Record>,
    #[serde(default)]
    policy: LoginPolicy,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    /// An account with a role from a newer build cannot log in.
    role: String,
    argon2id: PasswordHash,
    #[serde(default)]
    disabled: bool,
    #[serde(default)]
    must_change_password: bool,
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    secrets: Secrets,
}

impl Document for AccountsFile {
    const NAME: &'static str = "accounts.json";
    const VERSION: u32 = 1;
    const ACCESS: Access = Access::Secret;
}

type Turn = Arc<OwnedMutexGuard<()>>;

impl Record {
    fn new(role: Role, argon2id: PasswordHash) -> Self {
        Self {
            role: role.name().into(),
            argon2id,
            disabled: false,
            must_change_password: false,
            secrets: Secrets::default(),
        }
    }

    fn caller(&self, user: &str) -> Option<Caller> {
        let role = Role::named(&self.role).filter(|_| !self.disabled)?;
        Some(Caller { must_change_password: self.must_change_password, ..Caller::new(user, role) })
    }

    fn administers(&self) -> bool {
        !self.disabled && self.role == Role::Administrator.name()
    }
}

impl Accounts {
    pub(crate) fn open(store: &Store, sessions: Arc<Sessions>) -> Result<Self, ServiceError> {
        let file = Kept::<AccountsFile>::open(store)?;
        sessions.set_timeout(file.get().policy.session_seconds);
        Ok(Self {
            file,
            sessions,
            turn: Arc::default(),
            logins: Mutex::default(),
            key: hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()?),
            lockouts: broadcast::Sender::new(MAX_ACCOUNTS),
            changes: watch::Sender::new(()),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.file.get().accounts.is_empty()
    }

    pub fn names(&self) -> Vec<String> {
        self.file.get().accounts.keys().cloned().collect()
    }

    pub fn get(&self, user: &str) -> Option<Account> {
        self.file.get().accounts.get(user).map(|record| Account {
            role: record.role.clone(),
            enabled: !record.disabled,
            locked: self.is_locked(user),
            must_change_password: record.must_change_password,
            password_revision: record.argon2id.revision(),
            has_ipmi: record.secrets.ipmi.is_some(),
            has_snmp: record.secrets.snmp.is_some(),
        })
    }

    /// What the account may do now. `None` if it is gone or disabled.
    pub fn caller(&self, user: &str) -> Option<Caller> {
        self.file.get().accounts.get(user)?.caller(user)
    }

    /// The name of each account as it is locked.
    pub fn lockouts(&self) -> broadcast::Receiver<String> {
        self.lockouts.subscribe()
    }

    pub fn policy(&self) -> LoginPolicy {
        self.file.get().policy
    }

    pub async fn change_policy<E: From<ServiceError>>(
        &self,
        change: impl FnOnce(&mut LoginPolicy) -> Result<(), E>,
    ) -> Result<(), E> {
        self.file.change(|file| change(&mut file.policy)).await?;
        self.sessions.set_timeout(self.policy().session_seconds);
        Ok(())
    }

    /// Makes [`ADMIN`] if there is no account yet, and says whether it did.
    pub async fn create_admin(&self, password: &str) -> Result<bool, ServiceError> {
        let is_first = self.is_empty();
        if is_first {
            self.reset_admin(password).await?;
        }
        Ok(is_first)
    }

    /// Makes sure that [`ADMIN`] is an administrator with this password, however short. A change ends its
    /// sessions; no change costs no write.
    pub async fn reset_admin(&self, password: &str) -> Result<(), ServiceError> {
        let turn = self.turn().await;
        let old = self
            .file
            .get()
            .accounts
            .get(ADMIN)
            .filter(|old| old.administers() && !old.must_change_password)
            .cloned();
        if !is_password_of(&turn, old, password).await.unwrap_or(false) {
            self.replace_admin(Record::new(Role::Administrator, hash(&turn, password, 1).await?)).await?;
        }
        self.remember(ADMIN, Some(password));
        Ok(())
    }

    /// Gives [`ADMIN`] the password that a unit was provisioned with, from its [`crate::hash_password`]. That
    /// password is on a label, so it is good only for choosing another.
    pub async fn provision_admin(&self, phc_hash: &str) -> Result<(), ServiceError> {
        let hash = PasswordHash::from_phc(phc_hash).ok_or(ServiceError::UnfitPassword)?;
        let _turn = self.turn().await;
        self.replace_admin(Record { must_change_password: true, ..Record::new(Role::Administrator, hash) })
            .await
    }

    pub async fn create(
        &self,
        user: &str,
        role: Role,
        password: &str,
        change: AccountChange,
    ) -> Result<(), ServiceError> {
        let is_fit = user.len() <= MAX_USER_NAME_BYTES
            && user.starts_with(|first: char| first.is_ascii_alphanumeric())
            && user.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !is_fit {
            return Err(ServiceError::UnfitUserName);
        }
        let turn = self.turn().await;
        let mut record = Record::new(role, hash(&turn, password, self.policy().min_password_length).await?);
        self.change_secrets(&turn, user, &mut record, &change.secrets, Some(password)).await?;
        change.apply(&mut record);
        let add = |file: &mut AccountsFile| match file.accounts.insert(user.into(), record) {
            Some(_) => Err(ServiceError::AccountExists(user.into())),
            None if file.accounts.len() > MAX_ACCOUNTS => Err(ServiceError::AccountLimit),
            None => Ok(()),
        };
        self.file.change(add).await.map(|()| self.changes.send_replace(()))
    }

    /// A new password ends the account's sessions, except the one that `by` is using.
    pub async fn change(&self, user: &str, change: AccountChange, by: &Caller) -> Result<(), ServiceError> {
        let turn = self.turn().await;
        let mut record = self.file.get().accounts.get(user).cloned().ok_or(ServiceError::NoSuchAccount)?;
        if let Some(password) = &change.password {
            let expired = record.must_change_password.then(|| record.clone());
            if is_password_of(&turn, expired, password).await? {
                return Err(ServiceError::SamePassword);
            }
            record.argon2id = hash(&turn, password, self.policy().min_password_length).await?;
            record.must_change_password = false;
        }
        self.change_secrets(&turn, user, &mut record, &change.secrets, change.password.as_deref()).await?;
        change.apply(&mut record);
        self.replace(user, Some(record)).await?;
        if change.unlock {
            lock(&self.logins).entry(user.into()).or_default().failures = Default::default();
        }
        if change.enabled == Some(false) {
            self.sessions.close_all_of(user, None);
        }
        if let Some(password) = &change.password {
            self.remember(user, Some(password));
            self.sessions.close_all_of(user, by.session.as_deref());
        }
        Ok(())
    }

    pub async fn remove(&self, user: &str) -> Result<(), ServiceError> {
        let _turn = self.turn().await;
        self.replace(user, None).await?;
        self.forget(user);
        Ok(())
    }

    async fn replace_admin(&self, record: Record) -> Result<(), ServiceError> {
        self.replace(ADMIN, Some(record)).await?;
        self.forget(ADMIN);
        Ok(())
    }

    async fn replace(&self, user: &str, record: Option<Record>) -> Result<(), ServiceError> {
        let replace = |file: &mut AccountsFile| {
            file.accounts.remove(user);
            file.accounts.extend(record.map(|record| (user.into(), record)));
            file.accounts
                .values()
                .any(Record::administers)
                .then_some(())
                .ok_or(ServiceError::LastAdministrator)
        };
        self.file.change(replace).await.map(|()| self.changes.send_replace(()))
    }

    fn forget(&self, user: &str) {
        lock(&self.logins).remove(user);
        self.sessions.close_all_of(user, None);
    }

    async fn turn(&self) -> Turn {
        Arc::new(self.turn.clone().lock_owned().await)
    }
}

impl AccountChange {
    fn apply(&self, record: &mut Record) {
        if let Some(role) = self.role {
            record.role = role.name().into();
        }
        record.disabled = self.enabled.map_or(record.disabled, |enabled| !enabled);
        record.must_change_password = self.must_change_password.unwrap_or(record.must_change_password);
    }
}

async fn hash(turn: &Turn, password: &str, min_length: u32) -> Result<PasswordHash, ServiceError> {
    password::check(password, min_length)?;
    let password = password.to_owned();
    with_turn(turn, move || PasswordHash::new(&password)).await
}

async fn is_password_of(turn: &Turn, record: Option<Record>, password: &str) -> Result<bool, ServiceError> {
    let password = password.to_owned();
    with_turn(turn, move || record.map_or(Ok(false), |record| record.argon2id.matches(&password))).await
}

/// The thread keeps the turn, so a client that hangs up cannot make two hashes overlap.
async fn with_turn<T: Send + 'static>(
    turn: &Turn,
    work: impl FnOnce() -> Result<T, ServiceError> + Send + 'static,
) -> Result<T, ServiceError> {
    let turn = turn.clone();
    off_thread(move || {
        let _turn = turn;
        work()
    })
    .await
}
