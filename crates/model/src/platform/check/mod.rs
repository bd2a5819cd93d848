//! What must hold of any platform. The board tool points each problem at its line in `platform.toml`.

mod accelerators;
mod baseboards;
mod fabrics;
#[cfg(test)]
mod tests;
mod thermal;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use super::{Platform, Sku};

/// An entry of a SKU, and the key of it that is at fault, as `platform.toml` spells them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Item {
    pub section: &'static str,
    pub name: String,
    pub key: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Problem {
    pub item: Item,
    pub message: String,
    pub remedy: String,
    /// The earlier party to a clash.
    pub other: Option<Item>,
}

const NAME_RULE: &str = "use 1 to 64 ASCII letters, digits, `_` and `-`";

/// Whether this can stand in a URI, a metric and a file name unchanged.
pub fn is_name(text: &str) -> bool {
    is_file_name(text) && !text.contains('.')
}

/// Whether this names a file without leaving its folder.
pub fn is_file_name(text: &str) -> bool {
    (1..=64).contains(&text.len())
        && !text.starts_with('.')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}

/// Whether this can stand in a boot script unquoted.
pub fn is_chassis_id(text: &str) -> bool {
    is_file_name(text) && !text.starts_with('-')
}

impl Sku {
    /// `system` is the platform's, whose name no slot may take.
    pub fn problems(&self, system: &str) -> Vec<Problem> {
        let mut problems = Problems::default();
        accelerators::check(self, system, &mut problems);
        baseboards::check(self, &mut problems);
        fabrics::check(self, &mut problems);
        thermal::check(self, &mut problems);
        problems.names(self.components.iter().map(|component| ("components", component.name.as_str())));
        problems.0
    }
}

pub(super) fn platform(platform: &Platform) -> Vec<String> {
    let mut problems = Vec::new();
    if !is_name(&platform.system) {
        problems.push(format!("{:?} cannot name the system: {NAME_RULE}", platform.system));
    }
    if platform.attestation.interval_seconds == 0 {
        problems.push("the attestation interval is zero".to_owned());
    }
    if platform.other_skus.iter().any(|sku| sku.chassis_id.is_none()) {
        problems.push("a SKU other than the default has no chassis ID".to_owned());
    }
    let mut ids = std::collections::HashSet::new();
    for sku in platform.skus() {
        let id = sku.chassis_id.as_deref();
        if let Some(id) = id.filter(|id| !is_chassis_id(id) || !ids.insert(*id)) {
            problems.push(format!("the chassis ID {id:?} is repeated or malformed"));
        }
        if let Some(hook) = sku.hook.as_deref().filter(|hook| !is_file_name(hook)) {
            problems.push(format!("the hook {hook:?} is not a plain file name"));
        }
        let place = id.map(|id| format!("SKU {id:?}: ")).unwrap_or_default();
        for problem in sku.problems(&platform.system) {
            problems.push(format!("{place}{}", problem.message.replace(char::is_control, "?")));
        }
    }
    problems
}

fn item(section: &'static str, name: &str, key: &'static str) -> Item {
    Item { section, name: name.to_owned(), key }
}

#[derive(Default)]
struct Problems(Vec<Problem>);

impl Problems {
    fn add(&mut self, item: Item, message: String, remedy: &str) {
        self.0.push(Problem { item, message, remedy: remedy.to_owned(), other: None });
    }

    /// Reports each item that claims what an earlier one has. `what` words the thing claimed.
    fn unique<K: Eq + Hash>(
        &mut self,
        claims: impl IntoIterator<Item = (K, Item)>,
        what: impl Fn(&K) -> String,
    ) {
        let mut owners: HashMap<K, Item> = HashMap::new();
        for (claim, item) in claims {
            match owners.entry(claim) {
                Entry::Vacant(free) => drop(free.insert(item)),
                Entry::Occupied(taken) => self.0.push(Problem {
                    message: format!(
                        "`{}` and `{}` both have {}",
                        taken.get().name,
                        item.name,
                        what(taken.key())
                    ),
                    remedy: "change one of them".to_owned(),
                    item,
                    other: Some(taken.get().clone()),
                }),
            }
        }
    }

    /// Checks names, each with its section, that share one name space.
    fn names<'a>(&mut self, names: impl Iterator<Item = (&'static str, &'a str)> + Clone) {
        for (section, name) in names.clone().filter(|(_, name)| !is_name(name)) {
            self.add(item(section, name, ""), format!("`{name}` cannot be a name"), NAME_RULE);
        }
        self.unique(names.map(|(section, name)| (name, item(section, name, ""))), |_| {
            "the same name".to_owned()
        });
    }

    fn undefined(&mut self, item: Item, kind: &str, name: &str) {
        let message = format!("`{}` names the {kind} `{name}`, which is not defined", item.name);
        self.add(item, message, "define it, or name another");
    }
}
