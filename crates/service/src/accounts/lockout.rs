//! Counting failed logins. The counts live in memory, so a guesser cannot wear the flash out.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct LoginPolicy {
    /// Failures that lock an account. 0 never locks.
    pub lockout_threshold: u32,
    pub lockout_seconds: u32,
    /// This long after its last failure, an account's count starts again.
    pub forget_seconds: u32,
    pub min_password_length: u32,
    /// A session ends after this long without a request.
    pub session_seconds: u32,
}

impl Default for LoginPolicy {
    fn default() -> Self {
        Self {
            lockout_threshold: 10,
            lockout_seconds: 60,
            forget_seconds: 60,
            min_password_length: 8,
            session_seconds: 1800,
        }
    }
}

/// A good login does not clear these: a client that polls would keep clearing them for a guesser.
#[derive(Default)]
pub(super) struct Failures {
    count: u32,
    last: Option<Instant>,
}

impl Failures {
    pub(super) fn is_locked(&self, policy: &LoginPolicy) -> bool {
        (1..=self.count).contains(&policy.lockout_threshold) && self.is_within(policy.lockout_seconds)
    }

    /// For an account that is not locked. Says whether it is now.
    pub(super) fn add(&mut self, policy: &LoginPolicy) -> bool {
        let goes_on = self.is_within(policy.forget_seconds) && self.count < policy.lockout_threshold;
        *self = Self { count: if goes_on { self.count + 1 } else { 1 }, last: Some(Instant::now()) };
        self.is_locked(policy)
    }

    fn is_within(&self, seconds: u32) -> bool {
        self.last.is_some_and(|last| last.elapsed() < Duration::from_secs(seconds.into()))
    }
}
