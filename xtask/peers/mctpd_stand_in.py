"""Stands in for mctpd, which needs a kernel with MCTP, and for OpenBMC's chassis state.

Usage: mctpd_stand_in.py BUS_ADDRESS [SMBUS_SOCKET]

The interface is that of mctpd's docs/mctpd.md and docs/endpoint-recovery.md. The simulated bus takes one
client at a time, so the devices get their EIDs at the start, and SetupEndpoint only publishes one.
"""

import select
import socket
import sys
from typing import Any

import jeepney
from jeepney.bus_messages import message_bus
from jeepney.io.blocking import open_dbus_connection

ROOT = "/au/com/codeconstruct/mctp1"
MANAGER = jeepney.DBusAddress(ROOT, interface="org.freedesktop.DBus.ObjectManager")
CHASSIS = jeepney.DBusAddress(
    "/xyz/openbmc_project/state/chassis0", interface="org.freedesktop.DBus.Properties"
)
CHASSIS_STATE = "xyz.openbmc_project.State.Chassis"
NETWORK, OWN_EID, OWN_ADDRESS = 1, 8, 0x10
EID_BY_ADDRESS = {0x30: 40, 0x31: 41, 0x32: 42}


def with_pec(frame: bytes) -> bytes:
    crc = 0
    for byte in frame:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ 0x107) if crc & 0x80 else crc << 1
    return frame + bytes([crc])


def assign_eids(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as bus:
        bus.connect(path)
        for address, eid in EID_BY_ADDRESS.items():
            set_endpoint_id = bytes([1, 0, OWN_EID, 0xC8, 0, 0x80, 1, 0, eid])
            start = bytes([address << 1, 0x0F, len(set_endpoint_id) + 1, OWN_ADDRESS << 1 | 1])
            accepted, frame = bytes([0, 0, 1, 0]), b""
            # A device that is still starting does not answer.
            while frame[:1] != bytes([address << 1 | 1]) or frame[5:9] != accepted:
                if select.select([bus], [], [], 0.1)[0]:
                    frame = bus.recv(bus.recv(3, socket.MSG_WAITALL)[2] + 1, socket.MSG_WAITALL)
                else:
                    bus.sendall(with_pec(start + set_endpoint_id))


def path_of(eid: int) -> str:
    return f"{ROOT}/networks/{NETWORK}/endpoints/{eid}"


def interfaces_of(eid: int) -> dict[str, Any]:
    return {
        "org.freedesktop.DBus.Properties": {},
        "xyz.openbmc_project.MCTP.Endpoint": {
            "NetworkId": ("u", NETWORK),
            "EID": ("y", eid),
            "SupportedMessageTypes": ("ay", bytes([0, 1, 5])),
            "VendorDefinedMessageTypes": ("a(yvq)", [(0, ("q", 0x1234), 1)]),
        },
        "au.com.codeconstruct.MCTP.Endpoint1": {"Connectivity": ("s", "Available")},
    }


def serve(address: str) -> None:
    bus = open_dbus_connection(address)
    objects = {path_of(eid): interfaces_of(eid) for eid in (OWN_EID, EID_BY_ADDRESS[0x30])}
    objects[f"{ROOT}/networks/{NETWORK}"] = {
        "au.com.codeconstruct.MCTP.Network1": {"LocalEIDs": ("ay", b"\x08")}
    }
    power = ("s", f"{CHASSIS_STATE}.PowerState.On")
    for name in ("au.com.codeconstruct.MCTP1", f"{CHASSIS_STATE}0"):
        bus.send(message_bus.RequestName(name))
    print("ready", flush=True)
    while True:
        call = bus.receive()
        if call.header.message_type != jeepney.MessageType.method_call:
            continue
        fields = jeepney.HeaderFields
        path, interface, member = (
            call.header.fields[it] for it in (fields.path, fields.interface, fields.member)
        )
        reply: tuple[Any, ...] = ()
        match interface, member:
            case MANAGER.interface, "GetManagedObjects" if path == ROOT:
                reply = "a{oa{sa{sv}}}", (objects,)
            case "au.com.codeconstruct.MCTP.BusOwner1", "SetupEndpoint":
                eid = EID_BY_ADDRESS[call.body[0][0]]
                added = path_of(eid), objects.setdefault(path_of(eid), interfaces_of(eid))
                bus.send(jeepney.new_signal(MANAGER, "InterfacesAdded", "oa{sa{sv}}", added))
                reply = "yisb", (eid, NETWORK, path_of(eid), True)
            case "au.com.codeconstruct.MCTP.Endpoint1", "Remove" if path in objects:
                bus.send(
                    jeepney.new_signal(MANAGER, "InterfacesRemoved", "oas", (path, list(objects.pop(path))))
                )
            case "au.com.codeconstruct.MCTP.Endpoint1", "Recover" if path in objects:
                print(f"recovering {path}", flush=True)
            case CHASSIS.interface, "Get" if path == CHASSIS.object_path:
                reply = "v", (power,)
            case CHASSIS.interface, "Set" if path == CHASSIS.object_path:
                power = call.body[2]
                changed: tuple[Any, ...] = CHASSIS_STATE, {"CurrentPowerState": power}, []
                bus.send(jeepney.new_signal(CHASSIS, "PropertiesChanged", "sa{sv}as", changed))
            case _:
                bus.send(jeepney.new_error(call, "org.freedesktop.DBus.Error.UnknownMethod"))
                continue
        if not call.header.flags & jeepney.MessageFlag.no_reply_expected:
            bus.send(jeepney.new_method_return(call, *reply))


if __name__ == "__main__":
    if len(sys.argv) > 2:
        assign_eids(sys.argv[2])
    serve(sys.argv[1])
