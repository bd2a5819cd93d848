//! Answering requests. A read takes the inventory; a change goes on as a task, so that none holds up a read.

mod chassis;
mod dcmi;
mod fru;
mod identity;
mod names;
mod records;
mod repository;
mod scale;
mod sel;

use std::pin::Pin;
use std::time::{Duration, SystemTime};

use sideband_model::board::{BoardAction, BoardRefusal, SettingsChange};
use sideband_model::inventory::ModuleState;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::codec::message::{Code, Response};
use super::codec::request::{Change, DCMI, Part, Read};
use super::sessions::{Sessions, Ticket};
use crate::{Parts, lan};
use dcmi::Meter;
use repository::Repository;

const MAX_CHANGES: usize = 16;
/// A power action takes seconds, and IPMI's answer says only that it has begun.
const REFUSAL_TIME: Duration = Duration::from_millis(300);
/// For the answer to leave.
const RESET_DELAY: Duration = Duration::from_secs(1);
/// Of the formats of SDRs and the SEL.
const VERSION: u8 = 0x51;
const CAN_RESERVE: u8 = 0x02;
const LAST_RECORD: u16 = 0xffff;
const UNKNOWN_TIME: u32 = u32::MAX;

type Answer = Result<Vec<u8>, Code>;
/// The error has the cause, for the audit log.
type Work = Pin<Box<dyn Future<Output = Result<Vec<u8>, (Code, String)>> + Send>>;

pub(super) struct Controller {
    parts: Parts,
    guid: [u8; 16],
    repository: Repository,
    sel_reservation: Reservation,
    meter: Meter,
    identify_until: Option<Instant>,
    changes: JoinSet<()>,
    responder: mpsc::UnboundedSender<(Ticket, Response)>,
    responses: mpsc::UnboundedReceiver<(Ticket, Response)>,
}

/// Clients share one until the records change, so that two can read at once.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Reservation(u16);

impl Reservation {
    const FIRST: Self = Self(1);

    fn cancel(&mut self) {
        self.0 = self.0.wrapping_add(1).max(1);
    }

    /// The ID of the `next` record, then the part that was asked for.
    fn cut(self, part: Part, record: &[u8], next: u16) -> Answer {
        if part.offset != 0 && part.reservation != self.0 {
            return Err(Code::RESERVATION_LOST);
        }
        let rest = record.get(usize::from(part.offset)..).ok_or(Code::OUT_OF_RANGE)?;
        Ok(next.to_le_bytes().into_iter().chain(rest.iter().copied().take(part.count.into())).collect())
    }
}

fn timestamp(time: Option<SystemTime>) -> u32 {
    let seconds = time.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
    seconds.and_then(|since| since.as_secs().try_into().ok()).unwrap_or(UNKNOWN_TIME)
}

/// The answer to Get SDR Repository Info and Get SEL Info. Neither has room for a client's records.
fn store_info(records: usize, added: u32, erased: u32) -> Vec<u8> {
    let count = (records as u16).to_le_bytes();
    [&[VERSION][..], &count, &[0, 0], &added.to_le_bytes(), &erased.to_le_bytes(), &[CAN_RESERVE]].concat()
}

impl Controller {
    pub(super) fn new(parts: Parts, guid: [u8; 16]) -> Self {
        let (responder, responses) = mpsc::unbounded_channel();
        Self {
            guid,
            repository: Repository::open(&parts),
            sel_reservation: Reservation::FIRST,
            meter: Meter::default(),
            identify_until: None,
            changes: JoinSet::new(),
            responder,
            responses,
            parts,
        }
    }

    /// Once a second.
    pub(super) async fn tick(&mut self) {
        self.meter.sample(&self.parts);
        if self.identify_until.take_if(|until| *until <= Instant::now()).is_some() {
            let work = self.order(BoardAction::Identify(false), Vec::new());
            self.changes.spawn(async move { drop(work.await) });
        }
        self.repository.refresh(&self.parts).await;
    }

