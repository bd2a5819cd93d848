//! PLDM-10's update: an agent that follows DSP0267's flow once, and judges each step of the device's.

use std::time::Duration;

use sideband_bus::link::Incoming;
use sideband_wire::package::{Component, Record};
use sideband_wire::pldm::firmware::{Descriptor, FirmwareParameters, VersionString};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::effecters::Settings;
use super::firmware::{CANCEL_COMPONENT, FIRMWARE, IDLE, PASS_TABLE, REQUEST_UPDATE, parameters, state};
use super::{FIRST_PART, NEXT_PART};
use crate::device::reply::{UNSUPPORTED, u16_at, u32_at};
use crate::device::subject::Device;
use crate::device::{RULE_TIME, UpdateFile, restarts};
use crate::{Check, Exchange, Findings, Verdict};

const GET_PACKAGE_DATA: u8 = 0x11;
const GET_DEVICE_METADATA: [u8; 2] = [FIRMWARE, 0x12];
const UPDATE_COMPONENT: [u8; 2] = [FIRMWARE, 0x14];
const REQUEST_DATA: u8 = 0x15;
const TRANSFER_COMPLETE: u8 = 0x16;
const VERIFY_COMPLETE: u8 = 0x17;
const APPLY_COMPLETE: u8 = 0x18;
const GET_METADATA: u8 = 0x19;
const ACTIVATE: [u8; 2] = [FIRMWARE, 0x1a];
const CANCEL: [u8; 2] = [FIRMWARE, 0x1d];

const LEARN: u8 = 1;
const READY: u8 = 2;
const ALREADY_UPDATING: u8 = 0x81;
const OUT_OF_RANGE: u8 = 0x82;
const INVALID_STATE: u8 = 0x84;
const SELF_CONTAINED: u16 = 1 << 1;
/// In a device's capabilities: a cancelled update leaves a component without firmware.
const NO_RECOVERY: u32 = 1;

const TRANSFER_SIZE: u32 = 1024;
/// How far past an image's end a device may ask.
const PADDING: u64 = 32;
const PART_SIZE: usize = 256;
/// UA_T2 and UA_T6, at their longest.
const DATA_WAIT: Duration = Duration::from_secs(90);
const WORK_WAIT: Duration = Duration::from_secs(600);
/// A transfer slower than this many bytes a second has stalled.
const LEAST_RATE: u32 = 500;
const PACKAGE_DATA_WAIT: Duration = Duration::from_secs(10);
const ACTIVATION_MARGIN: Duration = Duration::from_secs(10);

/// What one package has for this device.
struct Plan<'a> {
    record: &'a Record,
    parts: Vec<Part<'a>>,
}

struct Part<'a> {
    component: &'a Component,
    image: &'a [u8],
    /// Its classification, identifier, index and stamp, as they are sent.
    id: Vec<u8>,
    self_contained: bool,
}

impl<'a> Plan<'a> {
    fn new(file: &'a UpdateFile, descriptors: &[Descriptor], device: &FirmwareParameters) -> Option<Self> {
        let record = file.header.devices.iter().find(|record| record.matches(descriptors))?;
        let parts = record.components.iter().filter_map(|position| {
            let component = file.header.components.get(*position)?;
            let wanted = (component.classification, component.identifier);
            let (own, banks) =
                device.components.iter().find(|(id, _)| (id.classification, id.identifier) == wanted)?;
            let id = [
                &own.classification.to_le_bytes()[..],
                &own.identifier.to_le_bytes(),
                &[own.classification_index],
                &component.comparison_stamp.to_le_bytes(),
            ];
            let image = file.bytes.get(component.offset as usize..)?.get(..component.size as usize)?;
            Some(Part {
                component,
                image,
                id: id.concat(),
                self_contained: banks.activation_methods & SELF_CONTAINED != 0,
            })
        });
        Some(Self { record, parts: parts.collect() }).filter(|plan| !plan.parts.is_empty())
    }

