//! The AMC's URIs as ours, and back: its `Chassis/OAM_0` is our `Chassis/AMC_OAM_0`.

use serde_json::Value;

/// Those whose members are mirrored, with all that is under them.
pub const COLLECTIONS: [&str; 7] = [
    "/redfish/v1/Chassis",
    "/redfish/v1/Systems",
    "/redfish/v1/Managers",
    "/redfish/v1/Fabrics",
    "/redfish/v1/ComponentIntegrity",
    "/redfish/v1/UpdateService/FirmwareInventory",
    "/redfish/v1/UpdateService/SoftwareInventory",
];
pub(crate) const ID: &str = "@odata.id";
/// The properties whose value a client sends a request to.
const ADDRESSES: [&str; 5] = [ID, "target", "@Redfish.ActionInfo", "AdditionalDataURI", "DataSourceUri"];
/// Under a collection, with the source's name. An event's origin is written to flash.
const MAX_PATH_BYTES: usize = 512;

/// A source's name has no `_`, so no two sources share a URI.
pub struct Names(String);

/// One of [`COLLECTIONS`], and the path under it.
fn split(uri: &str) -> Option<(&'static str, &str)> {
    COLLECTIONS.into_iter().find_map(|collection| {
        let rest = uri.strip_prefix(collection)?.strip_prefix('/')?.trim_end_matches('/');
        ((1..=MAX_PATH_BYTES).contains(&rest.len()) && !may_climb(rest)).then_some((collection, rest))
    })
}

/// As a browser reads a path: it drops tabs and line ends, and takes a backslash for a slash.
fn may_climb(path: &str) -> bool {
    let is_parent = |segment: &str| {
        ["..", ".%2e", "%2e.", "%2e%2e"].into_iter().any(|dots| segment.trim_end().eq_ignore_ascii_case(dots))
    };
    path.contains(char::is_control) || path.split(['/', '\\', '?', '#']).any(is_parent)
}

/// The name of the source that one of our URIs would come from.
pub fn source_of(uri: &str) -> Option<&str> {
    Some(split(uri)?.1.split_once('_')?.0)
}

/// The member of one of [`COLLECTIONS`] that `uri` is, or is under.
pub(crate) fn top_of(uri: &str) -> Option<&str> {
    let (collection, rest) = split(uri)?;
    uri.get(..collection.len() + 1 + rest.find('/').unwrap_or(rest.len()))
}

impl Names {
    pub(crate) fn new(source: &str) -> Self {
        Self(source.into())
    }

    pub fn source(&self) -> &str {
        &self.0
    }

    /// `None` for what is not mirrored.
    pub fn ours(&self, theirs: &str) -> Option<String> {
        let (collection, rest) = split(theirs)?;
        (self.0.len() + 1 + rest.len() <= MAX_PATH_BYTES).then(|| format!("{collection}/{}_{rest}", self.0))
    }

    /// `None` for what is not this source's.
    pub fn theirs(&self, ours: &str) -> Option<String> {
        let (collection, rest) = split(ours)?;
        Some(format!("{collection}/{}", rest.strip_prefix(&self.0)?.strip_prefix('_')?))
    }

    /// For what the AMC sent. A link to what is not mirrored goes, or it would lead to this BMC's own.
    pub fn import(&self, value: &mut Value) {
        let is_kept = |value: &Value| {
            let bare = value.as_object().filter(|fields| fields.len() == 1);
            bare.and_then(|fields| fields.get(ID)?.as_str()).is_none_or(|uri| self.ours(uri).is_some())
        };
        match value {
            Value::String(text) => *text = self.ours(text).unwrap_or_else(|| std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.import(item)),
            Value::Object(fields) => {
                fields.retain(|key, field| key != "@odata.etag" && is_kept(field));
                let mut counts = Vec::new();
                for (key, field) in fields.iter_mut() {
                    if let Some(items) = field.as_array_mut().filter(|items| !items.iter().all(is_kept)) {
                        items.retain(is_kept);
                        counts.push((format!("{key}@odata.count"), items.len()));
                    }
                    self.import(field);
                }
                for (key, count) in counts {
                    fields.entry(key).and_modify(|old| *old = count.into());
                }
            }
            _ => {}
        }
    }

    /// For a resource that has been imported. Otherwise a client that resets a module might reset the host.
    pub(crate) fn drop_foreign_addresses(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.drop_foreign_addresses(item)),
            Value::Object(fields) => {
                let is_own = |field: &Value| field.as_str().is_some_and(|uri| self.theirs(uri).is_some());
                fields.retain(|key, field| {
                    !ADDRESSES.contains(&key.as_str()) || field.is_null() || is_own(field)
                });
                fields.values_mut().for_each(|field| self.drop_foreign_addresses(field));
            }
            _ => {}
        }
    }

    /// For what is sent to the AMC.
    pub fn export(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.theirs(text).unwrap_or_else(|| std::mem::take(text)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.export(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.export(field)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn hardware_is_renamed_and_links_to_services_are_dropped() {
        let link = |uri: &str| json!({ID: format!("/redfish/v1/{uri}")});
        let mut resource = json!({
            "@odata.etag": "1",
            "Name": "Chassis/OAM_0",
            "Target": "/redfish/v1/Chassis/OAM_0/Assembly#/Assemblies/0",
            "Accounts": link("AccountService"),
            "Items": [link("Systems/UBB/"), link("TaskService/Tasks/1"), link("Chassis"), link("ChassisX/1")],
            "Items@odata.count": 4,
        });
        let names = Names::new("AMC");
        names.import(&mut resource);
        let target = "/redfish/v1/Chassis/AMC_OAM_0/Assembly#/Assemblies/0";
        let items = [link("Systems/AMC_UBB")];
        assert_eq!(
            resource,
            json!({"Name": "Chassis/OAM_0", "Target": target, "Items": items, "Items@odata.count": 1})
        );
        assert_eq!((source_of(target), top_of(target)), (Some("AMC"), Some("/redfish/v1/Chassis/AMC_OAM_0")));

        let mut request = json!([link("Systems/AMC_UBB"), link("Systems/AMC2_UBB")]);
        names.export(&mut request);
        assert_eq!(request, json!([link("Systems/UBB"), link("Systems/AMC2_UBB")]));
    }

    #[test]
    fn no_address_leads_out_of_the_amcs_tree() {
        let names = Names::new("AMC");
        let shown = |target: &str| {
            let mut resource = json!({"Actions": {"#Chassis.Reset": {"target": target}}});
            names.import(&mut resource);
            names.drop_foreign_addresses(&mut resource);
            resource["Actions"]["#Chassis.Reset"].clone()
        };
        assert_eq!(
            shown("/redfish/v1/Chassis/A..1/Actions/Chassis.Reset"),
            json!({"target": "/redfish/v1/Chassis/AMC_A..1/Actions/Chassis.Reset"})
        );
        let long = format!("/redfish/v1/Chassis/{}", "A".repeat(MAX_PATH_BYTES + 1));
        for target in [
            "https://bmc/redfish/v1/Systems/System/Actions/ComputerSystem.Reset",
            "/redfish/v1/AccountService/Accounts/admin",
            "/redfish/v1/Systems/A/../System/Actions/ComputerSystem.Reset",
            "/redfish/v1/Systems/A/%2E%2e/System",
            "/redfish/v1/Systems/A\\..\\System",
            "/redfish/v1/Systems/A/.\t./System",
            long.as_str(),
        ] {
            assert_eq!(shown(target), json!({}), "{target}");
        }
    }
}
