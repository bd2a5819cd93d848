//! The requests that a firmware device sends to its agent, and its timers.

use std::time::Duration;

use sideband_wire::command::{self, CompletionCode as Code, Header, INSTANCE_IDS};
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::firmware::*;
use sideband_wire::{Rest, Wire};

use super::FirmwareDevice;
use crate::Call;

/// Of package data or metadata, whose lengths have 16 bits.
const MAX_PULLED: usize = 1 << 16;

#[derive(Debug, Clone, Copy)]
pub(super) enum Request {
    /// With the handle of the next part.
    PackageData(Option<u32>),
    Metadata(Option<u32>),
    Data,
    Transferred(TransferResult),
    Verified(VerifyResult),
    /// The flash is written when this is due, and the result then takes its place.
    Apply,
    Applied(ApplyResult),
}

impl FirmwareDevice {
    /// Moves its clock on. `now` is the time since any fixed moment.
    pub fn advance(&mut self, now: Duration) {
        self.now = now;
        match self.state {
            State::IDLE => {}
            State::ACTIVATE if now >= self.update.active_from => self.go_idle(IdleReason::ACTIVATED),
            State::ACTIVATE => {}
            // The reasons for a time-out are in the order of the states.
            State(state) if now.saturating_sub(self.last_heard) > self.habits.give_up_after => {
                self.go_idle(IdleReason(state + 2));
            }
            _ => {}
        }
    }

    /// The request to send now, if any. One that is sent again has a new instance ID.
    pub fn due(&mut self) -> Option<Vec<u8>> {
        let (request, _) = self.update.request.filter(|(_, from)| self.now >= *from)?;
        self.update.request = Some((request, self.now + self.habits.ask_again_after));
        let part = |handle: Option<u32>| match handle {
            Some(handle) => (handle, TransferOperation::NEXT),
            None => (0, TransferOperation::FIRST),
        };
        match request {
            Request::PackageData(handle) => {
                let (data_transfer_handle, transfer_operation_flag) = part(handle);
                self.ask(&GetPackageData { data_transfer_handle, transfer_operation_flag })
            }
            Request::Metadata(handle) => {
                let (data_transfer_handle, transfer_operation_flag) = part(handle);
                self.ask(&GetMetadata { data_transfer_handle, transfer_operation_flag })
            }
            Request::Data => self.ask(&self.next_chunk()),
            Request::Transferred(result) => self.ask(&TransferComplete { result }),
            Request::Verified(result) => self.ask(&VerifyComplete { result }),
            Request::Apply => {
                let result = self.flash.apply();
                self.plan(Request::Applied(result), Duration::ZERO);
                self.due()
            }
            Request::Applied(result) => {
                self.ask(&ApplyComplete { result, activation_methods_modification: 0 })
            }
        }
    }

    /// Takes the agent's response. The device moves on only then.
    pub fn take_answer(&mut self, answer: &Call<'_>) {
        let asked = self.update.asked.take_if(|asked| answer.header.answers(asked));
        let (Some(_), Some((request, _))) = (asked, self.update.request) else { return };
        let Ok((code, Rest(body))) = <(Code, Rest)>::decode(answer.body) else { return };
        self.last_heard = self.now;
        if code == UpdateError::RETRY_DATA_REQUEST.into() {
            return;
        }
        self.update.request = None;
        let body = (code == Code::SUCCESS).then_some(body.as_slice());
        match request {
            Request::PackageData(handle) => {
                if let Some(next) = self.take_part(handle, body) {
                    self.plan(Request::PackageData(Some(next)), Duration::ZERO);
                }
            }
            Request::Metadata(handle) => match self.take_part(handle, body) {
                Some(next) => self.plan(Request::Metadata(Some(next)), Duration::ZERO),
                None if self.update.pulled == self.habits.metadata => {
                    self.plan(Request::Apply, self.habits.work_time)
                }
                None => self.plan(Request::Applied(ApplyResult::ERROR), Duration::ZERO),
            },
            Request::Data => self.take_data(body),
            Request::Transferred(TransferResult::SUCCESS) => {
                self.enter(State::VERIFY);
                let result = self.flash.verify();
                self.plan(Request::Verified(result), self.habits.work_time);
            }
            Request::Verified(VerifyResult::SUCCESS) => {
                self.enter(State::APPLY);
                match self.update.metadata_is_with_agent {
                    true => self.plan(Request::Metadata(None), Duration::ZERO),
                    false => self.plan(Request::Apply, self.habits.work_time),
                }
            }
            Request::Applied(ApplyResult::SUCCESS) => {
                self.update.applied.extend(self.update.component.take().map(|applied| applied.component));
                self.enter(State::READY);
            }
            // It stays where it is, until it is cancelled.
            Request::Transferred(TransferResult(result))
            | Request::Verified(VerifyResult(result))
            | Request::Applied(ApplyResult(result)) => self.update.failure = Some(result),
            Request::Apply => {}
        }
    }

    pub(super) fn ask_for_more(&mut self) {
        let next = if self.bytes_left() == 0 {
            Request::Transferred(TransferResult::SUCCESS)
        } else {
            Request::Data
        };
        self.plan(next, Duration::ZERO);
    }

    fn plan(&mut self, request: Request, after: Duration) {
        self.update.request = Some((request, self.now + after));
    }

    fn ask<R: command::Request>(&mut self, request: &R) -> Option<Vec<u8>> {
        self.instance = (self.instance + 1) % INSTANCE_IDS;
        Some(self.update.asked.insert(Header::request::<R>(self.instance)).with_body(request))
    }

    fn bytes_left(&self) -> u32 {
        let size = self.update.component.as_ref().map_or(0, |component| component.image_size);
        size.saturating_sub(self.update.received)
    }

    /// Never less than the baseline, which some agents insist on.
    fn next_chunk(&self) -> RequestFirmwareData {
        let length = self.bytes_left().min(self.update.transfer_size).max(BASELINE_TRANSFER);
        let beyond =
            if self.habits.overreaches { self.bytes_left().saturating_add(BASELINE_TRANSFER) } else { 0 };
        RequestFirmwareData { offset: self.update.received.saturating_add(beyond), length }
    }

    fn take_data(&mut self, data: Option<&[u8]>) {
        let data = data.filter(|data| data.len() == self.next_chunk().length as usize);
        let Some(data) = data else {
            return self.plan(Request::Transferred(TransferResult::ABORTED), Duration::ZERO);
        };
        let data = data.get(..self.bytes_left() as usize).unwrap_or(data);
        self.flash.write(data);
        self.update.received += data.len() as u32;
        self.ask_for_more();
    }

    /// Gives the handle of the next part, if there is one.
    fn take_part(&mut self, handle: Option<u32>, body: Option<&[u8]>) -> Option<u32> {
        if handle.is_none() {
            self.update.pulled.clear();
        }
        let part = DataPart::decode(body?).ok()?;
        self.update.pulled.extend(&part.data.0);
        let goes_on =
            !part.transfer_flag.is_last() && !part.data.0.is_empty() && self.update.pulled.len() < MAX_PULLED;
        goes_on.then_some(part.next_data_transfer_handle)
    }
}
