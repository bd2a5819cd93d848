//! One endpoint under test, and what several rules need to know of it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use sideband_bus::Endpoint;
use sideband_bus::link::Peer;
use sideband_probe::{Found, Session};
use sideband_wire::mctp::Eid;
use tokio::sync::OnceCell;

use super::line::{Line, PLDM};
use super::pldm::repository::Repository;
use super::reply::{Reply, has_bit};
use super::spdm::Attempt;
use super::vdm::Vendor;
use super::{FruSource, Options, RULE_TIME};
use crate::{Check, Findings};

pub(super) struct Device<'a> {
    pub(super) session: &'a Session,
    pub(super) options: &'a Options,
    pub(super) name: String,
    /// As it was first found. The line knows where it is now.
    pub(super) found: &'a Found,
    pub(super) others: &'a [Found],
    pub(super) line: Line,
    behind: Cell<Option<Eid>>,
    pub(super) fru: Option<&'a FruSource>,
    /// Its answer to Get Message Type Support.
    pub(super) message_types: Reply,
    pub(super) uuid: Reply,
    pub(super) image: OnceCell<Result<Vec<u8>, String>>,
    pub(super) attestation: OnceCell<Attempt>,
    pub(super) vendor: OnceCell<Vendor>,
    pldm_types: OnceCell<Reply>,
    repository: OnceCell<Repository>,
    /// By rule: what restarts showed, before the rules ran.
    observed: RefCell<BTreeMap<&'static str, Findings>>,
}

impl<'a> Device<'a> {
    pub(super) async fn meet(
        session: &'a Session,
        options: &'a Options,
        found: &'a Found,
        others: &'a [Found],
    ) -> Self {
        let line = Line::new(session.bus.clone(), session.link.clone(), found.peer);
        line.allow(RULE_TIME);
        Self {
            session,
            options,
            name: found.name(),
            found,
            others,
            behind: Cell::new(found.behind),
            fru: None,
            message_types: line.control("Get Message Type Support", 0x05, &[]).await,
            uuid: line.control("Get Endpoint UUID", 0x03, &[]).await,
            line,
            image: OnceCell::new(),
            attestation: OnceCell::new(),
            vendor: OnceCell::new(),
            pldm_types: OnceCell::new(),
            repository: OnceCell::new(),
            observed: RefCell::default(),
        }
    }

    /// For what it sends unasked.
    pub(super) fn endpoint(&self) -> Endpoint {
        self.session.bus.endpoint(self.line.peer())
    }

    /// Whether its EID is this checker's to give.
    pub(super) fn is_ours(&self) -> bool {
        self.session.options.eid.is_empty() && self.found.behind.is_none()
    }

    pub(super) fn bridge(&self) -> Option<Peer> {
        self.behind.get().map(|eid| Peer { eid, ..self.found.peer })
    }

    /// After a restart, it and its bridge may have other EIDs.
    pub(super) fn found_again(&self, found: &Found) {
        self.line.move_to(found.peer);
        self.behind.set(found.behind);
    }

    pub(super) fn is_only_a_bridge(&self) -> bool {
        self.found.is_bridge && self.message_types.body().is_some() && !self.lists(PLDM)
    }

    pub(super) fn lists(&self, message_type: u8) -> bool {
        matches!(self.message_types.body(), Some([_, types @ ..]) if types.contains(&message_type))
    }

    pub(super) fn check_listed(&self, message_type: u8, name: &str) -> Check {
        let expected = format!("{name} (message type {message_type:#04x}) among the types");
        self.message_types.check(self.lists(message_type), expected)
    }

    /// Fails unless it offers this PLDM type.
    pub(super) async fn check_pldm_type(&self, pldm_type: u8) -> Result<Check, Check> {
        if self.message_types.body().is_some() && !self.lists(PLDM) {
            return Err(self.check_listed(PLDM, "PLDM"));
        }
        let types = self.pldm_types().await;
        let offered = types.body().is_some_and(|types| has_bit(types, pldm_type));
        let check = types.check(offered, format!("type {pldm_type} among the PLDM types"));
        if offered { Ok(check) } else { Err(check) }
    }

    pub(super) async fn pldm_types(&self) -> &Reply {
        self.pldm_types.get_or_init(|| self.line.pldm("GetPLDMTypes", [0, 0x04], &[])).await
    }

    /// Whether it has said what it offers, so that a protocol's absence is known and not just unobserved.
    pub(super) async fn has_listed_pldm_types(&self) -> bool {
        self.message_types.body().is_some() && (!self.lists(PLDM) || self.pldm_types().await.body().is_some())
    }

    /// Its PDRs, or the check that shows why there are none.
    pub(super) async fn repository(&self) -> Result<&Repository, Check> {
        self.check_pldm_type(2).await?;
        let repository = self.repository.get_or_init(|| Repository::read(&self.line)).await;
        match &repository.unreadable {
            Some(check) if repository.records.is_empty() => Err(check.clone()),
            _ => Ok(repository),
        }
    }

    pub(super) fn observe(&self, rule: &'static str, check: Check) {
        self.note(rule, |findings| findings.add(check));
    }

    pub(super) fn note(&self, rule: &'static str, write: impl FnOnce(&mut Findings)) {
        write(self.observed.borrow_mut().entry(rule).or_default());
    }

    pub(super) fn take_observed(&self, rule: &str) -> Findings {
        self.observed.borrow_mut().remove(rule).unwrap_or_default()
    }
}
