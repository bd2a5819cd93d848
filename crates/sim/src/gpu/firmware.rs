//! All that a GPU forgets when it restarts.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use sideband_responder::pldm::{FirmwareDevice, Habits, Terminus};
use sideband_responder::{Call, Control};
use sideband_wire::command::{CompletionCode, Protocol};
use sideband_wire::mctp::{Eid, Message, MessageType};
use sideband_wire::pldm::event::Event;
use sideband_wire::pldm::firmware::State;
use sideband_wire::pldm::fru::{GetTable, TablePart};
use sideband_wire::pldm::repository::{GetPdr, PdrPart};
use sideband_wire::pldm::{PldmType, TransferFlag};
use sideband_wire::vdm::{NVIDIA, VendorId};
use sideband_wire::{Rest, Wire};

use super::design::{self, SensorDesign};
use super::identity::Identity;
use super::load::Load;
use super::twin::Replay;
use super::vendor::Vendor;
use super::{Product, logs, monitoring};
use crate::flash::Chip;
use crate::pki::Pki;
use crate::port::Port;
use crate::root_of_trust::{Fault as TrustFault, RootOfTrust};
use crate::scenario::{Devices, VendorBinding};
use crate::{Fault, Random, SimError};

const FIRST_FIXED_EID: u8 = 200;

pub(super) struct Firmware {
    pub(super) port: Port,
    product: Product,
    root_of_trust: RootOfTrust,
    terminus: Terminus,
    sensors: Vec<SensorDesign>,
    vendor: Option<Vendor>,
    update_agent: Eid,
    is_activating: bool,
    twin: Option<Replay>,
}

fn trust_fault(fault: &Fault) -> Option<TrustFault> {
    Some(match fault {
        Fault::BadSignature => TrustFault::BadSignature,
        Fault::ReplayedSignature => TrustFault::ReplayedSignature,
        Fault::ChangedMeasurement => TrustFault::ChangedMeasurement,
        Fault::ExpiredCertificate => TrustFault::ExpiredCertificate,
        Fault::UntrustedCertificate => TrustFault::UntrustedCertificate,
        Fault::UnknownVendor => TrustFault::UnknownVendor,
        Fault::NotReady => TrustFault::NotReady,
        _ => return None,
    })
}

impl Firmware {
    pub(super) fn boot(
        product: Product,
        position: usize,
        settings: &Devices,
        faults: &BTreeSet<Fault>,
        pki: &Pki,
        chip: Chip,
    ) -> Result<Self, SimError> {
        let identity = Identity::new(product, position, |fault| faults.contains(&fault));
        let uuid = if faults.contains(&Fault::ZeroUuid) { [0; 16] } else { identity.uuid() };
        let binding = match settings.vendor_binding {
            VendorBinding::Pci => Some(NVIDIA.vendor),
            VendorBinding::Iana => Some(VendorId::OCP),
            VendorBinding::None => None,
        };
        let retries_events = settings.acknowledge_vendor_events && !faults.contains(&Fault::NoEventRetry);
        let vendor = binding.map(|binding| Vendor::new(product, binding, retries_events));
        let eid_is_fixed = faults.contains(&Fault::FixedEid);
        let eid = match () {
            () if faults.contains(&Fault::EidClash) => Eid(8),
            () if eid_is_fixed => Eid(FIRST_FIXED_EID + (position % 50) as u8),
            () => Eid::NULL,
        };
        let standard = [MessageType::CONTROL, MessageType::PLDM, MessageType::SPDM];
        let control = Control {
            eid,
            eid_is_fixed,
            uuid,
            message_types: standard.into_iter().chain(binding.map(VendorId::message_type)).collect(),
            vendors: vendor.as_ref().map(Vendor::vendors).unwrap_or_default(),
            ..Control::default()
        };
        let sensors = product.sensors(settings.thermal_sensors, faults.contains(&Fault::ExtraSensor));
        let version = chip.version();
        // A GPU cannot keep its calibration while its flash is erased.
        let metadata = if product == Product::Gpu { identity.uuid().repeat(6) } else { Vec::new() };
        let mut firmware = Self {
            port: Port::new(control, settings.discovery_notify),
            root_of_trust: RootOfTrust::new(
                pki,
                &identity.serial,
                &version,
                faults.iter().find_map(trust_fault),
            )?,
            terminus: Terminus {
                tid: 0,
                platform: settings
                    .pldm_monitoring
                    .then(|| monitoring::platform(product, uuid, settings, &sensors, faults)),
                fru: Some(identity.pldm_fru()),
                firmware: Some(FirmwareDevice::new(Box::new(chip), Habits { metadata, ..Habits::default() })),
                files: Some(logs::at_boot(product.model(), &identity.serial, &version, sensors.len())),
            },
            product,
            sensors,
            vendor,
            update_agent: Eid::NULL,
            is_activating: false,
            twin: None,
        };
        if let Some(twin) = settings.twins.get(&position) {
            firmware.twin =
                Some(Replay::install(twin.clone(), &mut firmware.port.control, &mut firmware.terminus));
            firmware.vendor = None;
        }
        Ok(firmware)
    }

