//! NVIDIA's public command set.

use super::FieldType::{self, Bytes, Counters, Fixed24_8, Number, Repeated};
use super::{CommandId, CommandSet, CommandSpec, FieldSpec as Field, VendorId};
use crate::pldm::DataSize;

const U8: FieldType = Number(DataSize::U8);
const U16: FieldType = Number(DataSize::U16);
const U32: FieldType = Number(DataSize::U32);
const S32: FieldType = Number(DataSize::S32);
const U64: FieldType = Number(DataSize::U64);

const fn command(
    message_type: u8,
    code: u8,
    name: &'static str,
    request: &'static [Field],
    response: &'static [Field],
) -> CommandSpec {
    CommandSpec { name, id: CommandId(message_type, code), request, response }
}

const PORT: &[Field] = &[Field("port", U8)];
const SENSOR: &[Field] = &[Field("sensor", U8)];
const AVERAGED_SENSOR: &[Field] = &[Field("sensor", U8), Field("averaging", U8)];

#[rustfmt::skip]
pub static NVIDIA: CommandSet = CommandSet {
    vendor: VendorId::Pci(0x10de),
    commands: &[
        command(0, 0x00, "Ping", &[], &[]),
        command(0, 0x01, "GetSupportedTypes", &[], &[Field("types", Bytes)]),
        command(0, 0x02, "GetSupportedCommands", &[Field("type", U8)], &[Field("commands", Bytes)]),
        command(0, 0x05, "SetEventSources", &[Field("type", U8), Field("events", Bytes)], &[]),
        command(0, 0x06, "SetEventSubscription", &[Field("mode", U8), Field("receiver_eid", U8)], &[]),
        command(0, 0x09, "Identify", &[], &[Field("kind", U8), Field("instance", U8)]),
        command(1, 0x01, "GetPortCounters", PORT, &[Field("counter", Counters)]),
        command(1, 0x41, "GetPortCount", &[], &[Field("ports", U8)]),
        command(1, 0x42, "GetPortCharacteristics", PORT, &[
            Field("status", U32), Field("line_rate_mbps", U32), Field("data_rate_kbps", U32), Field("lanes", U32),
        ]),
        command(1, 0x43, "GetPortStatus", PORT, &[Field("state", U8), Field("status", U8)]),
        command(2, 0x04, "GetPcieGroup", &[Field("device", U8), Field("group", U8)], &[
            Field("value", Repeated(DataSize::U32)),
        ]),
        command(3, 0x00, "GetTemperature", SENSOR, &[Field("celsius", Fixed24_8)]),
        command(3, 0x02, "GetThermalParameter", &[Field("parameter", U8)], &[Field("margin", S32)]),
        command(3, 0x03, "GetPower", AVERAGED_SENSOR, &[Field("milliwatts", U32)]),
        command(3, 0x04, "GetPeakPower", AVERAGED_SENSOR, &[Field("milliwatts", U32)]),
        command(3, 0x06, "GetEnergy", SENSOR, &[Field("millijoules", U64)]),
        command(3, 0x07, "GetPowerLimit", &[Field("limit", U32)], &[
            Field("persistent_milliwatts", U32), Field("one_shot_milliwatts", U32), Field("enforced_milliwatts", U32),
        ]),
        command(3, 0x08, "SetPowerLimit", &[
            Field("limit", U32), Field("action", U8), Field("persistent", U8), Field("milliwatts", U32),
        ], &[]),
        command(3, 0x0b, "GetClock", &[Field("clock", U8)], &[Field("megahertz", U32)]),
        command(3, 0x0c, "GetInventory", &[Field("property", U8)], &[Field("value", Bytes)]),
        command(3, 0x0f, "GetVoltage", SENSOR, &[Field("microvolts", U32)]),
        command(3, 0x47, "GetUtilisation", &[], &[Field("gpu_percent", U32), Field("memory_percent", U32)]),
        command(3, 0x7d, "GetEccCounts", &[], &[
            Field("flags", U16), Field("sram_corrected", U32), Field("sram_uncorrected_secded", U32),
            Field("sram_uncorrected_parity", U32), Field("dram_corrected", U32), Field("dram_uncorrected", U32),
        ]),
    ],
};
