//! One check over many like things, such as every sensor, and the judging of measured times.

use std::time::Duration;

use crate::{Check, Exchange};

/// The faults that one check spells out, with their bytes.
const SHOWN: usize = 5;

#[derive(Debug, Default, Clone)]
pub(crate) struct Tally {
    seen: usize,
    faulty: usize,
    faults: Vec<String>,
    bytes: Vec<Exchange>,
}

impl Tally {
    /// Counts one thing, with what is wrong with it.
    pub(crate) fn note(&mut self, fault: Option<String>, bytes: &[&Exchange]) {
        self.seen += 1;
        self.faulty += usize::from(fault.is_some());
        if let Some(fault) = fault.filter(|_| self.faults.len() < SHOWN) {
            self.faults.push(fault);
            self.bytes.extend(bytes.iter().copied().cloned());
        }
    }

    /// `None` if nothing was counted, which is no pass.
    pub(crate) fn check(self, name: impl Into<String>, expected: impl Into<String>) -> Option<Check> {
        let got = match self.faulty {
            0 => format!("{0} of {0}", self.seen),
            1..=SHOWN => self.faults.join("; "),
            faulty => format!("{}; and {} more", self.faults.join("; "), faulty - SHOWN),
        };
        (self.seen > 0).then(|| Check::new(name, self.faulty == 0, expected, got).with(self.bytes))
    }
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// Judges times against a limit. `None` is a time that never ended.
///
/// The checker's own host can stall, so a few late times only warn: it takes three, and over a quarter, to fail.
pub(crate) fn timing(name: impl Into<String>, times: &[Option<Duration>], limit: Duration) -> Check {
    let late = times.iter().filter(|time| time.is_none_or(|time| time > limit)).count();
    let mut got = format!("{late} of {} late", times.len());
    if let Some(slowest) = times.iter().flatten().max() {
        got += &format!(", the slowest {:.1} ms", millis(*slowest));
    }
    match times.iter().filter(|time| time.is_none()).count() {
        0 => {}
        lost => got += &format!(", {lost} unanswered"),
    }
    let check = Check::new(name, late == 0, format!("at most {} ms", millis(limit)), got);
    if late >= 3 && late * 4 > times.len() { check } else { check.advisory() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Profile, Verdict};

    #[test]
    fn a_few_late_answers_warn_and_many_fail() {
        let verdict = |late: usize| {
            let times: Vec<_> =
                (0..16).map(|n| Some(Duration::from_millis(100 + u64::from(n < late)))).collect();
            timing("", &times, Duration::from_millis(100)).verdict(Profile::Draft)
        };
        assert_eq!([0, 1, 4, 5].map(verdict), [Verdict::Pass, Verdict::Warn, Verdict::Warn, Verdict::Fail]);
    }
}
