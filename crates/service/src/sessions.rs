//! Logins by token. They live in memory, so a restart ends them.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ring::digest::{SHA256, digest};
use tokio::time::Instant;

use crate::{ServiceError, lock, random};

pub const MAX_SESSIONS: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Session {
    /// Public, unlike its token.
    pub id: Arc<str>,
    pub user: Arc<str>,
    pub origin: IpAddr,
    pub opened: Instant,
    used: Instant,
}

#[derive(Default)]
pub struct Sessions {
    /// By the token's digest, so that the time that a look-up takes says nothing about any token.
    open: Mutex<HashMap<Vec<u8>, Session>>,
    timeout_seconds: AtomicU32,
}

impl Sessions {
    /// The session and its token, which is not kept.
    pub fn open(&self, user: &str, origin: IpAddr) -> Result<(Session, String), ServiceError> {
        let (token, now) = (hex::encode(random::<32>()?), Instant::now());
        let session = Session {
            id: hex::encode(random::<8>()?).into(),
            user: user.into(),
            origin,
            opened: now,
            used: now,
        };
        let mut open = lock(&self.open);
        open.retain(|_, session| self.is_live(session));
        if open.len() >= MAX_SESSIONS {
            return Err(ServiceError::SessionLimit);
        }
        open.insert(digest(&SHA256, token.as_bytes()).as_ref().to_vec(), session.clone());
        Ok((session, token))
    }

    /// Counts as a use of the session.
    pub(crate) fn authenticate(&self, token: &[u8]) -> Option<Session> {
        let mut open = lock(&self.open);
        let session =
            open.get_mut(digest(&SHA256, token).as_ref()).filter(|session| self.is_live(session))?;
        session.used = Instant::now();
        Some(session.clone())
    }

    /// Oldest first.
    pub fn list(&self) -> Vec<Session> {
        let mut sessions: Vec<_> = lock(&self.open).values().filter(|s| self.is_live(s)).cloned().collect();
        sessions.sort_by_key(|session| session.opened);
        sessions
    }

    pub fn close(&self, id: &str) {
        lock(&self.open).retain(|_, session| &*session.id != id);
    }

    pub(crate) fn close_all_of(&self, user: &str, except: Option<&str>) {
        lock(&self.open).retain(|_, session| &*session.user != user || Some(&*session.id) == except);
    }

    pub(crate) fn set_timeout(&self, seconds: u32) {
        // A longer time must not bring back a session that has ended.
        lock(&self.open).retain(|_, session| self.is_live(session));
        self.timeout_seconds.store(seconds, Ordering::Relaxed);
    }

    fn is_live(&self, session: &Session) -> bool {
        session.used.elapsed() < Duration::from_secs(self.timeout_seconds.load(Ordering::Relaxed).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn idle_sessions_end_and_make_room_while_a_used_one_stays() {
        let sessions = Sessions::default();
        sessions.set_timeout(1800);
        let open = || sessions.open("admin", [127, 0, 0, 1].into());
        let tokens: Vec<_> = (0..MAX_SESSIONS).map(|_| open().unwrap().1).collect();
        assert!(matches!(open(), Err(ServiceError::SessionLimit)));
        tokio::time::advance(Duration::from_secs(900)).await;
        assert!(sessions.authenticate(tokens[0].as_bytes()).is_some());
        tokio::time::advance(Duration::from_secs(900)).await;
        assert!(sessions.authenticate(tokens[1].as_bytes()).is_none());
        assert!(sessions.authenticate(tokens[0].as_bytes()).is_some());
        sessions.set_timeout(3600);
        open().unwrap();
        assert_eq!(sessions.list().len(), 2);
    }
}
