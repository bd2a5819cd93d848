//! A bound on the events of each subject, so that one noisy device cannot flood a log.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(60);
const EVENTS_PER_WINDOW: u32 = 100;

#[derive(Default)]
pub struct Budgets(HashMap<String, (Instant, u32)>);

#[derive(Debug, PartialEq, Eq)]
pub enum Allowed {
    Yes,
    /// This is the first that is left out.
    NoMore,
    No,
}

impl Budgets {
    pub fn spend(&mut self, subject: &str, now: Instant) -> Allowed {
        let (since, count) = self.0.entry(subject.into()).or_insert((now, 0));
        if now - *since >= WINDOW {
            (*since, *count) = (now, 0);
        }
        *count = count.saturating_add(1);
        match count.checked_sub(EVENTS_PER_WINDOW + 1) {
            None => Allowed::Yes,
            Some(0) => Allowed::NoMore,
            Some(_) => Allowed::No,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_noisy_device_is_cut_off_for_a_minute_and_silences_no_other() {
        let (mut budgets, now) = (Budgets::default(), Instant::now());
        assert!((0..EVENTS_PER_WINDOW).all(|_| budgets.spend("OAM_0", now) == Allowed::Yes));
        assert_eq!(
            [budgets.spend("OAM_0", now), budgets.spend("OAM_0", now)],
            [Allowed::NoMore, Allowed::No]
        );
        assert_eq!(budgets.spend("OAM_1", now), Allowed::Yes);
        assert_eq!(budgets.spend("OAM_0", now + WINDOW), Allowed::Yes);
    }
}
