//! The URIs that a pattern such as `/redfish/v1/Chassis/{Slot}/Sensors/{}` stands for.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::View;
use crate::render::tree_of;

pub(super) const EVERY_MEMBER: &str = "*";
/// A longer one names nothing. Without this bound, a wildcard that is repeated multiplies the size of every URI.
const MAX_URI_BYTES: usize = 1024;

pub(super) struct Expansion<'a> {
    pub(super) view: &'a View<'a>,
    /// No value holds a brace. A name that is not here stands for every member of the collection before it.
    pub(super) values: &'a BTreeMap<String, Vec<String>>,
    /// Each URI that is made takes one, since wildcards multiply.
    pub(super) steps_left: usize,
}

impl Expansion<'_> {
    /// In order. It stops short when the steps run out.
    pub(super) fn expand(&mut self, pattern: &str) -> Vec<String> {
        let (mut uris, mut waiting) = (Vec::new(), Vec::from_iter(self.step(|| pattern.to_owned())));
        while let Some(uri) = waiting.pop() {
            let Some((before, (name, after))) =
                uri.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
            else {
                uris.push(uri);
                continue;
            };
            if self.steps_left == 0 {
                break;
            }
            let given =
                self.values.get(name).filter(|values| !values.iter().any(|value| value == EVERY_MEMBER));
            let values = given.map_or_else(|| Cow::Owned(self.member_ids(before)), Cow::Borrowed);
            let fill = |value: &str| {
                let after =
                    if name.is_empty() { after.into() } else { after.replace(&format!("{{{name}}}"), value) };
                format!("{before}{value}{after}")
            };
            let filled = Vec::from_iter(values.iter().filter_map(|value| self.step(|| fill(value))));
            waiting.extend(filled.into_iter().rev());
        }
        uris
    }

    fn step(&mut self, make: impl FnOnce() -> String) -> Option<String> {
        self.steps_left = self.steps_left.checked_sub(1)?;
        Some(make()).filter(|uri| uri.len() <= MAX_URI_BYTES)
    }

    fn member_ids(&self, collection: &str) -> Vec<String> {
        let Some(content) = self.view.read(collection) else { return Vec::new() };
        let tree = tree_of(self.view, &content);
        let members = tree.get("Members").and_then(|members| members.as_array()).into_iter().flatten();
        members
            .filter_map(|member| Some(member.get("@odata.id")?.as_str()?.strip_prefix(collection)?.into()))
            .collect()
    }
}
