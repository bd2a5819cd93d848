//! The web page's files, and the metrics.

use std::sync::Arc;

use sideband_model::inventory::{Absence, Asset, Quantity};
use tokio::time::Instant;

use crate::rig::{BASIC, Rig, sensor};

#[tokio::test]
async fn the_page_has_a_strict_policy_and_every_file_that_it_imports() {
    let rig = Rig::start().await;
    let index = rig.send("GET", "/", "", "").await;
    assert!(index.headers["content-security-policy"].starts_with("default-src 'none';"));
    assert!(!index.headers["content-security-policy"].contains("unsafe"));
    let again = rig.send("GET", "/", &format!("If-None-Match: {}\r\n", index.headers["etag"]), "").await;
    assert_eq!(again.status, 304);

    let mut browser = rig.connect().await;
    let (mut scripts, mut next) = (vec!["/web/main.js".to_owned()], 0);
    while let Some(path) = scripts.get(next).cloned() {
        let script = browser.send("GET", &path, "", "").await;
        assert_eq!(script.headers["content-type"], "text/javascript; charset=utf-8", "{path}");
        for (_, name) in
            script.text.lines().filter_map(|line| line.strip_suffix("\";")?.split_once(" from \""))
        {
            let folder = if name.starts_with("../") { "/web" } else { path.rsplit_once('/').unwrap().0 };
            let imported = format!("{folder}{}", name.trim_start_matches('.'));
            if !scripts.contains(&imported) {
                scripts.push(imported);
            }
        }
        next += 1;
    }
    assert!(scripts.contains(&"/web/x509.js".into()), "{scripts:?}");
}

#[tokio::test]
async fn metrics_are_in_base_units_and_a_stale_reading_is_absent() {
    let rig = Rig::start().await;
    rig.inventory.update("OAM_0", |module| {
        let (hot, stale, mut busy) = (sensor("Hot"), sensor("Stale"), sensor("Busy"));
        hot.record(90.0, Instant::now());
        stale.record_absence(Absence::Stale);
        busy.info.quantity = Quantity::Percent;
        module.sensors = Arc::new([hot, stale, busy]);
        module.asset = Some(Asset { model: Some("\"} 1\nup".into()), ..Default::default() });
    });
    let reply = rig.send("GET", "/metrics", BASIC, "").await;
    assert!(reply.headers["content-type"].starts_with("application/openmetrics-text"));
    for expected in [
        r#"sideband_temperature_celsius{slot="OAM_0",sensor="Hot",part="GPU"} 90"#,
        r#"sideband_temperature_threshold_celsius{slot="OAM_0",sensor="Hot",part="GPU",level="upper_warning"} 85"#,
        r#"sideband_sensor_ratio{slot="OAM_0",sensor="Busy",part="GPU"} 0.455"#,
        r#"sideband_sensor_health{slot="OAM_0",sensor="Hot",part="GPU"} 1"#,
        r#"sideband_device_health{slot="OAM_0"} 1"#,
        r#"sideband_device_state{slot="OAM_1",state="absent"} 1"#,
        r#"sideband_device_info{slot="OAM_0",device="GPU_0",model="\"} 1\nup"} 1"#,
        "sideband_update_running 0",
    ] {
        assert!(reply.text.lines().any(|line| line == expected), "no {expected} in\n{}", reply.text);
    }
    let of_stale = reply.text.lines().filter(|line| line.contains("\"Stale\""));
    let names: Vec<_> = of_stale.map(|line| line.split('{').next().unwrap()).collect();
    assert_eq!(names, ["sideband_temperature_threshold_celsius", "sideband_reading_age_seconds"]);
    assert!(reply.text.ends_with("\n# EOF\n"));
    assert_eq!(rig.send("POST", "/metrics", BASIC, "").await.status, 405);
}