    /// Whether the device runs each of its components.
    fn runs_on(&self, device: &FirmwareParameters) -> bool {
        self.parts.iter().all(|Part { component, .. }| {
            (device.components.iter()).any(|(id, banks)| {
                id.identifier == component.identifier
                    && banks.active.version.text() == component.version.text()
            })
        })
    }
}

fn string(version: &VersionString) -> Vec<u8> {
    [&[version.kind.0, version.bytes.len() as u8][..], &version.bytes].concat()
}

pub(super) async fn rehearse(
    device: &Device<'_>,
    descriptors: &[Descriptor],
    before: &FirmwareParameters,
    findings: &mut Findings,
) {
    let Some(update) = &device.options.update else {
        return findings.add(Check::skipped("An update", "needs a package: give --update"));
    };
    let Some(plan) = Plan::new(update, descriptors, before) else {
        return findings.skip("the package of --update has nothing for this device");
    };
    let Some(restore) = &device.options.restore else {
        let capabilities = before.components.iter().map(|(_, banks)| banks.capabilities);
        if capabilities.chain([before.capabilities]).any(|capabilities| capabilities & NO_RECOVERY != 0) {
            return findings.skip("it says that it cannot fall back from a cancelled update: give --restore");
        }
        findings.add(Check::skipped("Activation", "needs a way back: give --restore"));
        Agent::new(device, &plan).transfer_or_cancel(findings, false).await;
        return findings.add(
            check_running(device, "After the cancelled update", |now| now.active == before.active).await,
        );
    };
    let Some(way_back) = Plan::new(restore, descriptors, before).filter(|way_back| way_back.runs_on(before))
    else {
        return findings.skip("the package of --restore does not hold the firmware that this device runs");
    };
    let is_restored = |part: &Part<'_>| {
        way_back.parts.iter().any(|back| back.component.identifier == part.component.identifier)
    };
    if !plan.parts.iter().all(|part| part.self_contained && is_restored(part)) {
        return findings
            .skip("a component cannot activate itself, or --restore lacks it: run without --restore");
    }
    let settings = Settings::read(device).await;
    if Agent::new(device, &plan).transfer_or_cancel(findings, true).await {
        findings.add(check_running(device, "After activation", |now| plan.runs_on(now)).await);
        Agent::new(device, &way_back).transfer_or_cancel(findings, true).await;
    }
    findings.add(check_running(device, "The first firmware, at the end", |now| way_back.runs_on(now)).await);
    findings.checks.extend(settings.restore(device).await);
}

async fn check_running(
    device: &Device<'_>,
    name: &str,
    is_right: impl Fn(&FirmwareParameters) -> bool,
) -> Check {
    device.line.allow(RULE_TIME);
    match parameters(&device.line).await {
        Ok((reply, now)) => {
            let got = format!("version {:?}", now.active.text().unwrap_or_default());
            Check::new(name, is_right(&now), "the firmware that should be active", got).with([reply.exchange])
        }
        Err(check) => check,
    }
}

struct Agent<'a> {
    device: &'a Device<'a>,
    plan: &'a Plan<'a>,
    inbox: mpsc::Receiver<Incoming>,
    /// The device's own, kept for it while its flash is erased.
    metadata: Vec<u8>,
}

impl<'a> Agent<'a> {
    fn new(device: &'a Device<'a>, plan: &'a Plan<'a>) -> Self {
        Self { device, plan, inbox: device.endpoint().inbox(), metadata: Vec::new() }
    }

