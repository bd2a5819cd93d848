//! A profile's requirements of properties, each judged over all its instances at once.

use serde_json::Value;

use super::document::{Comparison, Need, Requirement};
use super::{Judge, uri_fits};
use crate::ubb::tree::{Resource, check_all, shown};
use crate::{Check, Verdict};

/// What OCP's UBB profiles want and a sound service may lack, with why. Only the draft profile fails these.
const DISPUTED: [(&str, &str); 3] = [
    ("LogEntry/OriginOfCondition", "the schema has it only in Links, so this is a mistake in the profile"),
    ("LogEntry/AdditionalDataURI", "collect a dump first"),
    ("LogEntryCollection/Members", "a new or cleared log is empty: collect a dump into each first"),
];

/// A resource, or an object in one.
#[derive(Clone, Copy)]
pub(super) struct Instance<'a> {
    pub(super) resource: &'a Resource,
    pub(super) object: &'a Value,
}

impl<'a> Instance<'a> {
    /// A name is looked for beside the property and then in the resource. With a `/` in front, it is a pointer.
    fn find(&self, name: &str) -> Option<&'a Value> {
        match name.starts_with('/') {
            true => self.resource.body.pointer(name),
            false => self.object.get(name).or_else(|| self.resource.body.get(name)),
        }
    }
}

/// A list's items, or else the value itself.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn disputed(mut check: Check) -> Check {
    let Some((_, why)) = DISPUTED.iter().find(|(path, _)| *path == check.name && !check.is_met()) else {
        return check;
    };
    check.got += &format!(" ({why})");
    check.unmet_is(Verdict::Warn, Verdict::Fail)
}

