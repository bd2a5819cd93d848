//! Redfish's form of a time, in UTC and to the millisecond.

use std::fmt;
use std::time::SystemTime;

use serde::{Serialize, Serializer};
use time::UtcDateTime;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Timestamp(UtcDateTime);

impl Timestamp {
    /// `None` outside the years 1970 to 9999.
    pub(crate) fn new(time: SystemTime) -> Option<Self> {
        let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        UtcDateTime::UNIX_EPOCH.checked_add(since_epoch.try_into().ok()?).map(Self)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((year, month, day), (hour, minute, second, milli)) =
            (self.0.to_calendar_date(), self.0.as_hms_milli());
        write!(f, "{year}-{:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}+00:00", u8::from(month))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