    /// Says whether it told the device to activate. Otherwise the device is left idle.
    async fn transfer_or_cancel(mut self, findings: &mut Findings, activates: bool) -> bool {
        let mut outcome = self.transfer(findings).await;
        if activates && outcome.is_ok() {
            outcome = self.activate(findings).await;
            if outcome.is_ok() {
                return true;
            }
        }
        if let Err(check) = outcome {
            if check.verdict(crate::Profile::Draft) == Verdict::Skipped {
                findings.skip(check.got.clone());
            }
            findings.add(check);
        }
        let line = &self.device.line;
        line.allow(RULE_TIME);
        if state(line, "GetStatus").await.1 != Some(IDLE) {
            let reply = line.pldm("CancelUpdate", CANCEL, &[]).await;
            let intact = matches!(reply.body(), Some([0, bitmap @ ..]) if bitmap.len() == 8);
            findings.add(reply.check(intact, "success, with no component left unusable"));
            findings.add(self.expect_state("CancelUpdate", IDLE).await.unwrap_or_else(|check| check));
        }
        false
    }

    async fn expect_state(&self, after: &str, wanted: u8) -> Result<Check, Check> {
        let (reply, state) = state(&self.device.line, &format!("GetStatus after {after}")).await;
        let got = state.map_or_else(|| reply.got(), |state| format!("state {state}"));
        let check = reply.says(state == Some(wanted), format!("state {wanted}"), got);
        if state == Some(wanted) { Ok(check) } else { Err(check) }
    }

    async fn transfer(&mut self, findings: &mut Findings) -> Result<(), Check> {
        let (line, Plan { record, parts }) = (&self.device.line, self.plan);
        line.allow(RULE_TIME);
        let (count, package_data) = (parts.len() as u16, record.package_data.len() as u16);
        let request = [
            &TRANSFER_SIZE.to_le_bytes()[..],
            &count.to_le_bytes(),
            &[1],
            &package_data.to_le_bytes(),
            &string(&record.version),
        ]
        .concat();
        let reply = line.pldm("RequestUpdate", REQUEST_UPDATE, &request).await;
        let Some(&[low, high, wants_package_data, ..]) = reply.body() else {
            return Err(reply.check(false, "success, with the length of its metadata"));
        };
        if wants_package_data != 0 {
            self.serve_package_data().await?;
        }
        findings.add(self.expect_state("RequestUpdate", LEARN).await?);
        findings.add(
            line.pldm("A second RequestUpdate", REQUEST_UPDATE, &request)
                .await
                .is_refused(&[ALREADY_UPDATING]),
        );
        findings.add(
            line.pldm("CancelUpdateComponent with none begun", CANCEL_COMPONENT, &[])
                .await
                .is_refused(&[INVALID_STATE]),
        );
        self.fetch_metadata(u16::from_le_bytes([low, high]).into()).await?;
        for (position, part) in parts.iter().enumerate() {
            let entry = [
                &[flag(position == 0, position + 1 == parts.len())][..],
                &part.id,
                &string(&part.component.version),
            ];
            let reply = line.pldm("PassComponentTable", PASS_TABLE, &entry.concat()).await;
            reply.body().filter(|body| body.len() == 2).ok_or_else(|| reply.has_size(2))?;
        }
        findings.add(self.expect_state("the component table", READY).await?);
        for part in parts {
            let (name, started) = (format!("component {:#x}", part.component.identifier), Instant::now());
            self.update_component(&name, part).await?;
            findings.add(self.expect_state(&name, READY).await?);
            findings.measure(format!("Update of {name}"), started.elapsed().as_secs_f64(), "s", None);
        }
        Ok(())
    }

    async fn fetch_metadata(&mut self, length: usize) -> Result<(), Check> {
        let mut request = [0, 0, 0, 0, FIRST_PART];
        while self.metadata.len() < length {
            let reply = self.device.line.pldm("GetDeviceMetaData", GET_DEVICE_METADATA, &request).await;
            let Some(&[a, b, c, d, _, ref part @ ..]) = reply.body().filter(|body| body.len() > 5) else {
                return Err(reply.check(false, format!("{length} bytes of metadata")));
            };
            self.metadata.extend_from_slice(part);
            request = [a, b, c, d, NEXT_PART];
        }
        Ok(())
    }