impl Judge<'_> {
    pub(super) fn properties(&mut self, path: &str, parent: &Requirement, instances: &[Instance<'_>]) {
        for (name, requirement) in parent.property_requirements.iter().filter(|_| !instances.is_empty()) {
            let path = format!("{path}/{name}");
            self.presence(&path, name, requirement, instances);
            self.values(&path, name, requirement, instances);
            for condition in &requirement.conditional_requirements {
                let chosen =
                    Vec::from_iter(instances.iter().copied().filter(|it| self.applies(condition, it)));
                if !chosen.is_empty() {
                    let path = format!("{path}, where its condition holds");
                    let read_requirement = condition.read_requirement.or(Some(Need::None));
                    let condition = Requirement { read_requirement, ..condition.clone() };
                    self.presence(&path, name, &condition, &chosen);
                    self.values(&path, name, &condition, &chosen);
                }
            }
            let inner = instances.iter().flat_map(|it| {
                let objects =
                    it.object.get(name).into_iter().flat_map(items).filter(|value| value.is_object());
                objects.map(|object| Instance { object, resource: it.resource })
            });
            self.properties(&path, requirement, &Vec::from_iter(inner));
        }
    }

    fn presence(&mut self, path: &str, name: &str, requirement: &Requirement, instances: &[Instance<'_>]) {
        let has = |it: &Instance<'_>| it.object.get(name).is_some();
        let is_replaced = |it: &Instance<'_>| {
            [&requirement.replaced_by_property, &requirement.replaces_property]
                .into_iter()
                .flatten()
                .any(|other| it.find(other).is_some())
        };
        let need = requirement.need();
        let offends = |it: &&Instance<'_>| match need {
            Need::Excluded => has(it),
            Need::IfPopulated => !has(it) && !is_replaced(it) && !it.resource.is_absent(),
            _ => !has(it) && !is_replaced(it),
        };
        let wrong = if need == Need::Excluded { "it" } else { "none" };
        let offenders =
            Vec::from_iter(instances.iter().filter(offends).map(|it| (it.resource, wrong.to_owned())));
        let all = |expected| check_all(path, expected, instances.len(), &offenders);
        let check = match need {
            Need::Mandatory => all("the property"),
            Need::IfPopulated => all("the property, wherever the part is present"),
            Need::Excluded => all("no such property"),
            Need::Recommended => all("the property, which is recommended").advisory(),
            Need::Supported => {
                let count = instances.len() - offenders.len();
                let check = Check::new(
                    path,
                    count > 0,
                    "the property in at least one",
                    format!("it in {count} of {}", instances.len()),
                );
                check.with(instances.first().filter(|_| count == 0).map(|it| it.resource.exchange()))
            }
            Need::None | Need::Conditional | Need::IfImplemented => return,
        };
        self.findings.add(if need == Need::Supported { disputed(check) } else { check });
    }

    fn values(&mut self, path: &str, name: &str, requirement: &Requirement, instances: &[Instance<'_>]) {
        let given =
            Vec::from_iter(instances.iter().filter_map(|it| Some((it.resource, it.object.get(name)?))));
        if given.is_empty() {
            return;
        }
        if requirement.write_requirement >= Some(Need::Supported)
            || !requirement.min_support_values.is_empty()
        {
            self.findings.skip(format!("the profile wants {path} writable, and these rules write nothing"));
        }
        let offenders = |offends: &dyn Fn(&Value) -> bool| {
            Vec::from_iter(
                given
                    .iter()
                    .filter(|(_, value)| offends(value))
                    .map(|(resource, value)| (*resource, shown(Some(value)))),
            )
        };
        if let Some(least) = requirement.min_count {
            let short =
                offenders(&|value| items(value).iter().filter(|item| !item.is_null()).count() < least);
            self.findings.add(disputed(check_all(
                path,
                &format!("{least} or more items"),
                given.len(),
                &short,
            )));
        }
        let wanted = &requirement.values;
        let Some(comparison) = requirement.comparison.or((!wanted.is_empty()).then_some(Comparison::AnyOf))
        else {
            return;
        };
        let expected = format!("{comparison:?} {}", Value::from(wanted.clone()));
        let check = match comparison {
            // These two are met by all the instances together.
            Comparison::AnyOf | Comparison::AllOf => {
                let all = Value::from_iter(given.iter().flat_map(|(_, value)| items(value)).cloned());
                Check::new(path, self.compares(comparison, Some(&all), wanted), expected, shown(Some(&all)))
            }
            _ => check_all(
                path,
                &expected,
                given.len(),
                &offenders(&|value| !self.compares(comparison, Some(value), wanted)),
            ),
        };
        self.findings.add(if requirement.need() == Need::Recommended { check.advisory() } else { check });
    }

    fn applies(&self, condition: &Requirement, it: &Instance<'_>) -> bool {
        let above = Vec::from_iter(self.tree.ancestors(it.resource).map(Resource::kind));
        let compares = |name: &String| {
            self.compares(
                condition.compare_type.unwrap_or(Comparison::AnyOf),
                it.find(name),
                &condition.compare_values,
            )
        };
        above.ends_with(&Vec::from_iter(condition.subordinate_to_resource.iter().map(String::as_str)))
            && uri_fits(&condition.uris, &it.resource.uri)
            && condition.compare_property.as_ref().is_none_or(compares)
    }

    pub(super) fn compares(&self, comparison: Comparison, value: Option<&Value>, wanted: &[Value]) -> bool {
        let Some(given) = value.map(items) else { return comparison == Comparison::Absent };
        let is_same = |a: &Value, b: &Value| a == b || (a.is_number() && a.as_f64() == b.as_f64());
        let is_wanted = |item: &Value| wanted.iter().any(|it| is_same(it, item));
        let ordered = |holds: fn(&f64, &f64) -> bool| {
            let pairs =
                given.iter().flat_map(|item| wanted.iter().map(|limit| item.as_f64().zip(limit.as_f64())));
            pairs.into_iter().all(|pair| pair.is_some_and(|(item, limit)| holds(&item, &limit)))
        };
        match comparison {
            Comparison::Absent => false,
            Comparison::Present => true,
            Comparison::AnyOf => given.iter().any(is_wanted),
            Comparison::AllOf => wanted.iter().all(|it| given.iter().any(|item| is_same(it, item))),
            Comparison::Equal => given.iter().all(is_wanted),
            Comparison::NotEqual => !given.iter().any(is_wanted),
            Comparison::GreaterThan => ordered(f64::gt),
            Comparison::GreaterThanOrEqual => ordered(f64::ge),
            Comparison::LessThan => ordered(f64::lt),
            Comparison::LessThanOrEqual => ordered(f64::le),
            Comparison::LinkToResource => given.iter().all(|link| {
                let target = link.get("@odata.id").and_then(|uri| self.tree.get(uri.as_str()?));
                target.is_some_and(|target| is_wanted(&target.kind().into()))
            }),
        }
    }
}
