//! The DMTF schemas that we serve (DSP8010, release 2026.1), and the `$metadata` document that lists them.

use hyper::header::HeaderValue;
use serde_json::Value;

use crate::router::OemSchema;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Schema {
    name: &'static str,
    version: &'static str,
    has_collection: bool,
}

macro_rules! schemas {
    ($($constant:ident $name:literal $version:literal $has_collection:literal)*) => {
        $(pub(crate) const $constant: Schema = Schema { name: $name, version: $version, has_collection: $has_collection };)*
        const ALL: &[Schema] = &[$($constant),*];
    };
}

schemas! {
    // The hardware.
    ASSEMBLY "Assembly" "v1_6_1" false
    CERTIFICATE "Certificate" "v1_11_0" true
    CHASSIS "Chassis" "v1_28_0" true
    COMPONENT_INTEGRITY "ComponentIntegrity" "v1_4_0" true
    COMPUTER_SYSTEM "ComputerSystem" "v1_28_0" true
    CONTROL "Control" "v1_8_0" true
    DRIVE "Drive" "v1_22_0" true
    ENDPOINT "Endpoint" "v1_8_2" true
    ENVIRONMENT_METRICS "EnvironmentMetrics" "v1_6_0" false
    ETHERNET_INTERFACE "EthernetInterface" "v1_12_5" true
    FABRIC "Fabric" "v1_4_0" true
    FAN "Fan" "v1_6_0" true
    MANAGER "Manager" "v1_25_0" true
    MEMORY "Memory" "v1_24_0" true
    MEMORY_METRICS "MemoryMetrics" "v1_8_0" false
    NETWORK_ADAPTER "NetworkAdapter" "v1_14_0" true
    PCIE_DEVICE "PCIeDevice" "v1_22_0" true
    PCIE_FUNCTION "PCIeFunction" "v1_7_0" true
    PORT "Port" "v1_19_0" true
    PORT_METRICS "PortMetrics" "v1_9_0" false
    POWER_SUBSYSTEM "PowerSubsystem" "v1_1_4" false
    POWER_SUPPLY "PowerSupply" "v1_7_0" true
    PROCESSOR "Processor" "v1_23_0" true
    PROCESSOR_METRICS "ProcessorMetrics" "v1_7_0" false
    SECURITY_POLICY "SecurityPolicy" "v1_0_3" false
    SENSOR "Sensor" "v1_13_0" true
    STORAGE "Storage" "v1_22_0" true
    SWITCH "Switch" "v1_11_0" true
    THERMAL_METRICS "ThermalMetrics" "v1_3_3" false
    THERMAL_SUBSYSTEM "ThermalSubsystem" "v1_5_0" false

    // The services.
    ACCOUNT_SERVICE "AccountService" "v1_18_1" false
    AGGREGATION_SERVICE "AggregationService" "v1_0_3" false
    AGGREGATION_SOURCE "AggregationSource" "v1_6_0" true
    CERTIFICATE_LOCATIONS "CertificateLocations" "v1_0_4" false
    CERTIFICATE_SERVICE "CertificateService" "v1_2_2" false
    EVENT "Event" "v1_13_0" false
    EVENT_DESTINATION "EventDestination" "v1_17_0" true
    EVENT_SERVICE "EventService" "v1_12_0" false
    LOG_ENTRY "LogEntry" "v1_21_0" true
    LOG_SERVICE "LogService" "v1_9_0" true
    MANAGER_ACCOUNT "ManagerAccount" "v1_14_1" true
    MESSAGE "Message" "v1_3_0" false
    NETWORK_PROTOCOL "ManagerNetworkProtocol" "v1_13_0" false
    REGISTRY_FILE "MessageRegistryFile" "v1_1_5" true
    REPORT "MetricReport" "v1_5_2" true
    REPORT_DEFINITION "MetricReportDefinition" "v1_4_7" true
    ROLE "Role" "v1_3_3" true
    SERVICE_ROOT "ServiceRoot" "v1_21_0" false
    SESSION "Session" "v1_8_0" true
    SESSION_SERVICE "SessionService" "v1_2_0" false
    SOFTWARE_INVENTORY "SoftwareInventory" "v1_10_2" true
    TASK "Task" "v1_7_4" true
    TASK_SERVICE "TaskService" "v1_2_1" false
    TELEMETRY_SERVICE "TelemetryService" "v1_4_1" false
    UPDATE_SERVICE "UpdateService" "v1_14_1" false
}

