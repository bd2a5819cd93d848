//! Type 2: numeric and state sensors (DSP0248 1.2, clauses 18 and 20).

use super::{DataSize, Number, PldmType};
use crate::command::{Protocol, commands};
use crate::{Counted, DecodeError, Reader, Wire, codes, layout};

commands! {
    Protocol::Pldm(PldmType::PLATFORM);
    0x10 "SetNumericSensorEnable" SetNumericSensorEnable => (),
    0x11 "GetSensorReading" GetSensorReading => SensorReading,
    0x12 "GetSensorThresholds" GetSensorThresholds => SensorThresholds,
    0x20 "SetStateSensorEnables" SetStateSensorEnables => (),
    0x21 "GetStateSensorReadings" GetStateSensorReadings => StateReadings,
}

codes! {
    /// A reading means something only when this is `ENABLED`.
    pub struct SensorOperation(u8) {
        ENABLED = 0 "enabled", DISABLED = 1 "disabled", UNAVAILABLE = 2 "unavailable", UNKNOWN = 3 "unknown",
        FAILED = 4 "failed", INITIALIZING = 5 "initializing", SHUTTING_DOWN = 6 "shutting down", IN_TEST = 7 "in test",
    }
    pub struct EventEnable(u8) {
        NO_CHANGE = 0 "no change, or none generated", OFF = 1 "off", ON = 2 "on",
        OPERATIONAL_ONLY = 3 "operational state only", STATE_ONLY = 4 "state only",
    }
    /// Where a reading stands against its thresholds.
    pub struct NumericState(u8) {
        UNKNOWN = 0 "unknown", NORMAL = 1 "normal", WARNING = 2 "warning", CRITICAL = 3 "critical", FATAL = 4 "fatal",
        LOWER_WARNING = 5 "lower warning", LOWER_CRITICAL = 6 "lower critical", LOWER_FATAL = 7 "lower fatal",
        UPPER_WARNING = 8 "upper warning", UPPER_CRITICAL = 9 "upper critical", UPPER_FATAL = 10 "upper fatal",
    }
}

layout! {
    pub struct SensorEnable { pub operational_state: SensorOperation, pub event_message_enable: EventEnable }
    pub struct SetNumericSensorEnable { pub sensor_id: u16, pub enable: SensorEnable }
    pub struct SetStateSensorEnables { pub sensor_id: u16, pub enables: Counted<SensorEnable> }

    pub struct GetSensorReading { pub sensor_id: u16, pub rearm_event_state: u8 }
    pub struct GetSensorThresholds { pub sensor_id: u16 }

    pub struct GetStateSensorReadings { pub sensor_id: u16, pub rearm_mask: u8, pub reserved: u8 }
    pub struct StateReadings { pub readings: Counted<StateReading> }
    pub struct StateReading {
        pub operational_state: SensorOperation,
        pub present_state: u8,
        pub previous_state: u8,
        pub event_state: u8,
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SensorReading {
    pub operational_state: SensorOperation,
    pub event_message_enable: EventEnable,
    pub present_state: NumericState,
    pub previous_state: NumericState,
    pub event_state: NumericState,
    pub present_reading: Number,
}

impl Wire for SensorReading {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let size: DataSize = reader.read("sensor_data_size")?;
        Ok(Self {
            operational_state: reader.read("operational_state")?,
            event_message_enable: reader.read("event_message_enable")?,
            present_state: reader.read("present_state")?,
            previous_state: reader.read("previous_state")?,
            event_state: reader.read("event_state")?,
            present_reading: size.read_number(reader, "present_reading")?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.present_reading.size().write(out);
        out.extend([self.operational_state.0, self.event_message_enable.0]);
        out.extend([self.present_state.0, self.previous_state.0, self.event_state.0]);
        self.present_reading.write_value(out);
    }
}

/// Upper warning, critical and fatal, then the lower ones, all of one size.
#[derive(Debug, Clone, PartialEq)]
pub struct SensorThresholds(pub [Number; 6]);

impl Wire for SensorThresholds {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let names = [
            "upper_warning",
            "upper_critical",
            "upper_fatal",
            "lower_warning",
            "lower_critical",
            "lower_fatal",
        ];
        reader.read::<DataSize>("sensor_data_size")?.read_numbers(reader, names).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0[0].size().write(out);
        self.0.iter().for_each(|threshold| threshold.write_value(out));
    }
}
