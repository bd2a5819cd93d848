//! UBB-4: a service against interoperability profiles.

mod document;
mod properties;
#[cfg(test)]
mod tests;

use serde_json::Value;

use super::tree::{ROOT, Resource, Tree, check_all, shown, version};
use crate::{Check, Findings};
pub use document::InteropProfile;
use document::{Comparison, Need, Requirement};
use properties::Instance;

struct Judge<'a> {
    tree: &'a Tree,
    findings: &'a mut Findings,
}

pub(super) fn check(tree: &Tree, profiles: &[InteropProfile], findings: &mut Findings) {
    if profiles.is_empty() {
        findings.skip("needs OCP's UBB profile: give its file with --ubb-profile");
    }
    let mut judge = Judge { tree, findings };
    for profile in profiles {
        let name = format!("{} {}", profile.profile_name, profile.profile_version);
        for required in profile.required_profiles.keys() {
            if profiles.iter().all(|given| given.profile_name != *required) {
                judge.findings.skip(format!("{name} requires {required}: give that too, with --ubb-profile"));
            }
        }
        judge.protocol(&name, profile);
        for (kind, requirement) in &profile.resources {
            match requirement.use_cases.as_slice() {
                [] => judge.resources(kind, requirement, tree.all(kind)),
                cases => cases.iter().for_each(|case| judge.use_case(kind, case)),
            }
        }
    }
}

/// `{Name}` stands for any one segment.
fn uri_fits(patterns: &[String], uri: &str) -> bool {
    let fits = |pattern: &String| {
        let pattern = pattern.trim_end_matches('/').split('/');
        pattern.clone().count() == uri.split('/').count()
            && pattern
                .zip(uri.split('/'))
                .all(|(wanted, segment)| wanted == segment || wanted.starts_with('{'))
    };
    patterns.is_empty() || patterns.iter().any(fits)
}

