//! The accelerators of a baseboard that has its own controller, as far as cooling needs to know them.

use tokio::time::Instant;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Heat {
    /// It is not whole while some accelerator is still starting.
    Hottest {
        celsius: f64,
        heard: Instant,
        is_whole: bool,
    },
    /// None has power.
    Cold,
    Awaited,
    /// The controller is silent, or an accelerator that has power is.
    Lost,
}
