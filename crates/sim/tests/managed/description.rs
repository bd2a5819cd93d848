//! What is made of a device's PDRs, good and bad.

use sideband_model::inventory::{Absence, EntityKind, Health, Module, Quantity, SensorInfo, StateValue};
use sideband_model::platform::{FruSource, Quirk, SensorLimits};
use sideband_sim::{Fault, MODEL};

use crate::boards::flat;
use crate::rig::{Rig, with_fault};

fn info<'a>(module: &'a Module, id: &str) -> &'a SensorInfo {
    &module.sensors.iter().find(|sensor| sensor.info.id == id).unwrap().info
}

#[tokio::test(start_paused = true)]
async fn a_sensor_leads_through_its_part_to_the_card_and_to_its_cooling_domain() {
    let module = Rig::ready(flat(1), "default").await.module("OAM_0");
    let compact = info(&module, "HBM3_Temp");
    assert_eq!((compact.quantity, compact.thresholds.upper_critical), (Quantity::Celsius, Some(95.0)));
    let path: Vec<_> = std::iter::successors(compact.entity, |at| module.entities[*at].parent)
        .map(|at| &module.entities[at])
        .collect();
    assert_eq!(
        path.iter().map(|part| part.kind).collect::<Vec<_>>(),
        [EntityKind::Memory, EntityKind::Accelerator, EntityKind::Card]
    );
    let group = &module.entities[path[0].groups[0]];
    assert_eq!((group.kind, group.name.as_deref()), (EntityKind::Cooling, Some("Cold plate")));

    let full = info(&module, "Input_Voltage");
    assert_eq!(
        (full.quantity, full.max, full.thresholds.lower_critical),
        (Quantity::Volts, Some(108.0), Some(48.6))
    );
}

#[tokio::test(start_paused = true)]
async fn simple_and_composite_state_sensors_are_read() {
    let module = Rig::ready(flat(1), "default").await.module("OAM_0");
    let count = |value| module.states.iter().filter(|state| state.value == Some(value)).count();
    assert_eq!(
        [StateValue::Health(Health::Ok), StateValue::LinkUp(true), StateValue::Present(true)].map(count),
        [10, 6, 1]
    );
    assert_eq!(module.reported_health, Some(Health::Ok));
}

#[tokio::test(start_paused = true)]
async fn nonsense_limits_are_reported_and_cost_no_reading() {
    let rig = Rig::ready(flat(1), "nonsense-limits").await;
    let module = rig.module("OAM_0");
    assert_eq!((module.defects.len(), rig.fresh("OAM_0")), (4, 34), "{:#?}", module.defects);
    assert!(module.defects[0].starts_with("sensor Inlet_Temp: its range, 0 to 0,"));
    assert!(rig.reading("OAM_0", "Total_Power").unwrap() > 10.0, "above the maximum that its PDR gives");
    assert_eq!(info(&module, "Total_Power").max, None);
}

#[tokio::test(start_paused = true)]
async fn a_quirk_corrects_the_limits_of_its_model_alone() {
    let quirk = |model: &str, max| Quirk {
        model: model.into(),
        sensors: [("Total_Power".to_owned(), SensorLimits { max: Some(max), ..SensorLimits::default() })]
            .into(),
    };
    let mut board = flat(1);
    board.quirks = vec![quirk(MODEL, 900.0), quirk("Another GPU", 1.0)];
    let module = Rig::ready(board, "nonsense-limits").await.module("OAM_0");
    assert_eq!((info(&module, "Total_Power").max, module.defects.len()), (Some(900.0), 3));
}

#[tokio::test(start_paused = true)]
async fn a_cut_record_costs_its_sensor_alone_and_is_shown_with_its_bytes() {
    let rig = Rig::ready(flat(1), "malformed-pdr").await;
    let defects = &rig.module("OAM_0").defects;
    assert_eq!((defects.len(), rig.fresh("OAM_0")), (1, 33));
    assert!(defects[0].starts_with("PDR 8 is skipped: body at byte 10: cut short"), "{defects:?}");
    assert!(defects[0].contains("Its bytes: 080000000102"));
    assert!(rig.reading("OAM_0", "Inlet_Temp").is_ok(), "its record has handle 0");
    assert!(rig.reading("OAM_0", "Total_Power").is_ok(), "its record has spare bytes");
}

#[tokio::test(start_paused = true)]
async fn transfers_that_never_end_are_cut_off() {
    let mut board = flat(1);
    board.default_sku.slots[0].fru = FruSource::Device;
    let rig = Rig::ready(board, &with_fault(Fault::EndlessTransfer)).await;
    let defects = &rig.module("OAM_0").defects;
    assert!(
        defects[0].contains("FRU table cannot be used: it does not end")
            && defects[1].contains("has been there before"),
        "{defects:?}"
    );
    assert_eq!((defects.len(), rig.fresh("OAM_0")), (2, 34));
}

#[tokio::test(start_paused = true)]
async fn a_sensor_that_its_device_calls_failed_has_no_value() {
    let rig = Rig::ready(flat(1), &with_fault(Fault::FailedSensor)).await;
    assert_eq!((rig.reading("OAM_0", "Inlet_Temp"), rig.fresh("OAM_0")), (Err(Absence::Failed), 33));
}
