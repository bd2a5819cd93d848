//! The UBB rules against `ubb8`, and against `ubb8` with one thing wrong.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use sideband_client::http::Url;
use sideband_client::{Redfish, Trust};
use sideband_conform::ubb::{self, InteropProfile, Options, RULES, Service, Trouble};
use sideband_conform::{Profile, Report, Run, Verdict};

use crate::rig::Rig;

const PROFILE: &str =
    r#"{"ProfileName": "Test", "Resources": {"Processor": {"PropertyRequirements": {"Ports": {}}}}}"#;
/// Redfish cannot show it.
const UNOBSERVABLE: &str = "UBB-7";

/// Changes the answers whose URI ends so. `None` is a 404.
type Fault = (&'static str, &'static str, fn(Value) -> Option<Value>);

const FAULTS: &[Fault] = &[
    ("UBB-1", "/v1", |it| with(it, "/RedfishVersion", json!("1.17.1"))),
    ("UBB-1", "/v1", |_| Some(json!("garbage"))),
    ("UBB-2", "/Systems/UBB", |it| with(it, "/Id", json!("HGX"))),
    ("UBB-2", "/Chassis/OAM_3", |it| with(it, "/Links/ContainedBy", Value::Null)),
    ("UBB-2", "/Chassis/OAM_0", |it| with(it, "/Links/Processors", json!([]))),
    ("UBB-3", "/Chassis/OAM_3", |it| with(it, "/Location/PartLocation/ServiceLabel", json!(""))),
    ("UBB-4", "/Processors/GPU_2", |it| without(it, "Ports")),
    ("UBB-5", "/Registries/Platform", |it| with(it, "/Registry", json!("Platform.1.2"))),
    ("UBB-5", "/EventService", |it| with(it, "/RegistryPrefixes", json!(["Base"]))),
    ("UBB-6", "/UpdateService", |it| with(it, "/ServiceEnabled", json!(false))),
    ("UBB-6", "/UpdateService", |it| {
        without(without(without(it, "Actions")?, "HttpPushUri")?, "MultipartHttpPushUri")
    }),
    ("UBB-8", "/ComponentIntegrity/GPU_0", |it| without(it, "Actions")),
    ("UBB-8", "SPDMGetSignedMeasurements", |it| {
        let mut signed = BASE64_STANDARD.decode(it["SignedMeasurements"].as_str()?).ok()?;
        *signed.last_mut()? ^= 1;
        with(it, "/SignedMeasurements", BASE64_STANDARD.encode(signed).into())
    }),
    ("UBB-9", "SPDMGetRawBitStream", |it| without(it, "Measurements")),
    ("UBB-9", "/ComponentIntegrity/GPU_0", |it| {
        with(it, "/SPDM/MeasurementSet/Measurements/0/Measurement", json!("AAAA"))
    }),
];

fn with(mut body: Value, pointer: &str, value: Value) -> Option<Value> {
    *body.pointer_mut(pointer).unwrap() = value;
    Some(body)
}

fn without(mut body: Value, name: &str) -> Option<Value> {
    body.as_object_mut().unwrap().remove(name).unwrap();
    Some(body)
}

/// The daemon, each resource of which is read only once.
struct Amc {
    client: Redfish,
    read: RefCell<HashMap<String, Value>>,
    fault: Option<Fault>,
}

impl Amc {
    fn spoil(&self, uri: &str, body: Value) -> Result<Value, Trouble> {
        match self.fault {
            Some((_, end, change)) if uri.ends_with(end) => {
                change(body).ok_or(Trouble::Refused("404".into()))
            }
            _ => Ok(body),
        }
    }

    async fn judge(&self, options: &Options, profile: Profile) -> Report {
        let mut run = Run::new("ubb8", profile, |_| ());
        ubb::judge(self, "ubb8", options, &mut run).await;
        run.finish()
    }
}

impl Service for Amc {
    async fn get(&self, uri: &str) -> Result<Value, Trouble> {
        let known = self.read.borrow().get(uri).cloned();
        let mut body = match known {
            Some(body) => body,
            None => Service::get(&self.client, uri).await?,
        };
        // One GPU's signatures, and a few of each kind of part, are enough here. An interop suite judges all.
        if body["ProcessorType"] == "GPU" && body["Id"] != "GPU_0" {
            body["ProcessorType"] = "FPGA".into();
        }
        if ["/Sensors", "/Memory", "/Ports", "/MetricReports", "/MetricReportDefinitions"]
            .iter()
            .any(|end| uri.ends_with(end))
        {
            body.get_mut("Members").and_then(Value::as_array_mut).into_iter().for_each(|it| it.truncate(1));
        }
        self.read.borrow_mut().insert(uri.into(), body.clone());
        self.spoil(uri, body)
    }

    async fn post(&self, uri: &str, parameters: &Value) -> Result<Value, Trouble> {
        self.spoil(uri, Service::post(&self.client, uri, parameters).await?)
    }
}

#[tokio::test]
async fn ubb8_conforms_and_each_rule_fails_for_its_fault() {
    let rig = Rig::start("ubb8", "accelerators_only = true\n[devices]\nthermal_sensors = 3");
    rig.until("ComponentIntegrity/GPU_0", |it| it["Status"]["Health"] == "OK");
    let url = Url::parse(&format!("https://{}", rig.address)).unwrap();
    let client = Redfish::new(url, Trust::Anyone, "admin", "only-on-loopback");
    let mut amc = Amc { client, read: RefCell::default(), fault: None };
    let mut options =
        Options { profiles: vec![InteropProfile::parse(PROFILE).unwrap()], ..Options::default() };
    options.roots.add_pem(&std::fs::read_to_string(rig.state.path().join("sim/ca.pem")).unwrap()).unwrap();
    for result in amc.judge(&options, Profile::Draft).await.results {
        let expected = if result.rule.id == UNOBSERVABLE { Verdict::Skipped } else { Verdict::Pass };
        assert_eq!(
            (result.verdict, result.under_other_profile),
            (expected, None),
            "{}: {:?}",
            result.rule.id,
            result.reason
        );
    }

    let covered = BTreeSet::from_iter(FAULTS.iter().map(|(rule, ..)| *rule).chain([UNOBSERVABLE]));
    assert_eq!(covered, BTreeSet::from_iter(RULES.iter().map(|rule| rule.id)));
    for fault @ (rule, end, _) in FAULTS {
        (amc.fault, options.only) = (Some(*fault), vec![rule.to_string()]);
        let result = amc.judge(&options, Profile::Reviewed).await.results.remove(0);
        assert_eq!(
            (result.verdict, result.under_other_profile),
            (Verdict::Fail, None),
            "{rule} with a fault in {end}"
        );
    }

    amc.fault = Some(("UBB-9", "v1_0_0.SPDMGetRawBitStream", |_| None));
    let disputed = amc.judge(&options, Profile::Reviewed).await.results.remove(0);
    assert_eq!((disputed.verdict, disputed.under_other_profile), (Verdict::Pass, Some(Verdict::Fail)));

    let unknown: Fault =
        ("UBB-8", "SPDMGetSignedMeasurements", |it| with(it, "/SigningAlgorithm", json!("Other")));
    (amc.fault, options.only) = (Some(unknown), vec!["UBB-8".into()]);
    assert_eq!(amc.judge(&options, Profile::Reviewed).await.results[0].verdict, Verdict::Skipped);
}