    async fn serve_package_data(&mut self) -> Result<(), Check> {
        let deadline = Instant::now() + PACKAGE_DATA_WAIT + DATA_WAIT;
        loop {
            let (incoming, command, body) =
                self.next_request("GetPackageData", PACKAGE_DATA_WAIT, deadline).await?;
            if self.serve_other(&incoming, command, &body) && command == GET_PACKAGE_DATA {
                return Ok(());
            }
        }
    }

    async fn update_component(&mut self, name: &str, part: &Part<'_>) -> Result<(), Check> {
        let (line, size) = (&self.device.line, part.component.size);
        line.allow(RULE_TIME);
        // Forced, since the way back is a downgrade.
        let request =
            [&part.id[..], &size.to_le_bytes(), &1u32.to_le_bytes(), &string(&part.component.version)]
                .concat();
        let reply = line.pldm(&format!("UpdateComponent for {name}"), UPDATE_COMPONENT, &request).await;
        let delay = match reply.body() {
            Some(&[0, _, _, _, _, _, low, high]) => {
                Duration::from_secs(u16::from_le_bytes([low, high]).into()).min(WORK_WAIT)
            }
            Some(&[_, code, _, _, _, _, _, _]) => {
                return Err(Check::skipped(
                    &reply.exchange.what,
                    format!("it declines {name}, with the code {code:#04x}"),
                ));
            }
            _ => return Err(reply.has_size(8)),
        };
        let mut deadline =
            Instant::now() + delay + DATA_WAIT + Duration::from_secs((size / LEAST_RATE).into());
        let steps = [
            (TRANSFER_COMPLETE, "TransferComplete", delay + DATA_WAIT, 0),
            (VERIFY_COMPLETE, "VerifyComplete", WORK_WAIT, 0),
            // 1 is a success too, with other activation methods.
            (APPLY_COMPLETE, "ApplyComplete", WORK_WAIT, 1),
        ];
        for (awaited, step, wait, last_success) in steps {
            let step = format!("{step} for {name}");
            loop {
                let (incoming, command, body) = self.next_request(&step, wait, deadline).await?;
                let wrong = |expected: &str, got: String| {
                    Check::new(&step, false, expected, got).with([shown(&incoming)])
                };
                if command == REQUEST_DATA {
                    let chunk = chunk(part.image, &body);
                    self.respond(
                        &incoming,
                        if chunk.is_ok() { 0 } else { OUT_OF_RANGE },
                        chunk.as_deref().unwrap_or_default(),
                    );
                    chunk.map_err(|got| wrong("requests within the image and the transfer size", got))?;
                } else if command == awaited {
                    self.respond(&incoming, 0, &[]);
                    match body.first() {
                        Some(result) if *result <= last_success => break,
                        result => {
                            return Err(wrong(
                                "the result 0",
                                format!("the result {:#04x}", result.unwrap_or(&0xff)),
                            ));
                        }
                    }
                } else if (TRANSFER_COMPLETE..awaited).contains(&command) {
                    // It missed the answer, and says so again.
                    self.respond(&incoming, 0, &[]);
                } else if (awaited..=APPLY_COMPLETE).contains(&command) {
                    return Err(wrong("the steps in their order", format!("command {command:#04x}")));
                } else {
                    self.serve_other(&incoming, command, &body);
                }
            }
            deadline = Instant::now() + WORK_WAIT;
        }
        line.allow(RULE_TIME);
        Ok(())
    }