    pub(super) fn read(&self, read: Read, sessions: &Sessions) -> Response {
        let (parts, repository) = (&self.parts, &self.repository);
        Response::from(match read {
            Read::DeviceId => Ok(identity::device_id(&parts.platform)),
            Read::SelfTest => Ok(identity::NO_SELF_TEST.into()),
            Read::Guid => Ok(self.guid.into()),
            Read::Channel => Ok(identity::channel(sessions.count())),
            Read::ChannelAccess => Ok(identity::CHANNEL_ACCESS.into()),
            Read::LanParameter(parameter) => identity::lan_parameter(&parts.inventory.board(), parameter),
            Read::UserAccess(id) => identity::user_access(parts.service.accounts(), id),
            Read::UserName(id) => identity::user_name(parts.service.accounts(), id),
            Read::ChassisStatus => chassis::status(parts, self.identify_until.is_some()),
            Read::RestorePolicies => chassis::host(parts).map(|_| chassis::ALL_POLICIES.into()),
            Read::BootOption(parameter) => chassis::boot_option(parts, parameter),
            Read::BootHandshake => chassis::host(parts).map(|_| Vec::new()),
            Read::SdrInfo => Ok(repository.info()),
            Read::ReserveSdr => Ok(repository.reservation.0.to_le_bytes().into()),
            Read::Sdr(part) => repository.read(part),
            Read::Reading(lun, number) => repository.sensor(lun, number).map(|it| it.reading(parts)),
            Read::Thresholds(lun, number) => repository.sensor(lun, number).and_then(|it| it.thresholds()),
            Read::FruSize(device) => fru::size(parts, device),
            Read::Fru { device, offset, count } => fru::read(parts, device, offset, count),
            Read::SelInfo => Ok(sel::info(parts.service.event_log())),
            Read::ReserveSel => Ok(self.sel_reservation.0.to_le_bytes().into()),
            Read::Sel(part) => sel::read(parts, repository, self.sel_reservation, part),
            Read::SelTime => Ok(timestamp(parts.inventory.clock().now()).to_le_bytes().into()),
            Read::SelErasure => Ok(sel::ERASED.into()),
            Read::DcmiCapabilities(parameter) => dcmi::capabilities(parameter),
            Read::Power => Ok(self.meter.reading(parts)),
            Read::PowerLimit => return self.meter.limit(parts),
            Read::ChassisId => Ok(parts.inventory.board().chassis_id.clone().unwrap_or_default().into()),
            Read::FanMode => chassis::fan_mode(parts),
            Read::Dropped => Ok(sessions.dropped.iter().flat_map(|count| count.to_le_bytes()).collect()),
        })
    }

    /// Unless it is refused at once, its response comes from [`Self::next_response`].
    pub(super) fn start(&mut self, ticket: &Ticket, change: Change) -> Result<(), Code> {
        while self.changes.try_join_next().is_some() {}
        if self.changes.len() >= MAX_CHANGES {
            return Err(Code::BUSY);
        }
        let (mut work, ticket) = (self.work(ticket, change.clone())?, ticket.clone());
        let (parts, responder) = (self.parts.clone(), self.responder.clone());
        self.changes.spawn(async move {
            let patience = if matches!(change, Change::Power(_)) { REFUSAL_TIME } else { Duration::MAX };
            let early = timeout(patience, &mut work).await.ok();
            let answer = early.clone().map_or(Ok(Vec::new()), |outcome| outcome.map_err(|(code, _)| code));
            // The controller holds the other end, and owns this task.
            let _ = responder.send((ticket.clone(), answer.into()));
            let outcome = match early {
                Some(outcome) => outcome,
                None => work.await,
            };
            let ending =
                outcome.err().map(|(_, cause)| format!(", which failed: {cause}")).unwrap_or_default();
            lan::audit(&parts, &ticket.user, ticket.peer.ip(), &format!("IPMI {change:?}{ending}")).await;
            if change == Change::ResetBmc {
                sleep(RESET_DELAY).await;
                parts.service.request_reset();
            }
        });
        Ok(())
    }

    pub(super) async fn next_response(&mut self) -> (Ticket, Response) {
        match self.responses.recv().await {
            Some(response) => response,
            None => std::future::pending().await,
        }
    }

