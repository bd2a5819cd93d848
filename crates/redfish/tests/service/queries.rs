//! `$filter`, `$select`, `$top`, `$skip` and `only`, alone and together.

use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;

use crate::rig::{BASIC, Rig, sensor};

const SENSORS: &str = "/redfish/v1/Chassis/OAM_0/Sensors";

/// `S0` to `S9`, each reading its number.
async fn with_ten_sensors() -> Rig {
    let rig = Rig::start().await;
    let sensors: Arc<[_]> = (0..10).map(|number| sensor(&format!("S{number}"))).collect();
    sensors.iter().zip(0..).for_each(|(sensor, number)| sensor.record(number.into(), Instant::now()));
    rig.inventory.update("OAM_0", |module| module.sensors = sensors);
    rig
}

#[tokio::test]
async fn pages_of_a_filtered_selection_add_up_to_the_whole() {
    let rig = with_ten_sensors().await;
    let (mut next, mut pages) = (
        Some(format!("{SENSORS}?$top=3&$select=Reading&$filter=Reading%20gt%201%20and%20Id+ne+'S4'")),
        Vec::new(),
    );
    while let Some(uri) = next {
        let page = rig.get(&uri).await;
        assert_eq!((&page["Members@odata.count"], page["Members"][0].get("Name")), (&json!(7), None));
        pages
            .push(Vec::from_iter(page["Members"].as_array().unwrap().iter().map(|it| it["Reading"].clone())));
        next = page["Members@odata.nextLink"].as_str().map(String::from);
    }
    assert_eq!(json!(pages), json!([[2.0, 3.0, 5.0], [6.0, 7.0, 8.0], [9.0]]));
    assert_eq!(rig.get(&format!("{SENSORS}?$skip=99999999999999999999")).await["Members"], json!([]));
    let last = rig.get(&format!("{SENSORS}?$skip=9&$expand=.")).await;
    assert_eq!(last["Members"], json!([rig.get(&format!("{SENSORS}/S9")).await]));
}

#[tokio::test]
async fn select_reaches_into_objects_and_only_gives_a_lone_member() {
    let rig = Rig::start().await;
    let whole = rig.get(&format!("{SENSORS}/Core")).await;
    assert_eq!(
        rig.get(&format!("{SENSORS}/Core?$select=Status/Health,NoSuchThing")).await,
        json!({"@odata.id": whole["@odata.id"], "@odata.type": whole["@odata.type"], "Status": {"Health": "OK"}})
    );
    assert_eq!(rig.get("/redfish/v1/Managers?only").await["Id"], "BMC");
    assert_eq!(rig.get(&format!("{SENSORS}?only")).await, rig.get(SENSORS).await);
}

#[tokio::test]
async fn each_mistake_gets_its_own_error() {
    let rig = Rig::start().await;
    for (rest, expected) in [
        ("?$top=-1", "400 QueryParameterOutOfRange"),
        ("?$skip=x", "400 QueryParameterValueFormatError"),
        ("?$filter=Reading", "400 QueryParameterValueFormatError"),
        (&format!("?$filter=Id+eq+'{}'", "a".repeat(1024)), "400 QueryParameterOutOfRange"),
        ("?$select=", "400 QueryParameterValueFormatError"),
        ("?only=1", "400 QueryParameterValueFormatError"),
        ("?only&$top=1", "400 QueryCombinationInvalid"),
        ("/Core?only", "400 QueryNotSupportedOnResource"),
        ("/Core?$top=1", "400 QueryNotSupportedOnResource"),
    ] {
        assert_eq!(
            rig.send("GET", &format!("{SENSORS}{rest}"), BASIC, "").await.refusal(),
            expected,
            "{rest}"
        );
    }
}
