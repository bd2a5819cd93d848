//! Activation, and believing it only once the device shows the new version.

use std::time::Duration;

use sideband_bus::CallError;
use sideband_model::event::EventKind;
use sideband_model::inventory::{Activation, AttestationStatus};
use sideband_model::update::{DeviceJob, Part, Phase, Remedy, Stage};
use sideband_wire::pldm::firmware::*;
use tokio::time::Instant;

use super::agent::{Agent, Next, Stumble, cancel, open_parts, round, running};
use crate::firmware::{self, Entry};
use crate::lock;
use crate::session::Session;

/// Beyond the device's own estimate.
const ACTIVATION_PATIENCE: Duration = Duration::from_secs(60);

/// Where a part's version is on its device.
#[derive(PartialEq, Eq)]
enum Whereabouts {
    Active,
    Pending,
    /// With what runs in its place.
    Nowhere(String),
}

fn whereabouts(session: &Session<'_>, part: &Part) -> Whereabouts {
    let is_it = |image: &Image| {
        image
            .version
            .text()
            .is_some_and(|text| text == part.version || part.stamp == Some(image.comparison_stamp))
    };
    let entries = lock(&session.slot.firmware).clone();
    match entries.iter().find(|entry| entry.info.id == part.firmware) {
        Some(Entry { banks, .. }) if is_it(&banks.pending) => Whereabouts::Pending,
        Some(Entry { banks, .. }) if is_it(&banks.active) => Whereabouts::Active,
        entry => Whereabouts::Nowhere(
            entry.and_then(|entry| entry.info.active.clone()).unwrap_or("no version".into()),
        ),
    }
}

fn activates_by_itself(part: &Part) -> bool {
    part.self_contained || part.activation.contains(&Activation::Automatic)
}

/// For a device that runs what it was attested with: has what was staged come to run?
pub(super) async fn confirm_staged(session: &Session<'_>) {
    let (updater, mut events) = (&session.slot.shared.updater, Vec::new());
    updater.updates.note(|job| {
        let slot = &session.slot.slot.name;
        let latest = job.devices.get_mut(slot).map_or(&mut [][..], |device| &mut device.parts);
        let earlier = job.staged_earlier.entry(slot.clone()).or_default();
        // What was replaced on purpose is not lost.
        let has_arrived = |part: &&Part| matches!(part.stage, Stage::Staged { .. } | Stage::Active);
        earlier.retain(|old| latest.iter().filter(has_arrived).all(|new| new.firmware != old.firmware));
        for part in latest.iter_mut().chain(earlier) {
            let (firmware, version) = (part.firmware.clone(), part.version.clone());
            match (&part.stage, whereabouts(session, part)) {
                (Stage::Staged { .. }, Whereabouts::Active) => {
                    part.stage = Stage::Active;
                    events.push(EventKind::FirmwareActivated { firmware, version });
                }
                (Stage::Staged { reported: true }, Whereabouts::Nowhere(running)) => {
                    part.fail(
                        format!("the device has dropped the staged version, and runs {running}"),
                        Remedy::Inspect,
                    );
                    events.push(EventKind::FirmwareLost { firmware, version });
                }
                _ => {}
            }
        }
    });
    if !events.is_empty() {
        events.into_iter().for_each(|event| session.slot.raise(event));
        updater.save_or_warn().await;
    }
}

