//! Asking the board's own hardware to do something, and what it reports.

use std::fmt;
use std::path::PathBuf;

use tokio::sync::{mpsc, oneshot};

use crate::command::QUEUE_LENGTH;
use crate::inventory::{BootSpan, BootTarget, FirmwareKind, Health};
use crate::network::NetworkChange;
use crate::platform::RestorePolicy;

#[derive(Debug)]
pub struct BoardCommand {
    pub action: BoardAction,
    pub reply: oneshot::Sender<Result<(), BoardRefusal>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BoardAction {
    /// Ends when the power-good line agrees.
    Power(PowerAction),
    Identify(bool),
    Set(SettingsChange),
    Network(NetworkChange),
    /// Writes it to the EEPROM. It chooses the SKU at the next start.
    ChassisId(String),
    /// Ends when the image has been written and read back. The file stays the caller's.
    Update(FirmwareKind, PathBuf),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PowerAction {
    On,
    ForceOff,
    GracefulShutdown,
    GracefulRestart,
    ForceRestart,
    Cycle,
    PushButton,
    Nmi,
}

/// What is `None` stays as it is.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct SettingsChange {
    pub restore: Option<RestorePolicy>,
    pub boot_target: Option<BootTarget>,
    pub boot_span: Option<BootSpan>,
    pub asset_tag: Option<String>,
    pub fan_floor: Option<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum BoardRefusal {
    #[error("this board cannot do that, or leaves it to another program")]
    Unsupported,
    /// The same request may work later.
    #[error("{0}")]
    NotNow(String),
    /// The image is at fault, and nothing was written.
    #[error("{0}")]
    WrongImage(String),
    #[error("{0}")]
    Failed(String),
}

/// The sending end of the board's queue. Each action starts at once, and has its own time limit.
#[derive(Debug, Clone)]
pub struct BoardCommands(mpsc::Sender<BoardCommand>);

impl BoardCommands {
    pub fn new() -> (Self, mpsc::Receiver<BoardCommand>) {
        let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
        (Self(sender), receiver)
    }

    pub async fn run(&self, action: BoardAction) -> Result<(), BoardRefusal> {
        let (reply, outcome) = oneshot::channel();
        self.0.try_send(BoardCommand { action, reply }).map_err(|error| match error {
            mpsc::error::TrySendError::Full(_) => {
                BoardRefusal::NotNow(format!("{QUEUE_LENGTH} commands are already waiting"))
            }
            mpsc::error::TrySendError::Closed(_) => BoardRefusal::Unsupported,
        })?;
        outcome.await.unwrap_or_else(|_| Err(BoardRefusal::Failed("it was interrupted".into())))
    }
}

/// The event's subject is the system, or the name of a sensor, fan, zone, component or firmware.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum BoardEvent {
    /// What the EEPROM has, if anything.
    UnknownChassisId(Option<String>),
    Powered(bool),
    PowerFailed(String),
    SensorLost(String),
    SensorBack,
    FanFailed(String),
    FanBack,
    Failsafe(String),
    FailsafeEnded,
    Fitted(bool),
    Opened(bool),
    /// The BMC runs this version now, and will keep to it.
    ImageKept(String),
    /// This version did not come up.
    FellBack(String),
    /// Of a hook, a line, a flash or the network's settings.
    Trouble(String),
}

impl BoardEvent {
    pub fn severity(&self) -> Health {
        match self {
            Self::PowerFailed(_) | Self::FanFailed(_) | Self::FellBack(_) => Health::Critical,
            Self::UnknownChassisId(_)
            | Self::SensorLost(_)
            | Self::Failsafe(_)
            | Self::Opened(true)
            | Self::Trouble(_) => Health::Warning,
            Self::Powered(_)
            | Self::SensorBack
            | Self::FanBack
            | Self::FailsafeEnded
            | Self::Fitted(_)
            | Self::Opened(false)
            | Self::ImageKept(_) => Health::Ok,
        }
    }
}

impl fmt::Display for BoardEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownChassisId(Some(id)) => {
                write!(f, "the chassis ID {id:?} is unknown, so the default SKU is used")
            }
            Self::UnknownChassisId(None) => f.write_str("there is no chassis ID, so the default SKU is used"),
            Self::Powered(on) => write!(f, "the host is {}", if *on { "on" } else { "off" }),
            Self::PowerFailed(why) | Self::FanFailed(why) | Self::Trouble(why) => f.write_str(why),
            Self::SensorLost(why) => write!(f, "cannot be read: {why}"),
            Self::SensorBack => f.write_str("can be read again"),
            Self::FanBack => f.write_str("turns again"),
            Self::Failsafe(why) => write!(f, "runs at its failsafe duty: {why}"),
            Self::FailsafeEnded => f.write_str("follows its temperatures again"),
            Self::Fitted(fitted) => f.write_str(if *fitted { "was fitted" } else { "was removed" }),
            Self::Opened(open) => write!(f, "the chassis is {}", if *open { "open" } else { "closed" }),
            Self::ImageKept(version) => write!(f, "version {version} has come up, and is kept"),
            Self::FellBack(version) => {
                write!(f, "version {version} did not come up, so the earlier image was booted")
            }
        }
    }
}
