//! A clock that moves only when the test says so, though real sockets are in use.

use std::sync::mpsc;
use std::time::Duration;

use crate::rig::{PATIENCE, Rig};

/// Above the timers' granularity.
const MOMENT: Duration = Duration::from_millis(10);

pub(crate) struct Clock(#[expect(dead_code, reason = "held to keep the clock still")] mpsc::Sender<()>);

impl Clock {
    /// A paused clock jumps ahead whenever the runtime waits for a socket, unless a blocking task is running.
    pub(crate) fn stop() -> Self {
        let (held, dropped) = mpsc::channel();
        tokio::task::spawn_blocking(move || dropped.recv_timeout(PATIENCE));
        tokio::time::pause();
        Self(held)
    }

    pub(crate) async fn pass_almost(&self, rig: &Rig, seconds: u64) {
        self.advance(rig, Duration::from_secs(seconds) - MOMENT).await;
    }

    /// What [`Clock::pass_almost`] left, and a little more.
    pub(crate) async fn pass_the_rest(&self, rig: &Rig) {
        self.advance(rig, 2 * MOMENT).await;
    }

    pub(crate) async fn pass(&self, rig: &Rig, seconds: u64) {
        self.advance(rig, Duration::from_secs(seconds) + MOMENT).await;
    }

    /// The server has one thread, so by the end of a new connection's request it has dealt with what was due.
    async fn advance(&self, rig: &Rig, time: Duration) {
        rig.get("/redfish").await;
        tokio::time::advance(time).await;
        rig.get("/redfish").await;
    }
}
