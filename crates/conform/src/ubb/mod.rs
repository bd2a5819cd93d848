//! The rules for a baseboard's controller, against any Redfish service. Nothing that they send changes it.

mod events;
mod integrity;
mod layout;
#[cfg(test)]
mod limit_tests;
mod profile;
mod service;
#[cfg(test)]
mod tests;
mod tree;
mod update;

use sideband_attest::Roots;

use crate::Level::{Mandatory, Optional};
use crate::{Findings, Rule, Run};
pub use profile::InteropProfile;
pub use service::{Service, Trouble};
use tree::Tree;

pub static RULES: [Rule; 9] = [
    Rule::new(
        "UBB-1",
        "2.2",
        Mandatory,
        "The controller serves Redfish 1.18 or later, and the baseboard has a FRU",
    ),
    Rule::new("UBB-2", "4.1.1", Mandatory, "One subsystem UBB, with a linked resource OAM_n for each module"),
    Rule::new("UBB-3", "4.1.2", Mandatory, "Every resource that can have a Location gives one"),
    Rule::new("UBB-4", "4.1.3", Mandatory, "The service meets the OCP UBB interoperability profile"),
    Rule::new("UBB-5", "4.1.4", Mandatory, "GPU events use the Platform registry, 1.3.0 or later"),
    Rule::new("UBB-6", "2.2.4", Mandatory, "Firmware is updated through Redfish"),
    Rule::new("UBB-7", "4.2", Optional, "The controller also answers MCTP, PLDM and SPDM"),
    Rule::new("UBB-8", "4.3", Mandatory, "ComponentIntegrity serves certificates and signed measurements"),
    Rule::new("UBB-9", "4.3", Mandatory, "A measurement is a digest, or on request a raw bit stream"),
];

#[derive(Default)]
pub struct Options {
    /// For UBB-4: a profile, and those that it requires.
    pub profiles: Vec<InteropProfile>,
    /// For UBB-8: what the devices' certificates must lead to.
    pub roots: Roots,
    /// Rules' IDs. If empty, all run.
    pub only: Vec<String>,
}

impl Options {
    fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        let is_named = |rule: &Rule| {
            self.only.iter().any(|name| [rule.id, "UBB"].iter().any(|it| it.eq_ignore_ascii_case(name)))
        };
        RULES.iter().filter(move |rule| self.only.is_empty() || is_named(rule))
    }
}

/// Reads the whole service once, then judges it.
pub async fn judge(service: &impl Service, subject: &str, options: &Options, run: &mut Run<'_>) {
    let rules: Vec<_> = options.rules().collect();
    run.plan(rules.len());
    let mut read = None;
    for rule in rules {
        run.start(rule, subject);
        let tree = match &read {
            Some(tree) => tree,
            None => read.insert(Tree::read(service).await),
        };
        let mut findings = Findings::default();
        match (rule.id, &tree.cut_short) {
            ("UBB-1", _) => layout::service(tree, &mut findings),
            ("UBB-7", _) => {
                findings.skip("Redfish cannot show it: run `conform LINK` on the controller's MCTP port")
            }
            // What was not read would be taken for missing.
            (_, Some(why)) => findings.skip(format!("the service could not be read: {why}")),
            ("UBB-2", _) => layout::subsystem(tree, &mut findings),
            ("UBB-3", _) => layout::locations(tree, &mut findings),
            ("UBB-4", _) => profile::check(tree, &options.profiles, &mut findings),
            ("UBB-5", _) => events::check(tree, &mut findings),
            ("UBB-6", _) => update::check(tree, &mut findings),
            ("UBB-8", _) => integrity::signed(service, tree, &options.roots, &mut findings).await,
            _ => integrity::raw(service, tree, &mut findings).await,
        }
        let mut gaps = tree.unread.iter().filter(|(_, why)| !matches!(why, Trouble::Missing(_)));
        if let Some((uri, why)) = gaps.find(|(uri, _)| bears_on(rule, uri)) {
            findings.skip(format!("{uri} could not be read, and was not judged: {why}"));
        }
        run.record(rule, subject, findings);
    }
}

/// Whether a rule that speaks of every resource of some kind would have judged this one.
fn bears_on(rule: &Rule, uri: &str) -> bool {
    match rule.id {
        // Other users' affairs are hidden from a lesser account.
        "UBB-3" | "UBB-4" => !["/AccountService", "/SessionService"].iter().any(|part| uri.contains(*part)),
        "UBB-2" | "UBB-8" | "UBB-9" => uri
            .rsplit('/')
            .take(2)
            .any(|name| matches!(name, "Chassis" | "Processors" | "ComponentIntegrity")),
        _ => false,
    }
}
