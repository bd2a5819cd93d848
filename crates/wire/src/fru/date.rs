//! The board's date of manufacture, across the rollover of November 2027.

/// 1996-01-01T00:00Z.
const EPOCH: i64 = 820_454_400;
/// Minutes that 24 bits hold.
const PERIOD: u32 = 1 << 24;
/// Minutes to 2006-01-01. A stored date before that is taken to have wrapped, as OpenBMC does.
const PIVOT: u32 = 3653 * 24 * 60;

/// Minutes since 1996 as stored, in 24 bits. Zero, the default, means unspecified.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Date(u32);

impl Date {
    /// `None` for a time that would not be read back: one before 2006, one from 2037-11-24T20:16Z on,
    /// and the minute 2027-11-24T20:16Z, which is stored as zero. Seconds are dropped.
    pub fn from_unix_seconds(seconds: i64) -> Option<Self> {
        let minutes = u32::try_from(seconds.checked_sub(EPOCH)? / 60).ok()?;
        ((PIVOT..PIVOT + PERIOD).contains(&minutes) && minutes != PERIOD).then_some(Self(minutes % PERIOD))
    }

    pub fn unix_seconds(self) -> Option<i64> {
        let minutes = if self.is_inferred() { self.0 + PERIOD } else { self.0 };
        (minutes != 0).then_some(EPOCH + i64::from(minutes) * 60)
    }

    /// The stored value says 1996 to 2005, and is read as 2027 to 2037.
    pub fn is_inferred(self) -> bool {
        (1..PIVOT).contains(&self.0)
    }

    pub fn stored_minutes(self) -> u32 {
        self.0
    }

    pub(super) fn from_bytes([low, middle, high]: [u8; 3]) -> Self {
        Self(u32::from_le_bytes([low, middle, high, 0]))
    }

    pub(super) fn to_bytes(self) -> [u8; 3] {
        let [low, middle, high, _] = self.0.to_le_bytes();
        [low, middle, high]
    }
}
