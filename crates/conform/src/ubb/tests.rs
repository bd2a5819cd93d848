use serde_json::{Value, json};

use super::{Options, Service, Trouble, judge, tree};
use crate::{Profile, RuleResult, Run, Verdict};

/// A root that leads to a sound sensor, and to a chassis with this answer.
struct Amc(Result<Value, Trouble>);

impl Service for Amc {
    async fn get(&self, uri: &str) -> Result<Value, Trouble> {
        let place = json!({"LocationType": "Embedded", "ServiceLabel": "U1"});
        match uri.trim_start_matches(tree::ROOT) {
            "" => Ok(
                json!({"Links": [{"@odata.id": "/redfish/v1/Sensor"}, {"@odata.id": "/redfish/v1/Chassis"}]}),
            ),
            "/Sensor" => Ok(json!({
                "@odata.type": "#Sensor.v1_0_0.Sensor",
                "Location": {"PartLocationContext": "UBB", "PartLocation": place},
            })),
            _ => self.0.clone(),
        }
    }

    async fn post(&self, _: &str, _: &Value) -> Result<Value, Trouble> {
        Err(Trouble::Refused("405".into()))
    }
}

async fn locations(chassis: Result<Value, Trouble>) -> RuleResult {
    let mut run = Run::new("an AMC", Profile::Reviewed, |_| ());
    let options = Options { only: vec!["UBB-3".into()], ..Options::default() };
    judge(&Amc(chassis), "an AMC", &options, &mut run).await;
    run.finish().results.remove(0)
}

#[tokio::test]
async fn a_resource_that_cannot_be_read_is_no_pass() {
    for (trouble, verdict) in [
        (Trouble::Missing("404".into()), Verdict::Pass),
        (Trouble::Forbidden("403".into()), Verdict::Skipped),
        (Trouble::Refused("500".into()), Verdict::Skipped),
    ] {
        assert_eq!(locations(Err(trouble)).await.verdict, verdict);
    }
}

#[tokio::test]
async fn only_the_start_of_a_huge_body_is_quoted() {
    let padding = "x".repeat(1 << 17);
    let result = locations(Ok(json!({"@odata.type": "#Chassis.v1_0_0.Chassis", "Name": padding}))).await;
    assert_eq!(result.checks[0].bytes[0].received.as_ref().unwrap().len(), 64 << 10);
}