    /// Its next request of type 5, with the command and what follows it.
    async fn next_request(
        &mut self,
        awaited: &str,
        wait: Duration,
        deadline: Instant,
    ) -> Result<(Incoming, u8, Vec<u8>), Check> {
        let (started, deadline) = (Instant::now(), deadline.min(Instant::now() + wait));
        while Instant::now() < deadline {
            // With a way back, the whole round trip is what puts the firmware back.
            if self.device.options.is_interrupted() && self.device.options.restore.is_none() {
                return Err(Check::skipped(awaited, "the run was interrupted"));
            }
            if let Ok(Some(incoming)) = timeout(Duration::from_secs(1), self.inbox.recv()).await
                && let [0x01, 0x80..=0x9f, FIRMWARE, command, body @ ..] = incoming.message.as_slice()
            {
                let (command, body) = (*command, body.to_vec());
                return Ok((incoming, command, body));
            }
        }
        Err(Check::new(
            awaited,
            false,
            "progress towards it",
            format!("none, after {} s more", started.elapsed().as_secs()),
        ))
    }

    fn respond(&self, to: &Incoming, code: u8, body: &[u8]) {
        if let &[message_type, flags, pldm_type, command, ..] = to.message.as_slice() {
            self.device
                .endpoint()
                .reply(to, &[&[message_type, flags & 0x1f, pldm_type, command, code][..], body].concat());
        }
    }

    /// Serves package data and metadata, whose handles are offsets. Says whether this was the last part.
    fn serve_other(&self, incoming: &Incoming, command: u8, body: &[u8]) -> bool {
        let whole = match command {
            GET_PACKAGE_DATA => &self.plan.record.package_data,
            GET_METADATA => &self.metadata,
            _ => {
                self.respond(incoming, UNSUPPORTED, &[]);
                return false;
            }
        };
        let offset = u32_at(body, 0).filter(|_| body.get(4) == Some(&NEXT_PART)).unwrap_or(0) as usize;
        let data: Vec<u8> = whole.iter().skip(offset).take(PART_SIZE).copied().collect();
        let end = offset + data.len();
        let last = end >= whole.len();
        let next = if last { 0 } else { end as u32 };
        self.respond(incoming, 0, &[&next.to_le_bytes()[..], &[flag(offset == 0, last)], &data].concat());
        last
    }

    async fn activate(&self, findings: &mut Findings) -> Result<(), Check> {
        let reply = self.device.line.pldm("ActivateFirmware", ACTIVATE, &[1]).await;
        let seconds = match reply.body().and_then(|body| u16_at(body, 0)) {
            Some(seconds) => seconds,
            // With an answer lost or cut short it may be activating all the same, and then needs the way back.
            None if reply.attempts > 1 || reply.body().is_some() => {
                findings.add(reply.has_size(2));
                0
            }
            None => return Err(reply.has_size(2)),
        };
        let estimate = Duration::from_secs(seconds.into()).min(WORK_WAIT);
        let started = Instant::now();
        if restarts::goes_down(self.device, estimate + ACTIVATION_MARGIN).await {
            sleep(estimate.saturating_sub(started.elapsed())).await;
            let back = restarts::find_again(&[self.device]).await.into_iter().flatten().next();
            findings.add(restarts::check_return("activation", back));
        }
        Ok(())
    }
}

fn flag(first: bool, last: bool) -> u8 {
    if first || last { u8::from(first) | u8::from(last) << 2 } else { 2 }
}

fn shown(incoming: &Incoming) -> Exchange {
    Exchange {
        what: "The device's request".into(),
        received: Some(incoming.message.clone()),
        ..Exchange::default()
    }
}

/// What RequestFirmwareData asks for, padded with zeros.
fn chunk(image: &[u8], request: &[u8]) -> Result<Vec<u8>, String> {
    let (offset, length) = u32_at(request, 0).zip(u32_at(request, 4)).ok_or("a request that is cut short")?;
    if !(1..=TRANSFER_SIZE).contains(&length)
        || u64::from(offset) + u64::from(length) > image.len() as u64 + PADDING
    {
        return Err(format!("one for {length} bytes from {offset}, of {}", image.len()));
    }
    let bytes = image.get(offset as usize..).unwrap_or_default().iter().copied();
    Ok(bytes.chain(std::iter::repeat(0)).take(length as usize).collect())
}
