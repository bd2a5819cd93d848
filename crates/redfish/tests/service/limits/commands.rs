//! Commands to a device, and the tasks that they become.

use std::sync::Arc;

use serde_json::json;

use crate::clock::Clock;
use crate::rig::{BASIC, Rig};

const MEASURE: &str =
    "/redfish/v1/ComponentIntegrity/GPU_0/Actions/ComponentIntegrity.SPDMGetSignedMeasurements";
const TASKS: &str = "/redfish/v1/TaskService/Tasks";

#[tokio::test]
async fn eight_wait_for_a_silent_device_and_time_out_after_60_s() {
    let (rig, clock, mut callers) = (Rig::start().await, Clock::stop(), Vec::new());
    for _ in 0..8 {
        let mut caller = rig.connect().await;
        caller.ask("POST", MEASURE, BASIC, "").await;
        callers.push(caller);
    }
    rig.until(TASKS, |_| rig.commands.len() == 8).await;
    let ninth = rig.send("POST", MEASURE, BASIC, "").await;
    assert_eq!((ninth.status, &*ninth.headers["retry-after"]), (503, "5"));

    clock.pass_almost(&rig, 60).await;
    let mut accepted = Vec::new();
    for caller in &mut callers {
        accepted.push(caller.reply(true).await);
    }
    assert!(accepted.iter().all(|reply| reply.status == 202));
    clock.pass_the_rest(&rig).await;
    for reply in accepted {
        rig.until(reply.json()["@odata.id"].as_str().unwrap(), |task| task["TaskState"] != "Running").await;
        assert_eq!(rig.outcome("GET", &reply.headers["location"], &json!({})).await, "500 OperationTimeout");
    }
}

#[tokio::test]
async fn the_last_64_tasks_and_16_results_are_kept() {
    let (mut rig, _clock) = (Rig::start().await, Clock::stop());
    let (mut client, mut monitors) = (rig.connect().await, Vec::new());
    for _ in 0..65 {
        client.ask("POST", MEASURE, BASIC, "").await;
        let command = rig.commands.recv().await.unwrap();
        tokio::time::advance(std::time::Duration::from_secs(3)).await;
        monitors.push(client.reply(true).await.headers["location"].clone());
        command.reply.send(Ok(Some(Arc::default()))).unwrap();
    }
    rig.until(&format!("{TASKS}/65"), |task| task["TaskState"] == "Completed").await;
    let mut statuses = Vec::new();
    for monitor in monitors {
        statuses.push(client.send("GET", &monitor, BASIC, "").await.status);
    }
    assert_eq!(statuses, [&[404][..], &[410; 48], &[200; 16]].concat());
}
