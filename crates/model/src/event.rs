//! Things that happened. Anyone may listen, and a slow listener delays nobody.

use std::fmt;
use std::time::Duration;

use tokio::sync::broadcast;
use tokio::time::Instant;

use crate::board::BoardEvent;
use crate::inventory::{AttestationStatus, Health, ModuleState};

/// A listener that falls further behind than this loses the oldest events, and is told how many.
const BACKLOG: usize = 256;

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub at: Instant,
    /// The slot, bridge or bus that it is about.
    pub subject: String,
    pub kind: EventKind,
}

#[derive(Debug, Clone, PartialEq)]
pub enum EventKind {
    Board(BoardEvent),
    StateChanged {
        state: ModuleState,
        cause: Option<String>,
    },
    /// Another module is in the slot. Each is named by its serial number, or else its UUID.
    Replaced {
        old: String,
        new: String,
    },
    Attested {
        status: AttestationStatus,
        cause: Option<String>,
    },
    /// `sensor` is its ID in the module.
    SensorHealthChanged {
        sensor: String,
        value: f64,
        from: Health,
        to: Health,
    },
    /// By the device's own health sensors.
    HealthChanged(Health),
    /// Ports count from 0.
    LinkChanged {
        /// Otherwise it is a link between accelerators.
        is_pcie: bool,
        port: u8,
        is_up: bool,
    },
    /// The device described itself wrongly, and the rest of it is used.
    Defect(String),
    /// The device reported an error of its own. `code` is the vendor's.
    DeviceError {
        code: Option<u32>,
        text: String,
    },
    ResetRequired,
    /// A staged version now runs. `firmware` is its ID.
    FirmwareActivated {
        firmware: String,
        version: String,
    },
    /// A staged version neither runs nor is pending any more.
    FirmwareLost {
        firmware: String,
        version: String,
    },
    PowerCapNotRestored {
        cap: String,
        cause: String,
    },
    EidClash {
        eid: u8,
        holder: String,
        reassigned: u8,
    },
    BridgeLost {
        cause: String,
    },
    BridgeBack,
    BusOverloaded {
        period: Duration,
        load: f64,
    },
    BusRecovered,
}

#[derive(Debug, Clone)]
pub struct Events(broadcast::Sender<Event>);

impl Default for Events {
    fn default() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }
}

impl Events {
    pub fn raise(&self, subject: &str, kind: EventKind) {
        // Nobody listening is no error.
        let _ = self.0.send(Event { at: Instant::now(), subject: subject.into(), kind });
    }

    pub fn listen(&self) -> broadcast::Receiver<Event> {
        self.0.subscribe()
    }
}

impl EventKind {
    pub fn severity(&self) -> Health {
        match self {
            Self::Board(event) => event.severity(),
            Self::StateChanged { state: ModuleState::Degraded | ModuleState::Gone, .. }
            | Self::Attested { status: AttestationStatus::Failed, .. }
            | Self::DeviceError { .. }
            | Self::LinkChanged { is_pcie: true, is_up: false, .. }
            | Self::FirmwareLost { .. }
            | Self::BridgeLost { .. } => Health::Critical,
            Self::Attested { status: AttestationStatus::Unverified, .. }
            | Self::Replaced { .. }
            | Self::Defect(_)
            | Self::LinkChanged { is_up: false, .. }
            | Self::ResetRequired
            | Self::PowerCapNotRestored { .. }
            | Self::EidClash { .. }
            | Self::BusOverloaded { .. } => Health::Warning,
            Self::SensorHealthChanged { to: health, .. } | Self::HealthChanged(health) => *health,
            Self::StateChanged { .. }
            | Self::Attested { .. }
            | Self::LinkChanged { .. }
            | Self::BridgeBack
            | Self::FirmwareActivated { .. }
            | Self::BusRecovered => Health::Ok,
        }
    }
}

impl fmt::Display for EventKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let because =
            |cause: &Option<String>| cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
        match self {
            Self::Board(event) => event.fmt(f),
            Self::StateChanged { state, cause } => write!(f, "{}{}", state.name(), because(cause)),
            Self::Replaced { old, new } => write!(f, "{old} was replaced by {new}"),
            Self::Attested { status, cause } => write!(f, "attestation {}{}", status.name(), because(cause)),
            Self::SensorHealthChanged { sensor, value, to, .. } => {
                write!(f, "{sensor} reads {value}: {}", to.name())
            }
            Self::HealthChanged(health) => write!(f, "reports its health as {}", health.name()),
            Self::LinkChanged { is_pcie, port, is_up } => {
                let kind = if *is_pcie { "PCIe link" } else { "link" };
                write!(f, "{kind} {port} is {}", if *is_up { "up" } else { "down" })
            }
            Self::Defect(defect) => f.write_str(defect),
            Self::DeviceError { code: Some(code), text } => write!(f, "reports error {code}: {text}"),
            Self::DeviceError { code: None, text } => write!(f, "reports {text}"),
            Self::ResetRequired => f.write_str("asks to be reset"),
            Self::FirmwareActivated { firmware, version } => write!(f, "{firmware} now runs {version}"),
            Self::FirmwareLost { firmware, version } => {
                write!(f, "{firmware} has dropped the staged {version}")
            }
            Self::PowerCapNotRestored { cap, cause } => write!(f, "{cap} could not be restored: {cause}"),
            Self::EidClash { eid, holder, reassigned } => {
                write!(f, "claimed EID {eid}, which belongs to {holder}, and was given EID {reassigned}")
            }
            Self::BridgeLost { cause } => write!(f, "nothing behind this bridge can be reached: {cause}"),
            Self::BridgeBack => f.write_str("this bridge answers again"),
            Self::BusOverloaded { period, load } => write!(
                f,
                "cannot carry one thermal and power sweep a second: a sweep takes {:.2} s at {:.0}% load. \
                 Raise its clock, or spread the slots over more buses",
                period.as_secs_f64(),
                load * 100.0
            ),
            Self::BusRecovered => f.write_str("carries one thermal and power sweep a second again"),
        }
    }
}
