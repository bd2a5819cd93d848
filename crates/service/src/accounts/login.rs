//! Checking a password.

use std::time::Duration;

use ring::hmac;

use super::lockout::Failures;
use super::{Accounts, Caller, Record, with_turn};
use crate::password::PasswordHash;
use crate::{ServiceError, lock};

/// How long a login waits for its turn to be hashed.
pub const LOGIN_WAIT: Duration = Duration::from_secs(5);

/// What is remembered of an account's logins.
#[derive(Default)]
pub(super) struct Logins {
    /// Its password, under a key that lives only in memory. Basic authentication sends the password with every
    /// request, and only the first has to pay for Argon2.
    pub(super) password: Option<hmac::Tag>,
    pub(super) failures: Failures,
}

enum Recalled {
    Right(Caller),
    Wrong,
    /// Only this hash can tell.
    Unknown(Caller, PasswordHash),
}

impl Accounts {
    /// Every refusal takes one hash, so its time does not say whether the account exists or is locked.
    pub async fn authenticate(&self, user: &str, password: &str) -> Result<Caller, ServiceError> {
        let first = self.recall(user, password);
        if let Recalled::Right(caller) = first {
            return Ok(caller);
        }
        let turn = tokio::time::timeout(LOGIN_WAIT, self.turn()).await.map_err(|_| ServiceError::Busy)?;
        // Clients that start together need one hash between them.
        let recalled = if matches!(first, Recalled::Wrong) { first } else { self.recall(user, password) };
        let (caller, hash) = match recalled {
            Recalled::Right(caller) => return Ok(caller),
            Recalled::Wrong => (None, PasswordHash::of_nobody()),
            Recalled::Unknown(caller, hash) => (Some(caller), hash),
        };
        let offered = password.to_owned();
        let matches = with_turn(&turn, move || hash.matches(&offered)).await?;
        let caller = caller.ok_or(ServiceError::Denied)?;
        if !matches {
            self.count_failure(user);
            return Err(ServiceError::Denied);
        }
        self.remember(user, Some(password));
        Ok(caller)
    }

    pub(super) fn remember(&self, user: &str, password: Option<&str>) {
        let tag = password.map(|password| hmac::sign(&self.key, password.as_bytes()));
        lock(&self.logins).entry(user.into()).or_default().password = tag;
    }

    pub fn is_locked(&self, user: &str) -> bool {
        lock(&self.logins).get(user).is_some_and(|logins| logins.failures.is_locked(&self.policy()))
    }

    /// A wrong password is counted here, before any wait. Otherwise a guesser could hang up on every answer that
    /// is not immediate, and never be counted.
    fn recall(&self, user: &str, password: &str) -> Recalled {
        let file = self.file.get();
        let usable = file.accounts.get(user).filter(|_| !self.is_locked(user));
        let Some((caller, Record { argon2id, .. })) =
            usable.and_then(|record| Some((record.caller(user)?, record)))
        else {
            return Recalled::Wrong;
        };
        let tag = lock(&self.logins).get(user).and_then(|logins| logins.password);
        match tag.map(|tag| hmac::verify(&self.key, password.as_bytes(), tag.as_ref())) {
            None => Recalled::Unknown(caller, argon2id.clone()),
            Some(Ok(())) => Recalled::Right(caller),
            Some(Err(_)) => {
                self.count_failure(user);
                Recalled::Wrong
            }
        }
    }

    pub(super) fn count_failure(&self, user: &str) {
        if lock(&self.logins).entry(user.into()).or_default().failures.add(&self.policy()) {
            tracing::warn!("the account {user} is locked, after too many failed logins");
            // Nobody listening is no error.
            let _ = self.lockouts.send(user.into());
        }
    }
}