    pub(super) fn serve(
        &mut self,
        message: &Message,
        faults: &BTreeSet<Fault>,
        load: &Load,
        random: &mut Random,
    ) -> Option<Vec<u8>> {
        if let Some((&message_type, request)) = message.bytes.split_first()
            && message_type == MessageType::SPDM.0
        {
            return message
                .tag
                .owner
                .then(|| [vec![message_type], self.root_of_trust.handle(request)].concat());
        }
        let call = Call::read(&message.bytes)?;
        if let Some(response) = self.twin.as_mut().and_then(|twin| twin.serve(&call, &mut self.terminus)) {
            return Some(response);
        }
        match call.header.protocol {
            Protocol::Control => self.port.serve_control(&call, message.source),
            Protocol::Pldm(_) if call.is_request() => {
                let (was_idle, response) = (self.update_state() == State::IDLE, self.terminus.serve(&call));
                if was_idle {
                    self.update_agent = message.source;
                }
                self.is_activating |= self.update_state() == State::ACTIVATE;
                Some(if faults.contains(&Fault::EndlessTransfer) {
                    never_end(&call, response)
                } else {
                    response
                })
            }
            Protocol::Vendor { .. } if call.is_request() => {
                self.vendor.as_mut()?.serve(&call, faults.contains(&Fault::LinkDown), load, random)
            }
            Protocol::Pldm(PldmType::FIRMWARE) => {
                self.terminus.firmware.as_mut()?.take_answer(&call);
                None
            }
            Protocol::Pldm(_) => {
                self.terminus.platform.as_mut()?.events.outbox.take_answer(&call.header);
                None
            }
            Protocol::Vendor { .. } => {
                self.vendor.as_mut()?.outbox.take_answer(&call.header);
                None
            }
        }
    }

    pub(super) fn update_state(&self) -> State {
        self.terminus.firmware.as_ref().map_or(State::IDLE, FirmwareDevice::state)
    }

    pub(super) fn advance(&mut self, now: Duration, faults: &BTreeSet<Fault>) {
        if let Some(device) = &mut self.terminus.firmware {
            device.habits.overreaches = faults.contains(&Fault::OverreachingUpdate);
            device.habits.wants_whole_set = faults.contains(&Fault::WholeSetOnly);
            device.advance(now);
        }
    }

    pub(super) fn update_request(&mut self, faults: &BTreeSet<Fault>) -> Option<Message> {
        let device = self.terminus.firmware.as_mut().filter(|_| !faults.contains(&Fault::StalledUpdate))?;
        Some(self.port.start(self.update_agent, device.due()?))
    }

    pub(super) fn cap(&self) -> Option<f64> {
        monitoring::cap(self.terminus.platform.as_ref()?)
    }

    /// Measures, and takes up new settings. Breaks if it has been told to restart.
    pub(super) fn work(
        &mut self,
        faults: &BTreeSet<Fault>,
        load: &Load,
        random: &mut Random,
    ) -> ControlFlow<()> {
        if self.is_activating && self.update_state() == State::IDLE {
            return ControlFlow::Break(());
        }
        let Some(platform) = &mut self.terminus.platform else { return ControlFlow::Continue(()) };
        if let Some(twin) = &self.twin {
            return twin.work(platform);
        }
        monitoring::measure(self.product, platform, self.terminus.tid, &self.sensors, faults, load, random);
        if !faults.contains(&Fault::StuckCap) {
            platform.effecters.settle_values();
        }
        if faults.contains(&Fault::IgnoresReset) {
            platform.effecters.take_request(design::RESET_TO_DEFAULTS);
            platform.effecters.take_request(design::RESET);
        }
        if platform.effecters.take_request(design::RESET_TO_DEFAULTS).is_some() {
            platform.effecters.restore_defaults();
        }
        platform
            .effecters
            .take_request(design::RESET)
            .map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    }

    pub(super) fn unasked(&mut self, now: Duration, faults: &BTreeSet<Fault>) -> Vec<Message> {
        let events = self.terminus.platform.as_mut().map(|platform| &mut platform.events);
        let pldm = events.and_then(|events| Some((events.receiver, events.outbox.due(now)?)));
        let vendor =
            self.vendor.as_mut().and_then(|vendor| Some((vendor.receiver?, vendor.outbox.due(now)?)));
        let notice = self.port.notice(now);
        notice
            .into_iter()
            .chain(self.update_request(faults))
            .chain([pldm, vendor].into_iter().flatten().map(|(to, bytes)| self.port.start(to, bytes)))
            .collect()
    }

    pub(super) fn redescribe(&mut self, settings: &Devices, faults: &BTreeSet<Fault>) {
        self.sensors = self.product.sensors(settings.thermal_sensors, faults.contains(&Fault::ExtraSensor));
        if let (Some(platform), None) = (&mut self.terminus.platform, &self.twin) {
            let new = monitoring::platform(self.product, platform.uuid, settings, &self.sensors, faults);
            monitoring::redescribe(platform, self.terminus.tid, new);
        }
    }

    pub(super) fn report_gpu_error(&mut self, now: Duration) {
        self.terminus.files.iter_mut().for_each(logs::crash);
        if let Some(vendor) = &mut self.vendor {
            vendor.report_error(now);
        }
    }

    /// Only the record's signature is real.
    pub(super) fn report_cper(&mut self) {
        if let Some(platform) = &mut self.terminus.platform {
            let data = [b"CPER".as_slice(), &[0; 508]].concat();
            platform.events.raise(self.terminus.tid, Event::Cper { format_version: 1, format_type: 0, data });
        }
    }
}

/// The last record points back to the first, and the FRU table always has a next part.
fn never_end(call: &Call<'_>, response: Vec<u8>) -> Vec<u8> {
    let success = CompletionCode::SUCCESS;
    if call.header.is::<GetTable>() {
        let part = TablePart {
            next_data_transfer_handle: 1,
            transfer_flag: TransferFlag::MIDDLE,
            data: Rest(vec![0; 8]),
        };
        return call.header.respond(success, &part);
    }
    let body = Call::read(&response).and_then(|response| response.body.strip_prefix(&[success.0]));
    match body.filter(|_| call.header.is::<GetPdr>()).map(PdrPart::decode) {
        Some(Ok(part)) => call
            .header
            .respond(success, &PdrPart { next_record_handle: part.next_record_handle.max(1), ..part }),
        _ => response,
    }
}
