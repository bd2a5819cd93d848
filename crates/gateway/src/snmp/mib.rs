//! All that is served under mib-2. No value is kept: each is made from the inventory when it is asked for.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_snmp::{
    Agent, BoxFuture, GetNextResult, GetResult, HandlerResult, MibHandler, Oid, RequestContext,
    SetTestResult, Value, VarBind,
};
use serde::{Deserialize, Serialize};
use sideband_service::lock;
use sideband_store::Document;
use tokio::time::Instant;

use super::entities::{self, Entities};
use super::system;
use crate::lan::catalogue::Catalogue;
use crate::lan::numbers::Numbers;
use crate::{Parts, lan};

pub(super) const ROOT: [u32; 6] = [1, 3, 6, 1, 2, 1];
/// Of a DisplayString and an SnmpAdminString.
pub(super) const MAX_TEXT_BYTES: usize = 255;

/// Under [`ROOT`], in order: a prefix, the last arcs that follow it, and what they are.
const GROUPS: [(&[u32], &[u32], Group); 5] = [
    (&[1], &[1, 2, 3, 4, 5, 6, 7], Group::System),
    (&[11], &[6, 31], Group::Counters),
    (&entities::PHYSICAL, &[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16], Group::Physical),
    (&[47, 1, 4], &[1], Group::LastChange),
    (&entities::SENSORS, &[1, 2, 3, 4, 5, 6, 7, 8], Group::Sensors),
];

#[derive(Clone, Copy)]
enum Group {
    System,
    Counters,
    Physical,
    LastChange,
    Sensors,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    numbers: Numbers,
}

impl Document for Stored {
    const NAME: &'static str = "snmp-entities.json";
    const VERSION: u32 = 1;
}

pub(super) struct Mib {
    parts: Parts,
    started: Instant,
    entities: Mutex<Arc<Entities>>,
    parse_errors: AtomicU32,
    silent_drops: AtomicU32,
}

pub(super) fn text(text: &str) -> Value {
    let cut = text.get(..text.floor_char_boundary(MAX_TEXT_BYTES)).unwrap_or_default();
    Value::OctetString(cut.to_owned().into())
}

pub(super) fn oid(under_root: &[u32], rest: &[u32]) -> Oid {
    [&ROOT[..], under_root, rest].concat().into()
}

impl Mib {
    pub(super) fn new(parts: Parts) -> Self {
        let Stored { numbers } = lan::load_or_default(&parts.store);
        let entities = Mutex::new(Arc::new(Entities::new(&parts, Catalogue::of(&parts), numbers)));
        Self { parts, started: Instant::now(), entities, parse_errors: 0.into(), silent_drops: 0.into() }
    }

    /// In hundredths of a second since the agent started. They wrap.
    pub(super) fn ticks(&self, at: Instant) -> u32 {
        (at.saturating_duration_since(self.started).as_millis() / 10) as u32
    }

    pub(super) fn entities(&self) -> Arc<Entities> {
        let (mut entities, catalogue) = (lock(&self.entities), Catalogue::of(&self.parts));
        if !entities.catalogue.has_same_sensors(&catalogue) {
            *entities = Arc::new(Entities::new(&self.parts, catalogue, entities.numbers.clone()));
        }
        entities.clone()
    }

    /// Stores new indices, and copies the agent's counts.
    pub(super) async fn follow(&self, agent: &Agent) -> Infallible {
        let mut stored: Stored = lan::load_or_default(&self.parts.store);
        loop {
            self.parse_errors.store(agent.snmp_in_asn_parse_errs(), Relaxed);
            self.silent_drops.store(agent.snmp_silent_drops(), Relaxed);
            let entities = self.entities();
            if entities.numbers != stored.numbers && self.parts.inventory.has_settled() {
                stored.numbers = entities.numbers.clone();
                lan::save(&self.parts.store, stored.clone()).await;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// A scalar's index is 0.
    fn value(&self, entities: &Entities, group: Group, column: u32, index: u32) -> Option<Value> {
        match (group, index) {
            (Group::Physical, _) => entities.physical(&self.parts, column, index),
            (Group::Sensors, _) => entities.sensor(column, index, |at| self.ticks(at)),
            (_, 1..) => None,
            (Group::System, _) => system::value(&self.parts, column, self.ticks(Instant::now())),
            (Group::LastChange, _) => Some(Value::TimeTicks(self.ticks(entities.made))),
            (Group::Counters, _) => Some(Value::Counter32(
                if column == 6 { &self.parse_errors } else { &self.silent_drops }.load(Relaxed),
            )),
        }
    }

    fn find(&self, arcs: &[u32]) -> GetResult {
        let found = GROUPS.iter().find_map(|(prefix, columns, group)| {
            let (column, index) = arcs.strip_prefix(&ROOT)?.strip_prefix(*prefix)?.split_first()?;
            columns.contains(column).then_some((*group, *column, index))
        });
        match found {
            Some((group, column, &[index])) => self
                .value(&self.entities(), group, column, index)
                .map_or(GetResult::NoSuchInstance, GetResult::Value),
            Some(_) => GetResult::NoSuchInstance,
            None => GetResult::NoSuchObject,
        }
    }

    fn find_next(&self, arcs: &[u32]) -> Option<VarBind> {
        let entities = self.entities();
        let columns = GROUPS
            .iter()
            .flat_map(|(prefix, columns, group)| columns.iter().map(move |it| (prefix, *it, *group)));
        columns.into_iter().find_map(|(prefix, column, group)| {
            let start = oid(prefix, &[column]);
            let first = match arcs.strip_prefix(start.arcs()) {
                Some([index, ..]) => index.checked_add(1)?,
                _ => (arcs <= start.arcs()).then_some(0)?,
            };
            let mut indices = (first == 0).then_some(0).into_iter().chain(entities.indices_from(first));
            indices.find_map(|index| {
                Some(VarBind::new(start.child(index), self.value(&entities, group, column, index)?))
            })
        })
    }
}

impl MibHandler for Mib {
    fn get<'a>(&'a self, _: &'a RequestContext, oid: &'a Oid) -> BoxFuture<'a, HandlerResult<GetResult>> {
        Box::pin(async { Ok(self.find(oid.arcs())) })
    }

    fn get_next<'a>(
        &'a self,
        _: &'a RequestContext,
        oid: &'a Oid,
    ) -> BoxFuture<'a, HandlerResult<GetNextResult>> {
        Box::pin(async {
            Ok(self.find_next(oid.arcs()).map_or(GetNextResult::EndOfMibView, GetNextResult::Value))
        })
    }

    fn test_set<'a>(
        &'a self,
        request: &'a RequestContext,
        oid: &'a Oid,
        value: &'a Value,
    ) -> BoxFuture<'a, SetTestResult> {
        Box::pin(async { system::prepare_set(&self.parts, request, oid, value) })
    }
}

#[cfg(test)]
#[test]
fn what_each_version_stored_opens_whole() {
    lan::rig::assert_stored_files_open::<Stored>();
}
