//! What every northbound protocol shares: accounts, sessions, tasks and logs.

mod accounts;
mod kept;
mod notice;
mod password;
mod roles;
mod sessions;
mod tasks;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ring::rand::{self, SystemRandom};
use sideband_store::{Store, StoreError};

pub use accounts::{ADMIN, Accounts, Caller, LOGIN_WAIT, MAX_PASSWORD_BYTES};
pub use kept::Kept;
pub use notice::Notice;
pub use roles::{Privilege, Role};
pub use sessions::{MAX_SESSIONS, SESSION_TIMEOUT, Session, Sessions};
pub use tasks::{MAX_TASKS, Task, TaskState, Tasks};

#[derive(Clone)]
pub struct Service {
    accounts: Arc<Accounts>,
    sessions: Arc<Sessions>,
    tasks: Arc<Tasks>,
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
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Internal(String),
}

impl Service {
    /// A new state folder has no account. [`Accounts::create_admin`] makes the first.
    pub fn open(store: Store) -> Result<Self, ServiceError> {
        let sessions = Arc::new(Sessions::default());
        Ok(Self {
            tasks: Arc::new(Tasks::open(&store)?),
            accounts: Arc::new(Accounts::open(store, sessions.clone())?),
            sessions,
        })
    }

    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn tasks(&self) -> &Tasks {
        &self.tasks
    }
}

/// 96 random bits, in characters that need no quoting in a shell or a URL.
pub fn random_password() -> Result<String, ServiceError> {
    random::<12>().map(hex::encode)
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
    tokio::task::spawn_blocking(work).await.map_err(|error| ServiceError::Internal(error.to_string()))?
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
