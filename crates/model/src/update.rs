//! One firmware update: what was asked for, and where each component stands. There is one at a time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::inventory::Activation;

/// This is also the journal, from which a restarted daemon goes on.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// The task that reports it.
    pub task: String,
    /// The staged package. It is removed when the job ends.
    pub file: PathBuf,
    /// IDs of firmware. `None` is all that the package fits.
    pub targets: Option<Vec<String>>,
    /// Sends what a device has already, or older, and sends it to devices that the attestation policy refuses.
    pub force: bool,
    /// No device may activate it before its next reset.
    pub deferred: bool,
    pub cancelled: bool,
    /// Set once the package has been read, and matched to the devices.
    pub package: Option<PackageName>,
    /// Why nothing could be updated.
    pub rejection: Option<Rejection>,
    /// By slot.
    pub devices: BTreeMap<String, DeviceJob>,
    /// Slots with a device that could not be asked whether the package is for it.
    pub unasked: Vec<String>,
    /// Slots whose device it would fit, had that not been taken out.
    pub gone: Vec<String>,
    /// By slot, what earlier jobs have staged, and no device has yet been seen to run.
    pub staged_earlier: BTreeMap<String, Vec<Part>>,
    pub ended: bool,
    #[serde(skip)]
    pub time_left: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageName {
    pub version: String,
    /// Tells the staged file from any other.
    pub header_sha256: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rejection {
    Damaged(String),
    /// It is sound, and fits none of the targets.
    Foreign,
    /// By this controller, as when its journal cannot be written.
    Local(String),
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeviceJob {
    pub parts: Vec<Part>,
    pub phase: Phase,
    pub rounds_opened: u8,
    /// We have asked it into update mode, and have not seen it out again.
    pub may_be_updating: bool,
    /// In hex: what the device handed over, to ask for it again once its flash is erased.
    pub metadata: String,
    /// How long the device said that its activation would take.
    pub activation_seconds: u16,
}

/// What the device has been told of the present round. Each is on flash before the device is told.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Closed,
    /// Nothing on the device has changed yet, so the round can start again.
    Opening,
    Open,
    Activating,
}

/// One image for one device.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Part {
    /// The ID of the firmware that it replaces.
    pub firmware: String,
    pub version: String,
    pub stamp: Option<u32>,
    pub size: u32,
    /// Parts of one round are sent and activated together.
    pub round: Round,
    /// The image's position in the package.
    pub image: usize,
    /// The package asks the device to activate it at once, and the device can.
    pub self_contained: bool,
    pub activation: Vec<Activation>,
    pub stage: Stage,
    #[serde(skip)]
    pub sent: u32,
}

/// The position of a record in the package. Downstream devices come first, since their proxy may restart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Round {
    Downstream(usize),
    Device(usize),
}

#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Waiting,
    Transferring,
    Verifying,
    Applying,
    /// In the spare bank, and not yet told to activate.
    Applied,
    /// It runs after the next activation. `reported` is whether the device lists it as pending.
    Staged {
        reported: bool,
    },
    /// It runs, and the device has been attested since.
    Active,
    /// The device has this version already.
    Skipped,
    Failed(Failure),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub step: Step,
    pub cause: String,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Start,
    Transfer,
    Verify,
    Apply,
    Activate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    Retry,
    /// The same request will fail again.
    Force,
    /// The device activates by itself, which the request forbade.
    Immediate,
    /// The same package will fail again.
    OtherPackage,
    /// The device itself needs looking at.
    Inspect,
}

impl Default for Round {
    fn default() -> Self {
        Self::Device(0)
    }
}

impl Stage {
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Staged { .. } | Self::Active | Self::Skipped | Self::Failed(_))
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self, Self::Transferring | Self::Verifying | Self::Applying)
    }

    /// The step that a failure now would belong to.
    pub fn step(&self) -> Step {
        match self {
            Self::Transferring => Step::Transfer,
            Self::Verifying => Step::Verify,
            Self::Applying => Step::Apply,
            Self::Applied | Self::Staged { .. } | Self::Active => Step::Activate,
            Self::Waiting | Self::Skipped => Step::Start,
            Self::Failed(failure) => failure.step,
        }
    }
}