    fn work(&mut self, ticket: &Ticket, change: Change) -> Result<Work, Code> {
        let (parts, unchanged) = (&self.parts, SettingsChange::default());
        let mut data = Vec::new();
        let action = match change {
            // A flash that is half written may not boot.
            Change::ResetBmc if parts.inventory.board().firmware.iter().any(|it| it.progress.is_some()) => {
                return Err(Code::NOT_IN_THIS_STATE);
            }
            Change::ResetBmc => return Ok(Box::pin(async { Ok(Vec::new()) })),
            Change::ClearSel { reservation } if reservation == self.sel_reservation.0 => {
                self.sel_reservation.cancel();
                return Ok(sel::clear(parts, ticket));
            }
            Change::ClearSel { .. } => return Err(Code::RESERVATION_LOST),
            Change::PowerLimit { watts } => return cap(parts, ticket, self.meter.set_limit(parts, watts)?),
            Change::LimitPower(is_on) => return cap(parts, ticket, self.meter.activate(parts, is_on)?),
            Change::Power(action) if chassis::host(parts)?.actions.contains(&action) => {
                BoardAction::Power(action)
            }
            Change::Power(_) => return Err(Code::INVALID_FIELD),
            Change::Identify(seconds) => {
                let until = |seconds: u8| Instant::now() + Duration::from_secs(seconds.into());
                self.identify_until = seconds.filter(|seconds| *seconds > 0).map(until);
                BoardAction::Identify(seconds != Some(0))
            }
            Change::Restore(policy) => {
                data = chassis::host(parts).map(|_| chassis::ALL_POLICIES.into())?;
                BoardAction::Set(SettingsChange { restore: Some(policy), ..unchanged })
            }
            Change::Boot(boot) => {
                chassis::host(parts)?;
                let (boot_target, boot_span) = (Some(boot.target), Some(boot.span));
                BoardAction::Set(SettingsChange { boot_target, boot_span, ..unchanged })
            }
            Change::FanFloor { percent } => {
                chassis::fan_mode(parts)?;
                BoardAction::Set(SettingsChange { fan_floor: Some(percent), ..unchanged })
            }
            Change::ChassisId(id) => BoardAction::ChassisId(id),
        };
        Ok(self.order(action, data))
    }

    fn order(&self, action: BoardAction, data: Vec<u8>) -> Work {
        let board = self.parts.board.clone();
        let code = |refusal: &BoardRefusal| match refusal {
            BoardRefusal::Unsupported | BoardRefusal::WrongImage(_) => Code::INVALID_FIELD,
            BoardRefusal::NotNow(_) => Code::NOT_IN_THIS_STATE,
            BoardRefusal::Failed(_) => Code::FAILED,
        };
        Box::pin(
            async move { board.run(action).await.map(|()| data).map_err(|it| (code(&it), it.to_string())) },
        )
    }
}

/// As in Redfish, no order is sent unless all the devices are ready. Then each is tried, whatever the others do.
fn cap(parts: &Parts, ticket: &Ticket, orders: dcmi::Orders) -> Result<Work, Code> {
    const PATIENCE: Duration = Duration::from_secs(5);
    let topology = parts.inventory.topology();
    let is_ready =
        |slot: &str| topology.modules.iter().any(|it| it.slot.name == slot && it.state == ModuleState::Ready);
    if !orders.iter().all(|(slot, _)| is_ready(slot)) {
        return Err(Code::NOT_IN_THIS_STATE);
    }
    let mut setting = JoinSet::new();
    for (slot, action) in orders {
        let (commands, user) = (parts.commands.clone(), ticket.user.clone());
        setting.spawn(async move {
            let outcome = commands.run(&slot, &user, action, false, PATIENCE).await;
            outcome.map_err(|refusal| (Code::NOT_IN_THIS_STATE, format!("{slot}: {refusal}")))
        });
    }
    Ok(Box::pin(
        async move { setting.join_all().await.into_iter().try_for_each(|it| it).map(|()| vec![DCMI]) },
    ))
}
