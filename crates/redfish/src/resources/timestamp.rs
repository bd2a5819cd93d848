//! Redfish's form of a time, in UTC and to the millisecond.

use std::fmt;
use std::time::SystemTime;

use serde::{Serialize, Serializer};
use time::UtcDateTime;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timestamp {
    second: UtcDateTime,
    millisecond: u16,
}

impl Timestamp {
    /// `None` outside the years 1970 to 9999.
    pub(crate) fn new(time: SystemTime) -> Option<Self> {
        let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let second = UtcDateTime::from_unix_timestamp(since_epoch.as_secs().try_into().ok()?).ok()?;
        Some(Self { second, millisecond: since_epoch.subsec_millis() as u16 })
    }

    pub(super) fn unix_milliseconds(self) -> u64 {
        self.second.unix_timestamp().unsigned_abs() * 1000 + u64::from(self.millisecond)
    }

    /// Without `fmt`, which took most of the time of an expanded collection of sensors.
    pub(super) fn ascii(self) -> [u8; 29] {
        let ((year, month, day), (hour, minute, second)) =
            (self.second.to_calendar_date(), self.second.as_hms());
        let mut text = *b"YYYY-MM-DDThh:mm:ss.fff+00:00";
        let mut put = |at: usize, digits: &[u8]| {
            text.iter_mut().skip(at).zip(digits).for_each(|(place, digit)| *place = *digit);
        };
        put(0, &digits::<4>(year as u16));
        put(5, &digits::<2>(u8::from(month).into()));
        put(8, &digits::<2>(day.into()));
        put(11, &digits::<2>(hour.into()));
        put(14, &digits::<2>(minute.into()));
        put(17, &digits::<2>(second.into()));
        put(20, &digits::<3>(self.millisecond));
        text
    }
}

/// The last `N`, with zeros before them.
pub(super) fn digits<const N: usize>(mut number: u16) -> [u8; N] {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
    }
    digits
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.ascii()))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The texts are GNU date's.
    #[test]
    fn every_field_keeps_its_zeros_and_a_time_is_never_rounded_up() {
        let text = |seconds, nanoseconds| {
            Timestamp::new(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds))
                .map(|it| it.to_string())
        };
        assert_eq!(text(0, 7_000_000).unwrap(), "1970-01-01T00:00:00.007+00:00");
        assert_eq!(text(1_709_210_096, 780_000_000).unwrap(), "2024-02-29T12:34:56.780+00:00");
        assert_eq!(text(253_402_300_799, 999_999_999).unwrap(), "9999-12-31T23:59:59.999+00:00");
        assert_eq!(text(253_402_300_800, 0), None);
    }
}
