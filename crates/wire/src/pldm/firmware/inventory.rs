//! What a device is, and which firmware it runs (DSP0267 1.2, clause 11).

use super::{ComponentId, Descriptor, VersionString};
use crate::pldm::{TransferFlag, TransferOperation};
use crate::{DecodeError, Reader, Rest, Wire, layout};

layout! {
    pub struct QueryDeviceIdentifiers {}
    pub struct GetFirmwareParameters {}
    pub struct QueryDownstreamDevices {}
    pub struct DownstreamSupport {
        pub update_supported: u8,
        pub device_count: u16,
        pub max_device_count: u16,
        pub capabilities: u32,
    }
    pub struct QueryDownstreamIdentifiers { pub data_transfer_handle: u32, pub transfer_operation_flag: TransferOperation }
    pub struct GetDownstreamParameters { pub data_transfer_handle: u32, pub transfer_operation_flag: TransferOperation }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct DeviceIdentifiers(pub Vec<Descriptor>);

#[derive(Debug, Clone, PartialEq, Default)]
pub struct FirmwareParameters {
    pub capabilities: u32,
    pub active: VersionString,
    pub pending: VersionString,
    pub components: Vec<(ComponentId, Banks)>,
}

/// What a component or a downstream device runs, and what it will run next.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Banks {
    pub active: Image,
    pub pending: Image,
    pub activation_methods: u16,
    pub capabilities: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Image {
    pub comparison_stamp: u32,
    pub version: VersionString,
    /// `YYYYMMDD`, or zeros.
    pub release_date: [u8; 8],
}

/// One part of a table. A table may be cut anywhere, so only a whole one is decoded.
#[derive(Debug, Clone, PartialEq)]
pub enum TablePart<T> {
    Whole { next_data_transfer_handle: u32, table: T },
    Piece { next_data_transfer_handle: u32, transfer_flag: TransferFlag, data: Vec<u8> },
}

/// Each device by its index.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct DownstreamIdentifiers(pub Vec<(u16, Vec<Descriptor>)>);

#[derive(Debug, Clone, PartialEq, Default)]
pub struct DownstreamParameters {
    pub proxy_capabilities: u32,
    pub devices: Vec<(u16, Banks)>,
}

fn read_descriptors(reader: &mut Reader<'_>) -> Result<Vec<Descriptor>, DecodeError> {
    let count: u8 = reader.read("descriptor_count")?;
    reader.list(count.into(), |item| item.read("descriptor"))
}

fn encode_all<T: Wire>(items: &[T]) -> Vec<u8> {
    items.iter().flat_map(Wire::encode).collect()
}

impl Wire for DeviceIdentifiers {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        // The count and each descriptor's own length say the same, and devices disagree on what this one covers.
        reader.read::<u32>("device_identifiers_length")?;
        read_descriptors(reader).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        let descriptors = encode_all(&self.0);
        (descriptors.len() as u32, self.0.len() as u8).write(out);
        out.extend(descriptors);
    }
}

impl Wire for DownstreamIdentifiers {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        reader.read::<u32>("devices_length")?;
        let count: u16 = reader.read("device_count")?;
        reader.list(count.into(), |item| Ok((item.read("device_index")?, read_descriptors(item)?))).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        let device = |(index, descriptors): &(u16, Vec<Descriptor>)| {
            [(*index, descriptors.len() as u8).encode(), encode_all(descriptors)].concat()
        };
        let devices: Vec<u8> = self.0.iter().flat_map(device).collect();
        (devices.len() as u32, self.0.len() as u16).write(out);
        out.extend(devices);
    }
}

impl Wire for DownstreamParameters {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let proxy_capabilities = reader.read("proxy_capabilities")?;
        let count: u16 = reader.read("device_count")?;
        Ok(Self { proxy_capabilities, devices: reader.list(count.into(), |item| item.read("device_index"))? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.proxy_capabilities, self.devices.len() as u16).write(out);
        out.extend(encode_all(&self.devices));
    }
}

impl<T: Wire> Wire for TablePart<T> {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let next_data_transfer_handle = reader.read("next_data_transfer_handle")?;
        Ok(match reader.read("transfer_flag")? {
            TransferFlag::WHOLE => Self::Whole { next_data_transfer_handle, table: reader.read(name)? },
            transfer_flag => {
                Self::Piece { next_data_transfer_handle, transfer_flag, data: reader.read::<Rest>("data")?.0 }
            }
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Whole { next_data_transfer_handle, table } => {
                (*next_data_transfer_handle, TransferFlag::WHOLE).write(out);
                table.write(out);
            }
            Self::Piece { next_data_transfer_handle, transfer_flag, data } => {
                (*next_data_transfer_handle, *transfer_flag).write(out);
                out.extend(data);
            }
        }
    }
}

impl Wire for FirmwareParameters {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let capabilities = reader.read("capabilities")?;
        let count: u16 = reader.read("component_count")?;
        let (active, pending) = (VersionString::read_head(reader)?, VersionString::read_head(reader)?);
        Ok(Self {
            capabilities,
            active: VersionString::read_body(reader, "active_version", active)?,
            pending: VersionString::read_body(reader, "pending_version", pending)?,
            components: reader.list(count.into(), |item| item.read("component"))?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.capabilities, u16::try_from(self.components.len()).unwrap_or(u16::MAX)).write(out);
        self.active.write_head(out);
        self.pending.write_head(out);
        out.extend(self.active.bytes.iter().chain(&self.pending.bytes));
        self.components.iter().for_each(|component| component.write(out));
    }
}

impl Wire for Banks {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let mut head =
            |stamp, date| Ok((reader.read(stamp)?, VersionString::read_head(reader)?, reader.read(date)?));
        let (active, pending) =
            (head("active_stamp", "active_date")?, head("pending_stamp", "pending_date")?);
        let (activation_methods, capabilities) =
            (reader.read("activation_methods")?, reader.read("capabilities")?);
        let mut image = |name, (comparison_stamp, head, release_date)| {
            Ok(Image {
                comparison_stamp,
                version: VersionString::read_body(reader, name, head)?,
                release_date,
            })
        };
        let (active, pending) = (image("active_version", active)?, image("pending_version", pending)?);
        Ok(Self { active, pending, activation_methods, capabilities })
    }

    fn write(&self, out: &mut Vec<u8>) {
        for image in [&self.active, &self.pending] {
            image.comparison_stamp.write(out);
            image.version.write_head(out);
            image.release_date.write(out);
        }
        (self.activation_methods, self.capabilities).write(out);
        out.extend(self.active.version.bytes.iter().chain(&self.pending.version.bytes));
    }
}
