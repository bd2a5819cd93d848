//! Type 2: events, pushed and polled (DSP0248 1.2, clause 16).

use super::sensor::{NumericState, SensorOperation};
use super::{Number, PlatformTransferFlag, PldmType, TransferOperation};
use crate::command::{Protocol, commands};
use crate::mctp::Eid;
use crate::{Counted, DecodeError, Reader, Rest, Wire, codes, layout, write_sized};

commands! {
    Protocol::Pldm(PldmType::PLATFORM);
    0x04 "SetEventReceiver" SetEventReceiver => (),
    0x05 "GetEventReceiver" GetEventReceiver => EventReceiver,
    0x0a "PlatformEventMessage" PlatformEventMessage => EventStatus,
    0x0b "PollForPlatformEventMessage" PollForEvent => PolledEvent,
    0x0c "EventMessageSupported" EventMessageSupported => EventSupport,
    0x0d "EventMessageBufferSize" BufferSize => BufferSize,
}

pub const FORMAT_VERSION: u8 = 1;
pub const MCTP_TRANSPORT: u8 = 0;
/// In a poll, asks for a first part. In its answer, says that the queue is empty.
pub const NO_EVENT: u16 = 0;
/// In a poll, asks for a next part. In the answer to an acknowledgement, says that more events wait.
pub const MORE: u16 = 0xffff;

codes! {
    pub struct EventMode(u8) {
        OFF = 0 "off", PUSHED = 1 "asynchronous", POLLED = 2 "polled", PUSHED_WITH_HEARTBEAT = 3 "asynchronous with heartbeat",
    }
    pub struct EventClass(u8) {
        SENSOR = 0 "sensor", EFFECTER = 1 "effecter", REPOSITORY_CHANGE = 4 "repository change",
        POLL_NEEDED = 5 "poll needed", HEARTBEAT = 6 "heartbeat", CPER = 7 "CPER",
    }
    pub struct SensorEventClass(u8) { OPERATION = 0 "operational state", STATE = 1 "state", NUMERIC = 2 "numeric state" }
    pub struct LogStatus(u8) {
        NO_LOGGING = 0 "no logging", DISABLED = 1 "logging disabled", LOG_FULL = 2 "log full",
        ACCEPTED = 3 "accepted", LOGGED = 4 "logged", REJECTED = 5 "rejected",
    }
    pub struct ChangeFormat(u8) { EVERYTHING = 0 "whole repository", TYPES = 1 "PDR types", HANDLES = 2 "record handles" }
    pub struct ChangeOperation(u8) { REFRESH = 0 "refresh", DELETED = 1 "deleted", ADDED = 2 "added", MODIFIED = 3 "modified" }
}

layout! {
    pub struct SetEventReceiver {
        pub global_enable: EventMode,
        pub transport_protocol_type: u8,
        pub receiver_eid: Eid,
        pub heartbeat_seconds: Option<u16>,
    }
    pub struct GetEventReceiver {}
    pub struct EventReceiver { pub transport_protocol_type: u8, pub receiver_eid: Eid }

    pub struct PlatformEventMessage { pub format_version: u8, pub tid: u8, pub event: Event }
    pub struct EventStatus { pub status: LogStatus }

    pub struct PollForEvent {
        pub format_version: u8,
        pub transfer_operation_flag: TransferOperation,
        pub data_transfer_handle: u32,
        pub event_id_to_acknowledge: u16,
    }
    /// There is no part when the ID is [`NO_EVENT`] or [`MORE`].
    pub struct PolledEvent { pub tid: u8, pub event_id: u16, pub part: Option<EventPart> }

    pub struct EventMessageSupported { pub format_version: u8 }
    pub struct EventSupport {
        pub synchrony_configuration: EventMode,
        /// Bit n is set if mode n is supported.
        pub synchrony_supported: u8,
        pub event_class: Counted<EventClass>,
    }
    pub struct BufferSize { pub max_buffer_size: u16 }

    pub struct OperationChange { pub present_op_state: SensorOperation, pub previous_op_state: SensorOperation }
    pub struct StateChange { pub sensor_offset: u8, pub event_state: u8, pub previous_event_state: u8 }
    pub struct NumericChange {
        pub event_state: NumericState,
        pub previous_event_state: NumericState,
        pub present_reading: Number,
    }
    pub struct RepositoryChange { pub event_data_format: ChangeFormat, pub changes: Counted<ChangeRecord> }
    pub struct ChangeRecord { pub operation: ChangeOperation, pub entry: Counted<u32> }
    pub struct PollNeeded { pub poll_format_version: u8, pub event_id: u16, pub data_transfer_handle: u32 }
    pub struct Heartbeat { pub heartbeat_format_version: u8, pub sequence_number: u8 }
}