/// The last version of `ServiceRoot` that defines the service's container.
const CONTAINER_VERSION: &str = "v1_16_0";

impl Schema {
    pub(crate) fn odata_type(self) -> String {
        format!("#{0}.{1}.{0}", self.name, self.version)
    }

    /// A resource whose `Id` is the end of its URI.
    pub(crate) fn resource(self, uri: &str, name: &str, properties: Value) -> Value {
        let id = uri.rsplit('/').next();
        merge(json!({"@odata.id": uri, "@odata.type": self.odata_type(), "Id": id, "Name": name}), properties)
    }

    pub(crate) fn collection(
        self,
        uri: &str,
        name: &str,
        members: impl IntoIterator<Item = String>,
    ) -> Value {
        let members = links(members);
        json!({
            "@odata.id": uri,
            "@odata.type": format!("#{0}Collection.{0}Collection", self.name),
            "Name": name,
            "Members@odata.count": members.len(),
            "Members": members,
        })
    }
}

/// The `Link` header of a resource of this type.
pub(crate) fn described_by(odata_type: &str) -> Option<HeaderValue> {
    let (namespace, _) = odata_type.strip_prefix('#')?.rsplit_once('.')?;
    ["<http://redfish.dmtf.org/schemas/v1/", namespace, ".json>; rel=describedby"].concat().try_into().ok()
}

pub(crate) fn link(uri: impl AsRef<str>) -> Value {
    json!({"@odata.id": uri.as_ref()})
}

pub(crate) fn links(uris: impl IntoIterator<Item = String>) -> Vec<Value> {
    uris.into_iter().map(link).collect()
}

/// An entry for a resource's `Actions`. For `Actions/Oem`, give a `name` that starts with `Oem/`.
pub(crate) fn action(resource: &str, name: &str, annotations: Value) -> Value {
    let entry = merge(json!({"target": format!("{resource}/Actions/{name}")}), annotations);
    json!({format!("#{}", name.trim_start_matches("Oem/")): entry})
}

/// Adds the properties of one object to another.
pub(crate) fn merge(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

/// For properties that do not apply, where null would say that they do and are unknown.
pub(crate) fn without_nulls(mut object: Value) -> Value {
    if let Some(object) = object.as_object_mut() {
        object.retain(|_, value| !value.is_null());
    }
    object
}

pub(crate) fn metadata(oem: &[OemSchema]) -> String {
    let reference = |file: &str, includes: &str| {
        format!(
            "  <edmx:Reference Uri=\"http://redfish.dmtf.org/schemas/v1/{file}_v1.xml\">\n{includes}  </edmx:Reference>\n"
        )
    };
    let include = |namespace: &str| format!("    <edmx:Include Namespace=\"{namespace}\"/>\n");
    let mut references = reference(
        "RedfishExtensions",
        "    <edmx:Include Namespace=\"RedfishExtensions.v1_0_0\" Alias=\"Redfish\"/>\n",
    );
    references += &reference("Resource", &(include("Resource") + &include("Resource.v1_0_0")));
    for Schema { name, version, has_collection } in ALL {
        let mut includes = include(name) + &include(&format!("{name}.{version}"));
        if *name == SERVICE_ROOT.name {
            includes += &include(&format!("{name}.{CONTAINER_VERSION}"));
        }
        references += &reference(name, &includes);
        if *has_collection {
            let name = format!("{name}Collection");
            references += &reference(&name, &include(&name));
        }
    }
    for OemSchema { uri, namespaces } in oem {
        let includes: String = namespaces.iter().copied().map(include).collect();
        references += &format!("  <edmx:Reference Uri=\"{uri}\">\n{includes}  </edmx:Reference>\n");
    }
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">
{references}  <edmx:DataServices>
    <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Service">
      <EntityContainer Name="Service" Extends="ServiceRoot.{CONTAINER_VERSION}.ServiceContainer"/>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
"#
    )
}
