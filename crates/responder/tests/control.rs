//! MCTP control as a device and as a bridge. The bytes are written from DSP0236's layouts.
#![cfg(test)]

use sideband_responder::{Bridging, Call, Control};
use sideband_wire::mctp::control::{RouteKind, RoutingEntry};
use sideband_wire::mctp::{Eid, MessageType};
use sideband_wire::vdm::VendorId;

fn device() -> Control {
    let message_types = vec![MessageType::CONTROL, MessageType::PLDM, MessageType::VENDOR_IANA];
    Control { uuid: [0xab; 16], message_types, vendors: vec![VendorId::OCP], ..Control::default() }
}

/// EID 20 is at address 0x30. EID 21 is a bridge at 0x41, with 22 and 23 behind it.
fn bridge() -> Control {
    let routes = vec![
        (RoutingEntry::smbus(RouteKind::Endpoint, 1, Eid(20), 1, 0x30), [1; 16]),
        (RoutingEntry::smbus(RouteKind::Bridge, 1, Eid(21), 1, 0x41), [2; 16]),
        (RoutingEntry::smbus(RouteKind::Range, 1, Eid(22), 2, 0x41), [2; 16]),
    ];
    Control { bridge: Some(Bridging { pool_size: 4, routes, ..Bridging::default() }), ..device() }
}

/// Each request starts at its command code, and each answer at its completion code.
#[track_caller]
fn converse(device: &mut Control, script: &[(&str, &str)]) {
    for (request, expected) in script {
        let message = hex::decode(format!("0080{request}").replace(' ', "")).unwrap();
        let answer = device.serve(&Call::read(&message).unwrap(), Eid(8));
        let answer = answer.map_or("silence".into(), |answer| hex::encode(&answer[3..]));
        assert_eq!(answer, expected.replace(' ', ""), "the answer to {request}");
    }
}

#[test]
fn a_device_takes_an_eid_and_says_what_it_is() {
    let script = [
        ("02", "00 00 00 00"),
        ("01 00 ff", "02"),
        ("01 00", "03"),
        ("01 00 09", "00 00 09 00"),
        ("02", "00 09 00 00"),
        ("02 00", "03"),
        ("03", &format!("00{}", "ab".repeat(16))),
        ("04 ff", "00 01 f1f3f300"),
        ("04 05", "80"),
        ("05", "00 03 00017f"),
        ("06 00", "00 ff 01 0000a67f 8000"),
        ("06 01", "02"),
    ];
    converse(&mut device(), &script);
}

#[test]
fn a_fixed_eid_is_kept_with_completion_code_zero() {
    let mut device = Control { eid: Eid(0x20), eid_is_fixed: true, ..device() };
    converse(&mut device, &[("01 01 09", "00 10 20 00"), ("02", "00 20 02 00"), ("01 02 00", "00 00 20 00")]);
}

#[test]
fn only_an_undiscovered_device_answers_endpoint_discovery() {
    let script = [("0c", "00"), ("01 00 09", "00 00 09 00"), ("0c", "silence"), ("0b", "00"), ("0c", "00")];
    converse(&mut device(), &script);
}

#[test]
fn optional_commands_and_a_bridges_are_unsupported_in_a_device() {
    let commands = ["07 14", "08 00 04 14", "0a 00", "0e", "0f 14 01", "11", "12", "13", "14", "7f"];
    converse(&mut device(), &commands.map(|request| (request, "05")));
}

#[test]
fn a_bridge_asks_for_a_pool_and_gives_it_up_only_by_force() {
    let script = [
        ("01 00 09", "00 01 09 04"),
        ("08 00 05 14", "02"),
        ("08 00 04 fc", "02"),
        ("08 00 04 14", "00 00 04 14"),
        ("01 00 09", "00 02 09 04"),
        ("08 00 04 30", "00 01 04 14"),
        ("08 01 04 30", "00 00 04 30"),
        ("08 02 00 00", "00 00 04 30"),
    ];
    converse(&mut bridge(), &script);
}

#[test]
fn a_bridge_lists_resolves_and_learns_routes() {
    let script = [
        ("0a 00", "00 ff 03 01140101040160 01158101040182 0216c101040182"),
        ("0a 01", "02"),
        ("07 14", "00 14 60"),
        ("07 17", "00 15 82"),
        ("07 08", "02"),
        ("09 01 00 01 08 20", "00"),
        ("07 08", "00 08 20"),
        ("0f 14 01", "00 00 01 0000 0000"),
        ("0f 16 01", "00 15 01 0000 0000"),
        (&format!("10{}00", "02".repeat(16)), "00 ff 01 15 01 04 01 82"),
        ("0e", &format!("00{}", "ab".repeat(16))),
    ];
    converse(&mut bridge(), &script);
}
