//! `$select`: which properties to keep.

use std::collections::BTreeMap;

/// For each name, what to keep inside it. `None` is all of it.
#[derive(Debug, Default)]
pub(crate) struct Selection(BTreeMap<String, Option<Selection>>);

impl Selection {
    /// A collection's members can be narrowed by `Name` or by `Members/Name`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let mut selection = Self::default();
        for path in text.split(',').map(str::trim) {
            let names = Vec::from_iter(path.strip_prefix("Members/").unwrap_or(path).split('/'));
            let is_name = |name: &&str| {
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "@#._".contains(c))
            };
            names.iter().all(is_name).then(|| selection.add(&names))?;
        }
        Some(selection)
    }

    fn add(&mut self, names: &[&str]) {
        let Some((name, rest)) = names.split_first() else { return };
        match self.0.entry((*name).into()).or_insert_with(|| Some(Self::default())) {
            inside if rest.is_empty() => *inside = None,
            Some(inside) => inside.add(rest),
            None => {}
        }
    }

    /// `None` if the property goes. An object's annotations stay, and a property's go with it.
    pub(crate) fn inside(&self, key: &str) -> Option<Option<&Self>> {
        let keeps_annotation =
            key.split_once('@').is_some_and(|(name, _)| name.is_empty() || self.0.contains_key(name));
        self.0.get(key).map(Option::as_ref).or(keeps_annotation.then_some(None))
    }

    /// Whether, on a collection, it is about the members and not about the list of them.
    pub(crate) fn is_for_members(&self) -> bool {
        self.0.keys().any(|name| name.split('@').next() != Some("Members"))
    }
}
