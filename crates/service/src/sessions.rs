//! Logins by token. They live in memory, so a restart ends them.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use tokio::time::Instant;

use crate::{Caller, ServiceError, lock, random};

pub const MAX_SESSIONS: usize = 64;
/// A session ends after this long without a request.
pub const SESSION_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    /// Public, unlike its token.
    pub id: String,
    pub caller: Caller,
    pub origin: IpAddr,
    pub opened: Instant,
    used: Instant,
}

#[derive(Default)]
pub struct Sessions {
    /// By the token's digest, so that the time that a look-up takes says nothing about any token.
    open: Mutex<HashMap<Vec<u8>, Session>>,
}

impl Session {
    fn is_live(&self) -> bool {
        self.used.elapsed() < SESSION_TIMEOUT
    }
}

impl Sessions {
    /// The session and its token, which is not kept.
    pub fn open(&self, caller: Caller, origin: IpAddr) -> Result<(Session, String), ServiceError> {
        let (token, now) = (hex::encode(random::<32>()?), Instant::now());
        let session = Session { id: hex::encode(random::<8>()?), caller, origin, opened: now, used: now };
        let mut open = lock(&self.open);
        open.retain(|_, session| session.is_live());
        if open.len() >= MAX_SESSIONS {
            return Err(ServiceError::SessionLimit);
        }
        open.insert(digest(&SHA256, token.as_bytes()).as_ref().to_vec(), session.clone());
        Ok((session, token))
    }

    /// Counts as a use of the session.
    pub fn authenticate(&self, token: &[u8]) -> Option<Caller> {
        let mut open = lock(&self.open);
        let session = open.get_mut(digest(&SHA256, token).as_ref()).filter(|session| session.is_live())?;
        session.used = Instant::now();
        Some(session.caller.clone())
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Session> {
        let mut sessions: Vec<_> = lock(&self.open).values().filter(|s| s.is_live()).cloned().collect();
        sessions.sort_by_key(|session| session.opened);
        sessions
    }

    pub fn close(&self, id: &str) {
        lock(&self.open).retain(|_, session| session.id != id);
    }

    pub(crate) fn close_all_of(&self, user: &str) {
        lock(&self.open).retain(|_, session| &*session.caller.user != user);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn idle_sessions_end_and_make_room_while_a_used_one_stays() {
        let sessions = Sessions::default();
        let open = || {
            sessions.open(
                Caller { user: "admin".into(), role: crate::Role::Administrator },
                [127, 0, 0, 1].into(),
            )
        };
        let tokens: Vec<_> = (0..MAX_SESSIONS).map(|_| open().unwrap().1).collect();
        assert!(matches!(open(), Err(ServiceError::SessionLimit)));
        tokio::time::advance(SESSION_TIMEOUT / 2).await;
        assert!(sessions.authenticate(tokens[0].as_bytes()).is_some());
        tokio::time::advance(SESSION_TIMEOUT / 2).await;
        assert!(sessions.authenticate(tokens[1].as_bytes()).is_none());
        assert!(sessions.authenticate(tokens[0].as_bytes()).is_some());
        open().unwrap();
        assert_eq!(sessions.list().len(), 2);
    }
}
