//! The URIs that a pattern such as `/redfish/v1/Chassis/{Slot}/Sensors/{}` stands for.

use std::collections::BTreeMap;

use super::View;
use crate::render::tree_of;

pub(super) const EVERY_MEMBER: &str = "*";

pub(super) struct Expansion<'a> {
    pub(super) view: &'a View<'a>,
    /// No value holds a brace. A name that is not here stands for every member of the collection before it.
    pub(super) values: &'a BTreeMap<String, Vec<String>>,
    /// Each URI that is tried takes one, since wildcards multiply.
    pub(super) steps_left: usize,
}

impl Expansion<'_> {
    /// In order. It stops short when the steps run out.
    pub(super) fn expand(&mut self, pattern: &str) -> Vec<String> {
        let (mut uris, mut waiting) = (Vec::new(), vec![pattern.to_owned()]);
        while let Some(uri) = waiting.pop().filter(|_| self.steps_left > 0) {
            self.steps_left -= 1;
            let Some((before, (name, after))) =
                uri.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
            else {
                uris.push(uri);
                continue;
            };
            let given =
                self.values.get(name).filter(|values| !values.iter().any(|value| value == EVERY_MEMBER));
            for value in given.cloned().unwrap_or_else(|| self.member_ids(before)).iter().rev() {
                let after =
                    if name.is_empty() { after.into() } else { after.replace(&format!("{{{name}}}"), value) };
                waiting.push(format!("{before}{value}{after}"));
            }
        }
        uris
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
