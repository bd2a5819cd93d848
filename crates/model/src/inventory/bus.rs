//! How an MCTP bus is coping.

use std::time::Duration;

#[derive(Debug, Clone, PartialEq, Default)]
pub struct BusReport {
    pub name: String,
    /// The share of the bus's time that was used lately, from 0 to 1.
    pub load: f64,
    /// The longest of its devices' latest sweeps of thermal and power sensors.
    pub period: Option<Duration>,
    pub overloaded: bool,
    pub requests: u64,
    pub retries: u64,
    pub timeouts: u64,
    /// Replies that came after their request was given up, or that matched none.
    pub late_replies: u64,
    /// Frames with a wrong checksum or length, and packets that fitted no message.
    pub bad_frames: u64,
}
