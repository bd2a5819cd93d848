//! Wall time, as one offset from the runtime's clock.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::SystemTime;

use tokio::time::Instant;

/// Unset until someone knows the time: a BMC often boots without it.
#[derive(Debug, Clone, Default)]
pub struct WallClock {
    anchor: Arc<RwLock<Option<(Instant, SystemTime)>>>,
}

impl WallClock {
    pub fn unset() -> Self {
        Self::default()
    }

    pub fn starting_at(time: SystemTime) -> Self {
        let clock = Self::unset();
        clock.set(time);
        clock
    }

    pub fn set(&self, time: SystemTime) {
        *self.anchor.write().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), time));
    }

    pub fn now(&self) -> Option<SystemTime> {
        self.at(Instant::now())
    }

    pub fn at(&self, instant: Instant) -> Option<SystemTime> {
        let (anchor, time) = (*self.anchor.read().unwrap_or_else(PoisonError::into_inner))?;
        match instant.checked_duration_since(anchor) {
            Some(later) => time.checked_add(later),
            None => time.checked_sub(anchor - instant),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn setting_the_clock_dates_earlier_instants_too() {
        let clock = WallClock::unset();
        let read = Instant::now();
        assert_eq!(clock.at(read), None);
        tokio::time::advance(Duration::from_secs(5)).await;
        clock.set(SystemTime::UNIX_EPOCH + Duration::from_secs(100));
        assert_eq!(clock.at(read), Some(SystemTime::UNIX_EPOCH + Duration::from_secs(95)));
    }
}
