//! A handshake is the dearest thing that a stranger can ask for, and it runs on the thread that reads the sensors.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::poll_immediate;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// A timer cannot wait for less, so shorter rests add up first.
const LEAST_REST: Duration = Duration::from_millis(1);

/// Handshakes work one at a time, in the order that they come, and get at most half of the thread.
pub(crate) struct Handshakes {
    rested: Mutex<Instant>,
}

impl Handshakes {
    pub(crate) fn new() -> Self {
        Self { rested: Mutex::new(Instant::now()) }
    }

    /// One that waits for its client holds nobody up.
    pub(crate) async fn pace<T>(&self, handshake: impl Future<Output = T>) -> T {
        let mut handshake = pin!(handshake);
        loop {
            let mut rested = self.rested.lock().await;
            if *rested >= Instant::now() + LEAST_REST {
                sleep_until(*rested).await;
            }
            let start = Instant::now();
            let outcome = poll_immediate(&mut handshake).await;
            *rested = end_of_rest(*rested, start, start.elapsed());
            drop(rested);
            match outcome {
                Some(outcome) => return outcome,
                None => next_wake().await,
            }
        }
    }
}

fn end_of_rest(earlier: Instant, start: Instant, work: Duration) -> Instant {
    earlier.max(start) + work * 2
}

async fn next_wake() {
    let mut was_polled = false;
    poll_fn(|_| if std::mem::replace(&mut was_polled, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn work_is_followed_by_as_much_rest_and_a_slow_client_delays_nobody() {
        let (start, work) = (Instant::now(), Duration::from_millis(40));
        let rested = end_of_rest(end_of_rest(start, start, work), start + work, work);
        let handshakes = Handshakes { rested: Mutex::new(rested) };
        let slow = handshakes.pace(async {
            tokio::time::sleep(Duration::from_secs(10)).await;
            start.elapsed()
        });
        let quick = handshakes.pace(async { start.elapsed() });
        assert_eq!(tokio::join!(slow, quick), (work * 4 + Duration::from_secs(10), work * 4));
    }
}
