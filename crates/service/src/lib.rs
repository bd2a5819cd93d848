//! What every northbound protocol shares: accounts, sessions, tasks, logs, uploads and dumps.

mod accounts;
mod budgets;
mod dumps;
mod kept;
mod logs;
mod notice;
mod password;
mod protocols;
mod roles;
mod sessions;
mod staging;
mod tasks;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ring::rand::{self, SystemRandom};
use sideband_store::{Store, StoreError};
use tokio::sync::{Notify, watch};

pub use accounts::{
    ADMIN, Account, AccountChange, Accounts, LOGIN_WAIT, LoginPolicy, MAX_ACCOUNTS, MAX_IPMI_PASSWORD_BYTES,
    MAX_USER_NAME_BYTES, SecretsChange, SnmpKeys,
};
pub use budgets::{Allowed, Budgets};
pub use dumps::{Archive, Dump, Dumps, MAX_DUMPS};
pub use kept::Kept;
pub use logs::{Entry, Log};
pub use notice::Notice;
pub use password::MAX_PASSWORD_BYTES;
pub use protocols::{Offer, PortChoice, Protocol, ProtocolSettings, Protocols, TrapSender, TrapTarget};
pub use roles::{Caller, Privilege, Role};
pub use sessions::{MAX_SESSIONS, Session, Sessions};
pub use staging::{Draft, Staging, StagingError, Turn};
pub use tasks::{MAX_TASKS, Task, TaskState, Tasks};

#[derive(Clone)]
pub struct Service {
    accounts: Arc<Accounts>,
    protocols: Arc<Protocols>,
    sessions: Arc<Sessions>,
    tasks: Arc<Tasks>,
    event_log: Log,
    audit_log: Log,
    write_failure: watch::Sender<Option<String>>,
    reset: Arc<Notify>,
}

#[derive(Debug, thiserror::Error)]
pub enum ServiceError {
    #[error("the user name or password is wrong")]
    Denied,
    #[error("too many logins are waiting to be checked")]
    Busy,
    #[error("{MAX_SESSIONS} sessions are open, which is the limit")]
    SessionLimit,
    #[error("a password must have 1 to {MAX_PASSWORD_BYTES} bytes, and no control characters")]
    UnfitPassword,
    #[error("a password must have at least {0} characters")]
    ShortPassword(u32),
    #[error("the new password must differ from the one that has to be changed")]
    SamePassword,
    #[error(
        "a user name has 1 to {MAX_USER_NAME_BYTES} ASCII letters and digits, and after the first also . _ -"
    )]
    UnfitUserName,
    #[error("{0}")]
    UnfitSecret(String),
    #[error("there is an account {0} already")]
    AccountExists(String),
    #[error("there is no such account")]
    NoSuchAccount,
    #[error("there are {MAX_ACCOUNTS} accounts, which is the limit")]
    AccountLimit,
    #[error("one enabled administrator must remain")]
    LastAdministrator,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Internal(String),
}

impl Service {
    /// A new state folder has no account. [`Accounts::create_admin`] makes the first.
    pub fn open(store: Store) -> Result<Self, ServiceError> {
        let sessions = Arc::new(Sessions::default());
        let write_failure = watch::Sender::new(None);
        let accounts = Accounts::open(&store, sessions.clone())?;
        Ok(Self {
            protocols: Arc::new(Protocols::open(&store, accounts.changes.clone())?),
            tasks: Arc::new(Tasks::open(&store)?),
            accounts: Arc::new(accounts),
            event_log: Log::open(&store, "events", write_failure.clone())?,
            audit_log: Log::open(&store, "audit", write_failure.clone())?,
            write_failure,
            reset: Arc::default(),
            sessions,
        })
    }

    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub fn protocols(&self) -> &Protocols {
        &self.protocols
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }

    /// What happened to the hardware and to tasks.
    pub fn event_log(&self) -> &Log {
        &self.event_log
    }

    /// Who changed what.
    pub fn audit_log(&self) -> &Log {
        &self.audit_log
    }

    /// Why the last write to a log failed, if it did: most likely, the flash is full.
    pub fn write_failure(&self) -> watch::Receiver<Option<String>> {
        self.write_failure.subscribe()
    }

    /// Whoever holds a session's token, with the role that the account has now.
    pub fn resume(&self, token: &[u8]) -> Option<Caller> {
        let session = self.sessions.authenticate(token)?;
        Some(Caller { session: Some(session.id), ..self.accounts.caller(&session.user)? })
    }

    pub fn request_reset(&self) {
        self.reset.notify_one();
    }

    /// The program that hosts the daemon waits for this, and starts it afresh.
    pub async fn reset_requested(&self) {
        self.reset.notified().await;
    }
}

/// 96 random bits, in characters that need no quoting in a shell or a URL.
pub fn random_password() -> Result<String, ServiceError> {
    random::<12>().map(hex::encode)
}

/// For a unit's EEPROM, in the PHC string format.
pub fn hash_password(password: &str) -> Result<String, ServiceError> {
    password::check(password, 1)?;
    Ok(password::PasswordHash::new(password)?.to_phc())
}

pub fn random<const N: usize>() -> Result<[u8; N], ServiceError> {
    let mut bytes = [0; N];
    rand::SecureRandom::fill(&SystemRandom::new(), &mut bytes)
        .map_err(|_| ServiceError::Internal("the system gives no random numbers".into()))?;
    Ok(bytes)
}

/// For hashes and flash writes. The work goes on to its end even if this future is dropped.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ServiceError> + Send + 'static,
) -> Result<T, ServiceError> {
    // Boxed, since Tokio's code for a task is copied for each type of work.
    let work: Box<dyn FnOnce() -> Result<T, ServiceError> + Send> = Box::new(work);
    tokio::task::spawn_blocking(work).await.map_err(|error| ServiceError::Internal(error.to_string()))?
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
