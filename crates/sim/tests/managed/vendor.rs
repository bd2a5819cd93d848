//! OCP vendor messages, with NVIDIA's command set.

use sideband_model::event::EventKind;
use sideband_model::inventory::Metric::*;
use sideband_sim::Fault;
use tokio::time::Instant;

use crate::boards::flat;
use crate::rig::{Rig, wait};

#[tokio::test(start_paused = true)]
async fn ports_pcie_ecc_clocks_and_utilisation_come_in_either_binding() {
    for binding in ["pci", "iana"] {
        let rig = Rig::ready(flat(1), &format!("[devices]\nvendor_binding = '{binding}'")).await;
        wait(10.0).await;
        let telemetry = rig.module("OAM_0").telemetry.clone();
        let get = |metric, port| telemetry.get(metric, port, Instant::now());
        let device = [PortCount, PcieLanes, PcieGeneration, MemoryClockMhz, SramUncorrectedErrors];
        assert_eq!(
            device.map(|metric| get(metric, None)),
            [6.0, 16.0, 5.0, 2600.0, 0.0].map(Some),
            "{binding}"
        );
        assert_eq!(
            [PortUp, PortLanes, PortLineRateMbps].map(|metric| get(metric, Some(5))),
            [1.0, 2.0, 1e5].map(Some)
        );
        assert!(get(PortRxBytes, Some(0)).unwrap() > 0.0 && get(PortUp, Some(6)).is_none());
        assert!(get(ProcessorUtilisationPercent, None).unwrap() > 5.0, "its result comes in an event");
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_event_arrives_once_with_or_without_acknowledgement() {
    for acknowledge in [false, true] {
        let rig = Rig::ready(flat(1), &format!("[devices]\nacknowledge_vendor_events = {acknowledge}")).await;
        wait(2.0).await;
        rig.inject("OAM_0", Fault::GpuError);
        wait(15.0).await;
        let expected = EventKind::DeviceError { code: Some(63), text: "Simulated memory error".into() };
        assert_eq!(rig.events("OAM_0", |event| matches!(event, EventKind::DeviceError { .. })), [expected]);
        assert_eq!(rig.module("OAM_0").telemetry.get(DramCorrectedErrors, None, Instant::now()), Some(1.0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_without_pldm_sensors_is_read_by_aggregate_responses() {
    let rig = Rig::ready(flat(1), "[devices]\npldm_monitoring = false").await;
    wait(30.0).await;
    let ids: Vec<_> = rig.module("OAM_0").sensors.iter().map(|sensor| sensor.info.id.clone()).collect();
    assert_eq!(ids, ["GPU_Temp", "Memory_Temp", "Total_Power", "Energy", "Core_Voltage"]);
    assert!((30.0..75.0).contains(&rig.reading("OAM_0", "GPU_Temp").unwrap()));
    assert!((90.0..700.0).contains(&rig.reading("OAM_0", "Total_Power").unwrap()));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_made_up_for_a_device_without_vendor_messages() {
    let rig = Rig::ready(flat(1), "[devices]\nvendor_binding = 'none'").await;
    wait(10.0).await;
    assert_eq!(rig.module("OAM_0").telemetry.get(PortCount, None, Instant::now()), None);
}