impl Part {
    pub fn fail(&mut self, cause: impl Into<String>, remedy: Remedy) {
        self.stage = Stage::Failed(Failure { step: self.stage.step(), cause: cause.into(), remedy });
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.stage, Stage::Failed(_))
    }

    pub fn bytes_left(&self) -> u32 {
        match self.stage {
            Stage::Waiting | Stage::Transferring => self.size.saturating_sub(self.sent),
            _ => 0,
        }
    }
}

impl DeviceJob {
    pub fn is_over(&self) -> bool {
        self.parts.iter().all(|part| part.stage.is_over())
    }

    pub fn fail_the_rest(&mut self, cause: &str, remedy: Remedy) {
        self.parts.iter_mut().filter(|part| !part.stage.is_over()).for_each(|part| part.fail(cause, remedy));
        self.phase = Phase::Closed;
    }

    pub fn percent(&self) -> u8 {
        percent(self.parts.iter())
    }
}

impl Job {
    pub fn parts(&self) -> impl Iterator<Item = &Part> + Clone {
        self.devices.values().flat_map(|device| &device.parts)
    }

    pub fn has_failed(&self) -> bool {
        self.rejection.is_some() || !self.unasked.is_empty() || self.parts().any(Part::has_failed)
    }

    pub fn percent(&self) -> u8 {
        match (self.ended, &self.package) {
            (true, _) => 100,
            (false, None) => 0,
            (false, Some(_)) => percent(self.parts()).min(99),
        }
    }
}

/// By bytes. The last points are for verifying and activating.
fn percent<'a>(parts: impl Iterator<Item = &'a Part> + Clone) -> u8 {
    if parts.clone().all(|part| part.stage.is_over()) {
        return 100;
    }
    let size: u64 = parts.clone().map(|part| u64::from(part.size)).sum();
    let left: u64 = parts.map(|part| u64::from(part.bytes_left())).sum();
    ((size - left) * 95).checked_div(size).unwrap_or(0) as u8
}

/// The latest job. The device tasks do what it says, and write into it how far they are.
#[derive(Debug, Clone)]
pub struct Updates(watch::Sender<Job>);

impl Default for Updates {
    fn default() -> Self {
        Self::resuming(Job { ended: true, ..Job::default() })
    }
}

impl Updates {
    pub fn resuming(job: Job) -> Self {
        Self(watch::Sender::new(job))
    }

    /// `false` if another has not ended.
    pub fn submit(&self, job: Job) -> bool {
        self.0.send_if_modified(|latest| {
            let is_free = latest.ended;
            if is_free {
                let mut staged_earlier = std::mem::take(&mut latest.staged_earlier);
                for (slot, device) in std::mem::take(&mut latest.devices) {
                    staged_earlier.entry(slot).or_default().extend(device.parts);
                }
                staged_earlier
                    .values_mut()
                    .for_each(|parts| parts.retain(|part| matches!(part.stage, Stage::Staged { .. })));
                *latest = Job { staged_earlier, ..job };
            }
            is_free
        })
    }

    /// What is already staged on a device stays so.
    pub fn cancel(&self, task: &str) {
        self.change(|job| job.cancelled |= job.task == task && !job.ended);
    }

    pub fn look<T>(&self, look: impl FnOnce(&Job) -> T) -> T {
        look(&self.0.borrow())
    }

    /// Wakes for all but bytes sent and time left.
    pub fn watch(&self) -> watch::Receiver<Job> {
        self.0.subscribe()
    }

    pub fn change(&self, change: impl FnOnce(&mut Job)) {
        self.0.send_modify(change);
    }

    /// For changes that are too frequent to wake anyone.
    pub fn note(&self, change: impl FnOnce(&mut Job)) {
        self.0.send_if_modified(|job| {
            change(job);
            false
        });
    }
}
