use serde_json::{Value, json};

use super::*;
use crate::ubb::{Service, Trouble};
use crate::{Profile, Verdict};

/// Two chassis, on two pages. The second is an empty bay.
struct Rack;

impl Service for Rack {
    async fn get(&self, uri: &str) -> Result<Value, Trouble> {
        let link = |path: &str| json!({"@odata.id": format!("/redfish/v1/{path}")});
        let page = |member| json!({"@odata.id": "/redfish/v1/Chassis", "@odata.type": "#ChassisCollection.ChassisCollection", "Members": [link(member)]});
        Ok(match uri.trim_start_matches(ROOT) {
            "" => json!({"@odata.type": "#ServiceRoot.v1_0_0.ServiceRoot", "Chassis": link("Chassis/")}),
            "/Chassis" => {
                let mut first = page("Chassis/A");
                first["Members@odata.nextLink"] = "/redfish/v1/Chassis?$skip=1".into();
                first
            }
            "/Chassis?$skip=1" => page("Chassis/B"),
            "/Chassis/A" => json!({
                "@odata.type": "#Chassis.v1_10_0.Chassis", "ChassisType": "Card", "Model": "X", "MaxPowerWatts": 700,
                "Links": {"Contains": [link("Chassis/B")]},
                "Actions": {"#Chassis.Reset": {"ResetType@Redfish.AllowableValues": ["On"]}},
            }),
            _ => {
                json!({"@odata.type": "#Chassis.v1_10_0.Chassis", "ChassisType": "Module", "Status": {"State": "Absent"}})
            }
        })
    }

    async fn post(&self, _: &str, _: &Value) -> Result<Value, Trouble> {
        Err(Trouble::Refused("405".into()))
    }
}

#[tokio::test]
async fn each_kind_of_requirement_is_judged_as_dsp0272_has_it() {
    use Verdict::{Fail, Pass, Skipped, Warn};
    let property =
        |name: &str, requirement: Value| json!({"Chassis": {"PropertyRequirements": {name: requirement}}});
    let read = |name, need: &str| property(name, json!({"ReadRequirement": need}));
    let kinds = |comparison: &str, values: Value| {
        property("ChassisType", json!({"Comparison": comparison, "Values": values}))
    };
    let model_if = |mut condition: Value| {
        condition["ReadRequirement"] = "Mandatory".into();
        property("Model", json!({"ReadRequirement": "Conditional", "ConditionalRequirements": [condition]}))
    };
    let of_kind = |kind: &str| json!({"CompareProperty": "ChassisType", "CompareType": "Equal", "CompareValues": [kind]});
    let reset = |value: &str| json!({"Chassis": {"ActionRequirements": {"Reset": {"ReadRequirement": "Supported", "Parameters": {"ResetType": {"ParameterValues": [value]}}}}}});
    let case = |kind: &str| json!({"Chassis": {"UseCases": [{"UseCaseKeyProperty": "ChassisType", "UseCaseKeyValues": [kind], "PropertyRequirements": {"Model": {}}}]}});
    let members =
        |least: u8| json!({"ChassisCollection": {"PropertyRequirements": {"Members": {"MinCount": least}}}});
    let contains = |kind: &str| {
        property(
            "Links",
            json!({"ReadRequirement": "None", "PropertyRequirements": {"Contains": {"Comparison": "LinkToResource", "Values": [kind]}}}),
        )
    };
    let tree = Tree::read(&Rack).await;
    for (resources, expected) in [
        (json!({"Sensor": {}}), Fail),
        (json!({"Sensor": {"ReadRequirement": "Recommended"}}), Warn),
        (json!({"Chassis": {"MinVersion": "1.9.0"}}), Pass),
        (json!({"Chassis": {"MinVersion": "1.11"}}), Fail),
        (
            json!({"Chassis": {"URIs": ["/redfish/v1/Chassis/A"], "PropertyRequirements": {"Model": {}}}}),
            Pass,
        ),
        (
            json!({"Chassis": {"URIs": ["/redfish/v1/Chassis/{Id}"], "PropertyRequirements": {"Model": {}}}}),
            Fail,
        ),
        (json!({"Chassis": {"CreateResource": true}}), Skipped),
        (json!({"Chassis": {"ConditionalRequirements": [{"ReadRequirement": "Excluded"}]}}), Skipped),
        (read("Model", "Supported"), Pass),
        (read("SKU", "Supported"), Fail),
        (read("Model", "IfPopulated"), Pass),
        (read("Model", "Recommended"), Warn),
        (read("Model", "Excluded"), Fail),
        (read("SKU", "IfImplement"), Pass),
        (property("SKU", json!({"ReplacedByProperty": "ChassisType"})), Pass),
        (property("ChassisType", json!({"WriteRequirement": "Mandatory"})), Skipped),
        (
            property(
                "MaxPowerWatts",
                json!({"ReadRequirement": "None", "Comparison": "LessThan", "Values": [700]}),
            ),
            Fail,
        ),
        (kinds("AllOf", json!(["Card", "Module"])), Pass),
        (kinds("AnyOf", json!(["Rack"])), Fail),
        (kinds("Equal", json!(["Card"])), Fail),
        (model_if(of_kind("Card")), Pass),
        (model_if(of_kind("Module")), Fail),
        (model_if(json!({"SubordinateToResource": ["ChassisCollection"]})), Fail),
        (model_if(json!({"SubordinateToResource": ["Manager"]})), Pass),
        (reset("On"), Pass),
        (reset("ForceOff"), Fail),
        (case("Card"), Pass),
        (case("Module"), Fail),
        (members(2), Pass),
        (members(3), Fail),
        (contains("Chassis"), Pass),
        (contains("Manager"), Fail),
    ] {
        let profile =
            InteropProfile::parse(&json!({"ProfileName": "Test", "Resources": resources}).to_string())
                .unwrap();
        let mut findings = Findings::default();
        check(&tree, &[profile], &mut findings);
        assert_eq!(findings.verdict(Profile::Reviewed).0, expected, "{resources}\n{findings:#?}");
    }
}

#[test]
fn a_word_that_dsp0272_lacks_is_refused_with_its_line() {
    let error = InteropProfile::parse(
        "{\"ProfileName\": \"x\",\n\"Resources\": {\"Fan\": {\"ReadRequirement\": \"Must\"}}}",
    )
    .unwrap_err();
    assert!(error.contains("`Must`") && error.contains("line 2"), "{error}");
}