impl Agent<'_> {
    pub(super) fn may_wait(&mut self, job: &DeviceJob) -> bool {
        let patience = ACTIVATION_PATIENCE + Duration::from_secs(job.activation_seconds.into());
        self.waiting_since.get_or_insert_with(Instant::now).elapsed() < patience
    }

    /// Every part of the round that is not over has been applied.
    pub(super) async fn activate(&mut self, job: &DeviceJob) -> Result<Next, Stumble> {
        self.change(|job| job.phase = Phase::Activating);
        self.updater.save_or_warn().await;
        let self_contained = open_parts(job).any(|(_, part)| part.self_contained);
        let positions: Vec<_> = open_parts(job).map(|(position, _)| position).collect();
        let each =
            |change: fn(&mut Part)| positions.iter().for_each(|position| self.change_part(*position, change));
        let refusal = match self.call(ActivateFirmware { self_contained: self_contained.into() }).await {
            Ok(Activating { estimated_seconds }) => {
                self.change(|job| job.activation_seconds = estimated_seconds);
                (self.has_activated, self.waiting_since) = (true, None);
                return Ok(Next::Step);
            }
            Err(CallError::Refused { code, .. }) if code.0 >= 0x80 => UpdateError(code.0),
            Err(error) => return Err(error.into()),
        };
        let has_gaps = job.parts.iter().any(|part| Some(part.round) == round(job) && part.stage.is_over());
        match refusal {
            UpdateError::SELF_ACTIVATION_REFUSED if self_contained => {
                each(|part| part.self_contained = false)
            }
            UpdateError::ACTIVATION_NOT_REQUIRED => {
                each(|part| part.activation = vec![Activation::Automatic]);
                self.has_activated = true;
                // It may have left update mode by itself.
                let _ = cancel(self.session).await;
            }
            // It wants all that was announced, so the sound images are sent again, as a set of their own.
            UpdateError::INCOMPLETE_UPDATE if has_gaps && job.rounds_opened < 3 && self.staged.is_ok() => {
                each(|part| (part.stage, part.sent) = (Stage::Waiting, 0));
                self.change(|job| job.phase = Phase::Opening);
            }
            // Our request was sent twice, and it has taken the first.
            UpdateError::NOT_IN_UPDATE_MODE | UpdateError::INVALID_STATE => return Err(refusal.into()),
            _ => {
                return Ok(self
                    .give_up(&format!("the device refuses to activate: {refusal}"), Remedy::Inspect)
                    .await);
            }
        }
        Ok(Next::Step)
    }

    /// The device is out of update mode, and the round is not closed.
    pub(super) async fn compare_versions(
        &mut self,
        job: &DeviceJob,
        status: &Status,
    ) -> Result<Next, Stumble> {
        let Session { slot, endpoint, identity, .. } = self.session;
        self.session.doubting(firmware::read(slot, endpoint, identity).await)?;
        let interrupted = format!("the device left update mode: {}", status.reason_code);
        if job.phase != Phase::Activating {
            return Ok(self.give_up(&interrupted, Remedy::Retry).await);
        }
        let was_told = self.has_activated || status.reason_code == IdleReason::ACTIVATED;
        let places: Vec<_> =
            open_parts(job).map(|(at, part)| (at, part, whereabouts(self.session, part))).collect();
        let immediate = || places.iter().filter(|(_, part, _)| activates_by_itself(part));
        if was_told && immediate().any(|(.., place)| *place != Whereabouts::Active) && self.may_wait(job) {
            return Ok(Next::Wait);
        }
        let is_attested = !self.has_activated && running(self.session) == self.discovered_with;
        if !is_attested && immediate().any(|(.., place)| *place == Whereabouts::Active) {
            return Ok(Next::Rediscover);
        }
        let attestation = slot.module().attestation.clone();
        for (position, part, place) in places {
            let (firmware, version, is_immediate) =
                (part.firmware.clone(), part.version.clone(), activates_by_itself(part));
            self.change_part(position, |part| match place {
                Whereabouts::Active if attestation.status == AttestationStatus::Failed => {
                    let why = attestation.cause.as_deref().unwrap_or("no cause is given");
                    part.fail(format!("the new version runs, and fails attestation: {why}"), Remedy::Inspect);
                }
                Whereabouts::Active => {
                    part.stage = Stage::Active;
                    slot.raise(EventKind::FirmwareActivated { firmware, version });
                }
                Whereabouts::Pending if is_immediate => {
                    part.fail("the new version is still pending", Remedy::Inspect)
                }
                Whereabouts::Pending => part.stage = Stage::Staged { reported: true },
                // A device need not list what is pending.
                Whereabouts::Nowhere(_) if was_told && !is_immediate => {
                    part.stage = Stage::Staged { reported: false }
                }
                Whereabouts::Nowhere(running) => {
                    part.fail(format!("{interrupted}, and runs {running}"), Remedy::Retry)
                }
            });
        }
        self.close_if_over(round(job).unwrap_or_default()).await;
        Ok(Next::Step)
    }
}