/// An event's class, then its data.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Sensor {
        sensor_id: u16,
        change: SensorChange,
    },
    RepositoryChange(RepositoryChange),
    PollNeeded(PollNeeded),
    Heartbeat(Heartbeat),
    /// A platform error record. Format 0 has its header, and format 1 is one section.
    Cper {
        format_version: u8,
        format_type: u8,
        data: Vec<u8>,
    },
    Other(EventClass, Rest),
}

#[derive(Debug, Clone, PartialEq)]
pub enum SensorChange {
    Operation(OperationChange),
    State(StateChange),
    Numeric(NumericChange),
}

impl Wire for Event {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        Ok(match reader.read("event_class")? {
            EventClass::SENSOR => {
                Self::Sensor { sensor_id: reader.read("sensor_id")?, change: reader.read("change")? }
            }
            EventClass::REPOSITORY_CHANGE => Self::RepositoryChange(reader.read("event_data")?),
            EventClass::POLL_NEEDED => Self::PollNeeded(reader.read("event_data")?),
            EventClass::HEARTBEAT => Self::Heartbeat(reader.read("event_data")?),
            EventClass::CPER => Self::Cper {
                format_version: reader.read("cper_format_version")?,
                format_type: reader.read("format_type")?,
                data: reader.sized_bytes::<u16>("data_length", "data")?.to_vec(),
            },
            class => Self::Other(class, reader.read("event_data")?),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Sensor { sensor_id, change } => {
                (EventClass::SENSOR, *sensor_id).write(out);
                change.write(out);
            }
            Self::RepositoryChange(change) => (EventClass::REPOSITORY_CHANGE, change.clone()).write(out),
            Self::PollNeeded(poll) => (EventClass::POLL_NEEDED, poll.clone()).write(out),
            Self::Heartbeat(heartbeat) => (EventClass::HEARTBEAT, heartbeat.clone()).write(out),
            Self::Cper { format_version, format_type, data } => {
                out.extend([EventClass::CPER.0, *format_version, *format_type]);
                write_sized::<u16>(data, out);
            }
            Self::Other(class, data) => (*class, data.clone()).write(out),
        }
    }
}

impl Wire for SensorChange {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        match reader.read("sensor_event_class")? {
            SensorEventClass::OPERATION => reader.read(name).map(Self::Operation),
            SensorEventClass::STATE => reader.read(name).map(Self::State),
            SensorEventClass::NUMERIC => reader.read(name).map(Self::Numeric),
            other => Err(reader.invalid("sensor_event_class", format!("{other} is unknown"))),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self.clone() {
            Self::Operation(change) => (SensorEventClass::OPERATION, change).write(out),
            Self::State(change) => (SensorEventClass::STATE, change).write(out),
            Self::Numeric(change) => (SensorEventClass::NUMERIC, change).write(out),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventPart {
    pub next_data_transfer_handle: u32,
    pub transfer_flag: PlatformTransferFlag,
    pub event_class: EventClass,
    pub event_data: Vec<u8>,
    /// Of all the event's data, on its last part. An event of one part may lack it.
    pub crc32: Option<u32>,
}

impl Wire for EventPart {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let next_data_transfer_handle = reader.read("next_data_transfer_handle")?;
        let transfer_flag = reader.read("transfer_flag")?;
        Ok(Self {
            next_data_transfer_handle,
            transfer_flag,
            event_class: reader.read("event_class")?,
            event_data: reader.sized_bytes::<u32>("event_data_size", "event_data")?.to_vec(),
            crc32: match transfer_flag {
                PlatformTransferFlag::END => Some(reader.read("crc32")?),
                PlatformTransferFlag::WHOLE => reader.read("crc32")?,
                _ => None,
            },
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.next_data_transfer_handle, (self.transfer_flag, self.event_class)).write(out);
        write_sized::<u32>(&self.event_data, out);
        self.crc32.write(out);
    }
}
