//! Probing a link with no board description, and twins of what was found.

use std::time::Duration;

use serde_json::{Value, json};
use sideband_attest::Policy;
use sideband_model::platform::Platform;
use sideband_probe::twin::{Twin, TwinFile};
use sideband_probe::{LinkOptions, Session};
use sideband_sim::pki::Pki;
use sideband_sim::{Fault, Hardware, Scenario};
use tokio::time::Instant;

use crate::boards;
use crate::rig::{Rig, wait, with_fault};

async fn probe(platform: &Platform, scenario: &Scenario, options: LinkOptions) -> (Vec<Value>, Vec<Twin>) {
    let sku = &platform.default_sku;
    let hardware = Hardware::new(sku, scenario, Pki::in_memory().unwrap(), &[]).unwrap();
    let (links, far_ends) = hardware.links();
    tokio::spawn(far_ends);
    let session = Session::over(sku.buses[0].clone(), links[0].clone(), &options).await.unwrap();
    wait(1.0).await;
    let eeprom = hardware.eeprom("OAM_0").unwrap_or_default();
    let mut all = (Vec::new(), Vec::new());
    for found in session.discover().await.unwrap() {
        let (survey, twin) = session.survey(&found, &Policy::default(), &eeprom).await;
        all.extend([(serde_json::to_value(survey).unwrap(), twin)]);
    }
    all
}

fn scenario(text: &str) -> Scenario {
    Scenario::parse(text).unwrap()
}

fn at(address: u8) -> LinkOptions {
    LinkOptions { address: vec![address], ..LinkOptions::default() }
}

/// By way of its file, in a simulator whose own devices would say something else.
fn with_twins(platform: &Platform, twins: Vec<Twin>) -> Scenario {
    let file = TwinFile::parse(&serde_json::to_string(&TwinFile::new(twins)).unwrap()).unwrap();
    let mut scenario = scenario("seed = 99\n[devices]\nthermal_sensors = 1\nvendor_binding = 'none'");
    scenario.add_twins(&platform.default_sku, None, file).unwrap();
    scenario
}

#[tokio::test(start_paused = true)]
async fn endpoints_are_found_behind_bridges_and_chosen_by_address() {
    let (found, _) =
        probe(&boards::bridged(), &scenario("[devices]\nthermal_sensors = 2"), LinkOptions::default()).await;
    let depth = |survey: &Value| {
        let in_front = |it: &&Value| found.iter().find(|bridge| bridge["eid"] == it["behind"]);
        std::iter::successors(Some(survey), in_front).count() - 1
    };
    let mut depths = Vec::from_iter(found.iter().filter(|it| it["bridge"] == false).map(depth));
    depths.sort();
    assert_eq!(depths, [0, 1, 2, 2]);
    assert!(found.iter().all(|it| it["problems"] == json!([])), "{found:?}");

    let serial = scenario("serial = true");
    let (found, _) = probe(&boards::flat(3), &serial, at(0x31)).await;
    let [card] = &*found else { panic!("{found:?}") };
    assert_eq!(card["fru"][1]["fields"]["serial number"], "SIMA0001");
    assert_eq!(card["entities"][0]["effecters"][0]["reading"], 700.0);
    let (found, _) = probe(&boards::flat(3), &serial, at(0x50)).await;
    assert_eq!((&found[0]["answers"], found.len()), (&json!(false), 1));
}

#[tokio::test(start_paused = true)]
async fn a_broken_device_is_reported_in_bounded_time() {
    for (fault, said) in [
        (Fault::Silent, "no answer to GetEndpointID"),
        (Fault::Flood, "no answer"),
        (Fault::Garbage, "Get"),
        (Fault::Late, "no answer"),
        (Fault::MalformedPdr, "is malformed"),
        (Fault::EndlessTransfer, "leads back"),
        (Fault::BadSignature, "signature"),
    ] {
        let start = Instant::now();
        let (found, _) = probe(&boards::flat(1), &scenario(&with_fault(fault)), at(0x30)).await;
        assert!(found[0]["problems"].to_string().contains(said), "{fault:?}: {}", found[0]["problems"]);
        assert!(start.elapsed() < Duration::from_secs(30), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_twin_probes_the_same_as_its_original_but_for_its_keys() {
    let platform = boards::flat(1);
    let faults = [Fault::MalformedPdr, Fault::FailedSensor, Fault::SwappedCard].map(with_fault).join("\n");
    for original in ["[devices]\ndownstream_devices = true", "[devices]\npldm_monitoring = false", &faults] {
        let (mut first, twins) = probe(&platform, &scenario(original), at(0x30)).await;
        let (mut second, again) = probe(&platform, &with_twins(&platform, twins.clone()), at(0x30)).await;
        assert!(first[0]["spdm"].take().is_object() && second[0]["spdm"].take().is_object());
        assert_eq!(first, second, "{original}");
        assert_eq!(twins, again, "{original}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_daemon_manages_a_twin_whose_handles_have_gaps_and_whose_reading_was_edited() {
    let platform = boards::flat(2);
    let (_, mut twins) = probe(&platform, &scenario(&with_fault(Fault::SwappedCard)), at(0x31)).await;
    twins[0].eeprom.clear();
    twins[0].readings.insert(1, 90.5);
    for (record, number) in twins[0].pdrs.iter_mut().zip(1u32..) {
        record.handle *= 7;
        record.bytes.splice(..4, (number * 7).to_le_bytes());
    }
    let recorded = twins[0].readings.clone();
    let rig = Rig::of(platform.clone(), &with_twins(&platform, twins));
    rig.until_all_ready(30).await;
    wait(20.0).await;
    assert_eq!(rig.serial("OAM_1").as_deref(), Some("SIMB0001"));
    assert_eq!((rig.fresh("OAM_1"), &*rig.module("OAM_1").defects), (recorded.len(), &[][..]));
    assert_eq!(
        [rig.reading("OAM_1", "Inlet_Temp"), rig.reading("OAM_1", "Outlet_Temp")],
        [Ok(90.5), Ok(recorded[&2])]
    );
}
