//! Devices that go up to each limit, and past it.

mod repository;
mod transfers;

use sideband_model::event::EventKind;
use sideband_model::inventory::Metric;
use sideband_model::platform::FruSource;
use sideband_responder::Call;
use sideband_wire::command::{CompletionCode, Protocol};
use sideband_wire::mctp::control::{
    GetRoutingTableEntries, GetVendorSupport, LAST, RoutingEntry, RoutingTableEntries, VendorSupport,
};
use sideband_wire::pldm::event::{Event, Heartbeat, PlatformEventMessage};
use sideband_wire::vdm::{Data, NVIDIA, VendorId};
use sideband_wire::{Be16, Counted, Wire};
use tokio::time::Instant;

use crate::boards::{bridged, flat};
use crate::rig::{Rig, wait};

const SLOT: &str = "OAM_0";

/// One device that has no EEPROM, on a bus so fast that a megabyte takes no simulated minutes.
async fn scripted(scenario: &str, script: impl FnMut(&Call<'_>) -> Option<Vec<u8>> + Send + 'static) -> Rig {
    let mut board = flat(1);
    board.default_sku.buses[0].bits_per_second = 100_000_000;
    board.default_sku.slots[0].fru = FruSource::Device;
    let rig = Rig::start(board, scenario);
    rig.script.answer(script);
    rig.until_all_ready(30).await;
    rig
}

/// The device has this defect alone, and an event has told of it. `None` is for no defect.
#[track_caller]
fn assert_defect(rig: &Rig, expected: Option<&str>) {
    let defects = &rig.module(SLOT).defects;
    assert_eq!(defects.len(), usize::from(expected.is_some()), "{defects:?}");
    assert!(defects.iter().zip(expected).all(|(defect, text)| defect.contains(text)), "{defects:?}");
    let events = rig.events(SLOT, |event| matches!(event, EventKind::Defect(_)));
    assert_eq!(events, Vec::from_iter(defects.iter().cloned().map(EventKind::Defect)));
}

#[tokio::test(start_paused = true)]
async fn a_device_may_start_100_messages_a_second_with_16_waiting() {
    let rig = scripted("devices.vendor_binding = 'none'", |_| None).await;
    let event = Event::Heartbeat(Heartbeat { heartbeat_format_version: 1, sequence_number: 0 });
    let message = PlatformEventMessage { format_version: 1, tid: 1, event };
    wait(1.0).await;
    (0..40).for_each(|_| rig.script.send(&message));
    wait(1.0).await;
    assert_eq!(rig.script.take_replies().len(), 16);
    for _ in 0..1000 {
        rig.script.send(&message);
        wait(0.001).await;
    }
    // The last is taken up as the second ends.
    assert!((100..=101).contains(&rig.script.take_replies().len()));
    assert_eq!(rig.fresh(SLOT), 34);
}

#[tokio::test(start_paused = true)]
async fn ports_beyond_64_are_left_out() {
    let rig = scripted("default", |call| {
        let Protocol::Vendor { message_type: 1, .. } = call.header.protocol else { return None };
        let data = match call.header.command {
            0x41 => vec![255],
            0x43 => vec![2, 2],
            _ => return None,
        };
        Some(call.header.respond(CompletionCode::SUCCESS, &Data(data)))
    })
    .await;
    wait(15.0).await;
    let telemetry = &rig.module(SLOT).telemetry;
    let up = (0..255).filter(|port| telemetry.get(Metric::PortUp, Some(*port), Instant::now()) == Some(1.0));
    assert_eq!(Vec::from_iter(up), Vec::from_iter(0..64));
}

#[tokio::test(start_paused = true)]
async fn vendor_command_sets_beyond_16_are_left_out() {
    for (place, ports) in [(16, Some(6.0)), (17, None)] {
        let rig = scripted("default", move |call| {
            call.serve(|GetVendorSupport { selector }| {
                let vendor_id = if selector + 1 == place { NVIDIA.vendor } else { VendorId::Pci(1) };
                Ok(VendorSupport { next_selector: (selector + 1) % 100, vendor_id, command_set: Be16(0) })
            })
        })
        .await;
        wait(5.0).await;
        assert_eq!(rig.module(SLOT).telemetry.get(Metric::PortCount, None, Instant::now()), ports);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bridge_whose_routing_table_goes_on_beyond_256_entries_is_lost() {
    let entry = RoutingEntry::decode(&[1, 200, 0, 1, 1, 1, 0x60]).unwrap();
    for (pages, is_lost) in [(16, false), (18, true)] {
        let (rig, entries) = (Rig::start(bridged(), "default"), Counted(vec![entry.clone(); 16]));
        rig.script.answer(move |call| {
            call.serve(|GetRoutingTableEntries { entry_handle }| {
                let next_handle = if entry_handle + 1 == pages { LAST } else { entry_handle + 1 };
                Ok(RoutingTableEntries { next_handle, entries: entries.clone() })
            })
        });
        wait(5.0).await;
        let losses = rig.events("outer", |event| matches!(event, EventKind::BridgeLost { .. }));
        assert_eq!(format!("{losses:?}").contains("its routing table does not end"), is_lost, "{losses:?}");
    }
}
