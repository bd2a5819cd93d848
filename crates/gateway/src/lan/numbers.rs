//! Numbers for names. Clients cache them and old log entries use them, so a name keeps its number.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Numbers(BTreeMap<String, u32>);

impl Numbers {
    /// Gives each new name the lowest free number below `limit`. Only when none is free are the names that are
    /// not listed forgotten, and after that a name gets none.
    pub(crate) fn assign(&mut self, names: &[&str], limit: u32) {
        self.0.retain(|_, number| *number < limit);
        let new = Vec::from_iter(names.iter().filter(|name| !self.0.contains_key(**name)));
        if self.0.len() + new.len() > limit as usize {
            let listed = BTreeSet::from_iter(names.iter().copied());
            self.0.retain(|name, _| listed.contains(name.as_str()));
        }
        let taken = BTreeSet::from_iter(self.0.values().copied());
        let free = (0..limit).filter(|number| !taken.contains(number));
        self.0.extend(new.into_iter().map(|name| (*name).to_owned()).zip(free));
    }

    pub(crate) fn get(&self, name: &str) -> Option<u32> {
        self.0.get(name).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_number_until_the_room_is_needed() {
        let mut numbers = Numbers::default();
        let mut assign = |names: &[&str]| {
            numbers.assign(names, 3);
            Vec::from_iter(names.iter().map(|name| numbers.get(name)))
        };
        assert_eq!(assign(&["b", "a"]), [Some(0), Some(1)]);
        assert_eq!(assign(&["c", "a"]), [Some(2), Some(1)]);
        assert_eq!(assign(&["b"]), [Some(0)]);
        assert_eq!(assign(&["d", "c", "e", "f"]), [Some(0), Some(2), Some(1), None]);
    }
}
