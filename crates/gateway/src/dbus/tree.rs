//! The published objects, and the signals that bring a listener up to date with the inventory.

use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use sideband_model::inventory::{Board, Inventory, Topology};
use tokio::time::Instant;

use super::interface::{Interface, Interfaces, Properties};
use super::objects::{self, Object, Objects, Unit};
use super::sensor::Level;

/// Changes are gathered for this long, so each property gives at most four signals a second.
pub(super) const ROUND: Duration = Duration::from_millis(250);
/// 512 a second. Further readings take turns. An alarm, or a reading's loss, never waits.
pub(super) const READINGS_A_ROUND: usize = 128;

#[derive(Debug, PartialEq)]
pub(super) enum Change {
    Added(Interfaces),
    Removed(Vec<&'static str>),
    Properties(Interface),
    Crossed { interface: &'static str, member: &'static str, value: f64 },
}

pub(super) type Signal = (Arc<str>, Change);

pub(super) struct Tree {
    unit: Unit,
    inventory: Inventory,
    built_from: Option<(Arc<Topology>, Arc<Board>)>,
    objects: Objects,
    /// The first sensor that had to wait in the last round.
    next_turn: Option<Arc<str>>,
}

impl Tree {
    /// Empty until the first [`Self::catch_up`].
    pub(super) fn new(unit: Unit, inventory: Inventory) -> Self {
        Self { unit, inventory, built_from: None, objects: Objects::new(), next_turn: None }
    }

    pub(super) fn get(&self, path: &str) -> Option<&Object> {
        self.objects.get(path)
    }

    /// Every object under `path`, in order.
    pub(super) fn below(&self, path: &str) -> impl Iterator<Item = (&Arc<str>, &Object)> {
        let start = format!("{}/", path.trim_end_matches('/'));
        let rest = self.objects.range::<str, _>((Bound::Included(start.as_str()), Bound::Unbounded));
        rest.take_while(move |(path, _)| path.starts_with(&start))
    }

    pub(super) fn catch_up(&mut self, now: Instant) -> Vec<Signal> {
        let mut signals = Vec::new();
        self.follow_inventory(now, &mut signals);
        self.follow_readings(now, &mut signals);
        signals
    }

    /// Without the readings.
    pub(super) fn follow_inventory(&mut self, now: Instant, signals: &mut Vec<Signal>) {
        let (topology, board) = (self.inventory.topology(), self.inventory.board());
        if self
            .built_from
            .as_ref()
            .is_some_and(|it| Arc::ptr_eq(&it.0, &topology) && Arc::ptr_eq(&it.1, &board))
        {
            return;
        }
        let mut old = std::mem::replace(&mut self.objects, objects::build(&self.unit, &topology, &board));
        self.built_from = Some((topology, board));
        for (path, object) in &mut self.objects {
            let before = old.remove(path).unwrap_or_default();
            if let Some(sensor) = &mut object.sensor {
                sensor.told = before.sensor.as_ref().map_or_else(|| sensor.state(now), |it| it.told);
            }
            match (&before.sensor, &object.sensor) {
                (Some(one), Some(other)) if one.is_same_sensor(other) => {
                    compare(path, &before.fixed, &object.fixed, signals);
                }
                _ => compare(path, &as_told(&before), &as_told(object), signals),
            }
        }
        for (path, object) in old {
            compare(&path, &as_told(&object), &[], signals);
        }
    }

    fn follow_readings(&mut self, now: Instant, signals: &mut Vec<Signal>) {
        let first = self.next_turn.take().unwrap_or_default();
        let mut allowance = READINGS_A_ROUND;
        let halves =
            [(Bound::Included(&*first), Bound::Unbounded), (Bound::Unbounded, Bound::Excluded(&*first))];
        for half in halves {
            for (path, object) in self.objects.range_mut::<str, _>(half) {
                let Some(sensor) = &mut object.sensor else { continue };
                let (told, state) = (sensor.told, sensor.state(now));
                if state == told {
                    continue;
                }
                if state.status == told.status && state.value.is_some() {
                    let Some(left) = allowance.checked_sub(1) else {
                        self.next_turn.get_or_insert_with(|| path.clone());
                        continue;
                    };
                    allowance = left;
                }
                compare(path, &sensor.interfaces(told), &sensor.interfaces(state), signals);
                let value = state.value.unwrap_or(f64::NAN);
                let crossings = state.status.crossings(told.status);
                signals.extend(
                    crossings.map(|(interface, member)| {
                        (path.clone(), Change::Crossed { interface, member, value })
                    }),
                );
                sensor.told = state;
            }
        }
    }
}

fn as_told(object: &Object) -> Vec<Interface> {
    let live = object.sensor.iter().flat_map(|sensor| sensor.interfaces(sensor.told));
    live.chain(object.fixed.iter().cloned()).collect()
}

fn compare(path: &Arc<str>, old: &[Interface], new: &[Interface], signals: &mut Vec<Signal>) {
    let mut added = Vec::new();
    for interface in new {
        match old.iter().find(|it| it.name == interface.name) {
            None => added.push(interface.clone()),
            Some(before) if before != interface => {
                // phosphor-pid-control takes an alarm that a signal leaves out to be clear.
                let changed = (interface.properties.0.iter())
                    .filter(|(name, value)| before.get(name) != Some(value) || Level::is_alarm(name));
                let properties = Properties(changed.cloned().collect());
                signals
                    .push((path.clone(), Change::Properties(Interface { name: interface.name, properties })));
            }
            Some(_) => {}
        }
    }
    let is_gone = |name: &&str| new.iter().all(|it| it.name != *name);
    let removed = Vec::from_iter(old.iter().map(|it| it.name).filter(is_gone));
    if !removed.is_empty() {
        signals.push((path.clone(), Change::Removed(removed)));
    }
    if !added.is_empty() {
        signals.push((path.clone(), Change::Added(Interfaces(added))));
    }
}
