//! All that one endpoint will say of itself. Only commands that change nothing are sent.

mod asker;
mod entities;
mod firmware;
mod fru;
mod identity;
mod repository;
mod spdm;
mod tree;

use serde::Serialize;
use sideband_attest::Policy;
use sideband_wire::mctp::{Eid, MessageType};
use sideband_wire::pldm::PldmType;

use crate::twin::Twin;
use crate::{Found, Session};
use asker::Asker;

pub use tree::tree;

#[derive(Debug, Clone, PartialEq, Default, Serialize)]
pub struct Survey {
    pub eid: Option<u8>,
    pub address: Option<u8>,
    /// The EID of the bridge in front of it.
    pub behind: Option<u8>,
    pub bridge: bool,
    pub answers: bool,
    mctp: identity::Mctp,
    pldm: Option<identity::Pldm>,
    spdm: Option<spdm::Spdm>,
    fru: Vec<fru::Fru>,
    entities: Vec<entities::Entity>,
    firmware: Option<firmware::Firmware>,
    pub problems: Vec<String>,
}

impl Survey {
    /// Whether it is more than a bridge, and so worth a twin.
    pub fn is_device(&self) -> bool {
        self.answers && (!self.bridge || self.pldm.is_some())
    }
}

impl Session {
    /// `eeprom` is the device's FRU image, or empty. Ends in bounded time, whatever the device does.
    pub async fn survey(&self, found: &Found, policy: &Policy, eeprom: &[u8]) -> (Survey, Twin) {
        let mut asker = Asker::new(self.endpoint(found));
        asker.problems.extend(found.problem.clone());
        asker.twin.address = found.address;
        asker.twin.eeprom = eeprom.into();
        let mut survey = Survey {
            eid: Some(found.peer.eid).filter(|eid| eid.is_assignable()).map(|Eid(eid)| eid),
            address: found.address,
            behind: found.behind.map(|Eid(eid)| eid),
            bridge: found.is_bridge,
            answers: found.answers,
            fru: fru::of_eeprom(&mut asker).into_iter().collect(),
            ..Survey::default()
        };
        if found.answers {
            survey.mctp = identity::mctp(&mut asker).await;
        }
        if survey.mctp.speaks(MessageType::PLDM) {
            survey.pldm = identity::pldm(&mut asker).await;
        }
        let offers = |pldm_type| survey.pldm.as_ref().is_some_and(|pldm| pldm.offers(pldm_type));
        if offers(PldmType::FRU) {
            survey.fru.extend(fru::of_table(&mut asker).await);
        }
        if offers(PldmType::FIRMWARE) {
            survey.firmware = firmware::read(&mut asker).await;
        }
        if offers(PldmType::PLATFORM) {
            let records = repository::read(&mut asker).await;
            survey.entities = entities::read(&mut asker, &records).await;
        }
        if survey.mctp.speaks(MessageType::SPDM) {
            survey.spdm = spdm::read(&mut asker, policy).await;
        }
        (Survey { problems: asker.problems, ..survey }, asker.twin)
    }
}