impl Judge<'_> {
    /// `check` is of whether something is there.
    fn require(&mut self, need: Need, check: Check) {
        match need {
            Need::Mandatory | Need::Supported => self.findings.add(check),
            Need::Recommended => self.findings.add(check.advisory()),
            _ => {}
        }
    }

    fn protocol(&mut self, name: &str, profile: &InteropProfile) {
        if let (Some(oldest), Some(root)) = (&profile.protocol.min_version, self.tree.get(ROOT)) {
            let met = root.text("RedfishVersion").and_then(version) >= version(oldest);
            let check = Check::new(
                format!("RedfishVersion for {name}"),
                met,
                format!("{oldest} or later"),
                shown(root.at("RedfishVersion")),
            );
            self.findings.add(check.with([root.exchange()]));
        }
        let files = self.tree.all("MessageRegistryFile");
        for (prefix, wanted) in &profile.registries {
            let (name, oldest) =
                (format!("Registry {prefix}"), wanted.min_version.as_deref().unwrap_or("1.0.0"));
            let listed = files
                .iter()
                .filter_map(|file| file.text("Registry")?.strip_prefix(prefix)?.strip_prefix('.'));
            match listed.max_by_key(|text| version(text)) {
                // A file's Registry may leave out the errata number.
                Some(newest) => {
                    let met =
                        version(newest).map(|[major, minor, _]| [major, minor, u32::MAX]) >= version(oldest);
                    let check = Check::new(name, met, format!("{oldest} or later"), newest);
                    self.require(wanted.read_requirement.unwrap_or(Need::Mandatory), check);
                }
                None => self.findings.add(Check::skipped(name, "the service does not list it, and need not")),
            }
        }
    }

    fn use_case(&mut self, kind: &str, case: &Requirement) {
        let name = format!("{kind} ({})", case.use_case_title.as_deref().unwrap_or("a use case"));
        let compare = |value: Option<&Value>| {
            self.compares(
                case.use_case_comparison.unwrap_or(Comparison::AnyOf),
                value,
                &case.use_case_key_values,
            )
        };
        // The other types name a property of a resource above this one.
        let is_of_case = |it: &&Resource| match (case.use_case_type.as_deref(), &case.use_case_key_property) {
            (Some("AbsentResource"), _) => it.is_absent(),
            (None | Some("Normal"), None) => true,
            (None | Some("Normal"), Some(key)) => compare(it.at(key)),
            (Some(key), _) => self
                .tree
                .ancestors(it)
                .filter_map(|above| above.at(key))
                .last()
                .is_some_and(|value| compare(Some(value))),
        };
        let resources = self.tree.all(kind).into_iter().filter(is_of_case).collect();
        self.resources(&name, case, resources);
    }

    fn resources(&mut self, name: &str, requirement: &Requirement, mut resources: Vec<&Resource>) {
        resources.retain(|resource| uri_fits(&requirement.uris, &resource.uri));
        let count = resources.len();
        self.require(
            requirement.need(),
            Check::new(name, count > 0, "a resource of this type", count.to_string()),
        );
        if !requirement.conditional_requirements.is_empty() {
            self.findings
                .skip(format!("the profile has conditions on all of {name}, which these rules do not read"));
        }
        if resources.is_empty() {
            return;
        }
        if requirement.create_resource || requirement.update_resource || requirement.delete_resource {
            self.findings.skip(format!("the profile wants {name} writable, and these rules write nothing"));
        }
        if requirement.need() == Need::Excluded {
            return self.findings.add(Check::new(name, false, "no resource of this type", count.to_string()));
        }
        if let Some(oldest) = &requirement.min_version {
            let old = resources
                .iter()
                .filter(|it| it.schema_version().is_some_and(|given| Some(given) < version(oldest)));
            let old = Vec::from_iter(old.map(|it| (*it, shown(it.at("@odata.type")))));
            self.findings.add(check_all(
                &format!("{name}'s schema"),
                &format!("{oldest} or later"),
                count,
                &old,
            ));
        }
        let instances =
            Vec::from_iter(resources.iter().map(|resource| Instance { resource, object: &resource.body }));
        self.properties(name, requirement, &instances);
        for (action, requirement) in &requirement.action_requirements {
            self.action(name, action, requirement, &resources);
        }
    }

    fn action(&mut self, name: &str, action: &str, requirement: &Requirement, resources: &[&Resource]) {
        let name = format!("{name}'s action {action}");
        let path = |resource: &Resource| format!("Actions/#{}.{action}", resource.kind());
        let (with, without): (Vec<&Resource>, Vec<_>) =
            resources.iter().partition(|it| it.at(&path(it)).is_some());
        let is_excused = requirement.need() == Need::Supported && !with.is_empty();
        let without =
            Vec::from_iter(without.into_iter().filter(|_| !is_excused).map(|it| (it, "none".to_owned())));
        self.require(requirement.need(), check_all(&name, "the action", resources.len(), &without));
        for (parameter, wanted) in
            requirement.parameters.iter().filter(|(_, it)| !it.parameter_values.is_empty())
        {
            // OCP's published UBB profiles ask for "HTTP??".
            let values =
                Vec::from_iter(wanted.parameter_values.iter().map(|value| value.trim_end_matches('?')));
            let told = Vec::from_iter(
                with.iter().filter_map(|it| Some((*it, self.allowed(it, &path(it), parameter)?))),
            );
            let lacking = told
                .iter()
                .filter(|(_, allowed)| !values.iter().all(|value| allowed.iter().any(|it| it == value)));
            let lacking =
                Vec::from_iter(lacking.map(|(it, allowed)| (*it, Value::from(allowed.clone()).to_string())));
            let name = format!("{parameter} of {name}");
            if told.len() < with.len() {
                self.findings.add(Check::skipped(&name, "the service does not say which values it takes"));
            }
            if !told.is_empty() {
                self.require(
                    wanted.need(),
                    check_all(&name, &format!("{values:?} among its values"), told.len(), &lacking),
                );
            }
        }
    }

    fn allowed(&self, resource: &Resource, action: &str, parameter: &str) -> Option<Vec<Value>> {
        let from_info = || {
            let info = self.tree.get(resource.text(&format!("{action}/@Redfish.ActionInfo"))?)?;
            info.list("Parameters")
                .iter()
                .find(|it| it.get("Name").is_some_and(|name| name == parameter))?
                .get("AllowableValues")
        };
        resource
            .at(&format!("{action}/{parameter}@Redfish.AllowableValues"))
            .or_else(from_info)?
            .as_array()
            .cloned()
    }
}
