//! Tags and instance IDs: few, reused in turn, and freed on every path.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::lock;

#[derive(Debug)]
pub(crate) struct IdPool {
    /// How long an ID stays unused if its reply never came, since that reply may still come.
    hold: Duration,
    /// The free and held IDs, with the time from which each may be used, least recently used first.
    idle: Mutex<Vec<(u8, Instant)>>,
    size: u8,
    returned: Notify,
}

/// Dropping it holds the ID back, unless [`Lease::answered`] was called.
#[derive(Debug)]
pub(crate) struct Lease {
    pool: Arc<IdPool>,
    pub(crate) id: u8,
    answered: bool,
}

impl IdPool {
    pub(crate) fn new(size: u8, hold: Duration) -> Arc<Self> {
        let idle = Mutex::new((0..size).map(|id| (id, Instant::now())).collect());
        Arc::new(Self { hold, idle, size, returned: Notify::new() })
    }

    /// Waits while every ID is in use or held.
    pub(crate) async fn lease(self: &Arc<Self>) -> Lease {
        loop {
            let returned = self.returned.notified();
            let next_free = {
                let (mut idle, now) = (lock(&self.idle), Instant::now());
                if let Some(index) = idle.iter().position(|(_, from)| *from <= now) {
                    return Lease { pool: self.clone(), id: idle.remove(index).0, answered: false };
                }
                idle.iter().map(|(_, from)| *from).min().unwrap_or(now + self.hold)
            };
            let _ = timeout_at(next_free, returned).await;
        }
    }

    pub(crate) fn in_use(&self) -> usize {
        usize::from(self.size) - lock(&self.idle).len()
    }
}

impl Lease {
    pub(crate) fn answered(&mut self) {
        self.answered = true;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let hold = if self.answered { Duration::ZERO } else { self.pool.hold };
        lock(&self.pool.idle).push((self.id, Instant::now() + hold));
        self.pool.returned.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn unanswered_ids_are_held_and_exhaustion_waits_for_them() {
        let (pool, start) = (IdPool::new(32, Duration::from_secs(6)), Instant::now());
        for expected in 0..32 {
            assert_eq!(pool.lease().await.id, expected);
        }
        assert_eq!((start.elapsed(), pool.in_use()), (Duration::ZERO, 0));
        assert_eq!(pool.lease().await.id, 0);
        assert_eq!(start.elapsed(), Duration::from_secs(6));
    }

    #[tokio::test(start_paused = true)]
    async fn an_answered_id_goes_straight_to_whoever_waits() {
        let (pool, start) = (IdPool::new(1, Duration::from_secs(6)), Instant::now());
        let mut first = pool.lease().await;
        let answer = async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            first.answered();
        };
        tokio::join!(answer, pool.lease());
        assert_eq!(start.elapsed(), Duration::from_millis(5));
    }
}
